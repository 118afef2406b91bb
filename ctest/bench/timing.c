#include "timing.h"
#include "check.h"
#include "host.h"

#include <dirent.h>
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static int ascending(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return (difference > 0) - (difference < 0);
}

double median(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, ascending);
    return values[count / 2];
}

void race(contender *contenders, int count, int rounds, int repeats) {
    double *times = calloc((size_t)(count * rounds), sizeof *times);
    CHECK(times);
    for (int i = 0; i < count; i++)
        contenders[i].run(repeats);
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < count; turn++) {
            int i = (turn + round) % count;
            uint64_t start = now_ns();
            contenders[i].run(repeats);
            times[i * rounds + round] = (double)(now_ns() - start) / repeats;
        }
    }
    for (int i = 0; i < count; i++)
        contenders[i].ns = median(times + i * rounds, rounds);
    free(times);
}

void report(const char *what, double ours_ns, double baseline_ns, double target) {
    double ratio = ours_ns / baseline_ns;
    printf("%-58s %11.1f ns / %11.1f ns = %6.3f", what, ours_ns, baseline_ns, ratio);
    if (target > 0)
        printf("  target %.2f %s", target, ratio <= target ? "met" : "MISSED");
    printf("\n");
}

int open_bare_group(int thread, int events) {
    const int configs[] = {PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_TASK_CLOCK, PERF_COUNT_SW_PAGE_FAULTS_MIN,
                           PERF_COUNT_SW_PAGE_FAULTS_MAJ};
    int leader = -1;
    for (int i = 0; i < events; i++) {
        struct perf_event_attr attr = {.size = sizeof attr,
                                       .type = PERF_TYPE_SOFTWARE,
                                       .config = (uint64_t)configs[i],
                                       .read_format = PERF_FORMAT_GROUP,
                                       .disabled = i == 0,
                                       .exclude_kernel = 1};
        int fd = (int)syscall(SYS_perf_event_open, &attr, thread, -1, leader, 0);
        CHECK(fd >= 0);
        leader = i == 0 ? fd : leader;
    }
    CHECK_OK(ioctl(leader, PERF_EVENT_IOC_ENABLE, 0));
    return leader;
}

void read_bare_group(int leader) {
    uint64_t words[8];
    if (read(leader, words, sizeof words) <= 0)
        abort();
}

int open_bare_groups_on_workers(int *leaders, int room, int events) {
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(tasks));) {
        int thread = atoi(entry->d_name);
        if (thread != 0 && thread != getpid()) {
            CHECK(count < room);
            leaders[count++] = open_bare_group(thread, events);
        }
    }
    closedir(tasks);
    return count;
}
