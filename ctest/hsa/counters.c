/* The native API on the simulated GPU, whose counts stand_ins/amd_gpu/gpu.h gives. */
#include "window.h"

#include <stdlib.h>

/* The sum of I + 1 over 16 and over 32 instances. */
enum { OVER_16 = 136, OVER_32 = 528 };

static void check_totals(void) {
    open_device();
    clpmu_group *group =
        new_group(NAMES("SQ_WAVES", "sq_insts_salu", "TCC_HIT", "TA_TA_BUSY", "TCC_MISS[31]"));
    for (uint64_t waves = 1001; waves > 990; waves--) {
        dispatch(hardware, kernel, 5, NO_SIGNAL);
        measure(group, (uint32_t)waves);
        dispatch(hardware, kernel, 5, NO_SIGNAL);
        CHECK_EQ(count_of(group, 0), waves);
        CHECK_EQ(count_of(group, 1), waves * 57);
        CHECK_EQ(count_of(group, 2), waves * 18 * OVER_32);
        CHECK_EQ(count_of(group, 3), waves * 16 * OVER_16);
        CHECK_EQ(count_of(group, 4), waves * 20 * 32);
    }
}

CASE(totals_cover_the_window_and_every_instance) {
    check_totals();
}

CASE(totals_hold_when_there_is_no_read_packet) {
    setenv("AQLPROFILE_READ_API", "0", 1);
    check_totals();
}

CASE(totals_cover_every_die) {
    setenv("SIMULATED_DIES", "4", 1);
    check_totals();
}

CASE(totals_hold_when_half_of_a_count_is_written) {
    setenv("SIMULATED_NARROW_SQ", "1", 1);
    check_totals();
}

CASE(counts_keep_64_bits_and_a_true_zero) {
    open_device();
    clpmu_group *group = new_group(NAMES("TCC_HIT[31]"));
    measure(group, 1 << 25);
    CHECK_EQ(count_of(group, 0), (1ull << 25) * 18 * 32);
    measure(group, 0);
    CHECK_EQ(count_of(group, 0), 0);
}

CASE(the_gpu_is_listed_once_and_counts) {
    open_device();
    clpmu_device_info opened = {.struct_size = sizeof opened}, info = opened;
    CHECK_OK(clpmu_device_describe(device, &opened));
    clpmu_device *devices[32];
    size_t count, found = 0;
    CHECK_OK(clpmu_device_list(devices, 32, &count));
    for (size_t index = 0; index < count && index < 32; index++) {
        CHECK_OK(clpmu_device_describe(devices[index], &info));
        if (strcmp(info.name, opened.name) == 0) {
            device = devices[index];
            found++;
        }
    }
    CHECK_EQ(found, 1);
    clpmu_group *group = new_group(NAMES("SQ_WAVES"));
    measure(group, 7);
    CHECK_EQ(count_of(group, 0), 7);
}

CASE(gfx10_has_its_own_numbers) {
    setenv("SIMULATED_CHIP", "1030", 1);
    open_device();
    clpmu_event_info info = {.struct_size = sizeof info};
    CHECK_OK(clpmu_device_find_number(device, 15, 64, &info));
    CHECK_TEXT(info.name, "SQ_INSTS_VALU");
    clpmu_group *group = new_group(NAMES(info.name, "GL2C_HIT"));
    measure(group, 9);
    CHECK_EQ(count_of(group, 0), 9 * 65);
    CHECK_EQ(count_of(group, 1), 9 * 43 * OVER_32);
    CHECK_REFUSED(clpmu_group_create(device, NAMES("TCC:17"), &group), UNAVAILABLE, "no TCC block");
}

CASE(an_event_asked_for_twice_is_counted_once) {
    open_device();
    clpmu_group *group = new_group(NAMES("TA_TA_BUSY", "TA_TA_BUSY[2]", "TA[2]:15", "TA:1"));
    measure(group, 10);
    CHECK_EQ(count_of(group, 0), 10 * 16 * OVER_16);
    CHECK_EQ(count_of(group, 1), 10 * 16 * 3);
    CHECK_EQ(count_of(group, 2), 10 * 16 * 3);
}

