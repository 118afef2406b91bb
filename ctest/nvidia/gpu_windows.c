/* Clients of the counter APIs for the fault tests. They go on whatever clpmu answers. */
#include "amd.h"
#include "series.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

static const char *const GROUPS = "gr__ctas_launched.sum";

/* windows UNTIL_RECOVERED: one kernel in each window of AMD's API. It prints the value, or why there is none.
 */
CASE(windows) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    series series = new_series(&rig, 4, case_argument(0, 0) != 0);
    cl_perfcounter_amd counter = clCreatePerfCounterByNameCLPMU(rig.device, GROUPS, NULL);
    while (next_round(&series)) {
        cl_ulong value;
        int open =
            counter && clEnqueueBeginPerfCounterAMD(rig.queue, 1, &counter, 0, NULL, NULL) == CL_SUCCESS;
        enqueue_next(&series);
        int ended = open && clEnqueueEndPerfCounterAMD(rig.queue, 1, &counter, 0, NULL, NULL) == CL_SUCCESS;
        CHECK_OK(clFinish(rig.queue));
        if (ended && try_data(&rig, counter, &value) == CL_SUCCESS)
            printf("%lu\n", value);
        else
            printf("none: %s\n", clpmu_last_error());
    }
    end_series(&series);
}

static int by_size(const void *left, const void *right) {
    return (*(const uint64_t *)left > *(const uint64_t *)right) -
           (*(const uint64_t *)left < *(const uint64_t *)right);
}

/* For the benchmark: prints the median nanoseconds from Begin, around a kernel of 70 us, to its value. */
CASE(latency) {
    enum { WINDOWS = 201 };
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload work = new_arithmetic(&rig, USUAL_GROUPS, USUAL_ROUNDS);
    cl_perfcounter_amd counter = clCreatePerfCounterByNameCLPMU(rig.device, GROUPS, NULL);
    uint64_t times[WINDOWS];
    for (int window = 0; window < WINDOWS; window++) {
        const uint64_t began = now_ns();
        begin(&rig, 1, &counter);
        enqueue(rig.queue, &work);
        end(&rig, 1, &counter);
        CHECK_OK(clFinish(rig.queue));
        CHECK_EQ(data(&rig, counter), USUAL_GROUPS);
        times[window] = now_ns() - began;
    }
    qsort(times, WINDOWS, sizeof *times, by_size);
    printf("%lu\n", times[WINDOWS / 2]);
}

static clpmu_group *new_group(const rig *rig, clpmu_device **device) {
    clpmu_group *group;
    CHECK_OK(clpmu_cl_device_open(rig->device, device));
    CHECK_OK(clpmu_group_create(*device, &GROUPS, 1, &group));
    return group;
}

CASE(fork_child) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    series series = new_series(&rig, 1, 0);
    clpmu_device *device;
    clpmu_group *open = new_group(&rig, &device), *idle = new_group(&rig, &device), *late;
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_OK(clpmu_group_begin(open, NULL));
    pid_t child = fork();
    if (child == 0) {
        CHECK_EQ(clpmu_group_begin(idle, NULL), CLPMU_ERROR_STATE);
        CHECK_TEXT(clpmu_last_error(), "fork");
        CHECK_EQ(clpmu_group_create(device, &GROUPS, 1, &late), CLPMU_ERROR_STATE);
        CHECK_OK(clpmu_group_end(open, NULL));
        CHECK_OK(clpmu_group_read(open, 0, &value));
        CHECK_EQ(value.status, CLPMU_STATUS_LOST);
        CHECK_TEXT(value.reason, "fork");
        CHECK_OK(clpmu_group_release(open));
        CHECK_OK(clpmu_group_release(idle));
        exit(0);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    CHECK_EQ(status, 0);
    enqueue_next(&series);
    CHECK_OK(clFinish(rig.queue));
    CHECK_OK(clpmu_group_end(open, NULL));
    CHECK_OK(clpmu_group_read(open, 0, &value));
    CHECK_EQ(value.count, groups_of(0));
}

/* signal_masks THREADS: a stream takes three, and triggered windows one. A thread that the driver starts from
 * one of ours inherits its name and its mask, so each name counts once. */
CASE(signal_masks) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    clpmu_device *device;
    CHECK_OK(clpmu_group_begin(new_group(&rig, &device), NULL));
    /* The ordinary signals, less the two that cannot be blocked. */
    const unsigned long wanted = 0x7fffffff & ~(1 << (SIGKILL - 1) | 1 << (SIGSTOP - 1));
    int ours = 0;
    char names[4096] = "";
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *thread; (thread = readdir(threads));) {
        char path[300], status[4096] = "";
        snprintf(path, sizeof path, "/proc/self/task/%s/status", thread->d_name);
        FILE *file = thread->d_name[0] == '.' ? NULL : fopen(path, "r");
        if (file && fread(status, 1, sizeof status - 1, file) && strstr(status, "Name:\tclpmu-")) {
            CHECK_EQ(strtoul(strstr(status, "SigBlk:") + strlen("SigBlk:"), NULL, 16) & wanted, wanted);
            strchr(status, '\n')[1] = '\0';
            if (!strstr(names, status) && ours++ < 8)
                strcat(names, status);
        }
        if (file)
            fclose(file);
    }
    fputs(names, stdout);
    CHECK_EQ(ours, case_argument(0, 1));
    sigset_t own;
    pthread_sigmask(SIG_BLOCK, NULL, &own);
    CHECK(!sigismember(&own, SIGINT));
}
