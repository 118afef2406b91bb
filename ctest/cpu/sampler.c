/* The sampler's contract, on software events, which every machine has. */
#include "allocations.h"
#include "sampling.h"

#include <pthread.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

/* A thread that faults 1000 pages when it is told to, and ends. */
typedef struct {
    pthread_t thread;
    pthread_barrier_t turn;
    int32_t id;
} helper;

static void *help(void *argument) {
    helper *self = argument;
    self->id = gettid();
    pthread_barrier_wait(&self->turn);
    pthread_barrier_wait(&self->turn);
    fault_pages(1000);
    return NULL;
}

static void start_helper(helper *self) {
    CHECK_OK(pthread_barrier_init(&self->turn, NULL, 2));
    CHECK_OK(pthread_create(&self->thread, NULL, help, self));
    pthread_barrier_wait(&self->turn);
}

static void finish_helper(helper *self) {
    pthread_barrier_wait(&self->turn);
    CHECK_OK(pthread_join(self->thread, NULL));
}

static void join_child(pid_t child) {
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
}

CASE(each_sample_is_the_difference_from_the_last) {
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "task-clock", "major-faults"));
    for (size_t pages = 100; pages <= 300; pages += 100) {
        fault_pages(pages);
        take_sample(sampler);
        CHECK_NEAR(values[0].count, pages, 2);
        CHECK(values[0].real == (double)values[0].count && values[0].fraction == 1 && !values[0].reason);
        CHECK(values[0].status == CLPMU_STATUS_EXACT && values[0].scope == CLPMU_SCOPE_THREAD);
        CHECK(values[1].count > 1000 && values[2].count == 0);
    }
}

CASE(run_sets_the_baseline_and_stop_drops_it) {
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("page-faults"));
    CHECK_OK(clpmu_sampler_stop(sampler));
    CHECK_EQ(clpmu_sampler_stop(sampler), CLPMU_ERROR_STATE);
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 1), CLPMU_ERROR_STATE);
    fault_pages(500);
    CHECK_OK(clpmu_sampler_run(sampler));
    fault_pages(20);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, 20, 2);
}

CASE(it_counts_the_caller_named_threads_or_the_process) {
    helper named, unnamed, late;
    start_helper(&named);
    start_helper(&unnamed);
    clpmu_sampler *one;
    CHECK_OK(clpmu_sampler_create(CLPMU_SCOPE_THREAD, &named.id, 1, NAMES("page-faults"), &one));
    CHECK_OK(clpmu_sampler_run(one));
    clpmu_sampler *caller = start_sampler(CLPMU_SCOPE_THREAD, NAMES("page-faults"));
    clpmu_sampler *process = start_sampler(CLPMU_SCOPE_PROCESS, NAMES("page-faults"));
    start_helper(&late);
    finish_helper(&named);
    finish_helper(&unnamed);
    finish_helper(&late);
    fault_pages(200);
    take_sample(one);
    CHECK_NEAR(values[0].count, 1000, 10);
    take_sample(caller);
    CHECK_NEAR(values[0].count, 200, 40);
    take_sample(process);
    CHECK_NEAR(values[0].count, 3200, 40);
    CHECK_EQ(values[0].scope, CLPMU_SCOPE_PROCESS);
}

CASE(a_member_that_cannot_be_counted_keeps_its_place_and_has_no_value) {
    need(read_number("/proc/sys/kernel/perf_event_paranoid", 0) == 2, "perf_event_paranoid is not 2");
    drop_privileges();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("cs", "page-faults"));
    fault_pages(50);
    take_sample(sampler);
    CHECK(values[0].count == CLPMU_NONE && values[0].real != values[0].real);
    CHECK_EQ(values[0].status, CLPMU_STATUS_UNAVAILABLE);
    CHECK_TEXT(values[0].reason, "perf_event_paranoid=1");
    CHECK_NEAR(values[1].count, 50, 2);
    clpmu_event_info info = {.struct_size = sizeof info};
    CHECK_OK(clpmu_sampler_describe(sampler, 0, &info));
    CHECK_TEXT(info.name, "context-switches");
    CHECK_TEXT(info.reason, values[0].reason);
}