CASE(a_full_set_outgrows_the_sizes_that_aqlprofile_quotes) {
    setenv("SIMULATED_DIES", "8", 1);
    open_device();
    clpmu_group *group = new_group(
        NAMES("TCC:1", "TCC:2", "TCC:3", "TCC:4", "TCP:1", "TCP:2", "TCP:3", "TCP:4", "GRBM:2", "GRBM:3"));
    measure(group, 3);
    CHECK_EQ(count_of(group, 7), 3 * 5 * OVER_16);
    CHECK_EQ(count_of(group, 9), 3 * 4);
}

static int32_t add_sample(const clpmu_sample *sample, void *totals) {
    CHECK(!strcmp(sample->block_name, "SQ") && sample->counter_id == 4 && sample->sample_id < 2);
    ((uint64_t *)totals)[0]++;
    ((uint64_t *)totals)[1] += sample->value;
    return 0;
}

CASE(samples_add_up_to_the_count) {
    setenv("SIMULATED_DIES", "4", 1);
    open_device();
    clpmu_group *group = new_group(NAMES("SQ_WAVES"));
    uint64_t totals[2] = {0};
    measure(group, 1003);
    CHECK_EQ(count_of(group, 0), 1003);
    CHECK_OK(clpmu_group_for_each_sample(group, add_sample, totals));
    CHECK_EQ(totals[0], 8);
    CHECK_EQ(totals[1], 1003);
}

/* Submits a window as a host that keeps only these bits of each header. One that runs no end only sets its
 * signal. */
static clpmu_value by_hand(clpmu_group *group, uint16_t kept_bits, int runs_the_end) {
    clpmu_hsa_packets before, after;
    hsa_signal_t gate = new_signal();
    CHECK_OK(clpmu_hsa_group_begin(group, hardware, &before));
    CHECK_OK(clpmu_hsa_group_end(group, hardware, &after));
    CHECK(before.count == 1 && after.count == 1);
    CHECK_EQ(clpmu_group_poll(group), CLPMU_NOT_READY);
    CHECK_EQ(clpmu_hsa_wait_for_windows(gpu.handle, 1000), CLPMU_NOT_READY);
    before.packets[0].header &= kept_bits;
    after.packets[0].header &= kept_bits;
    hold(hardware, gate);
    dispatch(hardware, kernel, 5, NO_SIGNAL);
    submit(hardware, &before.packets[0]);
    dispatch(hardware, kernel, 12,
             runs_the_end ? NO_SIGNAL : (hsa_signal_t){after.packets[0].completion_signal});
    if (runs_the_end)
        submit(hardware, &after.packets[0]);
    hsa_signal_store_screlease(gate, 0);
    CHECK_OK(clpmu_hsa_wait_for_windows(gpu.handle, CLPMU_WAIT_FOREVER));
    return value_of(group, 0);
}

CASE(a_buffer_that_was_not_written_is_lost_and_not_stale) {
    open_device();
    clpmu_group *group = new_group(NAMES("SQ_WAVES"));
    CHECK_EQ(by_hand(group, UINT16_MAX, 1).count, 12);
    clpmu_value value = by_hand(group, UINT16_MAX, 0);
    CHECK(value.status == CLPMU_STATUS_LOST && value.count == CLPMU_NONE);
    CHECK_TEXT(value.reason, "never wrote");
    CHECK_EQ(by_hand(group, UINT16_MAX, 1).count, 12);
}

CASE(packets_that_lost_their_barrier_bit_still_count) {
    setenv("SIMULATED_DIES", "4", 1);
    open_device();
    CHECK_EQ(by_hand(new_group(NAMES("SQ_WAVES")), 0, 1).count, 12);
}

