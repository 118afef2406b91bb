/* A program that names its phases. Each launch of "touch" causes a number of page faults that tells it apart.
 */
#include "rig.h"

#include <clpmu.h>

#include <pthread.h>
#include <stdio.h>

static rig cpu;

static void touch(size_t pages) {
    toucher fresh = new_toucher(&cpu, "touch", pages);
    enqueue_touch(cpu.queue, &fresh, NULL, NULL);
}

static void start(void) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher noise = new_toucher(&cpu, "noise", 1024);
    warm_up_workers(&cpu, &noise);
}

static void *launch_from_another_thread(void *unused) {
    CHECK_EQ(clpmu_range_pop(), CLPMU_ERROR_STATE);
    touch(640);
    return unused;
}

/* The queue is held, so every launch runs after its range has ended. */
CASE(nested) {
    CHECK_OK(clpmu_range_push("set-up"));
    start();
    CHECK_OK(clpmu_range_pop());
    cl_event gate = new_user_event(&cpu);
    pthread_t other;
    CHECK_OK(clEnqueueBarrierWithWaitList(cpu.queue, 1, &gate, NULL));
    CHECK_OK(clpmu_range_push("solve"));
    touch(128);
    for (int round = 0; round < 2; round++) {
        CHECK_OK(clpmu_range_push("=smooth \"x\""));
        touch(256);
        CHECK_OK(clpmu_range_pop());
    }
    CHECK_OK(pthread_create(&other, NULL, launch_from_another_thread, NULL) || pthread_join(other, NULL));
    touch(384);
    CHECK_OK(clpmu_range_pop());
    touch(512);
    CHECK_OK(clSetUserEventStatus(gate, CL_COMPLETE) | clFinish(cpu.queue));
    puts("done");
}

CASE(pauses) {
    start();
    touch(128);
    CHECK_OK(clpmu_pause() | clpmu_pause());
    touch(256);
    CHECK_OK(clpmu_resume());
    touch(384);
    CHECK_OK(clFinish(cpu.queue));
}

CASE(mistakes_are_refused) {
    CHECK_EQ(clpmu_range_push(NULL), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_range_push(""), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_range_pop(), CLPMU_ERROR_STATE);
    CHECK_TEXT(clpmu_last_error(), "in no range");
    for (int depth = 0; depth < 20000; depth++)
        CHECK_OK(clpmu_range_push("d\xc3\xa9j\xe0"));
    for (int depth = 0; depth < 20000; depth++)
        CHECK_OK(clpmu_range_pop());
    CHECK_EQ(clpmu_range_pop(), CLPMU_ERROR_STATE);
}
