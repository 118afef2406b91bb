/* Programs that hang, or keep their objects, if a command of clpmu's adds a dependency. */
#include "rig.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

static rig host;
static cl_kernel empty;

static void set_up(cl_command_queue_properties properties) {
    host = open_rig(CL_DEVICE_TYPE_ALL, properties);
    empty = new_kernel(host.program, "empty");
    enqueue_empty(host.queue, empty);
    CHECK_OK(clFinish(host.queue));
    alarm(100);
}

static cl_event launch_behind(cl_command_queue queue, cl_event wait) {
    size_t one = 1;
    cl_event done;
    CHECK_OK(
        clEnqueueNDRangeKernel(queue, empty, 1, NULL, &one, &one, wait != NULL, wait ? &wait : NULL, &done));
    return done;
}

/* Twice over, 2,000 launches of 16 pages and as many fills are pending on an out-of-order queue. */
CASE(many_out_of_order) {
    enum { LAUNCHES = 2000, PAGES = 16 };
    set_up(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    toucher touch = new_toucher(&host, "touch", LAUNCHES * PAGES),
            noise = new_toucher(&host, "noise", LAUNCHES * PAGES);
    size_t items = PAGES, bytes = PAGES * page_size();
    char one = 1;
    for (int round = 0; round < 2; round++) {
        for (size_t launch = 0; launch < LAUNCHES; launch++) {
            size_t offset = launch * PAGES;
            CHECK_OK(
                clEnqueueNDRangeKernel(host.queue, touch.kernel, 1, &offset, &items, &items, 0, NULL, NULL));
            CHECK_OK(
                clEnqueueFillBuffer(host.queue, noise.buffer, &one, 1, launch * bytes, bytes, 0, NULL, NULL));
        }
        CHECK_OK(clFinish(host.queue));
        refresh_pages(touch.memory, touch.pages);
        refresh_pages(noise.memory, noise.pages);
    }
}

/* The first launch waits for the program, which waits for the second. */
CASE(later_launch_first) {
    set_up(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_event hold = new_user_event(&host), earlier = launch_behind(host.queue, hold);
    cl_event later = launch_behind(host.queue, NULL);
    CHECK_OK(clWaitForEvents(1, &later));
    CHECK(event_status(earlier) > CL_COMPLETE);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(host.queue));
}

/* refused_behind_a_user_event OUT_OF_ORDER: the queue is empty, so it must not wait for that event. */
CASE(refused_behind_a_user_event) {
    set_up(case_argument(0, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    new_queue(&host, 0);
    toucher small = new_toucher(&host, "noise", 1);
    cl_event never = new_user_event(&host);
    size_t one = 1, too_many = 1 << 30;
    CHECK(clEnqueueNDRangeKernel(host.queue, empty, 1, NULL, &one, &too_many, 1, &never, NULL) != CL_SUCCESS);
    CHECK(clEnqueueReadBuffer(host.queue, small.buffer, CL_FALSE, too_many, 1, &one, 1, &never, NULL) !=
          CL_SUCCESS);
    enqueue_empty(host.queue, empty);
    CHECK_OK(clFinish(host.queue));
}

static pthread_mutex_t program_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_int callbacks_begun, callbacks_ended;

static void take_the_lock(cl_event event, cl_int status, void *unused) {
    (void)event, (void)status, (void)unused;
    callbacks_begun++;
    pthread_mutex_lock(&program_lock);
    callbacks_ended++;
    pthread_mutex_unlock(&program_lock);
}

/* callback_takes_a_lock HOW: its holder waits by clFinish (0), by clWaitForEvents (1) or by polling (2). */
CASE(callback_takes_a_lock) {
    set_up(0);
    for (int round = 1; round <= 5; round++) {
        pthread_mutex_lock(&program_lock);
        cl_event hold = new_user_event(&host), done = launch_behind(host.queue, hold);
        CHECK_OK(clSetEventCallback(done, CL_COMPLETE, take_the_lock, NULL));
        CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
        CHECK_OK(clFlush(host.queue));
        while (callbacks_begun < round)
            usleep(100);
        if (case_argument(0, 0) < 2)
            CHECK_OK(case_argument(0, 0) ? clWaitForEvents(1, &done) : clFinish(host.queue));
        else
            CHECK_EQ(event_status(done), CL_COMPLETE);
        pthread_mutex_unlock(&program_lock);
        while (callbacks_ended < round)
            usleep(100);
    }
}

static cl_event unrelated;
static atomic_int round_begun, marker_placed;

static void *place_markers(void *unused) {
    for (int round = 1;; round++) {
        while (round_begun < round)
            sched_yield();
        for (volatile int delay = round * 37 % 20000; delay > 0; delay--) {
        }
        CHECK_OK(clEnqueueMarkerWithWaitList(host.queue, 1, &unrelated, NULL));
        marker_placed = round;
    }
    return unused;
}

/* Another thread's marker, which waits for the program, races with a launch. If the launch was first, a
 * launch on a second queue that waits only for it must run. */
CASE(marker_from_another_thread) {
    set_up(0);
    cl_command_queue other = new_queue(&host, 0);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, place_markers, NULL));
    int launch_was_first = 0;
    for (int round = 1; round <= 600; round++) {
        unrelated = new_user_event(&host);
        round_begun = round;
        cl_event first = launch_behind(host.queue, NULL);
        while (marker_placed < round)
            sched_yield();
        for (uint64_t start = now_ns(); event_status(first) != CL_COMPLETE && now_ns() - start < 3000000;)
            sched_yield();
        if (event_status(first) == CL_COMPLETE) {
            cl_event second = launch_behind(other, first);
            CHECK_OK(clWaitForEvents(1, &second));
            launch_was_first++;
        }
        CHECK_OK(clSetUserEventStatus(unrelated, CL_COMPLETE));
        CHECK_OK(clFinish(host.queue));
    }
    CHECK(launch_was_first > 0);
    _exit(0);
}

static void *read_behind(void *hold) {
    toucher source = new_toucher(&host, "noise", 1);
    char byte = 0;
    source.memory[0] = 9;
    round_begun = 1;
    CHECK_OK(clEnqueueReadBuffer(host.queue, source.buffer, CL_TRUE, 0, 1, &byte, 1, hold, NULL));
    CHECK_EQ(byte, 9);
    return NULL;
}

/* One thread is in a blocking read, which waits for a user event that the other sets after its own launch. */
CASE(blocking_read_in_another_thread) {
    set_up(0);
    cl_event hold = new_user_event(&host);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, read_behind, &hold));
    while (!round_begun)
        usleep(100);
    usleep(50000);
    enqueue_empty(host.queue, empty);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_OK(clFinish(host.queue));
}

