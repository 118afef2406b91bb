/* Runs kernels of ailments.cl. SOURCE names that file. Each line of the file that LAUNCHES names has a
 * kernel, its work-groups, their size, its rounds and its launches. It prints the nanoseconds that each line
 * took. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>

static const char *const RANDOM = "kernel void fill(global uint *words) {\n"
                                  "    uint x = get_global_id(0) * 2654435761u;\n"
                                  "    x = (x ^ x >> 15) * 2246822519u;\n"
                                  "    words[get_global_id(0)] = x >> 13;\n"
                                  "}\n";

CASE(run) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    static char source[1 << 16];
    FILE *file = fopen(getenv("SOURCE"), "r"), *launches = fopen(getenv("LAUNCHES"), "r");
    CHECK(file && launches && fread(source, 1, sizeof source - 1, file) > 0);
    const cl_uint words = 1 << 28;
    cl_mem buffers[2];
    cl_kernel fill = new_kernel(build_program(&rig, RANDOM, ""), "fill");
    for (int index = 0; index < 2; index++) {
        CHECK(buffers[index] = clCreateBuffer(rig.context, 0, words * sizeof words, NULL, NULL));
        CHECK_OK(clSetKernelArg(fill, 0, sizeof(cl_mem), &buffers[index]));
        CHECK_OK(clEnqueueNDRangeKernel(rig.queue, fill, 1, NULL, &(size_t){words}, NULL, 0, NULL, NULL));
    }
    cl_program program = build_program(&rig, source, "");
    char name[64];
    size_t groups, size;
    for (cl_uint rounds, count;
         fscanf(launches, "%63s %zu %zu %u %u", name, &groups, &size, &rounds, &count) == 5;) {
        cl_kernel kernel = new_kernel(program, name);
        for (cl_uint index = 0; index < 2; index++)
            CHECK_OK(clSetKernelArg(kernel, index, sizeof(cl_mem), &buffers[index]));
        CHECK_OK(clSetKernelArg(kernel, 2, sizeof words, &words));
        CHECK_OK(clSetKernelArg(kernel, 3, sizeof rounds, &rounds));
        const uint64_t began = now_ns();
        for (cl_uint launch = 0; launch < count; launch++)
            CHECK_OK(clEnqueueNDRangeKernel(rig.queue, kernel, 1, NULL, &(size_t){groups * size}, &size, 0,
                                            NULL, NULL));
        CHECK_OK(clFinish(rig.queue));
        printf("%s %lu\n", name, now_ns() - began);
    }
}
