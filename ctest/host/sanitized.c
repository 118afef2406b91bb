/* An OpenCL program for the sanitizers to judge. It releases all that it makes. */
#include "rig.h"

#include <limits.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum { LAUNCHES = 10, PAGES = 64 };

static rig host;

static void CL_CALLBACK announce(cl_event event, cl_int status, void *done) {
    (void)event, (void)status;
    sem_post(done);
}

/* Launches "touch" LAUNCHES times on a queue of its own, behind a user event and with a callback. */
static void *launch(void *properties) {
    cl_command_queue queue = new_queue(&host, (cl_command_queue_properties)properties);
    toucher touch = new_toucher(&host, "touch", PAGES);
    cl_event hold = new_user_event(&host), last = hold;
    CHECK_OK(clRetainEvent(last));
    for (int launch = 0; launch < LAUNCHES; launch++) {
        cl_event previous = last;
        enqueue_touch(queue, &touch, &previous, &last);
        CHECK_OK(clReleaseEvent(previous));
    }
    sem_t done;
    CHECK_OK(sem_init(&done, 0, 0));
    CHECK_OK(clSetEventCallback(last, CL_COMPLETE, announce, &done));
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    char byte;
    CHECK_OK(clEnqueueReadBuffer(queue, touch.buffer, CL_TRUE, 0, 1, &byte, 1, &last, NULL));
    CHECK(byte == 1 && sem_wait(&done) == 0);
    CHECK_OK(clFinish(queue));
    CHECK_OK(clReleaseEvent(hold) | clReleaseEvent(last) | clReleaseKernel(touch.kernel));
    CHECK_OK(clReleaseMemObject(touch.buffer) | clReleaseCommandQueue(queue));
    return NULL;
}

static void run_on_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, body, argument));
    CHECK_OK(pthread_join(thread, NULL));
}

static void launch_and_release(void) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    launch(NULL);
    run_on_thread(launch, (void *)CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    CHECK_OK(clReleaseProgram(host.program) | clReleaseCommandQueue(host.queue));
    CHECK_OK(clReleaseContext(host.context));
    host = (rig){0};
}

CASE(is_correct) {
    launch_and_release();
}

static volatile int unguarded = INT_MAX;

static void *leak_and_overflow(void *unused) {
    void *volatile lost = malloc(4321);
    lost = NULL;
    unguarded += 1;
    return lost ? lost : unused;
}

/* One mistake for each sanitizer, to show that it is still watching: a leak, an overflow and a race. */
CASE(makes_mistakes) {
    launch_and_release();
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, leak_and_overflow, NULL));
    for (int i = 0; i < 2; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
}
