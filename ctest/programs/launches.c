/* OpenCL programs that know nothing of clpmu, for the command's tests to measure. */
#include "rig.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

/* Launch 2 of "touch" causes 256 page faults, between the last two of "noise", which cause 1024. */
CASE(pages) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, case_argument(0, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    toucher before = new_toucher(&rig, "noise", 1024), after = new_toucher(&rig, "noise", 1024);
    toucher measured = new_toucher(&rig, "touch", 256);
    warm_up_workers(&rig, &before);
    warm_up(&rig, &measured);
    enqueue_touch(rig.queue, &before, NULL, NULL);
    enqueue_touch(rig.queue, &measured, NULL, NULL);
    enqueue_touch(rig.queue, &after, NULL, NULL);
    CHECK_OK(clFinish(rig.queue));
    CHECK_EQ(measured.memory[255 * page_size()], 1);
    puts("done");
}

static void *fault_for_ever(void *unused) {
    for (;;)
        fault_pages(64);
    return unused;
}

/* Launches 19 to 48 cause 256 page faults each, while a thread of the application faults flat out. */
CASE(busy_application) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, fault_for_ever, NULL));
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher measured = new_toucher(&rig, "touch", 256);
    warm_up_workers(&rig, &measured);
    for (int launch = 0; launch < 30; launch++)
        warm_up(&rig, &measured);
}

/* touch PAGES KILL: 21 launches that touch this many pages; then it is killed, if KILL is given. */
CASE(touch) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher measured = new_toucher(&rig, "touch", (size_t)case_argument(0, 256));
    for (int launch = 0; launch < 21; launch++)
        warm_up(&rig, &measured);
    if (case_argument(1, 0))
        raise(SIGKILL);
}

/* Prints what the process holds after some launches, to be compared with a run without the library. */
CASE(footprint) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher touch = new_toucher(&rig, "touch", 16);
    warm_up(&rig, &touch);
    printf("%d threads, %d descriptors\n", count_threads(), count_descriptors());
}

/* One name, two builds and two sizes. The second build may take the first one's address. */
CASE(variants) {
    rig rig = open_rig(CL_DEVICE_TYPE_ALL, 0);
    for (int build = 0; build < 2; build++) {
        cl_program program = build_program(&rig, "kernel void twin(void) {}", build ? "-DB" : "-DA");
        cl_kernel kernel = new_kernel(program, "twin");
        for (size_t launch = 0; launch < 6; launch++) {
            size_t global[] = {8 << launch % 2, 2}, local[] = {4, 1};
            CHECK_OK(clEnqueueNDRangeKernel(rig.queue, kernel, 2, NULL, global, local, 0, NULL, NULL));
        }
        CHECK_OK(clFinish(rig.queue));
        CHECK_OK(clReleaseKernel(kernel));
        CHECK_OK(clReleaseProgram(program));
    }
}

/* The second kernel must finish while the first still waits, so serialising them would be a deadlock. */
CASE(overtaking) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    toucher first = new_toucher(&rig, "noise", 1024), second = new_toucher(&rig, "touch", 256);
    cl_event hold = new_user_event(&rig), overtaker;
    enqueue_touch(rig.queue, &first, &hold, NULL);
    enqueue_touch(rig.queue, &second, NULL, &overtaker);
    CHECK_OK(clWaitForEvents(1, &overtaker));
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(rig.queue));
}

/* Returns from main the moment that its last kernel has completed. */
CASE(wait_and_return) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher touch = new_toucher(&rig, "touch", 256);
    cl_event done;
    enqueue_touch(rig.queue, &touch, NULL, &done);
    CHECK_OK(clFlush(rig.queue));
    while (event_status(done) != CL_COMPLETE)
        continue;
}

/* 20,500 empty kernels. */
CASE(empty_stream) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_kernel kernel = new_kernel(rig.program, "empty");
    for (int batch = 0; batch < 205; batch++) {
        for (int launch = 0; launch < 100; launch++)
            enqueue_empty(rig.queue, kernel);
        CHECK_OK(clFinish(rig.queue));
    }
}
