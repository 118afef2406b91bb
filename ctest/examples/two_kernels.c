/* An ordinary OpenCL program with one kernel that waits for memory and one that does arithmetic.
 *
 *     clpmu stat -- two_kernels [ROUNDS]
 *
 * ROUNDS (default 256) is how much arithmetic `polynomial` does for each element. */
#include "example.h"

static const char *SOURCE = "kernel void copy(global const float4 *in, global float4 *out) {\n"
                            "    out[get_global_id(0)] = in[get_global_id(0)];\n"
                            "}\n"
                            "kernel void polynomial(global const float4 *in, global float4 *out) {\n"
                            "    float4 x = in[get_global_id(0)], sum = x;\n"
                            "    for (int i = 0; i < ROUNDS; i++) sum = mad(sum, x, 0.25f);\n"
                            "    out[get_global_id(0)] = sum;\n"
                            "}\n";

int main(int argc, char **argv) {
    char options[32];
    snprintf(options, sizeof options, "-DROUNDS=%d", argc > 1 ? atoi(argv[1]) : 256);
    example example = open_example(SOURCE, options);
    cl_command_queue queue = example.queue;
    cl_int error;

    size_t bytes = (size_t)(example.is_gpu ? 256 : 8) << 20, elements = bytes / sizeof(cl_float4),
           group = 256;
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = clCreateBuffer(example.context, CL_MEM_READ_WRITE, bytes, NULL, &error);
        need(error, "clCreateBuffer");
    }
    float half = 0.5f;
    need(clEnqueueFillBuffer(queue, buffers[0], &half, sizeof half, 0, bytes, 0, NULL, NULL), "filling");

    const char *names[] = {"copy", "polynomial"};
    for (int k = 0; k < 2; k++) {
        cl_kernel kernel = clCreateKernel(example.program, names[k], &error);
        need(error, "clCreateKernel");
        for (cl_uint i = 0; i < 2; i++)
            need(clSetKernelArg(kernel, i, sizeof buffers[i], &buffers[i]), "clSetKernelArg");
        for (int launch = 0; launch < 10; launch++)
            need(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &elements, &group, 0, NULL, NULL), names[k]);
    }
    float result;
    need(clEnqueueReadBuffer(queue, buffers[1], CL_TRUE, 0, sizeof result, &result, 0, NULL, NULL),
         "reading");
    printf("result: %g\n", result);
    return 0;
}
