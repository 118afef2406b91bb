/* Thread trace on the simulated GPU. Each token is its engine's number and the three mask registers. */
#include "window.h"

#include <stdlib.h>

#define SETTINGS(...)                                                                                        \
    &(clpmu_hsa_trace_settings){.struct_size = sizeof(clpmu_hsa_trace_settings), __VA_ARGS__}

static clpmu_hsa_trace *trace;

static clpmu_result create(const clpmu_hsa_trace_settings *settings) {
    return clpmu_hsa_trace_create(gpu.handle, settings, &trace);
}

CASE(every_engine_gives_its_own_bytes) {
    open_device();
    CHECK_OK(create(NULL));
    for (uint32_t waves = 100; waves > 97; waves--) {
        engines seen = trace_kernel(trace, waves);
        CHECK(seen.engine_mask == 0xff && !seen.truncated_mask);
        for (uint32_t engine = 0; engine < 8; engine++) {
            CHECK_EQ(seen.sizes[engine], waves * 32);
            CHECK_EQ(seen.first_words[engine][0], engine);
            CHECK_EQ(seen.first_words[engine][1], 0xcf80);
        }
    }
    CHECK_OK(clpmu_hsa_trace_release(trace));
    CHECK_REFUSED(clpmu_hsa_trace_wait(trace, 0), INVALID, "released");
}

CASE(a_full_buffer_is_flagged) {
    enum { CAPACITY = (256 - 62) / 2 * 4096 };
    open_device();
    CHECK_OK(create(SETTINGS(.buffer_bytes = (1 << 20) + 5, .engine_mask = 0x24)));
    engines seen = trace_kernel(trace, 100000);
    CHECK(seen.engine_mask == 0x24 && seen.truncated_mask == 0x24 && seen.sizes[5] == CAPACITY);
    CHECK_EQ(trace_kernel(trace, CAPACITY / 32 - 1).truncated_mask, 0);
}

CASE(an_untraced_engine_that_is_full_costs_no_trace) {
    setenv("SIMULATED_SPILL", "1", 1);
    open_device();
    CHECK_OK(create(SETTINGS(.engine_mask = 1)));
    engines seen = trace_kernel(trace, 5);
    CHECK(seen.engine_mask == 1 && !seen.truncated_mask && seen.sizes[0] == 5 * 32);
}

CASE(variables_replace_the_programs_settings) {
    setenv("HSA_THREAD_TRACE_SELECT_CU", "b", 1);
    open_device();
    CHECK_OK(create(SETTINGS(.cu = 3, .vmid = 2)));
    CHECK_EQ(trace_kernel(trace, 1).first_words[0][1], 0xef8b);
    setenv("HSA_THREAD_TRACE_SELECT_CU", "10", 1);
    CHECK_REFUSED(create(NULL), INVALID, "HSA_THREAD_TRACE_SELECT_CU=10 is 0x10, and it must be at most 15");
}

CASE(raw_masks_reach_the_registers_within_their_limits) {
    open_device();
    CHECK_REFUSED(create(SETTINGS(.mask = 0xcf82, .token_mask1 = 7, .token_mask2 = ~0u)), INVALID,
                  "bit 7, 14, 15");
    CHECK_OK(create(SETTINGS(.mask = 0xcf82, .token_mask1 = 7, .token_mask2 = ~0u,
                             .flags = CLPMU_HSA_TRACE_WIDE_LIMITS)));
    engines seen = trace_kernel(trace, 1);
    CHECK(!memcmp(seen.first_words[1], (uint32_t[]){1, 0xcf82, 7, ~0u}, 16));
}

CASE(what_aqlprofile_would_ignore_is_refused) {
    setenv("SIMULATED_CHIP", "1030", 1);
    open_device();
    CHECK_REFUSED(create(SETTINGS(.mask = 0xf00)), UNAVAILABLE, "all three");
    CHECK_REFUSED(create(SETTINGS(.mask = 0xf00, .token_mask1 = 1, .token_mask2 = 1)), UNAVAILABLE, "gfx9");
    CHECK_REFUSED(create(SETTINGS(.buffer_bytes = 65536)), INVALID, "65536 bytes");
    CHECK_REFUSED(create(SETTINGS(.engine_mask = 0x11)), INVALID, "4 shader engines");
    CHECK_REFUSED(create(&(clpmu_hsa_trace_settings){0}), INVALID, "struct_size");
}

CASE(calls_out_of_order_are_refused_and_a_running_trace_keeps_its_buffer) {
    clpmu_hsa_packets packets;
    open_device();
    CHECK_OK(create(NULL));
    CHECK_REFUSED(clpmu_hsa_trace_end(trace, &packets), STATE, "not begun");
    CHECK_OK(clpmu_hsa_trace_begin(trace, &packets));
    CHECK_REFUSED(clpmu_hsa_trace_begin(trace, &packets), STATE, "still running");
    CHECK_REFUSED(clpmu_hsa_trace_wait(trace, 0), STATE, "not ended");
    CHECK_OK(clpmu_hsa_trace_release(trace));
    CHECK_OK(clpmu_hsa_submit(gpu.handle, hardware, &packets));
    dispatch(hardware, kernel, 10, NO_SIGNAL);
    finish(hardware);
}
