/* Names and numbers of every kind, on the kernel that runs the test. */
#include "sampling.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static clpmu_device *open_device(void) {
    clpmu_device *device;
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    return device;
}

static void check_found_by_number(const char *name) {
    clpmu_event_info by_name = find_event(name), by_number = {.struct_size = sizeof by_number};
    CHECK_OK(clpmu_device_find_number(open_device(), by_name.block, by_name.event, &by_number));
    CHECK_OK(strcmp(by_number.name, by_name.name));
}

static int has_libpfm(void) {
    return dlopen("libpfm.so.4", RTLD_NOW) != NULL;
}

CASE(a_listed_counter_is_available_only_if_it_opens) {
    clpmu_device *device = open_device();
    clpmu_device_info about = {.struct_size = sizeof about};
    CHECK_OK(clpmu_device_describe(device, &about));
    size_t available = 0;
    for (size_t i = 0; i < about.event_count; i++) {
        clpmu_event_info info = {.struct_size = sizeof info};
        CHECK_OK(clpmu_device_event(device, i, &info));
        clpmu_sampler *sampler;
        CHECK_EQ(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, &info.name, 1, &sampler),
                 info.reason ? CLPMU_ERROR_UNAVAILABLE : CLPMU_OK);
        if (!info.reason) {
            CHECK_OK(clpmu_sampler_run(sampler));
            CHECK_OK(clpmu_sampler_release(sampler));
            available++;
        }
    }
    printf("%zu of %zu are available\n", available, about.event_count);
    CHECK(available >= 7);
}

CASE(modifiers_tell_faults_in_the_kernel_from_the_programs) {
    need(geteuid() == 0, "counting in the kernel needs privilege");
    int file = open("/proc/self/exe", O_RDONLY);
    char *pages = fresh_pages(30);
    size_t size = page_size();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "faults:k", "faults:uk"));
    fault_pages(100);
    for (size_t page = 0; page < 30; page++)
        CHECK_EQ(pread(file, pages + page * size, 1, 0), 1);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, 100, 3);
    CHECK_NEAR(values[1].count, 30, 3);
    CHECK_EQ(values[2].count, values[0].count + values[1].count);
    CHECK(find_event("faults:k").block == CLPMU_NONE);
}

CASE(perfs_spellings_of_one_event_count_the_same_pages) {
    clpmu_sampler *sampler = start_sampler(
        CLPMU_SCOPE_THREAD, NAMES("software/config=2/", "{task-clock,faults/name=pf/}:W", "1:2", "faults:D",
                                  "faults/period=7/e", "mine{minor-faults,faults}:uD", "faults:ppSH"));
    size_t count;
    CHECK(clpmu_sampler_count(sampler, &count) == CLPMU_OK && count == 9);
    fault_pages(100);
    take_sample(sampler);
    for (size_t i = 0; i < count; i++) {
        CHECK_EQ(values[i].status, CLPMU_STATUS_EXACT);
        if (i == 1)
            CHECK(values[i].count > 1000);
        else
            CHECK_NEAR(values[i].count, 100, 3);
    }
}

CASE(a_group_that_lacks_a_member_is_counted_only_if_it_is_weak) {
    /* No breakpoint in user space can watch the kernel's memory. */
    CHECK_TEXT(refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_THREAD, NAMES("{faults,mem:0xffffffffffffff00}")),
               "add :W");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("{mem:0xffffffffffffff00,faults}:W"));
    fault_pages(40);
    take_sample(sampler);
    CHECK_EQ(values[0].status, CLPMU_STATUS_UNAVAILABLE);
    CHECK_NEAR(values[1].count, 40, 3);
}

static __attribute__((noinline)) void watched_function(void) {
    __asm__ volatile("");
}

CASE(a_breakpoint_counts_each_access) {
#ifndef __x86_64__
    skip("the number of breakpoint registers is x86's");
#endif
    static volatile uint64_t watched;
    char writes[40], both[40], calls[40];
    snprintf(writes, sizeof writes, "mem:%p/8:w", (void *)&watched);
    snprintf(both, sizeof both, "mem:%p/name=both/u", (void *)&watched);
    snprintf(calls, sizeof calls, "mem:%#jx:x", (uintmax_t)(uintptr_t)watched_function);
    need(!find_event(writes).reason, "this machine has no breakpoint registers");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES(writes, both, calls));
    for (int i = 0; i < 50; i++)
        watched = watched + 1;
    for (int i = 0; i < 7; i++)
        watched_function();
    take_sample(sampler);
    CHECK(values[0].count == 50 && values[1].count == 100 && values[2].count == 7);
    CHECK_TEXT(refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_THREAD, NAMES(writes, both)), "watch fewer");
}

