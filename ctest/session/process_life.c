/* Launches at the edges of a process's life. */
#include "rig.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static rig host;
static cl_kernel empty;

static void launch(void) {
    if (!empty) {
        host = open_rig(CL_DEVICE_TYPE_ALL, 0);
        empty = new_kernel(host.program, "empty");
    }
    enqueue_empty(host.queue, empty);
    CHECK_OK(clFinish(host.queue));
}

static int launches_in_destructor;

__attribute__((destructor)) static void at_unload(void) {
    if (launches_in_destructor)
        launch();
}

/* One launch each in main, in a handler from before OpenCL started, in one from after, and in a destructor.
 */
CASE(launches_at_exit) {
    atexit(launch);
    launch();
    atexit(launch);
    launches_in_destructor = 1;
}

/* Three children start OpenCL, launch twice and leave by _exit, as a pool's workers do. */
CASE(forks_workers) {
    for (int worker = 0, status; worker < 3; worker++) {
        pid_t child = fork();
        if (child == 0) {
            launch();
            launch();
            _exit(0);
        }
        CHECK(waitpid(child, &status, 0) == child && status == 0);
    }
}

/* With PoCL's single-threaded device, a child can go on with its parent's queue. */
CASE(forks_after_a_launch) {
    int status;
    launch();
    pid_t child = fork();
    if (child == 0) {
        launch();
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) == child && status == 0);
}
