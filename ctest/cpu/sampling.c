#include "sampling.h"

#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

clpmu_value values[MOST_VALUES] = {{.struct_size = sizeof(clpmu_value)}};

static void succeed(clpmu_result result) {
    if (result != CLPMU_OK)
        fprintf(stderr, "%s\n", clpmu_last_error());
    CHECK_OK(result);
}

clpmu_sampler *start_sampler(clpmu_scope scope, const char *const *names, size_t count) {
    clpmu_sampler *sampler;
    succeed(clpmu_sampler_create(scope, NULL, 0, names, count, &sampler));
    succeed(clpmu_sampler_run(sampler));
    fault_pages(1);
    take_sample(sampler);
    succeed(clpmu_sampler_run(sampler));
    return sampler;
}

void take_sample(clpmu_sampler *sampler) {
    succeed(clpmu_sampler_sample(sampler, values, MOST_VALUES));
}

const char *refusal(clpmu_result expected, clpmu_scope scope, const char *const *names, size_t count) {
    clpmu_sampler *sampler = NULL;
    CHECK_EQ(clpmu_sampler_create(scope, NULL, 0, names, count, &sampler), expected);
    CHECK(sampler == NULL);
    return clpmu_last_error();
}

clpmu_event_info find_event(const char *name) {
    static clpmu_device *device;
    if (!device)
        succeed(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    clpmu_event_info info = {.struct_size = sizeof info};
    succeed(clpmu_device_find(device, name, &info));
    return info;
}

int in_guest(void) {
    return getenv("CLPMU_TEST_GUEST") != NULL;
}

void need(int condition, const char *reason) {
    if (!condition && !in_guest())
        skip(reason);
    CHECK(condition);
}

void need_pmu(void) {
    need(has_hardware_event(PERF_COUNT_HW_INSTRUCTIONS), "this machine has no PMU");
}

int read_number(const char *path, int fallback) {
    int number = fallback;
    FILE *file = fopen(path, "r");
    if (file) {
        CHECK_EQ(fscanf(file, "%d", &number), 1);
        fclose(file);
    }
    return number;
}

void run_instructions(uint64_t count) {
    uint64_t turns = count / 2;
#if defined(__aarch64__)
    __asm__ volatile("1: subs %0, %0, 1\n b.ne 1b" : "+r"(turns) : : "cc");
#elif defined(__x86_64__)
    __asm__ volatile("1: dec %0\n jnz 1b" : "+r"(turns) : : "cc");
#else
    (void)turns;
    skip("there is no loop of known length for this processor");
#endif
}

static void install_filter(struct sock_filter *steps, size_t size) {
    struct sock_fprog filter = {(unsigned short)(size / sizeof *steps), steps};
    CHECK_OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
    need(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "this kernel has no seccomp filters");
}

void deny_system_call(int number, int error) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install_filter(steps, sizeof steps);
}

void allow_only_write_and_exit(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    install_filter(steps, sizeof steps);
}
