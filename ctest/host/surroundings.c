/* Programs that change their environment or their standard streams. Each launches "empty" three times. */
#include "rig.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void launch_on(const rig *rig) {
    cl_kernel kernel = new_kernel(rig->program, "empty");
    for (int launch = 0; launch < 3; launch++)
        enqueue_empty(rig->queue, kernel);
    CHECK_OK(clFinish(rig->queue));
}

static void launch(void) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    launch_on(&rig);
}

/* Clears the environment but for what the OpenCL runtime needs. */
static void change_environment_and_launch(void (*change)(void)) {
    const char *names[] = {"OCL_ICD_VENDORS", "PATH", "HOME"};
    char values[3][4096];
    for (int i = 0; i < 3; i++)
        snprintf(values[i], sizeof values[i], "%s", getenv(names[i]) ? getenv(names[i]) : "/");
    change();
    CHECK(!getenv("CLPMU_EVENTS"));
    for (int i = 0; i < 3; i++)
        CHECK_OK(setenv(names[i], values[i], 1));
    launch();
}

static void clear(void) {
    CHECK_OK(clearenv());
}

static void unset(void) {
    CHECK_OK(unsetenv("CLPMU_EVENTS") | unsetenv("CLPMU_OUTPUT") | unsetenv("PMI_RANK"));
}

/* As programs do that set their title in `ps`. */
static void overwrite(void) {
    for (char **entry = environ; *entry; entry++)
        memset(*entry, 'x', strlen(*entry));
}

CASE(clears_its_environment) {
    change_environment_and_launch(clear);
}

CASE(unsets_our_variables) {
    change_environment_and_launch(unset);
}

CASE(overwrites_its_environment) {
    change_environment_and_launch(overwrite);
}

CASE(chooses_other_counters) {
    CHECK_OK(setenv("CLPMU_EVENTS", "task-clock", 1));
    launch();
}

/* The file "own" must hold exactly this in the end. */
static int open_own_file(int flags) {
    int fd = open("own", O_WRONLY | O_CREAT | O_TRUNC | flags, 0600);
    CHECK_EQ(write(fd, "mine\n", 5), 5);
    return fd;
}

CASE(reuses_descriptor_2) {
    close(2);
    CHECK_EQ(open_own_file(0), 2);
    launch();
}

CASE(redirects_both_streams) {
    int own = open_own_file(0);
    CHECK(dup2(own, 1) == 1 && dup2(own, 2) == 2);
    launch();
}

CASE(redirects_and_keeps_a_copy) {
    CHECK(dup(2) > 2 && dup2(open_own_file(0), 2) == 2);
    launch();
}

static void close_streams(void) {
    fclose(stdout);
    fclose(stderr);
}

/* As GNU programs do. The handler is registered last, so it runs before any of clpmu's. */
CASE(closes_its_streams_at_exit) {
    close(open_own_file(0));
    launch();
    atexit(close_streams);
}

CASE(redirects_in_a_fork_child) {
    if (fork() == 0) {
        CHECK_EQ(dup2(open_own_file(0), 2), 2);
        launch();
        exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
}

/* For a library that is loaded only with the first OpenCL call. */
CASE(reuses_descriptor_2_with_close_on_exec) {
    close(2);
    CHECK_EQ(open_own_file(O_CLOEXEC), 2);
    launch();
}

/* Closes its streams as a daemon does, and lives until its stdin ends. */
CASE(detaches) {
    launch();
    close_streams();
    char byte;
    CHECK_EQ(read(0, &byte, 1), 0);
}
