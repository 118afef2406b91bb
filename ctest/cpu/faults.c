/* Each fault of each system call in turn, under `inject`. A value is right, or absent with a reason. */
#include "../trace/tracing.h"
#include "inject.h"
#include "sampling.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WORKERS = 2, PAGES = 64, ROUNDS = 2, PASSED_EVERY_CALL = 3 };

/* Tries what can fail, and gives how many of its ROUNDS values came. */
typedef int (*attempt)(void);

/* Gives whether there was such a fault. Once it has passed, all must work again. */
static int survives(attempt attempt, long fault) {
    int descriptors = count_descriptors();
    CHECK_EQ(choose_fault(fault), 0);
    int counted = attempt(), hit = choose_fault(0) - 1;
    CHECK(hit >= 0 || counted == ROUNDS);
    CHECK_EQ(attempt(), ROUNDS);
    /* A descriptor that cannot be proved to be ours is left open. */
    for (int wait = 0; hit != SYS_ioctl && wait < 5000 && count_descriptors() != descriptors; wait++)
        usleep(1000);
    CHECK(hit == SYS_ioctl || count_descriptors() == descriptors);
    return hit >= 0;
}

static int has_failed(clpmu_result result) {
    if (result != CLPMU_OK)
        CHECK(clpmu_last_error()[0] && !strstr(clpmu_last_error(), "a bug"));
    return result != CLPMU_OK;
}

static pthread_barrier_t turn;
static int32_t worker_ids[WORKERS];
static clpmu_scope scope;

static void *serve(void *id) {
    *(int32_t *)id = gettid();
    for (;;) {
        fault_pages(PAGES);
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
    }
    return NULL;
}

static void work(void) {
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
}

static int is_counted(const clpmu_value *value, int rounds) {
    CHECK_EQ(value->reason == NULL, value->status == CLPMU_STATUS_EXACT);
    if (value->reason)
        CHECK(value->count == CLPMU_NONE && value->reason[0]);
    else
        CHECK_NEAR(value->count, rounds * WORKERS * PAGES + PAGES / 4, PAGES / 4);
    return !value->reason;
}

/* Each fault gets a new process, so that what the library does only once is tried too. */
static void sweep_processes(attempt attempt, clpmu_scope chosen) {
    scope = chosen;
    /* The first event of a machine takes the kernel milliseconds to open. */
    start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"));
    int status = 0;
    long fault = 0;
    while (status == 0) {
        fault++;
        pid_t child = fork();
        if (child == 0) {
            CHECK_OK(pthread_barrier_init(&turn, NULL, WORKERS + 1));
            for (int i = 0; i < WORKERS; i++)
                CHECK_OK(pthread_create(&(pthread_t){0}, NULL, serve, &worker_ids[i]));
            pthread_barrier_wait(&turn);
            _exit(survives(attempt, fault) ? 0 : PASSED_EVERY_CALL);
        }
        CHECK_EQ(waitpid(child, &status, 0), child);
    }
    CHECK_EQ(status, PASSED_EVERY_CALL << 8);
    CHECK(fault > 50);
}

static size_t named_count(void) {
    return scope == CLPMU_SCOPE_PROCESS ? 0 : WORKERS;
}

static int sample(void) {
    clpmu_sampler *sampler;
    if (has_failed(clpmu_sampler_create(scope, worker_ids, named_count(), NAMES("faults", "minor-faults"),
                                        &sampler)))
        return 0;
    int counted = 0, is_running = !has_failed(clpmu_sampler_run(sampler));
    /* After a sample that fails, the next one covers both intervals. */
    for (int round = 0, unread = 1; is_running && round < ROUNDS; round++, unread++) {
        work();
        if (!has_failed(clpmu_sampler_sample(sampler, values, MOST_VALUES))) {
            counted += is_counted(&values[0], unread) & is_counted(&values[1], unread);
            unread = 0;
        }
    }
    CHECK_OK(clpmu_sampler_release(sampler));
    return counted;
}

CASE(the_sampler_on_named_threads) {
    sweep_processes(sample, CLPMU_SCOPE_THREAD);
}

CASE(the_sampler_on_the_process) {
    sweep_processes(sample, CLPMU_SCOPE_PROCESS);
}

static int count_in_a_group(void) {
    clpmu_device *device;
    clpmu_group *group;
    CHECK_OK(clpmu_device_open_cpu(scope, worker_ids, named_count(), &device));
    int counted = 0,
        is_open = !has_failed(clpmu_group_create(device, NAMES("faults", "minor-faults"), &group));
    for (int round = 0; is_open && round < ROUNDS; round++) {
        if (has_failed(clpmu_group_begin(group, NULL)))
            continue;
        work();
        CHECK_OK(clpmu_group_end(group, NULL));
        values[1] = values[0];
        CHECK(clpmu_group_read(group, 0, &values[0]) == 0 && clpmu_group_read(group, 1, &values[1]) == 0);
        counted += is_counted(&values[0], 1) & is_counted(&values[1], 1);
    }
    CHECK(!is_open || clpmu_group_release(group) == CLPMU_OK);
    CHECK_OK(clpmu_device_release(device));
    return counted;
}

