/* Mistakes across the library's boundary. In most, the bad access is the library's own, so a checker of C
 * alone would miss it. */
#include "check.h"

#include <clpmu.h>
#include <stdlib.h>
#include <string.h>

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

CASE(name_without_its_end) {
    char *name = malloc(2);
    memcpy(name, "cs", 2);
    clpmu_sampler *sampler;
    clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, (const char *const *)&name, 1, &sampler);
}

CASE(text_after_release) {
    clpmu_sampler *sampler = running_sampler();
    clpmu_event_info info = {.struct_size = sizeof info};
    CHECK_OK(clpmu_sampler_describe(sampler, 0, &info));
    CHECK_OK(clpmu_sampler_release(sampler));
    CHECK_EQ(info.name[0], 'p');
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
