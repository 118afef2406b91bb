/* AMD's counter API on an NVIDIA GPU, called in orders that no tutorial shows. */
#include "amd.h"
#include "workloads.h"

#include <pthread.h>
#include <unistd.h>

enum { GROUPS = 37, THREADS = 16 };

static rig host;
static workload work;
static cl_perfcounter_amd counter;

static cl_perfcounter_amd new_group_counter(void) {
    cl_int error;
    cl_perfcounter_amd made = clCreatePerfCounterByNameCLPMU(host.device, "gr__ctas_launched.sum", &error);
    CHECK_OK(error);
    return made;
}

static void check_next_window_is_exact(void) {
    begin(&host, 1, &counter);
    enqueue(host.queue, &work);
    end(&host, 1, &counter);
    CHECK_OK(clFinish(host.queue));
    CHECK_EQ(data(&host, counter), GROUPS);
    CHECK_TEXT(text(&host, counter, CL_PERFCOUNTER_STATUS_CLPMU), "exact");
}

static void set_up(void) {
    host = open_rig(CL_DEVICE_TYPE_GPU, 0);
    work = new_arithmetic(&host, GROUPS, 64);
    counter = new_group_counter();
    check_next_window_is_exact();
}

static void check_has_no_value(void) {
    cl_ulong value;
    CHECK_EQ(try_data(&host, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK_TEXT(text(&host, counter, CL_PERFCOUNTER_STATUS_CLPMU), "lost");
}

CASE(an_event_that_has_failed_is_refused) {
    set_up();
    cl_event failed = new_user_event(&host);
    CHECK_OK(clSetUserEventStatus(failed, -1));
    CHECK_EQ(clEnqueueBeginPerfCounterAMD(host.queue, 1, &counter, 1, &failed, NULL),
             CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK_EQ(data(&host, counter), GROUPS);
    check_next_window_is_exact();
}

static void fail_while_queued(int at_begin) {
    set_up();
    cl_command_queue queue = new_queue(&host, 0);
    cl_event doomed = new_user_event(&host), ended;
    CHECK_OK(clEnqueueBeginPerfCounterAMD(queue, 1, &counter, at_begin, at_begin ? &doomed : NULL, NULL));
    CHECK_OK(clEnqueueEndPerfCounterAMD(queue, 1, &counter, !at_begin, at_begin ? NULL : &doomed, &ended));
    CHECK_OK(clSetUserEventStatus(doomed, -1));
    clWaitForEvents(1, &ended);
    clFinish(queue);
    /* A runtime may fail the End before its gate has opened. */
    usleep(100000);
    check_has_no_value();
    check_next_window_is_exact();
}

CASE(a_begin_that_fails_loses_its_window_and_no_more) {
    fail_while_queued(1);
}

CASE(an_end_that_fails_loses_its_window_and_no_more) {
    fail_while_queued(0);
}

CASE(a_second_begin_starts_the_window_again) {
    set_up();
    begin(&host, 1, &counter);
    enqueue(host.queue, &work);
    check_next_window_is_exact();
}

CASE(an_end_that_overtakes_its_begin_gives_no_value) {
    set_up();
    cl_command_queue other = new_queue(&host, 0);
    cl_event hold = new_user_event(&host);
    CHECK_OK(clEnqueueBeginPerfCounterAMD(host.queue, 1, &counter, 1, &hold, NULL));
    CHECK_OK(clEnqueueEndPerfCounterAMD(other, 1, &counter, 0, NULL, NULL));
    CHECK_OK(clFinish(other));
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(host.queue));
    check_has_no_value();
    check_next_window_is_exact();
}

CASE(a_window_outlives_its_queue_and_ends_on_another) {
    set_up();
    cl_command_queue doomed = new_queue(&host, 0);
    cl_event ran;
    CHECK_OK(clEnqueueBeginPerfCounterAMD(doomed, 1, &counter, 0, NULL, NULL));
    enqueue(doomed, &work);
    enqueue_for_event(doomed, &work, &ran);
    CHECK_OK(clReleaseCommandQueue(doomed));
    CHECK_OK(clEnqueueEndPerfCounterAMD(host.queue, 1, &counter, 1, &ran, NULL));
    CHECK_OK(clFinish(host.queue));
    CHECK_EQ(data(&host, counter), 2 * GROUPS);
    check_next_window_is_exact();
}

/* Were an open window to keep the sampler for good, no other set could ever be counted. */
CASE(a_window_that_never_ends_does_not_keep_the_sampler) {
    set_up();
    cl_perfcounter_amd warps = clCreatePerfCounterByNameCLPMU(host.device, "sm__warps_launched.sum", NULL);
    begin(&host, 1, &warps);
    CHECK_OK(clFinish(host.queue));
    CHECK_OK(clReleasePerfCounterAMD(warps));
    check_next_window_is_exact();
}

/* The scope is the device, so other threads' kernels may fall in a window, but its own always does. */
static void *measure_own_kernel(void *queue) {
    rig own = host;
    own.queue = queue;
    for (int round = 0; round < 5; round++) {
        cl_perfcounter_amd groups = new_group_counter();
        begin(&own, 1, &groups);
        enqueue(own.queue, &work);
        end(&own, 1, &groups);
        CHECK_OK(clFinish(own.queue));
        CHECK(data(&own, groups) >= GROUPS);
        CHECK_OK(clReleasePerfCounterAMD(groups));
    }
    return NULL;
}

CASE(sixteen_threads_on_shared_and_separate_queues) {
    set_up();
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(
            pthread_create(&threads[i], NULL, measure_own_kernel, i % 2 ? new_queue(&host, 0) : host.queue));
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
    check_next_window_is_exact();
}
