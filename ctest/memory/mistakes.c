/* Mistakes that only the library's own instructions commit, so that a checker of C alone would miss them. */
#include "check.h"

#include <clpmu.h>
#include <stdlib.h>

static clpmu_sampler *running_sampler(void) {
    const char *names[] = {"page-faults", "task-clock"};
    clpmu_sampler *sampler;
    CHECK_OK(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, names, 2, &sampler));
    CHECK_OK(clpmu_sampler_run(sampler));
    return sampler;
}

CASE(none) {
    CHECK_OK(clpmu_sampler_release(running_sampler()));
}

CASE(overflow) {
    clpmu_sampler *sampler = running_sampler();
    clpmu_value *values = malloc(2 * sizeof *values - 8);
    *(size_t *)values = sizeof *values;
    CHECK_OK(clpmu_sampler_sample(sampler, values, 2));
    free(values);
    CHECK_OK(clpmu_sampler_release(sampler));
}

CASE(use_after_release) {
    clpmu_sampler *sampler = running_sampler();
    size_t count;
    CHECK_OK(clpmu_sampler_release(sampler));
    clpmu_sampler_count(sampler, &count);
}

CASE(uninitialised_size) {
    clpmu_sampler *sampler = running_sampler();
    clpmu_value *values = malloc(2 * sizeof *values);
    clpmu_sampler_sample(sampler, values, 2);
    free(values);
    CHECK_OK(clpmu_sampler_release(sampler));
}

/* Several, since the address of the last may linger in a register. */
CASE(leak) {
    for (int i = 0; i < 4; i++)
        running_sampler();
}

CASE(miscount) {
    CHECK_NEAR(100, 0, 4);
    CHECK_EQ(case_argument(0, 0), 0);
}