CASE(a_group_on_the_process) {
    sweep_processes(count_in_a_group, CLPMU_SCOPE_PROCESS);
}

/* A PMU that was missed once must not stay missing. */
static int find_a_pmu(void) {
    clpmu_device *device;
    clpmu_event_info info = {.struct_size = sizeof info};
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_THREAD, NULL, 0, &device));
    clpmu_result result = clpmu_device_find(device, "msr/tsc/", &info);
    CHECK(!has_failed(result) || result == CLPMU_ERROR_UNAVAILABLE);
    CHECK_OK(clpmu_device_release(device));
    return result == CLPMU_OK ? ROUNDS : 0;
}

CASE(reading_the_pmus) {
    if (access("/sys/bus/event_source/devices/msr/events/tsc", R_OK) != 0)
        skip("this needs x86's msr PMU");
    if (has_hardware_event(0))
        skip("a real machine's PMUs have too many files to fail each in turn");
    sweep_processes(find_a_pmu, CLPMU_SCOPE_THREAD);
}

static rig host;
static toucher touch;

static void sweep_on_the_runtime(attempt attempt) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    touch = new_toucher(&host, "touch", 1024);
    warm_up_workers(&host, &touch);
    start_sampler(CLPMU_SCOPE_THREAD, NAMES("faults"));
    int descriptors = count_descriptors();
    /* The device's scope is settled here; the command's tests try the faults of that. */
    CHECK_EQ(attempt(), ROUNDS);
    while (count_descriptors() != descriptors)
        usleep(1000);
    long fault = 1;
    while (survives(attempt, fault))
        fault++;
    CHECK(fault > 20);
}

static int count_through_amds_api(void) {
    cl_perfcounter_property properties[] = {CL_PERFCOUNTER_GPU_BLOCK_INDEX, SOFTWARE,
                                            CL_PERFCOUNTER_GPU_EVENT_INDEX, PAGE_FAULTS, CL_PERFCOUNTER_NONE};
    cl_int error;
    cl_perfcounter_amd counter = clCreatePerfCounterAMD(host.device, properties, &error);
    if (has_failed(error))
        return 0;
    int counted = 0;
    for (int round = 0; round < ROUNDS; round++) {
        if (has_failed(clEnqueueBeginPerfCounterAMD(host.queue, 1, &counter, 0, NULL, NULL)))
            continue;
        enqueue_touch(host.queue, &touch, NULL, NULL);
        end(&host, 1, &counter);
        CHECK_OK(clFinish(host.queue));
        refresh_pages(touch.memory, touch.pages);
        cl_ulong value;
        if (!has_failed(try_data(&host, counter, &value))) {
            /* A worker takes at least 16 pages at a time, and a failure's text may take a few more. */
            CHECK_NEAR(value, touch.pages + 8, 8);
            counted++;
        }
    }
    CHECK_OK(clReleasePerfCounterAMD(counter));
    return counted;
}

CASE(amds_counters) {
    sweep_on_the_runtime(count_through_amds_api);
}

static int trace(void) {
    cl_int error;
    tracer tracer = {.rig = &host, .handle = clCreateThreadTraceAMD(host.device, &error), .size = 4096};
    if (has_failed(error))
        return 0;
    tracer.buffer = new_buffer(&host, 0, tracer.size);
    CHECK_OK(bind_buffer(&tracer, NULL));
    int is_whole = 0;
    if (!has_failed(command(&tracer, BEGIN))) {
        CHECK_OK(command(&tracer, END));
        clpmu_cpu_trace_header header;
        CHECK_OK(clEnqueueReadBuffer(host.queue, tracer.buffer, CL_TRUE, 0, sizeof header, &header, 0, NULL,
                                     NULL));
        CHECK_EQ(header.scope, CLPMU_SCOPE_WORKERS);
        is_whole = header.flags == 0;
    }
    CHECK_OK(clReleaseThreadTraceAMD(tracer.handle));
    CHECK_OK(clReleaseMemObject(tracer.buffer));
    return is_whole * ROUNDS;
}

CASE(amds_thread_trace) {
    sweep_on_the_runtime(trace);
    deny_system_call(SYS_clone3, EAGAIN);
    deny_system_call(SYS_clone, EAGAIN);
    CHECK_EQ(trace(), 0);
    CHECK_TEXT(clpmu_last_error(), "cannot start a thread");
}
