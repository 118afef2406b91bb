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
        host = open_rig(CL_DEVICE_TYPE_CPU, 0);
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
