/* libclpmu-embed beside libclpmu, in each order. If one library owns the counters, both know each handle. */
#include "host.h"
#include "library.h"

#include <clpmu.h>
#include <stdio.h>

static clpmu_group *new_group(void *library) {
    clpmu_device *device;
    clpmu_group *group;
    CHECK_OK(IN(library, clpmu_device_open_cpu)(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    CHECK_OK(IN(library, clpmu_group_create)(device, (const char *[]){"page-faults"}, 1, &group));
    return group;
}

/* Begins in one library, and ends and reads in the other. */
static void check_count(clpmu_group *group, void *one, void *other) {
    clpmu_value value = {.struct_size = sizeof value};
    /* The first round also faults in the libraries' code. */
    for (int round = 0; round < 2; round++) {
        CHECK_OK(IN(one, clpmu_group_begin)(group, NULL));
        fault_pages(1000);
        CHECK_OK(IN(other, clpmu_group_end)(group, NULL));
        CHECK_OK(IN(other, clpmu_group_read)(group, 0, &value));
    }
    CHECK_EQ(value.status, CLPMU_STATUS_EXACT);
    CHECK_NEAR(value.count, 1000, 2);
}

static void check_one_owner(void *embed, void *full) {
    check_count(new_group(embed), full, embed);
    check_count(new_group(full), embed, full);
}

CASE(libclpmu_comes_first) {
    void *full = load("FULL");
    check_one_owner(load("EMBED"), full);
}

CASE(libclpmu_comes_before_the_first_call) {
    void *embed = load("EMBED");
    check_one_owner(embed, load("FULL"));
}

static void check_named_in(const char *variable, char separator) {
    char list[4096];
    snprintf(list, sizeof list, "libother.so%c%s", separator, getenv("FULL"));
    CHECK_OK(setenv(variable, list, 1));
    void *embed = load("EMBED");
    clpmu_group *early = new_group(embed);
    void *full = load("FULL");
    check_count(early, full, full);
    check_one_owner(embed, full);
}

CASE(libclpmu_will_come_as_a_layer) {
    check_named_in("OPENCL_LAYERS", ':');
}

CASE(libclpmu_will_come_as_an_hsa_tool) {
    check_named_in("HSA_TOOLS_LIB", ' ');
}

CASE(libclpmu_comes_late_and_each_refuses_the_others_handles) {
    void *embed = load("EMBED");
    clpmu_group *early = new_group(embed);
    CHECK(!dlopen("libclpmu.so.0", RTLD_NOW | RTLD_NOLOAD));
    void *full = load("FULL");
    clpmu_group *late = new_group(full);
    CHECK_EQ(IN(full, clpmu_group_begin)(early, NULL), CLPMU_ERROR_INVALID);
    CHECK_EQ(IN(embed, clpmu_group_begin)(late, NULL), CLPMU_ERROR_INVALID);
    check_count(early, embed, embed);
    check_count(late, full, full);
}

CASE(a_release_that_lacks_a_function_gets_no_call) {
    load("OLDER");
    void *embed = load("EMBED");
    check_count(new_group(embed), embed, embed);
    CHECK_EQ(IN(embed, clpmu_group_begin)(NULL, NULL), CLPMU_ERROR_INVALID);
    CHECK_TEXT(IN(embed, clpmu_last_error)(), "the group is NULL");
}
