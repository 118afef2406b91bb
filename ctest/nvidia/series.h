/* Launches that each have another size than their neighbours, so that a stale or shifted count shows, and
 * whose results are checked. */
#ifndef SERIES_H
#define SERIES_H

#include "workloads.h"

#include <stdlib.h>
#include <unistd.h>

enum { FEWEST_GROUPS = 4, SIZES = 13, MOST_GROUPS = FEWEST_GROUPS + SIZES - 1, SERIES_STATUS = 7 };

typedef struct {
    cl_command_queue queue;
    workload work;
    long launches, rounds_left;
    int until_recovered;
} series;

static inline size_t groups_of(long launch) {
    return FEWEST_GROUPS + (size_t)launch % SIZES;
}

/* With `until_recovered`, the rounds go on until the stand-in has counted a kernel after its faults. */
static inline series new_series(const rig *rig, long rounds, int until_recovered) {
    const char *source = "kernel void tally(global float *runs) {\n"
                         "    float x = get_global_id(0);\n"
                         "    for (int i = 0; i < 200; i++) x = x * 0.99f + 1.0f;\n"
                         "    if (get_local_id(0) == 0 || x == 3.3f) runs[get_group_id(0)] += 1;\n"
                         "}\n";
    workload work = {new_kernel(build_program(rig, source, ""), "tally"), filled_buffer(rig, 4096), 0};
    CHECK_OK(clSetKernelArg(work.kernel, 0, sizeof work.buffer, &work.buffer));
    CHECK_OK(clFinish(rig->queue));
    return (series){rig->queue, work, 0, rounds, until_recovered};
}

static inline int next_round(series *series) {
    if (series->until_recovered && access("recovered", F_OK) != 0) {
        series->rounds_left = 2;
        usleep(5000);
    }
    return series->rounds_left-- > 0;
}

static inline void enqueue_next(series *series) {
    series->work.groups = groups_of(series->launches++);
    enqueue(series->queue, &series->work);
}

/* Checks that each work-group ran once, and exits with a status of its own. */
static inline void end_series(const series *series) {
    float runs[MOST_GROUPS];
    CHECK_OK(clEnqueueReadBuffer(series->queue, series->work.buffer, CL_TRUE, 0, sizeof runs, runs, 0, NULL,
                                 NULL));
    for (size_t group = 0; group < MOST_GROUPS; group++) {
        float expected = 1.5f;
        for (long launch = 0; launch < series->launches; launch++)
            expected += group < groups_of(launch);
        CHECK(runs[group] == expected);
    }
    exit(SERIES_STATUS);
}

#endif
