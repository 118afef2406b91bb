/* An OpenCL program for AMD's runtime. Launch N of `first` has 640 * N work-items, and each of `second` has
 * 448.
 *
 * The cases that use AMD's counters take the number of SQ's block, and print what they count. */
#include "amd.h"

#include <dlfcn.h>
#include <stdio.h>

enum { SQ_WAVES = 4 };

static rig gpu;
static cl_kernel first, second;

static void start(void) {
    gpu = open_rig(CL_DEVICE_TYPE_GPU, 0);
    cl_program program = build_program(&gpu, "kernel void first(void) {} kernel void second(void) {}", "");
    first = new_kernel(program, "first");
    second = new_kernel(program, "second");
}

static void launch(cl_command_queue queue, cl_kernel kernel, size_t groups) {
    CHECK_OK(
        clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &(size_t){64 * groups}, &(size_t){64}, 0, NULL, NULL));
}

static void launch_rounds(cl_command_queue other) {
    cl_mem buffer = clCreateBuffer(gpu.context, CL_MEM_READ_WRITE, 1 << 20, NULL, NULL);
    for (size_t round = 1; round <= 20; round++) {
        launch(gpu.queue, first, 10 * round);
        CHECK_OK(clEnqueueFillBuffer(other, buffer, &round, sizeof round, 0, 1 << 20, 0, NULL, NULL));
        launch(other, second, 7);
        CHECK_OK(clFlush(gpu.queue) | clFlush(other));
    }
    CHECK_OK(clFinish(gpu.queue) | clFinish(other));
    puts("done");
}

CASE(one_queue) {
    start();
    launch_rounds(gpu.queue);
}

CASE(two_queues) {
    start();
    launch_rounds(new_queue(&gpu, CL_QUEUE_PROFILING_ENABLE));
}

CASE(names_a_range_and_pauses) {
    start();
    int (*push)(const char *) = dlsym(RTLD_DEFAULT, "clpmu_range_push");
    int (*pause)(void) = dlsym(RTLD_DEFAULT, "clpmu_pause");
    CHECK_OK(push("all"));
    launch(gpu.queue, first, 10);
    CHECK_OK(clFinish(gpu.queue) || pause());
    launch(gpu.queue, first, 20);
    CHECK_OK(clFinish(gpu.queue));
}

/* Three windows with no wait between them. Window N has launch N of `first` and one of `second`. */
CASE(counts_its_own_windows) {
    start();
    cl_perfcounter_amd waves[3];
    launch(gpu.queue, second, 7);
    for (size_t round = 1; round <= 3; round++) {
        waves[round - 1] = new_counter(&gpu, (cl_ulong)case_argument(0, 0), SQ_WAVES);
        begin(&gpu, 1, &waves[round - 1]);
        launch(gpu.queue, first, 10 * round);
        launch(gpu.queue, second, 7);
        end(&gpu, 1, &waves[round - 1]);
    }
    launch(gpu.queue, second, 7);
    CHECK_OK(clFinish(gpu.queue));
    for (int round = 0; round < 3; round++)
        printf("%lu\n", data(&gpu, waves[round]));
}

/* More events than SQ has registers, then a window that fits. */
CASE(is_refused_and_goes_on) {
    start();
    cl_perfcounter_amd counters[17];
    cl_ulong value;
    for (cl_ulong i = 0; i < 17; i++)
        counters[i] = new_counter(&gpu, (cl_ulong)case_argument(0, 0), SQ_WAVES + i);
    for (cl_uint count = 17; count; count /= 17) {
        begin(&gpu, count, counters);
        launch(gpu.queue, first, 10);
        end(&gpu, count, counters);
        CHECK_OK(clFinish(gpu.queue));
        CHECK_EQ(try_data(&gpu, counters[0], &value),
                 count == 1 ? CL_SUCCESS : CL_PROFILING_INFO_NOT_AVAILABLE);
    }
    printf("%lu\n", value);
}
