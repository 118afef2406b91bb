/* A program of random commands, which knows nothing of clpmu. It prints the work-groups of each `tally`
 * launch. */
#include "series.h"

#include <stdio.h>

enum { QUEUES = 3, BUFFER_BYTES = 1 << 22, MOST_EXTRA = 40 };

static long below(long limit) {
    return lrand48() % limit;
}

static void transfer(cl_command_queue queue, cl_mem from, cl_mem to, cl_uint waits, const cl_event *wait,
                     cl_event *event) {
    static char host[BUFFER_BYTES];
    const size_t bytes = (size_t)64 << below(17), origin[3] = {0}, region[3] = {100, 50, 3};
    const int pattern[4] = {1, 2, 3, 4};
    cl_int error = CL_SUCCESS;
    switch (below(6)) {
    case 0:
        error = clEnqueueReadBuffer(queue, from, below(2) == 0, 0, bytes, host, waits, wait, event);
        break;
    case 1:
        error = clEnqueueWriteBuffer(queue, to, below(2) == 0, 0, bytes, host, waits, wait, event);
        break;
    case 2:
        error = clEnqueueCopyBuffer(queue, from, to, 0, 0, bytes, waits, wait, event);
        break;
    case 3:
        error = clEnqueueFillBuffer(queue, to, pattern, (size_t)1 << below(5), 0, bytes, waits, wait, event);
        break;
    case 4:
        error = clEnqueueCopyBufferRect(queue, from, to, origin, origin, region, 128, 0, 256, 0, waits, wait,
                                        event);
        break;
    default: {
        void *mapped =
            clEnqueueMapBuffer(queue, to, CL_TRUE, CL_MAP_WRITE, 0, bytes, waits, wait, NULL, &error);
        CHECK_OK(error);
        error = clEnqueueUnmapMemObject(queue, to, mapped, 0, NULL, event);
    }
    }
    CHECK_OK(error);
}

/* commands SEED STEPS. The `tally` launches wait for each other, so that their results can be checked. */
CASE(commands) {
    srand48(case_argument(0, 1));
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    series series = new_series(&rig, 0, 0);
    workload other = new_arithmetic(&rig, 1, 300);
    cl_mem from = filled_buffer(&rig, BUFFER_BYTES), to = filled_buffer(&rig, BUFFER_BYTES);
    cl_command_queue queues[QUEUES] = {rig.queue, new_queue(&rig, CL_QUEUE_PROFILING_ENABLE),
                                       new_queue(&rig, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)};
    CHECK_OK(clFinish(rig.queue));
    cl_command_queue queue = rig.queue, tally_queue = rig.queue;
    cl_event tallied = NULL, moved = NULL;
    for (long step = case_argument(1, 1000); step > 0; step--) {
        if (below(6) == 0) {
            CHECK_OK(clFlush(queue));
            queue = queues[below(QUEUES)];
        }
        long choice = below(100);
        if (choice < 45) {
            size_t groups = groups_of(series.launches++), local = 32 + (size_t)below(MOST_EXTRA),
                   global = groups * local;
            cl_event before = queue == tally_queue && queue != queues[QUEUES - 1] ? NULL : tallied;
            CHECK_OK(clEnqueueNDRangeKernel(queue, series.work.kernel, 1, NULL, &global, &local,
                                            before != NULL, before ? &before : NULL, &tallied));
            tally_queue = queue;
            printf("%zu\n", groups);
        } else if (choice < 65) {
            other.groups = (size_t)1 << below(16);
            enqueue(queue, &other);
        } else if (choice < 90) {
            cl_event before = moved;
            transfer(queue, from, to, before != NULL, before ? &before : NULL, &moved);
        } else if (choice < 94) {
            CHECK_OK(clFinish(queue));
        } else if (choice < 97) {
            CHECK_OK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
        } else {
            usleep((useconds_t)below(500));
        }
    }
    for (int index = 0; index < QUEUES; index++)
        CHECK_OK(clFinish(queues[index]));
    end_series(&series);
}
