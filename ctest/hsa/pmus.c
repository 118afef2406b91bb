/* Several HsaPmus of one GPU, which has one set of registers. */
#include "window.h"

#include <clpmu_hsa_pmu.h>

enum { SQ = 14, SQ_WAVES = 4, TA = 23 };

typedef struct {
    HsaPmu pmu;
    HsaCounter counter;
} meter;

static const HsaServicesApiTable *services;

static meter new_meter(uint32_t block_id, uint32_t event) {
    meter made;
    HsaCounterBlock block;
    CHECK_OK(HsaGetServicesApiTable(&services));
    CHECK_OK(services->HsaCreatePmu(device, &made.pmu));
    CHECK_OK(services->HsaPmuGetCounterBlockById(made.pmu, block_id, &block));
    CHECK_OK(services->HsaPmuCreateCounter(block, &made.counter));
    CHECK_OK(services->HsaPmuCounterSetEnabled(made.counter, true));
    CHECK_OK(services->HsaPmuCounterSetParameter(made.counter, kHsaCounterParameterEventIndex, sizeof event,
                                                 &event));
    return made;
}

static void begin_and_launch(meter one, uint32_t wavefronts) {
    CHECK_OK(services->HsaPmuBegin(one.pmu, queue, true));
    dispatch(hardware, kernel, wavefronts, NO_SIGNAL);
}

static uint64_t end_and_read(meter one) {
    uint64_t count;
    CHECK_OK(services->HsaPmuEnd(one.pmu, queue));
    CHECK_OK(services->HsaPmuWaitForCompletion(one.pmu, HSA_TIMEOUT_INFINITE));
    CHECK_OK(services->HsaPmuCounterGetResult(one.counter, &count));
    return count;
}

CASE(each_counts_from_its_own_begin_to_its_own_end) {
    open_device();
    meter used = new_meter(SQ, SQ_WAVES), fresh = new_meter(TA, 2), twin = new_meter(SQ, SQ_WAVES);
    for (int round = 0; round < 2; round++) {
        begin_and_launch(used, 1);
        begin_and_launch(fresh, 10);
        begin_and_launch(twin, 100);
        CHECK_EQ(end_and_read(used), 111);
        dispatch(hardware, kernel, 1000, NO_SIGNAL);
        CHECK_EQ(end_and_read(twin), 1100);
        CHECK_EQ(end_and_read(fresh), 1110 * 3);
    }
}

CASE(a_caller_that_gives_up_after_a_refusal_can_begin_again) {
    open_device();
    meter one = new_meter(TA, 1), two = new_meter(TA, 2), three = new_meter(TA, 3);
    uint64_t count;
    begin_and_launch(one, 5);
    begin_and_launch(two, 5);
    CHECK_REFUSED(services->HsaPmuBegin(three.pmu, queue, true), UNAVAILABLE, "TA counts 2 events at once");
    begin_and_launch(one, 7);
    CHECK_EQ(end_and_read(one), 7 * 2);
    CHECK_REFUSED(services->HsaPmuCounterGetResult(two.counter, &count), LOST, "was not ended");
}

CASE(so_can_one_whose_second_pmu_is_wrong_by_itself) {
    open_device();
    meter one = new_meter(TA, 1), empty = new_meter(TA, 2);
    CHECK_OK(services->HsaPmuCounterSetEnabled(empty.counter, false));
    begin_and_launch(one, 5);
    CHECK_REFUSED(services->HsaPmuBegin(empty.pmu, queue, true), INVALID, "no counters");
    begin_and_launch(one, 7);
    CHECK_EQ(end_and_read(one), 7 * 2);
}

CASE(a_counter_whose_event_has_changed_gets_no_part_of_the_old_one) {
    open_device();
    meter one = new_meter(TA, 1), two = new_meter(SQ, SQ_WAVES);
    uint64_t count;
    begin_and_launch(one, 5);
    CHECK_OK(
        services->HsaPmuCounterSetParameter(one.counter, kHsaCounterParameterEventIndex, 4, &(uint32_t){2}));
    begin_and_launch(two, 6);
    CHECK_OK(services->HsaPmuEnd(one.pmu, queue));
    CHECK_EQ(end_and_read(two), 6);
    CHECK_REFUSED(services->HsaPmuCounterGetResult(one.counter, &count), STATE, "in no window");
}

CASE(a_refusal_leaves_the_others_counting) {
    open_device();
    meter one = new_meter(TA, 1), two = new_meter(TA, 2), three = new_meter(TA, 3);
    begin_and_launch(one, 5);
    begin_and_launch(two, 6);
    CHECK(services->HsaPmuBegin(three.pmu, queue, true));
    CHECK_OK(services->HsaReleasePmu(one.pmu));
    CHECK_EQ(end_and_read(two), 6 * 3);
}
