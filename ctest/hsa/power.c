/* The native API while the power level changes. test_power_level.py runs it on a chip where that matters. */
#include "window.h"

#include <stdio.h>
#include <stdlib.h>

static void set_level(const char *level) {
    FILE *file = fopen(getenv("LEVEL_FILE"), "w");
    CHECK(file && fprintf(file, "%s\n", level) > 0 && !fclose(file));
}

static void check_lost(clpmu_group *group, const char *reason) {
    clpmu_value value = value_of(group, 0);
    CHECK(value.status == CLPMU_STATUS_LOST && value.count == CLPMU_NONE);
    CHECK_TEXT(value.reason, reason);
}

CASE(follows_the_level) {
    clpmu_group *group;
    clpmu_hsa_trace *trace;
    set_level("auto");
    open_device();
    CHECK_REFUSED(clpmu_group_create(device, NAMES("SQ_WAVES"), &group), UNAVAILABLE,
                  "echo profile_standard");
    CHECK_REFUSED(clpmu_hsa_trace_create(gpu.handle, NULL, &trace), UNAVAILABLE, "echo profile_standard");

    set_level("profile_standard");
    group = new_group(NAMES("SQ_WAVES"));
    measure(group, 12);
    CHECK_EQ(count_of(group, 0), 12);

    CHECK_OK(clpmu_group_begin(group, queue));
    dispatch(hardware, kernel, 12, NO_SIGNAL);
    set_level("high");
    CHECK_OK(clpmu_group_end(group, queue));
    check_lost(group, "'high'");

    CHECK_OK(clpmu_group_begin(group, queue));
    dispatch(hardware, kernel, 12, NO_SIGNAL);
    set_level("profile_peak");
    CHECK_OK(clpmu_group_end(group, queue));
    check_lost(group, "changed");

    measure(group, 13);
    CHECK_EQ(count_of(group, 0), 13);
}
