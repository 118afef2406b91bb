/* Programs that do what a library inside them must survive. They know nothing of clpmu. */
#include "rig.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static rig host;
static cl_kernel empty;

static void launch(int count) {
    if (!empty) {
        host = open_rig(CL_DEVICE_TYPE_ALL, 0);
        empty = new_kernel(host.program, "empty");
    }
    for (int i = 0; i < count; i++)
        enqueue_empty(host.queue, empty);
    CHECK_OK(clFinish(host.queue));
}

/* 3 launches; a child that exits, one that launches 21 after exec; 3 more; then 21 after its own exec. */
CASE(forks_and_execs) {
    char *const touch[] = {getenv("LAUNCHES"), "touch", NULL};
    launch(3);
    for (int execs = 0; execs < 2; execs++) {
        int status;
        pid_t child = fork();
        if (child == 0)
            exit(execs ? execv(touch[0], touch) : 0);
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
    launch(3);
    CHECK_OK(execv(touch[0], touch));
}

CASE(waits_for_an_event_and_vanishes) {
    launch(2);
    cl_event done;
    size_t one = 1;
    CHECK_OK(clEnqueueNDRangeKernel(host.queue, empty, 1, NULL, &one, &one, 0, NULL, &done));
    CHECK_OK(clWaitForEvents(1, &done));
    _exit(5);
}

/* As a terminal does it: to the launcher and the program at once. */
CASE(is_interrupted) {
    launch(3);
    signal(SIGINT, SIG_DFL);
    kill(0, SIGINT);
    pause();
}

CASE(exits_with_work_queued) {
    launch(3);
    cl_event never = new_user_event(&host);
    size_t one = 1;
    CHECK_OK(clEnqueueNDRangeKernel(host.queue, empty, 1, NULL, &one, &one, 1, &never, NULL));
    enqueue_empty(host.queue, empty);
}

/* The kernel would run for many minutes. It is compiled first: no runtime survives an exit during that. */
CASE(exits_during_a_kernel) {
    launch(3);
    size_t items = 1 << 22, group = 64;
    cl_kernel spin = new_kernel(host.program, "spin");
    volatile float *out = (float *)fresh_pages(items * sizeof *out / page_size());
    cl_mem buffer = clCreateBuffer(host.context, CL_MEM_USE_HOST_PTR, items * sizeof *out, (void *)out, NULL);
    CHECK_OK(clSetKernelArg(spin, 0, sizeof buffer, &buffer));
    for (cl_uint rounds = 0; rounds <= 60000; rounds += 60000) {
        cl_event held;
        CHECK_OK(clFinish(host.queue));
        CHECK_OK(clSetKernelArg(spin, 1, sizeof rounds, &rounds));
        CHECK_OK(clEnqueueNDRangeKernel(host.queue, spin, 1, NULL, &items, &group, 0, NULL, &held));
    }
    CHECK_OK(clFlush(host.queue));
    while (out[0] == 0)
        usleep(1000);
    alarm(20);
}

/* Of three launches, the second never runs. */
CASE(fails_a_launch) {
    launch(1);
    size_t one = 1;
    cl_event doomed = new_user_event(&host), failed;
    CHECK_OK(clEnqueueNDRangeKernel(host.queue, empty, 1, NULL, &one, &one, 1, &doomed, &failed));
    CHECK_OK(clSetUserEventStatus(doomed, -1));
    clWaitForEvents(1, &failed);
    clFinish(host.queue);
    printf("%d\n", event_status(failed));
    launch(1);
}

/* Prints what it can learn of its own queue and events. */
CASE(inspects_its_objects) {
    launch(1);
    for (cl_command_queue_properties asked = 0; asked <= CL_QUEUE_PROFILING_ENABLE;
         asked += CL_QUEUE_PROFILING_ENABLE) {
        cl_command_queue queue = new_queue(&host, asked), owner;
        cl_command_queue_properties properties;
        cl_command_type type;
        cl_event event;
        cl_ulong stamp;
        size_t one = 1;
        CHECK_OK(clEnqueueNDRangeKernel(queue, empty, 1, NULL, &one, &one, 0, NULL, &event));
        CHECK_OK(clFinish(queue));
        CHECK_OK(clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL));
        CHECK_OK(clGetEventInfo(event, CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL));
        CHECK_OK(clGetEventInfo(event, CL_EVENT_COMMAND_QUEUE, sizeof owner, &owner, NULL));
        printf("%d %#x %d %d %d\n", (int)properties, type, owner == queue, event_status(event),
               clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof stamp, &stamp, NULL));
    }
}

