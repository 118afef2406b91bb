/* Counts from a PMU, against loops of known length. */
#include "sampling.h"

#include <errno.h>
#include <glob.h>
#include <inttypes.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { LOOP = 2000000, LOOP_TOLERANCE = LOOP / 2000 };

static int has_several_kinds_of_core(void) {
    glob_t found;
    int several = glob("/sys/bus/event_source/devices/*/cpus", 0, NULL, &found) == 0 && found.gl_pathc > 1;
    globfree(&found);
    return several;
}

/* Asks the kernel, not clpmu. */
static void need_user_reads(void) {
    need_pmu();
    struct perf_event_attr attr = {
        .size = sizeof attr, .config = PERF_COUNT_HW_INSTRUCTIONS, .exclude_kernel = 1, .exclude_hv = 1};
#ifdef __aarch64__
    attr.config1 = 2;
#endif
    int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
    struct perf_event_mmap_page *page = mmap(NULL, page_size(), PROT_READ, MAP_SHARED, fd, 0);
    need(page != MAP_FAILED && page->cap_user_rdpmc && page->cap_user_time && page->index &&
             !has_several_kinds_of_core(),
         "user space may not read the registers here");
    CHECK(munmap(page, page_size()) == 0 && close(fd) == 0);
}

static void check_loop(clpmu_sampler *sampler, const char *how) {
    CHECK_OK(clpmu_sampler_run(sampler));
    run_instructions(LOOP);
    take_sample(sampler);
    printf("%d instructions read %" PRIu64 " %s\n", LOOP, values[0].count, how);
    CHECK_NEAR(values[0].count, LOOP, LOOP_TOLERANCE);
    CHECK_EQ(values[0].status, CLPMU_STATUS_EXACT);
}

CASE(a_known_loop_is_counted_for_the_thread_and_the_process) {
    need_pmu();
    check_loop(start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions")), "for the thread");
    check_loop(start_sampler(CLPMU_SCOPE_PROCESS, NAMES("instructions")), "for the process");
}

CASE(a_group_counts_the_same_loop) {
    need_pmu();
    clpmu_device *device;
    clpmu_group *group;
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    CHECK_OK(clpmu_group_create(device, NAMES("instructions", "page-faults"), &group));
    CHECK_OK(clpmu_group_begin(group, NULL));
    run_instructions(10 * LOOP);
    CHECK_OK(clpmu_group_end(group, NULL));
    CHECK_OK(clpmu_group_read(group, 0, values));
    CHECK_NEAR(values[0].count, 10 * LOOP, 10 * LOOP_TOLERANCE);
}

CASE(the_six_default_counters_count_or_give_a_reason) {
    need_pmu();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NULL, 0);
    size_t count, available = 0;
    CHECK(clpmu_sampler_count(sampler, &count) == CLPMU_OK && count == 6);
    CHECK_OK(clpmu_sampler_run(sampler));
    run_instructions(50 * LOOP);
    take_sample(sampler);
    for (size_t i = 0; i < count; i++) {
        clpmu_event_info info = {.struct_size = sizeof info};
        CHECK_OK(clpmu_sampler_describe(sampler, i, &info));
        CHECK(info.block == 0x1000 && info.event == i);
        printf("%s: %s\n", info.name, info.reason ? info.reason : "counted");
        available += !info.reason;
        CHECK_EQ(values[i].status == CLPMU_STATUS_UNAVAILABLE, info.reason != NULL);
        CHECK(info.reason ? values[i].count == CLPMU_NONE : has_hardware_event(i));
        CHECK(!info.reason || !has_hardware_event(i) || has_several_kinds_of_core());
    }
    CHECK(values[0].count > LOOP && values[0].count != CLPMU_NONE);
    CHECK_NEAR(values[1].count, 50 * LOOP, values[1].status == CLPMU_STATUS_EXACT ? LOOP / 40 : 10 * LOOP);
    CHECK(!in_guest() || available == 2);
}

static clpmu_sampler *start_too_many(clpmu_scope scope, size_t count) {
    const char *names[MOST_VALUES] = {"task-clock"};
    for (size_t i = 1; i <= count; i++)
        names[i] = "instructions";
    return start_sampler(scope, names, count + 1);
}