CASE(a_wildcard_counts_each_tracepoint_that_it_matches) {
    need(access("/sys/kernel/tracing/events/syscalls", R_OK) == 0, "tracefs is not mounted or not readable");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("{sysc*:sys_enter_getp*id}:k"));
    for (int i = 0; i < 30; i++)
        syscall(i < 10 ? SYS_getpid : SYS_getppid);
    take_sample(sampler);
    /* getpgid, getpid and getppid. */
    CHECK(values[0].count == 0 && values[1].count == 10 && values[2].count == 20);
}

CASE(a_tracepoint_counts_each_pass) {
    need(access("/sys/kernel/tracing/events/syscalls", R_OK) == 0, "tracefs is not mounted or not readable");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "syscalls:sys_enter_getppid"));
    for (int i = 0; i < 123; i++)
        syscall(SYS_getppid);
    take_sample(sampler);
    CHECK_EQ(values[1].count, 123);
    CHECK_EQ(find_event("sched:sched_switch").block, 0x1002);
    check_found_by_number("sched:sched_switch");
    CHECK_TEXT(refusal(CLPMU_ERROR_INVALID, CLPMU_SCOPE_THREAD, NAMES("sched:sched_switch:u")),
               "would read 0");
}

CASE(a_pmu_beside_the_cores_counts_by_name_and_by_terms) {
    if (geteuid() != 0 || access("/sys/bus/event_source/devices/msr/events/tsc", R_OK) != 0)
        skip("this needs root and x86's msr PMU");
    clpmu_sampler *sampler =
        start_sampler(CLPMU_SCOPE_THREAD, NAMES("msr/tsc/", "msr/event=0/", "task-clock"));
    run_instructions(200000000);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, values[1].count, values[0].count / 10);
    CHECK(values[0].count > values[2].count / 4 && values[0].status == CLPMU_STATUS_EXACT);
    CHECK_EQ(find_event("tsc").block, 0x1000 + read_number("/sys/bus/event_source/devices/msr/type", 0));
    check_found_by_number("msr/tsc/");
}

CASE(a_generic_name_loads_no_library) {
    start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "cycles", "LLC-loads"));
    CHECK(dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD) == NULL);
}

CASE(libpfms_names_for_perfs_events_count) {
    if (!has_libpfm())
        skip("libpfm4 is not installed");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("perf::PERF_COUNT_SW_PAGE_FAULTS"));
    fault_pages(70);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, 70, 2);
    CHECK_OK(strcmp(find_event("perf::CONTEXT-SWITCHES").name, "context-switches"));
}

CASE(libpfm_encodes_and_lists_a_vendors_names) {
    /* libpfm4's own switch makes it take this machine for a Skylake. */
    CHECK_OK(setenv("LIBPFM_FORCE_PMU", "skl", 1));
#ifndef __x86_64__
    skip("the names are Intel's");
#endif
    if (!has_libpfm())
        skip("libpfm4 is not installed");
    clpmu_event_info info = find_event("MEM_LOAD_RETIRED:L1_MISS");
    CHECK_EQ(info.block, 0x1004);
    CHECK_EQ(info.event & 0xffff, 0x08d1);
    CHECK_OK(strcmp(find_event("skl::MEM_LOAD_RETIRED:L1_MISS:k").name, "skl::MEM_LOAD_RETIRED:L1_MISS:k"));
    /* After a colon, e is libpfm4's edge detection, and not perf's "exclusive". */
    CHECK_EQ(find_event("MEM_LOAD_RETIRED:L1_MISS:c=1:e").event >> 18 & 1, 1);
    CHECK_OK(strcmp(find_event("mem_load_retired.l1_miss:uD").name, "mem_load_retired.l1_miss//D"));
    CHECK_TEXT(refusal(CLPMU_ERROR_UNKNOWN, CLPMU_SCOPE_THREAD, NAMES("MEM_LOAD_RETIRED")), "unit mask");
    CHECK_TEXT(refusal(CLPMU_ERROR_UNKNOWN, CLPMU_SCOPE_THREAD, NAMES("MEM_LOAD_RETIRD:L1_MISS")),
               "did you mean MEM_LOAD_RETIRED:L1_MISS");
    clpmu_device_info about = {.struct_size = sizeof about};
    CHECK_OK(clpmu_device_describe(open_device(), &about));
    CHECK(about.event_count > 300);
}

CASE(without_libpfm_a_vendors_name_asks_for_it) {
    need(!has_libpfm(), "libpfm4 is installed");
    CHECK_TEXT(refusal(CLPMU_ERROR_UNKNOWN, CLPMU_SCOPE_THREAD, NAMES("INST_RETIRED:ANY_P")),
               "install libpfm4");
}
