/* Under a small limit on descriptors, counters take none of the program's and stay exact. */
#include "../trace/tracing.h"
#include "sampling.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { LIMIT = 64, PAGES = 100 };

static void set_limit(rlim_t soft, rlim_t hard) {
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){soft, hard}) != 0)
        skip("the hard limit on descriptors is too low");
}

/* How many more files the program can open. */
static int free_descriptors(void) {
    int opened[LIMIT], count = 0;
    while (count < LIMIT && (opened[count] = open("/dev/null", O_RDONLY)) >= 0)
        count++;
    CHECK_EQ(errno, EMFILE);
    for (int i = 0; i < count; i++)
        close(opened[i]);
    return count;
}

static clpmu_group *open_group(const char *const *names, size_t count) {
    clpmu_device *device;
    clpmu_group *group;
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_PROCESS, NULL, 0, &device));
    CHECK_OK(clpmu_group_create(device, names, count, &group));
    CHECK_OK(clpmu_device_release(device));
    return group;
}

static clpmu_value measure(clpmu_group *group, void (*work)(void)) {
    CHECK_OK(clpmu_group_begin(group, NULL));
    work();
    CHECK_OK(clpmu_group_end(group, NULL));
    CHECK_OK(clpmu_group_read(group, 0, values));
    return values[0];
}

static void touch(void) {
    fault_pages(PAGES);
}

static void check_counts(clpmu_group *group, void (*work)(void), int pages) {
    measure(group, work);
    clpmu_value value = measure(group, work);
    CHECK_EQ(value.status, CLPMU_STATUS_EXACT);
    CHECK_NEAR(value.count, pages, 4);
}

static void wait_for_threads(int count) {
    for (int wait = 0; wait < 5000 && count_threads() != count; wait++)
        usleep(1000);
    CHECK_EQ(count_threads(), count);
}

CASE(counters_go_above_the_soft_limit_with_no_thread) {
    set_limit(LIMIT, 1024);
    int before = free_descriptors();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "task-clock"));
    clpmu_group *group = open_group(NAMES("faults", "task-clock"));
    check_counts(group, touch, PAGES);
    CHECK_OK(clpmu_sampler_run(sampler));
    touch();
    take_sample(sampler);
    CHECK_NEAR(values[0].count, PAGES, 4);
    struct rlimit limit;
    CHECK(getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur == LIMIT && limit.rlim_max == 1024);
    CHECK_EQ(free_descriptors(), before);
    CHECK_EQ(count_threads(), 1);
}

CASE(a_large_limit_needs_no_thread) {
    set_limit(16384, 16384);
    check_counts(open_group(NAMES("faults")), touch, PAGES);
    CHECK_EQ(count_threads(), 1);
}

CASE(a_sampler_never_hands_over) {
    set_limit(LIMIT, LIMIT);
    start_sampler(CLPMU_SCOPE_PROCESS, NAMES("faults"));
    CHECK_EQ(count_threads(), 1);
}

static void *open_and_release_for_ever(void *unused) {
    for (;;)
        CHECK_OK(clpmu_sampler_release(start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "task-clock"))));
    return unused;
}