CASE(more_events_than_registers_are_scaled) {
    need_pmu();
    /* A real core's speed varies, so it needs longer for the same accuracy. It may have more registers too.
     */
    const size_t count = in_guest() ? 12 : 36;
    const int64_t length = in_guest() ? 400000000 : 8000000000;
    clpmu_scope scopes[] = {CLPMU_SCOPE_THREAD, CLPMU_SCOPE_PROCESS};
    for (int scope = 0; scope < 2; scope++) {
        clpmu_sampler *sampler = start_too_many(scopes[scope], count);
        run_instructions((uint64_t)length);
        take_sample(sampler);
        uint64_t worst = 0;
        for (size_t i = 1; i <= count; i++) {
            uint64_t error = (uint64_t)llabs((int64_t)values[i].count - length);
            worst = error > worst ? error : worst;
        }
        printf("%zu events over %" PRId64 " instructions: off by %.3f%% at most\n", count, length,
               100.0 * (double)worst / (double)length);
        CHECK_EQ(values[0].status, CLPMU_STATUS_EXACT);
        for (size_t i = 1; i <= count; i++) {
            CHECK_EQ(values[i].status, CLPMU_STATUS_SCALED);
            CHECK(values[i].fraction > 0 && values[i].fraction < 1);
            CHECK_NEAR(values[i].count, length, length / (in_guest() ? 100 : 10));
        }
        CHECK_OK(clpmu_sampler_release(sampler));
    }
}

/* A group of `count` counters of instructions, with `suffix` after its brace. */
static const char *group_of(size_t count, const char *suffix) {
    static char text[2048];
    char *end = text;
    for (size_t i = 0; i < count; i++)
        end += sprintf(end, "%cinstructions/name=i%zu/", i ? ',' : '{', i);
    sprintf(end, "}%s", suffix);
    return text;
}

CASE(a_group_in_braces_shares_its_time_and_a_pinned_event_keeps_its_register) {
    need_pmu();
    const int64_t length = in_guest() ? 200000000 : 8000000000;
    const size_t others = in_guest() ? 10 : 36;
    const char *names[MOST_VALUES] = {"instructions:D", "{instructions,task-clock,instructions/name=twin/}"};
    for (size_t i = 0; i < others; i++)
        names[2 + i] = "instructions";
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, names, 2 + others);
    run_instructions((uint64_t)length);
    take_sample(sampler);
    CHECK_EQ(values[0].status, CLPMU_STATUS_EXACT);
    CHECK_NEAR(values[0].count, length, length / 1000);
    CHECK(values[1].fraction == values[2].fraction && values[1].fraction == values[3].fraction);
    for (size_t i = 1; i < 4 + others; i++) {
        CHECK_EQ(values[i].status, CLPMU_STATUS_SCALED);
        if (i != 2)
            CHECK_NEAR(values[i].count, length, length / 10);
    }
}

CASE(a_group_that_is_too_large_is_refused_unless_it_is_weak) {
    need_pmu();
    const int64_t length = in_guest() ? 200000000 : 8000000000;
    const size_t count = in_guest() ? 12 : 36;
    CHECK_TEXT(refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_THREAD, NAMES(group_of(count, ""))),
               "do not fit");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES(group_of(count, ":W")));
    run_instructions((uint64_t)length);
    take_sample(sampler);
    for (size_t i = 0; i < count; i++) {
        CHECK_EQ(values[i].status, CLPMU_STATUS_SCALED);
        CHECK_NEAR(values[i].count, length, length / 10);
    }
}

CASE(more_pinned_events_than_registers_are_refused) {
    need_pmu();
    const char *names[36];
    for (size_t i = 0; i < 36; i++)
        names[i] = "instructions:D";
    CHECK_TEXT(refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_THREAD, names, 36), "use :D on fewer");
}

CASE(a_single_counter_is_scaled_once_others_take_its_register) {
    need_pmu();
    const int64_t length = in_guest() ? 200000000 : 8000000000;
    clpmu_sampler *single = start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions"));
    /* This time must not count as part of the next interval. */
    run_instructions((uint64_t)length);
    take_sample(single);
    CHECK_EQ(values[0].status, CLPMU_STATUS_EXACT);
    start_too_many(CLPMU_SCOPE_THREAD, in_guest() ? 6 : 36);
    run_instructions((uint64_t)length);
    take_sample(single);
    CHECK_EQ(values[0].status, CLPMU_STATUS_SCALED);
    CHECK_NEAR(values[0].count, length, length / (in_guest() ? 100 : 10));
}

