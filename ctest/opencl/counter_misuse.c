/* Calls in orders that no tutorial shows. Each has a defined result or error on every runtime. */
#include "amd.h"

#include <pthread.h>

enum { PAGES = 256, THREADS = 16 };

static rig host;
static toucher touch;
static cl_perfcounter_amd counter;

static void set_up(void) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    touch = new_toucher(&host, "touch", PAGES);
    counter = new_counter(&host, SOFTWARE, PAGE_FAULTS);
    begin(&host, 1, &counter);
    warm_up_workers(&host, &touch);
    end(&host, 1, &counter);
    CHECK_OK(clFinish(host.queue));
}

static void check_next_window_is_exact(void) {
    refresh_pages(touch.memory, PAGES);
    begin(&host, 1, &counter);
    enqueue_touch(host.queue, &touch, NULL, NULL);
    end(&host, 1, &counter);
    CHECK_OK(clFinish(host.queue));
    CHECK_NEAR(data(&host, counter), PAGES, host.tolerance);
    CHECK_TEXT(text(&host, counter, CL_PERFCOUNTER_STATUS_CLPMU), "exact");
}

CASE(an_event_that_has_failed_is_refused_and_changes_nothing) {
    set_up();
    cl_event failed = new_user_event(&host), untouched = NULL;
    CHECK_OK(clSetUserEventStatus(failed, -1));
    cl_ulong earlier = data(&host, counter);
    CHECK_EQ(clEnqueueBeginPerfCounterAMD(host.queue, 1, &counter, 1, &failed, &untouched),
             CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK_EQ(data(&host, counter), earlier);
    begin(&host, 1, &counter);
    CHECK_EQ(clEnqueueEndPerfCounterAMD(host.queue, 1, &counter, 1, &failed, &untouched),
             CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    CHECK(!untouched);
    end(&host, 1, &counter);
    check_next_window_is_exact();
}

static void fail_while_queued(int at_begin) {
    set_up();
    cl_event doomed = new_user_event(&host), events[2];
    CHECK_OK(clEnqueueBeginPerfCounterAMD(host.queue, 1, &counter, at_begin, at_begin ? &doomed : NULL,
                                          &events[0]));
    CHECK_OK(clEnqueueEndPerfCounterAMD(host.queue, 1, &counter, !at_begin, at_begin ? NULL : &doomed,
                                        &events[1]));
    /* PoCL can finish a command twice, and abort, if it fails just as the one before it completes. */
    if (!at_begin && platform_is(&host, "Portable"))
        CHECK_OK(clWaitForEvents(1, &events[0]));
    CHECK_OK(clSetUserEventStatus(doomed, -1));
    clWaitForEvents(1, &events[1]);
    clFinish(host.queue);
    /* Intel's runtime shows a failure only to a wait. */
    cl_event failed = events[at_begin ? 0 : 1];
    CHECK(platform_is(&host, "Intel") ? clWaitForEvents(1, &failed) != CL_SUCCESS : event_status(failed) < 0);
    cl_ulong value;
    CHECK_EQ(try_data(&host, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK_TEXT(text(&host, counter, CL_PERFCOUNTER_STATUS_CLPMU), "lost");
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
    toucher earlier = new_toucher(&host, "touch", PAGES);
    begin(&host, 1, &counter);
    enqueue_touch(host.queue, &earlier, NULL, NULL);
    check_next_window_is_exact();
}

CASE(an_end_alone_is_refused_and_keeps_the_last_value) {
    set_up();
    check_next_window_is_exact();
    cl_perfcounter_amd both[] = {new_counter(&host, SOFTWARE, TASK_CLOCK), counter};
    CHECK_EQ(clEnqueueEndPerfCounterAMD(host.queue, 1, both, 0, NULL, NULL), CL_INVALID_OPERATION);
    CHECK_TEXT(clpmu_last_error(), "enqueue Begin before End");
    begin(&host, 1, both);
    CHECK_EQ(clEnqueueEndPerfCounterAMD(host.queue, 2, both, 0, NULL, NULL), CL_INVALID_OPERATION);
    end(&host, 1, both);
    CHECK_NEAR(data(&host, counter), PAGES, host.tolerance);
}

CASE(a_window_can_begin_on_one_queue_and_end_on_another) {
    set_up();
    cl_command_queue other = new_queue(&host, 0);
    cl_event touched;
    begin(&host, 1, &counter);
    enqueue_touch(host.queue, &touch, NULL, &touched);
    CHECK_OK(clFlush(host.queue));
    CHECK_OK(clEnqueueEndPerfCounterAMD(other, 1, &counter, 1, &touched, NULL));
    CHECK_OK(clFinish(other));
    CHECK_NEAR(data(&host, counter), PAGES, host.tolerance);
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
    cl_ulong value;
    CHECK_EQ(try_data(&host, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK_TEXT(clpmu_last_error(), "its Begin never ran");
    check_next_window_is_exact();
}

CASE(a_queue_can_be_released_in_mid_window) {
    set_up();
    cl_command_queue doomed = new_queue(&host, 0);
    cl_event touched;
    CHECK_OK(clEnqueueBeginPerfCounterAMD(doomed, 1, &counter, 0, NULL, NULL));
    enqueue_touch(doomed, &touch, NULL, &touched);
    CHECK_OK(clReleaseCommandQueue(doomed));
    CHECK_OK(clWaitForEvents(1, &touched));
    cl_ulong value;
    CHECK_EQ(try_data(&host, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    end(&host, 1, &counter);
    CHECK_OK(clFinish(host.queue));
    CHECK_NEAR(data(&host, counter), PAGES, host.tolerance);
    check_next_window_is_exact();
}

typedef struct {
    pthread_t thread;
    rig rig;
    toucher touch;
} worker;

/* Other threads' kernels may fall in a window, but its own always does. */
static void *measure_own_kernel(void *argument) {
    worker *self = argument;
    for (int round = 0; round < 20; round++) {
        cl_perfcounter_amd own = new_counter(&self->rig, SOFTWARE, PAGE_FAULTS);
        refresh_pages(self->touch.memory, self->touch.pages);
        begin(&self->rig, 1, &own);
        enqueue_touch(self->rig.queue, &self->touch, NULL, NULL);
        end(&self->rig, 1, &own);
        CHECK_OK(clFinish(self->rig.queue));
        CHECK(data(&self->rig, own) >= self->touch.pages);
        CHECK_OK(clReleasePerfCounterAMD(own));
    }
    return NULL;
}

/* Whatever another thread has just done to the counter, each answer is one of the documented ones. */
static void *fight_over_one_counter(void *argument) {
    worker *self = argument;
    for (int round = 0; round < 50; round++) {
        CHECK_OK(clRetainPerfCounterAMD(counter));
        begin(&self->rig, 1, &counter);
        cl_int ended = clEnqueueEndPerfCounterAMD(self->rig.queue, 1, &counter, 0, NULL, NULL);
        CHECK(ended == CL_SUCCESS || ended == CL_INVALID_OPERATION);
        CHECK_OK(clFinish(self->rig.queue));
        cl_ulong value;
        cl_int read = try_data(&self->rig, counter, &value);
        CHECK(read == CL_SUCCESS || read == CL_PROFILING_INFO_NOT_AVAILABLE);
        CHECK_OK(clReleasePerfCounterAMD(counter));
    }
    return NULL;
}

/* Half of the threads share one queue, and the rest have their own. */
static void run_threads(void *(*body)(void *)) {
    set_up();
    if (platform_is(&host, "Oclgrind"))
        skip("Oclgrind crashes by itself when two threads use one context");
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){.rig = host, .touch = new_toucher(&host, "touch", 64)};
        workers[i].rig.queue = i % 2 ? new_queue(&host, 0) : host.queue;
    }
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_create(&workers[i].thread, NULL, body, &workers[i]));
    for (int i = 0; i < THREADS; i++)
        CHECK_OK(pthread_join(workers[i].thread, NULL));
    warm_up_workers(&host, &touch);
    check_next_window_is_exact();
}

CASE(sixteen_threads_with_a_counter_each) {
    run_threads(measure_own_kernel);
}

CASE(sixteen_threads_with_one_counter) {
    run_threads(fight_over_one_counter);
}