static atomic_int freed;

static void buffer_freed(cl_mem buffer, void *unused) {
    (void)buffer, (void)unused;
    freed++;
}

static void context_freed(cl_context context, void *unused) {
    (void)context, (void)unused;
    freed++;
}

/* Everything is released while a launch is pending, and the program makes no call after it has run. */
CASE(releases_everything_early) {
    host = open_rig(CL_DEVICE_TYPE_ALL, case_argument(0, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    toucher touch = new_toucher(&host, "touch", 4096);
    CHECK_OK(clSetMemObjectDestructorCallback(touch.buffer, buffer_freed, NULL));
    CHECK_OK(clSetContextDestructorCallback(host.context, context_freed, NULL));
    cl_event done;
    enqueue_touch(host.queue, &touch, NULL, &done);
    CHECK_OK(clReleaseCommandQueue(host.queue));
    CHECK_OK(clReleaseKernel(touch.kernel));
    CHECK_OK(clReleaseMemObject(touch.buffer));
    CHECK_OK(clReleaseProgram(host.program));
    CHECK_OK(clReleaseContext(host.context));
    CHECK_OK(clReleaseEvent(done));
    for (alarm(60); freed < 2;)
        usleep(1000);
}

/* Launches and a transfer wait for a user event, which a second queue is made before. */
CASE(deferred_commands) {
    set_up(0);
    toucher target = new_toucher(&host, "noise", 1);
    cl_event hold = new_user_event(&host), filled;
    char one = 1;
    launch_behind(host.queue, hold);
    CHECK_OK(clEnqueueFillBuffer(host.queue, target.buffer, &one, 1, 0, 1, 0, NULL, &filled));
    cl_event last = launch_behind(new_queue(&host, 0), filled);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clWaitForEvents(1, &last));
}

static void use_event_late(cl_event event, cl_int status, void *unused) {
    (void)status, (void)unused;
    usleep(900000);
    cl_context context;
    CHECK_OK(clGetEventInfo(event, CL_EVENT_CONTEXT, sizeof context, &context, NULL));
    CHECK(context == host.context);
    callbacks_ended++;
}

/* Only the runtime holds the event while its slow callback runs. */
CASE(slow_callback) {
    set_up(0);
    cl_event hold = new_user_event(&host), done = launch_behind(host.queue, hold);
    CHECK_OK(clSetEventCallback(done, CL_COMPLETE, use_event_late, NULL));
    CHECK_OK(clReleaseEvent(done));
    CHECK_OK(clFlush(host.queue));
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    while (!callbacks_ended)
        usleep(1000);
}
