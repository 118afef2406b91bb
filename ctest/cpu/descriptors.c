/* The host closes our descriptors, and their numbers come to stand for something else. */
#include "sampling.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_NUMBERS = 1024 };
static int numbers[MOST_NUMBERS], number_count;

/* Under a small limit, our descriptors would be out of the host's reach. */
static void use_a_large_limit(void) {
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = 16384;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        skip("the hard limit on descriptors is below 16384");
}

static void find_our_numbers(void) {
    for (int fd = 0; fd < MOST_NUMBERS; fd++) {
        char link[32], target[64] = "";
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "perf_event"))
            numbers[number_count++] = fd;
    }
    CHECK(number_count > 0);
}

static void give_our_numbers_to(int file) {
    find_our_numbers();
    for (int i = 0; i < number_count; i++)
        CHECK_EQ(dup2(file, numbers[i]), numbers[i]);
}

static void check_still_open(void) {
    for (int i = 0; i < number_count; i++)
        CHECK(fcntl(numbers[i], F_GETFD) >= 0);
}

/* Its contents are what a group of one would give. */
static int lookalike_file(void) {
    int file = memfd_create("lookalike", 0);
    for (int i = 0; i < 100; i++)
        CHECK_EQ(write(file, &(uint64_t){1}, 8), 8);
    CHECK_OK(lseek(file, 0, SEEK_SET));
    return file;
}

static clpmu_group *open_group(clpmu_scope scope) {
    clpmu_device *device;
    clpmu_group *group;
    CHECK_OK(clpmu_device_open_cpu(scope, NULL, 0, &device));
    CHECK_OK(clpmu_group_create(device, NAMES("faults", "task-clock"), &group));
    return group;
}

static clpmu_value finish_window(clpmu_group *group) {
    fault_pages(100);
    CHECK_OK(clpmu_group_end(group, NULL));
    CHECK_OK(clpmu_group_read(group, 0, values));
    return values[0];
}

static void check_window_leaves_alone(int file, int is_open_already) {
    clpmu_group *group = open_group(CLPMU_SCOPE_PROCESS);
    CHECK(!is_open_already || clpmu_group_begin(group, NULL) == CLPMU_OK);
    give_our_numbers_to(file);
    CHECK(is_open_already || clpmu_group_begin(group, NULL) == CLPMU_OK);
    CHECK_TEXT(finish_window(group).reason, "closed");
    CHECK_OK(clpmu_group_begin(group, NULL));
    CHECK_NEAR(finish_window(group).count, 100, 10);
    CHECK_OK(clpmu_group_release(group));
    check_still_open();
}

CASE(a_window_does_not_read_the_hosts_file) {
    use_a_large_limit();
    int file = lookalike_file();
    check_window_leaves_alone(file, 0);
    CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
}

CASE(an_open_window_does_not_wait_on_the_hosts_pipe) {
    use_a_large_limit();
    int ends[2];
    CHECK_OK(pipe(ends));
    check_window_leaves_alone(ends[0], 1);
}

CASE(a_sample_takes_no_number_from_the_hosts_file_and_never_reads_it_again) {
    use_a_large_limit();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"));
    int file = lookalike_file();
    give_our_numbers_to(file);
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 1), CLPMU_ERROR_LOST);
    CHECK_TEXT(clpmu_last_error(), "closed");
    CHECK_OK(lseek(file, 0, SEEK_SET));
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 1), CLPMU_ERROR_LOST);
    CHECK_EQ(clpmu_sampler_run(sampler), CLPMU_ERROR_LOST);
    CHECK_OK(clpmu_sampler_release(sampler));
    CHECK_EQ(lseek(file, 0, SEEK_CUR), 0);
    check_still_open();
}

CASE(a_sampler_does_not_take_the_counts_of_one_that_got_its_numbers) {
    use_a_large_limit();
    clpmu_sampler *old = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"));
    closefrom(3);
    clpmu_sampler *later = start_sampler(CLPMU_SCOPE_THREAD, NAMES("minor-faults"));
    CHECK_EQ(clpmu_sampler_sample(old, values, 1), CLPMU_ERROR_LOST);
    CHECK_OK(clpmu_sampler_release(old));
    CHECK_OK(clpmu_sampler_run(later));
    fault_pages(100);
    take_sample(later);
    CHECK_NEAR(values[0].count, 100, 4);
}

CASE(a_member_that_was_closed_alone_has_no_stale_value) {
    use_a_large_limit();
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults", "minor-faults"));
    find_our_numbers();
    CHECK_OK(close(numbers[1]));
    CHECK_EQ(clpmu_sampler_sample(sampler, values, 2), CLPMU_ERROR_LOST);
    CHECK_TEXT(clpmu_last_error(), "closed");
}

CASE(a_fork_child_does_not_reopen_a_group_on_its_parents_thread) {
    clpmu_group *group = open_group(CLPMU_SCOPE_THREAD);
    pid_t child = fork();
    if (child == 0) {
        CHECK_OK(clpmu_group_begin(group, NULL));
        CHECK_TEXT(finish_window(group).reason, "before a fork");
        CHECK_EQ(clpmu_group_begin(group, NULL), CLPMU_ERROR_UNAVAILABLE);
        CHECK_TEXT(clpmu_last_error(), "name threads that are alive");
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