CASE(a_fork_child_never_inherits_a_raised_limit) {
    set_limit(LIMIT, 1024);
    CHECK_OK(clpmu_sampler_release(start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"))));
    CHECK_OK(pthread_create(&(pthread_t){0}, NULL, open_and_release_for_ever, NULL));
    for (int round = 0, status; round < 500; round++) {
        struct rlimit limit;
        if (fork() == 0)
            _exit(getrlimit(RLIMIT_NOFILE, &limit) != 0 || limit.rlim_cur != LIMIT);
        CHECK(wait(&status) > 0 && status == 0);
    }
    _exit(0);
}

static void check_keeper(void) {
    set_limit(LIMIT, LIMIT);
    int ends[2];
    CHECK_OK(pipe2(ends, O_NONBLOCK));
    int before = free_descriptors();
    clpmu_group *group = open_group(NAMES("faults", "task-clock"));
    clpmu_group *other = open_group(NAMES("minor-faults"));
    check_counts(group, touch, PAGES);
    check_counts(other, touch, PAGES);
    CHECK_EQ(free_descriptors(), before);
    CHECK_EQ(count_threads(), 2);

    /* A copy of the write end would keep the pipe open. */
    char byte;
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
    closefrom(3);
    check_counts(group, touch, PAGES);
    CHECK(clpmu_group_release(group) == CLPMU_OK && clpmu_group_release(other) == CLPMU_OK);
    wait_for_threads(1);
}

CASE(one_keeper_holds_the_counters_and_none_of_the_programs_files) {
    check_keeper();
}

CASE(a_kernel_without_close_range) {
    deny_system_call(SYS_close_range, ENOSYS);
    if (unshare(CLONE_FILES) != 0)
        skip("a sandbox refuses unshare");
    check_keeper();
}

CASE(a_sandbox_that_allows_no_private_table_still_counts) {
    set_limit(LIMIT, LIMIT);
    deny_system_call(SYS_close_range, EPERM);
    deny_system_call(SYS_unshare, EPERM);
    check_counts(open_group(NAMES("faults")), touch, PAGES);
    wait_for_threads(1);
}

CASE(a_process_that_can_start_no_thread_still_counts) {
    set_limit(LIMIT, LIMIT);
    deny_system_call(SYS_clone3, EAGAIN);
    deny_system_call(SYS_clone, EAGAIN);
    check_counts(open_group(NAMES("faults")), touch, PAGES);
}

static pthread_barrier_t turn;

static void *serve(void *unused) {
    for (;;) {
        pthread_barrier_wait(&turn);
        touch();
        pthread_barrier_wait(&turn);
    }
    return unused;
}

static void let_the_threads_touch(void) {
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
}

/* Half of the threads come later, and are counted by inheritance. */
CASE(more_counters_than_the_limit_are_spread_over_keepers) {
    enum { THREADS = 100 };
    set_limit(LIMIT, LIMIT);
    int before = free_descriptors();
    clpmu_group *group = NULL;
    CHECK_OK(pthread_barrier_init(&turn, NULL, THREADS + 1));
    for (int thread = 0; thread < THREADS; thread++) {
        if (thread == THREADS / 2)
            group = open_group(NAMES("faults", "minor-faults", "task-clock"));
        CHECK_OK(pthread_create(&(pthread_t){0}, NULL, serve, NULL));
    }
    check_counts(group, let_the_threads_touch, THREADS * PAGES);
    CHECK_EQ(free_descriptors(), before);
    CHECK_OK(clpmu_group_release(group));
    wait_for_threads(THREADS + 1);
}

static void sleep_twice(void) {
    usleep(200);
    usleep(200);
}

/* On a busy machine the scheduler adds switches to some windows, so most must be right, and not all. */
CASE(waiting_for_the_keeper_is_no_context_switch_of_the_programs) {
    enum { ROUNDS = 200 };
    if (find_event("context-switches").reason)
        skip("this user may not count inside the kernel");
    set_limit(LIMIT, LIMIT);
    clpmu_group *group = open_group(NAMES("context-switches"));
    int right = 0;
    for (int round = 0; round < ROUNDS; round++)
        right += measure(group, sleep_twice).count == 2;
    printf("%d of %d windows were right\n", right, ROUNDS);
    CHECK(right > ROUNDS * 3 / 4);
}

CASE(a_fork_child_gets_a_keeper_of_its_own) {
    set_limit(LIMIT, LIMIT);
    clpmu_group *inherited = open_group(NAMES("faults"));
    check_counts(inherited, touch, PAGES);
    if (fork() == 0) {
        alarm(60);
        int before = free_descriptors();
        CHECK_TEXT(measure(inherited, touch).reason, "before a fork");
        CHECK_OK(clpmu_group_release(inherited));
        check_counts(open_group(NAMES("faults")), touch, PAGES);
        CHECK_EQ(free_descriptors(), before);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    check_counts(inherited, touch, PAGES);
}

CASE(a_program_that_ends_with_its_last_thread_exits_and_flushes) {
    int ends[2], status;
    CHECK_OK(pipe(ends));
    if (fork() == 0) {
        set_limit(LIMIT, LIMIT);
        check_counts(open_group(NAMES("faults")), touch, PAGES);
        fputs("buffered", fdopen(ends[1], "w"));
        pthread_exit(NULL);
    }
    char text[16] = "";
    CHECK(close(ends[1]) == 0 && read(ends[0], text, sizeof text - 1) > 0);
    CHECK_TEXT(text, "buffered");
    CHECK(wait(&status) > 0 && status == 0);
}

static void check_trace(rlim_t hard_limit) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher work = new_toucher(&rig, "touch", 8192);
    tracer tracer = new_tracer(&rig, 1 << 20);
    CHECK_OK(clSetThreadTraceParamAMD(tracer.handle, CL_THREAD_TRACE_PARAM_PERIOD_CLPMU, 20000));
    warm_up(&rig, &work);
    set_limit(LIMIT, hard_limit);
    int before = free_descriptors();
    CHECK_OK(command(&tracer, BEGIN));
    for (int round = 0; round < 10; round++)
        warm_up(&rig, &work);
    CHECK_EQ(free_descriptors(), before);
    CHECK_OK(command(&tracer, END));
    clpmu_cpu_trace_header header;
    CHECK_OK(
        clEnqueueReadBuffer(rig.queue, tracer.buffer, CL_TRUE, 0, sizeof header, &header, 0, NULL, NULL));
    CHECK(header.sample_count > 0);
}

CASE(a_trace_goes_above_the_soft_limit) {
    check_trace(1024);
}

CASE(a_trace_goes_to_a_keeper) {
    check_trace(LIMIT);
}

CASE(a_trace_of_the_whole_process_goes_to_a_keeper) {
    CHECK_OK(setenv("POCL_DEVICES", "basic", 1));
    check_trace(LIMIT);
}
