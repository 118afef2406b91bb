/* Intel's runtime runs kernels on the threads that wait for them. Each way of waiting must keep its share in
 * the count, while a thread that only faults pages stays out of it. */
#include "amd.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PAGES = 8192, ROUNDS = 3, THREAD_LOCAL = 1u << 31 };
/* A thread's first wait faults in its stack and TBB's records for it. */
enum { TOLERANCE = 64 };

static rig host;
static toucher touch;
static atomic_int is_done;

static void *make_noise(void *unused) {
    while (!is_done) {
        fault_pages(200);
        usleep(500);
    }
    return unused;
}

static void by_finish(void) {
    enqueue_touch(host.queue, &touch, NULL, NULL);
    CHECK_OK(clFinish(host.queue));
}

static void by_event(void) {
    cl_event done;
    enqueue_touch(host.queue, &touch, NULL, &done);
    CHECK_OK(clWaitForEvents(1, &done));
}

static void by_read(void) {
    char byte;
    enqueue_touch(host.queue, &touch, NULL, NULL);
    CHECK_OK(clEnqueueReadBuffer(host.queue, touch.buffer, CL_TRUE, 0, 1, &byte, 0, NULL, NULL));
}

static void *extension(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(host.platform, name);
    CHECK(function);
    return function;
}

static void by_blocking_free(void) {
    void *(*allocate)(cl_context, const void *, size_t, cl_uint, cl_int *) = extension("clHostMemAllocINTEL");
    cl_int (*copy)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, const void *, void *) =
        extension("clEnqueueMemcpyINTEL");
    cl_int (*release)(cl_context, void *) = extension("clMemBlockingFreeINTEL");
    void *memory = allocate(host.context, NULL, 64, 0, NULL);
    enqueue_touch(host.queue, &touch, NULL, NULL);
    CHECK_OK(copy(host.queue, CL_FALSE, memory, "a", 1, 0, NULL, NULL));
    CHECK_OK(release(host.context, memory));
}

static void *finish_and_end(void *unused) {
    by_finish();
    return unused;
}

static void by_a_new_thread(void) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, finish_and_end, NULL) || pthread_join(thread, NULL));
}

static void by_the_enqueue_call(void) {
    enqueue_touch(host.queue, &touch, NULL, NULL);
}

/* With a counter, each launch is in a window of it. */
static void launch_and_wait(void (*way)(void), cl_perfcounter_amd counter) {
    for (int round = 0; round < ROUNDS; round++) {
        if (counter)
            begin(&host, 1, &counter);
        way();
        if (counter)
            end(&host, 1, &counter);
        CHECK_OK(clFinish(host.queue));
        if (counter) {
            CHECK_NEAR(data(&host, counter), PAGES + TOLERANCE / 2, TOLERANCE / 2);
            CHECK_TEXT(text(&host, counter, CL_PERFCOUNTER_SCOPE_CLPMU), "workers");
        }
        refresh_pages(touch.memory, PAGES);
    }
}

/* every_way WITH_COUNTER */
CASE(every_way) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    touch = new_toucher(&host, "touch", PAGES);
    warm_up(&host, &touch);
    cl_perfcounter_amd counter = case_argument(0, 0) ? new_counter(&host, SOFTWARE, PAGE_FAULTS) : NULL;
    pthread_t noise;
    CHECK_OK(pthread_create(&noise, NULL, make_noise, NULL));
    void (*ways[])(void) = {by_finish, by_event, by_read, by_blocking_free, by_a_new_thread};
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        launch_and_wait(ways[i], counter);
    host.queue = new_queue(&host, THREAD_LOCAL);
    launch_and_wait(by_the_enqueue_call, counter);
    is_done = 1;
    CHECK_OK(pthread_join(noise, NULL));
}

/* Linked with libclpmu-embed, which sees no wait. */
CASE(unseen_waits) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    touch = new_toucher(&host, "touch", PAGES);
    warm_up(&host, &touch);
    cl_perfcounter_amd counter = new_counter(&host, SOFTWARE, PAGE_FAULTS);
    begin(&host, 1, &counter);
    by_finish();
    end(&host, 1, &counter);
    CHECK_OK(clFinish(host.queue));
    CHECK_NEAR(data(&host, counter), PAGES + TOLERANCE / 2, TOLERANCE / 2);
    CHECK_TEXT(text(&host, counter, CL_PERFCOUNTER_SCOPE_CLPMU), "process");
}
