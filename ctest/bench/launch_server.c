/* A program that knows nothing of clpmu. For each line that it reads, it times a round of launches and
 * prints the nanoseconds for each, so that several copies under different tools can take turns. */
#include "rig.h"
#include "timing.h"

#include <stdio.h>

static int leaders[1024], leader_count;

/* What the program itself does about counters. From OPEN on, each is a step towards the least that works.
 * STAMPS counts nothing, and is the least that timing takes. */
enum { BARE, BLOCKING, OPEN, COMMAND, COMMAND_READS, CALLBACK_READS, STAMPS };

static void read_all(void *unused) {
    (void)unused;
    for (int i = 0; i < leader_count; i++)
        read_bare_group(leaders[i]);
}

static void read_none(void *unused) {
    (void)unused;
}

static void read_on_event(cl_event event, cl_int status, void *unused) {
    (void)event, (void)status;
    read_all(unused);
}

static void mark_boundary(const rig *rig, long way) {
    if (way == BLOCKING) {
        CHECK_OK(clFinish(rig->queue));
        read_all(NULL);
    } else if (way == COMMAND || way == COMMAND_READS) {
        CHECK_OK(clEnqueueNativeKernel(rig->queue, way == COMMAND ? read_none : read_all, &way, sizeof way, 0,
                                       NULL, NULL, 0, NULL, NULL));
    }
}

static void read_stamps(const cl_event *events, int count) {
    for (cl_ulong stamp; count--; CHECK_OK(clReleaseEvent(*events++)))
        CHECK_OK(clGetEventProfilingInfo(*events, CL_PROFILING_COMMAND_START, sizeof stamp, &stamp, NULL) |
                 clGetEventProfilingInfo(*events, CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL));
}

/* serve WAY OUT_OF_ORDER. Each line is: launches, launches for each clFinish, and the kernel's loop count or
 * 0. */
CASE(serve) {
    long way = case_argument(0, BARE);
    rig rig =
        open_rig(CL_DEVICE_TYPE_CPU, (case_argument(1, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0) |
                                         (way == STAMPS ? CL_QUEUE_PROFILING_ENABLE : 0));
    leader_count = way == BARE || way == STAMPS ? 0 : open_bare_groups_on_workers(leaders, 1024, 2);
    cl_uint workers, loops;
    CHECK_OK(clGetDeviceInfo(rig.device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof workers, &workers, NULL));
    size_t one = 1, items = 64 * (size_t)workers;
    cl_kernel empty = new_kernel(rig.program, "empty"), spin = new_kernel(rig.program, "spin");
    cl_mem out = clCreateBuffer(rig.context, CL_MEM_WRITE_ONLY, items * sizeof(float), NULL, NULL);
    CHECK_OK(clSetKernelArg(spin, 0, sizeof out, &out));

    for (int launches, batch; scanf("%d %d %u", &launches, &batch, &loops) == 3;) {
        CHECK_OK(clSetKernelArg(spin, 1, sizeof loops, &loops));
        cl_event events[batch];
        uint64_t start = now_ns();
        for (int launch = 1; launch <= launches; launch++) {
            if (way == BLOCKING || (launch - 1) % batch == 0)
                mark_boundary(&rig, way);
            cl_event *done = way >= CALLBACK_READS ? &events[launch % batch] : NULL;
            CHECK_OK(clEnqueueNDRangeKernel(rig.queue, loops ? spin : empty, 1, NULL, loops ? &items : &one,
                                            &one, 0, NULL, done));
            if (way == CALLBACK_READS) {
                CHECK_OK(clSetEventCallback(*done, CL_COMPLETE, read_on_event, NULL));
                CHECK_OK(clReleaseEvent(*done));
            }
            mark_boundary(&rig, way);
            if (way != BLOCKING && launch % batch == 0)
                CHECK_OK(clFinish(rig.queue));
            if (way == STAMPS && launch % batch == 0)
                read_stamps(events, batch);
        }
        printf("%.1f\n", (double)(now_ns() - start) / launches);
        fflush(stdout);
    }
}