CASE(an_event_that_never_ran_has_no_value) {
    need_pmu();
    enum { COUNT = 36 };
    clpmu_sampler *sampler = start_too_many(CLPMU_SCOPE_THREAD, COUNT);
    int lost = 0;
    for (int turn = 0; turn < 20; turn++) {
        run_instructions(10000);
        take_sample(sampler);
        for (int i = 1; i <= COUNT; i++) {
            CHECK_EQ(values[i].count == CLPMU_NONE, values[i].status == CLPMU_STATUS_LOST);
            if (values[i].status == CLPMU_STATUS_LOST) {
                CHECK_TEXT(values[i].reason, "never had a counter register");
                lost++;
            }
        }
    }
    CHECK(lost > 0);
}

CASE(a_user_space_sample_makes_no_system_call) {
    need_user_reads();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions", "cycles"));
    allow_only_write_and_exit();
    take_sample(sampler);
    run_instructions(LOOP);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, LOOP, LOOP_TOLERANCE);
    CHECK(values[1].count > LOOP / 10 && values[1].status == CLPMU_STATUS_EXACT);
    _exit(0);
}

CASE(a_user_space_sample_takes_under_150_instructions) {
    need_user_reads();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions"));
    /* From one register read to the next is one whole sample, with its call. */
    uint64_t least = UINT64_MAX;
    for (int turn = 0; turn < 100; turn++) {
        clpmu_sampler_sample(sampler, values, 1);
        clpmu_sampler_sample(sampler, values, 1);
        least = values[0].count < least ? values[0].count : least;
    }
    printf("a sample takes %" PRIu64 " instructions\n", least);
    CHECK(least > 20 && least < 150);
}

static void *sample_elsewhere(void *sampler) {
    run_instructions(5 * LOOP);
    take_sample(sampler);
    return NULL;
}

CASE(another_thread_reads_the_owners_counts_through_the_kernel) {
    need_pmu();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions"));
    run_instructions(LOOP);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, sample_elsewhere, sampler));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_NEAR(values[0].count, LOOP, LOOP / 50);
    run_instructions(LOOP);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, LOOP, LOOP / 50);
    CHECK_EQ(values[0].status, CLPMU_STATUS_EXACT);
}

CASE(without_the_mapped_page_it_falls_back_to_read) {
    need_pmu();
    deny_system_call(SYS_mmap, EPERM);
    clpmu_sampler *sampler;
    CHECK_OK(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, NAMES("instructions"), &sampler));
    CHECK_OK(clpmu_sampler_run(sampler));
    take_sample(sampler);
    check_loop(sampler, "by read(2)");
    deny_system_call(SYS_read, EIO);
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 1), CLPMU_ERROR_LOST);
}

CASE(counts_go_on_past_32_bits) {
    need_pmu();
    enum { STEPS = 44, STEP = 100000000 };
    clpmu_sampler *stepwise = start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions"));
    clpmu_sampler *at_once = start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions"));
    CHECK_OK(clpmu_sampler_run(stepwise));
    for (int step = 0; step < STEPS; step++) {
        run_instructions(STEP);
        take_sample(stepwise);
        CHECK_NEAR(values[0].count, STEP, STEP / 2000);
    }
    take_sample(at_once);
    printf("%" PRId64 " instructions read %" PRIu64 "\n", (int64_t)STEPS * STEP, values[0].count);
    CHECK_NEAR(values[0].count, (int64_t)STEPS * STEP, STEP / 200);
}

CASE(the_kernel_and_user_space_add_up) {
    need_pmu();
    need(geteuid() == 0, "counting in the kernel needs privilege");
    clpmu_sampler *sampler =
        start_sampler(CLPMU_SCOPE_THREAD, NAMES("instructions:u", "instructions:k", "instructions:uk"));
    run_instructions(LOOP);
    fault_pages(1000);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, LOOP, LOOP / 50);
    CHECK(values[1].count > 100000);
    CHECK_NEAR(values[0].count + values[1].count, values[2].count, values[2].count / 200);
}

CASE(raw_codes_and_the_pmus_own_names_count_the_same) {
    need_pmu();
#ifdef __aarch64__
    const char *names[] = {"instructions", "r8", "inst_retired"};
#else
    const char *names[] = {"instructions", "rc0"};
#endif
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, &names[i], 1);
        check_loop(sampler, find_event(names[i]).name);
        CHECK_OK(clpmu_sampler_release(sampler));
    }
}
