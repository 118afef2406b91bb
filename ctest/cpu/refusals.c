/* Each cause of a refusal is brought about, and must be named with its fix. */
#include "sampling.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char PARANOID[] = "/proc/sys/kernel/perf_event_paranoid";
static int is_old_kernel;

/* Stands in for a kernel before 5.13, to which `inherit_thread` is a reserved bit. */
long syscall(long number, ...) {
    long word[6];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < 6; i++)
        word[i] = va_arg(list, long);
    va_end(list);
    if (is_old_kernel && number == SYS_perf_event_open &&
        ((struct perf_event_attr *)word[0])->inherit_thread) {
        errno = EINVAL;
        return -1;
    }
    long (*next)(long, ...) = (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    return next(number, word[0], word[1], word[2], word[3], word[4], word[5]);
}

static const char *unavailable(const char *const *names, size_t count) {
    return refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_THREAD, names, count);
}

CASE(no_pmu) {
    if (has_hardware_event(PERF_COUNT_HW_INSTRUCTIONS))
        skip("this machine has a PMU");
    CHECK_TEXT(unavailable(NULL, 0), "branch-misses: this machine has no hardware PMU");
    CHECK_TEXT(unavailable(NAMES("r1c0")), "virtual PMU");
}

CASE(a_seccomp_filter) {
    deny_system_call(SYS_perf_event_open, EPERM);
    CHECK_TEXT(unavailable(NAMES("page-faults")), "seccomp filter");
    CHECK_TEXT(unavailable(NAMES("cycles")), "--cap-add PERFMON");
}

CASE(the_descriptor_limit) {
    int before = count_descriptors();
    const char *names[40];
    for (int i = 0; i < 40; i++)
        names[i] = "page-faults";
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){32, 32}));
    CHECK_TEXT(unavailable(names, 40), "the limit is 32");
    CHECK_EQ(count_descriptors(), before);

    int last = -1;
    for (int fd; (fd = dup(1)) >= 0;)
        last = fd;
    CHECK_TEXT(unavailable(NAMES("cycles")), "ulimit -n");
    CHECK_TEXT(refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_PROCESS, NAMES("faults")), "ulimit -n");
    for (int fd = last; fd > last - 8; fd--)
        close(fd);
    start_sampler(CLPMU_SCOPE_PROCESS, NAMES("faults"));
}

CASE(kernel_events_are_refused_to_a_user_and_never_read_0) {
    need(read_number(PARANOID, 0) == 2, "perf_event_paranoid is not 2");
    drop_privileges();
    CHECK_TEXT(unavailable(NAMES("context-switches")), "kernel.perf_event_paranoid=1");
    CHECK_TEXT(unavailable(NAMES("migrations")), "kernel.perf_event_paranoid=1");
    CHECK_TEXT(unavailable(NAMES("faults:k")), "inside the kernel");
    CHECK_TEXT(unavailable(NAMES("sched:sched_switch")), "/sys/kernel/tracing");
    CHECK_TEXT(refusal(CLPMU_ERROR_INVALID, CLPMU_SCOPE_THREAD, NAMES("cs:u")), "would read 0");
    CHECK(find_event("faults").reason == NULL);
    CHECK(!in_guest() || find_event("instructions").reason == NULL);
}

static void set_paranoid(int level) {
    FILE *file = fopen(PARANOID, "w");
    CHECK(file && fprintf(file, "%d\n", level) > 0 && fclose(file) == 0);
}

CASE(paranoia_that_forbids_all_counting) {
    if (!in_guest())
        skip("only the guest's settings may be changed");
    set_paranoid(4);
    CHECK_OK(seteuid(65534));
    const char *reason = find_event("instructions").reason;
    CHECK_OK(seteuid(0));
    set_paranoid(2);
    CHECK_TEXT(reason, "is 4, which forbids all counting");
    CHECK_TEXT(reason, "kernel.perf_event_paranoid=2");
}

CASE(a_kernel_that_cannot_follow_threads) {
    is_old_kernel = 1;
    CHECK_TEXT(refusal(CLPMU_ERROR_UNAVAILABLE, CLPMU_SCOPE_PROCESS, NAMES("faults")), "Linux 5.13");
    clpmu_sampler *sampler = start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"));
    fault_pages(60);
    take_sample(sampler);
    CHECK_NEAR(values[0].count, 60, 2);
}
