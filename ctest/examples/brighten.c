/* An ordinary OpenCL program that runs the kernel `brighten` 20 times over an image.
 *
 *     clpmu explain -- brighten [SOURCE]
 *
 * The default source, brighten.cl, has a common mistake, which docs/tune-a-kernel.md finds and corrects. */
#include "example.h"

static char *read_source(const char *path) {
    FILE *file = fopen(path, "r");
    char *source = NULL;
    size_t room = 0;
    if (!file || getdelim(&source, &room, '\0', file) < 0) {
        fprintf(stderr, "cannot read a kernel from %s\n", path);
        exit(1);
    }
    fclose(file);
    return source;
}

int main(int argc, char **argv) {
    char *source = read_source(argc > 1 ? argv[1] : "brighten.cl");
    example example = open_example(source, "");
    free(source);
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