CASE(counters_that_never_ran_are_lost) {
    setenv("SIMULATED_STALL", "1", 1);
    open_device();
    clpmu_group *group = new_group(NAMES("SQ_WAVES"));
    measure(group, 12);
    CHECK_TEXT(value_of(group, 0).reason, "profile_standard");
}

CASE(windows_queue_up_but_never_overlap) {
    open_device();
    clpmu_group *early = new_group(NAMES("SQ_WAVES")), *late = new_group(NAMES("SQ_WAVES"));
    clpmu_queue *other;
    hsa_signal_t gate = new_signal();
    CHECK_OK(clpmu_hsa_queue_open(gpu.handle, new_queue(), &other));
    hold(hardware, gate);
    measure(early, 3);
    CHECK_REFUSED(clpmu_group_begin(late, other), STATE, "another queue");
    CHECK_OK(clpmu_group_begin(late, queue));
    clpmu_group *third = new_group(NAMES("TCC_HIT"));
    CHECK_REFUSED(clpmu_group_begin(third, queue), STATE, "another is open");
    dispatch(hardware, kernel, 4, NO_SIGNAL);
    CHECK_OK(clpmu_group_end(late, queue));
    hsa_signal_store_screlease(gate, 0);
    CHECK_EQ(count_of(late, 0), 4);
    CHECK_EQ(count_of(early, 0), 3);
    CHECK_OK(clpmu_group_begin(late, other));
}

CASE(buffers_outlive_a_released_group) {
    open_device();
    hsa_signal_t gate = new_signal();
    hold(hardware, gate);
    clpmu_group *ended = new_group(NAMES("TCC_HIT")), *open = new_group(NAMES("TCC_MISS"));
    measure(ended, 1);
    CHECK_OK(clpmu_group_begin(open, queue));
    CHECK_OK(clpmu_group_release(ended));
    CHECK_OK(clpmu_group_release(open));
    clpmu_group *group = new_group(NAMES("SQ_WAVES"));
    measure(group, 6);
    hsa_signal_store_screlease(gate, 0);
    CHECK_EQ(count_of(group, 0), 6);
}

CASE(mistakes_are_refused_with_the_fix) {
    open_device();
    clpmu_group *group;
    CHECK_REFUSED(clpmu_group_create(device, NAMES("TA:1", "TA:2", "SQ_WAVES", "TA[5]:3"), &group),
                  UNAVAILABLE, "TA counts 2 events at once, not 3");
    CHECK_TEXT(clpmu_last_error(), "-e TA:1,TA:2,SQ_WAVES and then -e TA[5]:3");
    CHECK_REFUSED(clpmu_group_create(device, NAMES("SQ:516"), &group), UNKNOWN, "below 512");
    CHECK_REFUSED(clpmu_group_create(device, NAMES("TCC_HIT[32]"), &group), UNAVAILABLE, "has 32 of TCC");
    CHECK_REFUSED(clpmu_hsa_device_open(12345, &device), INVALID, "no GPU agent");
    CHECK_REFUSED(clpmu_hsa_queue_open(gpu.handle, NULL, &queue), INVALID, "NULL");
    group = new_group(NAMES("SQ_WAVES"));
    CHECK_REFUSED(clpmu_group_begin(group, NULL), INVALID, "clpmu_hsa_queue_open");
    CHECK_REFUSED(clpmu_hsa_group_begin(group, hardware, NULL), INVALID, "NULL");
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    CHECK_REFUSED(clpmu_group_begin(new_group(NAMES("page-faults")), queue), INVALID, "its own GPU");
    measure(group, 2);
    CHECK_EQ(count_of(group, 0), 2);
}

CASE(gfx8_is_refused) {
    setenv("SIMULATED_CHIP", "803", 1);
    open_card();
    clpmu_group *group;
    CHECK_OK(clpmu_hsa_device_open(gpu.handle, &device));
    CHECK_REFUSED(clpmu_group_create(device, NAMES("SQ_WAVES"), &group), UNAVAILABLE, "gfx803");
}
