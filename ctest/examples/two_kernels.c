/* An ordinary OpenCL program with one kernel that waits for memory and one that does arithmetic.
 *
 *     clpmu stat -- two_kernels [ROUNDS]
 *
 * ROUNDS (default 256) is how much arithmetic `polynomial` does for each element. */
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

static const char *SOURCE = "kernel void copy(global const float4 *in, global float4 *out) {\n"
                            "    out[get_global_id(0)] = in[get_global_id(0)];\n"
                            "}\n"
                            "kernel void polynomial(global const float4 *in, global float4 *out) {\n"
                            "    float4 x = in[get_global_id(0)], sum = x;\n"
                            "    for (int i = 0; i < ROUNDS; i++) sum = mad(sum, x, 0.25f);\n"
                            "    out[get_global_id(0)] = sum;\n"
                            "}\n";

static void need(cl_int error, const char *what) {
    if (error != CL_SUCCESS) {
        fprintf(stderr, "%s failed with OpenCL error %d\n", what, error);
        exit(1);
    }
}

static cl_device_id first_device(cl_device_type type) {
    cl_platform_id platforms[16];
    cl_uint count = 0;
    cl_device_id device;
    clGetPlatformIDs(16, platforms, &count);
    for (cl_uint i = 0; i < count && i < 16; i++)
        if (clGetDeviceIDs(platforms[i], type, 1, &device, NULL) == CL_SUCCESS)
            return device;
    return NULL;
}

int main(int argc, char **argv) {
    cl_device_id gpu = first_device(CL_DEVICE_TYPE_GPU),
                 device = gpu ? gpu : first_device(CL_DEVICE_TYPE_ALL);
    need(device ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "finding a device");
    cl_int error;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &error);
    need(error, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &error);
    need(error, "clCreateCommandQueue");

    char options[32];
    snprintf(options, sizeof options, "-DROUNDS=%d", argc > 1 ? atoi(argv[1]) : 256);
    cl_program program = clCreateProgramWithSource(context, 1, &SOURCE, NULL, &error);
    need(error, "clCreateProgramWithSource");
    need(clBuildProgram(program, 1, &device, options, NULL, NULL), "clBuildProgram");

    size_t bytes = (size_t)(gpu ? 256 : 8) << 20, elements = bytes / sizeof(cl_float4), group = 256;
    cl_mem buffers[2];
    for (int i = 0; i < 2; i++) {
        buffers[i] = clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &error);
        need(error, "clCreateBuffer");
    }
    float half = 0.5f;
    need(clEnqueueFillBuffer(queue, buffers[0], &half, sizeof half, 0, bytes, 0, NULL, NULL), "filling");

    const char *names[] = {"copy", "polynomial"};
    for (int k = 0; k < 2; k++) {
        cl_kernel kernel = clCreateKernel(program, names[k], &error);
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
