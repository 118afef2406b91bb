/* An ordinary OpenCL program with a common mistake: the first dimension of its launch runs down the image's
 * columns.
 *
 *     clpmu explain -- brighten [fixed]
 *
 * With `fixed`, it follows the advice and swaps the two indexes. */
#include "example.h"

static const char *SOURCE = "kernel void brighten(global float *image, int width) {\n"
                            "    int row = get_global_id(ROW), column = get_global_id(1 - ROW);\n"
                            "    image[row * width + column] += 0.5f;\n"
                            "}\n";

int main(int argc, char **argv) {
    (void)argv;
    example example = open_example(SOURCE, argc > 1 ? "-DROW=1" : "-DROW=0");
    const cl_int width = example.is_gpu ? 8192 : 2048;
    const size_t pixels[] = {(size_t)width, (size_t)width}, group[] = {128, 2};
    const size_t bytes = pixels[0] * pixels[1] * sizeof(float);
    cl_int error;
    cl_mem image = clCreateBuffer(example.context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    need(error, "clCreateBuffer");
    float pixel = 0;
    need(clEnqueueFillBuffer(example.queue, image, &pixel, sizeof pixel, 0, bytes, 0, NULL, NULL), "filling");

    cl_kernel kernel = clCreateKernel(example.program, "brighten", &error);
    need(error, "clCreateKernel");
    need(clSetKernelArg(kernel, 0, sizeof image, &image), "clSetKernelArg");
    need(clSetKernelArg(kernel, 1, sizeof width, &width), "clSetKernelArg");
    for (int launch = 0; launch < 20; launch++)
        need(clEnqueueNDRangeKernel(example.queue, kernel, 2, NULL, pixels, group, 0, NULL, NULL),
             "launching");
    need(clEnqueueReadBuffer(example.queue, image, CL_TRUE, 0, sizeof pixel, &pixel, 0, NULL, NULL),
         "reading");
    printf("result: %g\n", pixel);
    return 0;
}
