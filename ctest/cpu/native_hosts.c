/* Programs with no OpenCL that are linked with clpmu, for the command's tests. */
#include "sampling.h"

#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>

CASE(faults_4096_pages) {
    fault_pages(4096);
    puts("touched");
}

CASE(ignores_its_children) {
    CHECK(signal(SIGCHLD, SIG_DFL) == SIG_IGN);
}

CASE(is_privileged) {
    if (!getauxval(AT_SECURE))
        skip("the set-uid bit has no effect here");
}

/* Makes the library look for every runtime and for libpfm4, and prints what a vendor's name gives. */
CASE(looks_for_everything) {
    clpmu_device *device;
    size_t count;
    CHECK_OK(clpmu_device_list(&device, 1, &count));
    clpmu_event_info info = {.struct_size = sizeof info};
    puts(clpmu_device_find(device, "skl::MEM_LOAD_RETIRED:L1_MISS", &info) ? clpmu_last_error() : "found");
    CHECK(clpmu_group_release(NULL) != CLPMU_OK);
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"));
    fault_pages(100);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, 100, 4);
}
