/* A host of the API whose runtime may fail. Each value must be right, or absent with a reason. */
#include "window.h"

#include <stdbool.h>
#include <stdio.h>

enum { ROUNDS = 3, ENGINES = 0xff };

static bool works(clpmu_result result) {
    if (result == CLPMU_OK)
        return true;
    CHECK(result != CLPMU_NOT_READY && strchr(clpmu_last_error(), ';') &&
          !strstr(clpmu_last_error(), "a bug"));
    fprintf(stderr, "%s\n", clpmu_last_error());
    return false;
}

static bool has(clpmu_group *group, size_t index, uint64_t count) {
    clpmu_value value = value_of(group, index);
    if (value.status == CLPMU_STATUS_EXACT)
        CHECK_EQ(value.count, count);
    else
        CHECK(value.status == CLPMU_STATUS_LOST && value.count == CLPMU_NONE && strchr(value.reason, ';'));
    return value.status == CLPMU_STATUS_EXACT;
}

/* How many of two windows have every value. */
static int count(uint32_t waves) {
    clpmu_group *group;
    int whole = 0;
    if (!works(clpmu_hsa_device_open(gpu.handle, &device)) ||
        !works(clpmu_hsa_queue_open(gpu.handle, hardware, &queue)) ||
        !works(clpmu_group_create(device, NAMES("SQ_WAVES", "TCC_HIT"), &group)))
        return 0;
    for (uint32_t last = waves + 1; waves <= last; waves++) {
        if (!works(clpmu_group_begin(group, queue)))
            continue;
        dispatch(hardware, kernel, waves, NO_SIGNAL);
        CHECK_OK(clpmu_group_end(group, queue));
        bool has_waves = has(group, 0, waves), has_hits = has(group, 1, waves * 18 * 528);
        whole += has_waves && has_hits;
    }
    CHECK_OK(clpmu_group_release(group));
    return whole;
}

static void submit_somehow(const clpmu_hsa_packets *packets) {
    if (!works(clpmu_hsa_submit(gpu.handle, hardware, packets)))
        for (size_t i = 0; i < packets->count; i++)
            submit(hardware, &packets->packets[i]);
}

static bool trace(uint32_t waves) {
    clpmu_hsa_trace_settings settings = {.struct_size = sizeof settings, .buffer_bytes = 1 << 20};
    clpmu_hsa_trace *trace;
    clpmu_hsa_packets packets;
    engines seen = {0};
    if (!works(clpmu_hsa_trace_create(gpu.handle, &settings, &trace)))
        return false;
    CHECK_OK(clpmu_hsa_trace_begin(trace, &packets));
    submit_somehow(&packets);
    dispatch(hardware, kernel, waves, NO_SIGNAL);
    CHECK_OK(clpmu_hsa_trace_end(trace, &packets));
    submit_somehow(&packets);
    CHECK_OK(clpmu_hsa_trace_wait(trace, CLPMU_WAIT_FOREVER));
    bool whole = works(clpmu_hsa_trace_for_each_engine(trace, note_engine, &seen));
    CHECK_EQ(seen.engine_mask, whole ? ENGINES : 0);
    for (uint32_t engine = 0; seen.engine_mask >> engine; engine++)
        CHECK_EQ(seen.sizes[engine], waves * 32);
    CHECK_OK(clpmu_hsa_trace_release(trace));
    return whole;
}

/* Prints a line for each round: its whole windows, of 2, and traces, of 1. */
CASE(counts_and_traces) {
    open_card();
    kernel = load_kernel("first");
    hardware = new_queue();
    for (uint32_t round = 1; round <= ROUNDS; round++) {
        int windows = count(10 * round);
        printf("%d %d\n", windows, trace(round));
    }
    finish(hardware);
}