CASE(sampling_allocates_nothing) {
    helper other;
    start_helper(&other);
    clpmu_scope scopes[] = {CLPMU_SCOPE_THREAD, CLPMU_SCOPE_PROCESS};
    for (int i = 0; i < 2; i++) {
        long at_first = own_allocations();
        clpmu_sampler *sampler;
        CHECK_OK(clpmu_sampler_create(scopes[i], NULL, 0, NAMES("faults", "cycles", "LLC-loads"), &sampler));
        long before = own_allocations();
        CHECK(before > at_first);
        CHECK_OK(clpmu_sampler_run(sampler));
        for (int turn = 0; turn < 100; turn++)
            take_sample(sampler);
        CHECK_OK(clpmu_sampler_stop(sampler));
        CHECK_EQ(own_allocations(), before);
    }
}

CASE(a_fork_child_cannot_use_inherited_samplers_but_can_make_its_own) {
    clpmu_sampler *inherited = start_sampler(CLPMU_SCOPE_THREAD, NAMES("page-faults", "instructions"));
    clpmu_sampler *process = start_sampler(CLPMU_SCOPE_PROCESS, NAMES("page-faults"));
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(clpmu_sampler_sample(inherited, values, 2), CLPMU_ERROR_LOST);
        CHECK_TEXT(clpmu_last_error(), "before a fork");
        CHECK_EQ(clpmu_sampler_run(inherited), CLPMU_ERROR_LOST);
        clpmu_sampler *own = start_sampler(CLPMU_SCOPE_THREAD, NAMES("page-faults", "instructions"));
        CHECK_OK(clpmu_sampler_release(inherited));
        CHECK_OK(clpmu_sampler_run(own));
        fault_pages(2000);
        take_sample(own);
        CHECK_NEAR(values[0].count, 2000, 2);
        _exit(0);
    }
    join_child(child);
    fault_pages(300);
    take_sample(inherited);
    CHECK_NEAR(values[0].count, 300, 40);
    take_sample(process);
    CHECK_NEAR(values[0].count, 300, 40);
}

CASE(release_gives_back_every_descriptor) {
    int before = count_descriptors();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "task-clock", "cycles"));
    CHECK(count_descriptors() >= before + 2);
    CHECK_OK(clpmu_sampler_release(sampler));
    CHECK_EQ(count_descriptors(), before);
    CHECK_EQ(count_threads(), 1);
}

CASE(closed_descriptors_are_an_error_and_no_number) {
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("page-faults"));
    closefrom(3);
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 1), CLPMU_ERROR_LOST);
    CHECK_TEXT(clpmu_last_error(), "closed");
    CHECK_OK(clpmu_sampler_release(sampler));
}

CASE(a_later_releases_larger_values_are_filled) {
    struct {
        clpmu_value value;
        uint64_t added;
    } larger[2] = {{.value.struct_size = sizeof *larger, .added = 7}, {.added = 7}};
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("task-clock", "page-faults"));
    fault_pages(40);
    CHECK_OK(clpmu_sampler_sample(sampler, &larger[0].value, 2));
    CHECK_NEAR(larger[1].value.count, 40, 2);
    CHECK(larger[0].value.struct_size == sizeof *larger && larger[0].added == 0 && larger[1].added == 0);
}

CASE(bad_arguments_are_refused) {
    CHECK_TEXT(refusal(CLPMU_ERROR_UNKNOWN, CLPMU_SCOPE_THREAD, NAMES("faults", "cylces")), "mean cycles");
    CHECK_TEXT(refusal(CLPMU_ERROR_INVALID, CLPMU_SCOPE_DEVICE, NAMES("faults")), "scope");
    CHECK_TEXT(refusal(CLPMU_ERROR_INVALID, CLPMU_SCOPE_THREAD, NAMES(NULL)), "NULL");
    CHECK_TEXT(refusal(CLPMU_ERROR_INVALID, CLPMU_SCOPE_THREAD, NULL, 1), "NULL");
    CHECK_EQ(clpmu_sampler_create(CLPMU_SCOPE_THREAD, NULL, 0, NAMES("faults"), NULL), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_run(NULL), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_sample(NULL, values, 1), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_release(NULL), CLPMU_ERROR_INVALID);

    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "task-clock"));
    clpmu_value unsized[2] = {0};
    clpmu_event_info info = {.struct_size = sizeof info};
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 1), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_sample(sampler, NULL, 2), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_sample(sampler, unsized, 2), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_sampler_describe(sampler, 2, &info), CLPMU_ERROR_INVALID);
}
