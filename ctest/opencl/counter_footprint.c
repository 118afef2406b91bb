/* What counters cost the process, and leave behind in it. */
#include "../cpu/sampling.h"
#include "allocations.h"
#include "amd.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void one_cycle(const rig *rig) {
    cl_perfcounter_amd counters[] = {new_counter(rig, SOFTWARE, PAGE_FAULTS),
                                     new_counter(rig, SOFTWARE, TASK_CLOCK)};
    cl_event ended;
    begin(rig, 2, counters);
    CHECK_OK(clEnqueueEndPerfCounterAMD(rig->queue, 2, counters, 0, NULL, &ended));
    CHECK_OK(clFinish(rig->queue));
    data(rig, counters[1]);
    CHECK_OK(clReleaseEvent(ended));
    CHECK_OK(clReleasePerfCounterAMD(counters[0]));
    CHECK_OK(clReleasePerfCounterAMD(counters[1]));
}

CASE(ten_thousand_cycles_leave_the_process_flat) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    for (int cycle = 0; cycle < 200; cycle++)
        one_cycle(&rig);
    long memory = resident_kib();
    int threads = count_threads(), descriptors = count_descriptors();
    for (int cycle = 0; cycle < 10000; cycle++)
        one_cycle(&rig);
    CHECK_NEAR(resident_kib(), memory, 256);
    CHECK_EQ(count_threads(), threads);
    CHECK_EQ(count_descriptors(), descriptors);
}

CASE(reading_a_finished_window_makes_no_system_call_and_no_allocation) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_amd counter = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    begin(&rig, 1, &counter);
    end(&rig, 1, &counter);
    CHECK_OK(clFinish(rig.queue));
    const cl_perfcounter_info queries[] = {
        CL_PERFCOUNTER_DATA,         CL_PERFCOUNTER_REAL_DATA_CLPMU, CL_PERFCOUNTER_REFERENCE_COUNT,
        CL_PERFCOUNTER_STATUS_CLPMU, CL_PERFCOUNTER_NAME_CLPMU,      CL_PERFCOUNTER_UNIT_CLPMU,
        CL_PERFCOUNTER_SCOPE_CLPMU,  CL_PERFCOUNTER_GPU_BLOCK_INDEX, CL_PERFCOUNTER_GPU_EVENT_INDEX};
    long before = own_allocations();
    CHECK(before > 0);
    allow_only_write_and_exit();
    for (size_t i = 0; i < sizeof queries / sizeof *queries; i++)
        text(&rig, counter, queries[i]);
    CHECK_EQ(own_allocations(), before);
    _exit(0);
}

static void *query_for_ever(void *counter) {
    for (cl_uint references;;)
        CHECK_OK(clGetPerfCounterInfoAMD(counter, CL_PERFCOUNTER_REFERENCE_COUNT, 4, &references, NULL));
    return NULL;
}

/* Each child starts while another thread is, as often as not, inside the library. */
CASE(a_fork_child_finds_no_lock_held) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_amd counter = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    begin(&rig, 1, &counter);
    CHECK_OK(clFinish(rig.queue));
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, query_for_ever, counter));
    for (int round = 0; round < 100; round++) {
        int status;
        pid_t child = fork();
        if (child == 0) {
            alarm(60);
            CHECK_EQ(clEnqueueEndPerfCounterAMD(rig.queue, 1, &counter, 0, NULL, NULL), CL_INVALID_OPERATION);
            CHECK_TEXT(clpmu_last_error(), "fork");
            _exit(clReleasePerfCounterAMD(counter) != CL_SUCCESS);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    end(&rig, 1, &counter);
    CHECK_OK(clFinish(rig.queue));
    data(&rig, counter);
}