/* The numbers that it opens next must stay its own, and unread. */
CASE(closes_every_descriptor) {
    launch(3);
    closefrom(3);
    int ends[2];
    char byte;
    CHECK(pipe2(ends, O_NONBLOCK) == 0 && write(ends[1], "x", 1) == 1);
    for (int i = 0; i < 4; i++)
        launch(1);
    CHECK_EQ(read(ends[0], &byte, 1), 1);
}

static void *nothing(void *unused) {
    return unused;
}

static void *churn(void *unused) {
    for (pthread_t thread;;)
        if (pthread_create(&thread, NULL, nothing, NULL) == 0)
            pthread_join(thread, NULL);
    return unused;
}

CASE(makes_and_ends_threads) {
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, churn, NULL));
    launch(2000);
}

static void *launch_100(void *queue) {
    cl_kernel own = new_kernel(host.program, "empty");
    for (int i = 0; i < 100; i++)
        enqueue_empty(queue, own);
    CHECK_OK(clFinish(queue));
    return NULL;
}

CASE(launches_from_16_threads) {
    launch(1);
    pthread_t threads[16];
    for (int i = 0; i < 16; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, launch_100, i % 2 ? new_queue(&host, 0) : host.queue));
    for (int i = 0; i < 16; i++)
        pthread_join(threads[i], NULL);
}

static void *touch_and_look(void *own) {
    const toucher *touch = own;
    for (int round = 0; round < 30; round++) {
        enqueue_touch(host.queue, touch, NULL, NULL);
        CHECK_OK(clFinish(host.queue));
        CHECK_EQ(touch->memory[(touch->pages - 1) * page_size()], 1);
        refresh_pages(touch->memory, touch->pages);
    }
    return NULL;
}

CASE(relies_on_finish_from_8_threads) {
    launch(1);
    pthread_t threads[8];
    toucher touchers[8];
    for (int i = 0; i < 8; i++)
        touchers[i] = new_toucher(&host, "touch", 64);
    for (int i = 0; i < 8; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, touch_and_look, &touchers[i]));
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
}

CASE(makes_mistakes) {
    launch(1);
    size_t global = 10, local = 3;
    cl_event untouched = (cl_event)8;
    cl_kernel no_arguments = new_kernel(host.program, "touch");
    printf("%d ", clEnqueueNDRangeKernel(host.queue, empty, 0, NULL, &global, NULL, 0, NULL, &untouched));
    printf("%d ", clEnqueueNDRangeKernel(host.queue, empty, 1, NULL, &global, &local, 0, NULL, NULL));
    printf("%d ", clEnqueueNDRangeKernel(host.queue, no_arguments, 1, NULL, &global, NULL, 0, NULL, NULL));
    printf("%d\n", clEnqueueNDRangeKernel(NULL, empty, 1, NULL, &global, NULL, 0, NULL, NULL));
    CHECK(untouched == (cl_event)8);
    launch(1);
}

CASE(launches_a_million) {
    for (int batch = 0; batch < 100; batch++)
        launch(100);
    long memory = resident_kib();
    int threads = count_threads(), descriptors = count_descriptors();
    for (int batch = 100; batch < 10000; batch++)
        launch(100);
    CHECK_NEAR(resident_kib(), memory, 8 * 1024);
    CHECK(count_threads() == threads && count_descriptors() == descriptors);
}
