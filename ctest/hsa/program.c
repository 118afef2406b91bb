/* An HSA program that knows nothing of clpmu. Launch N of `first` has 10 * N wavefronts, and of `second` 7.
 */
#include "card.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static uint64_t first, second;

static void start(void) {
    open_card();
    first = load_kernel("first");
    second = load_kernel("second");
}

static void launch_and_wait(hsa_queue_t *queue, uint64_t kernel, uint32_t wavefronts) {
    hsa_signal_t done = new_signal();
    dispatch(queue, kernel, wavefronts, done);
    await_signal(done);
    CHECK_OK(hsa_signal_destroy(done));
}

CASE(one_queue) {
    start();
    hsa_queue_t *queue = new_queue();
    for (uint32_t launch = 1; launch <= case_argument(0, 3); launch++)
        dispatch(queue, first, 10 * launch, NO_SIGNAL);
    launch_and_wait(queue, second, 7);
    CHECK_OK(hsa_queue_destroy(queue));
    CHECK_OK(hsa_shut_down());
    puts("done");
}

CASE(exits_without_cleaning_up) {
    start();
    launch_and_wait(new_queue(), second, 7);
}

CASE(starts_the_runtime_again) {
    open_card();
    CHECK_OK(hsa_shut_down());
    case_one_queue();
    case_one_queue();
}

static void *launch_second(void *queue) {
    for (int launch = 0; launch < 40; launch++)
        dispatch(queue, second, 7, NO_SIGNAL);
    finish(queue);
    return NULL;
}

CASE(two_queues) {
    start();
    hsa_queue_t *queue = new_queue();
    pthread_t other;
    CHECK_OK(pthread_create(&other, NULL, launch_second, new_queue()));
    for (uint32_t launch = 1; launch <= 40; launch++)
        dispatch(queue, first, 10 * launch, NO_SIGNAL);
    finish(queue);
    CHECK_OK(pthread_join(other, NULL));
}

CASE(waits_for_a_later_kernel) {
    start();
    hsa_queue_t *waiting = new_queue();
    hsa_signal_t later_done = new_signal();
    hold(waiting, later_done);
    for (int launch = 0; launch < case_argument(0, 1); launch++)
        dispatch(waiting, first, 10, NO_SIGNAL);
    dispatch(new_queue(), second, 7, later_done);
    finish(waiting);
    puts("done");
}

CASE(destroys_a_blocked_queue) {
    start();
    hsa_queue_t *blocked = new_queue();
    hold(blocked, new_signal());
    dispatch(blocked, first, 10, NO_SIGNAL);
    CHECK_OK(hsa_queue_destroy(blocked));
    launch_and_wait(new_queue(), second, 7);
}

/* A signal goes down once for each run of its kernel. */
static void check_ran_once(hsa_queue_t *queue, const hsa_signal_t *done, int count) {
    finish(queue);
    for (int launch = 0; launch < count; launch++)
        CHECK_EQ(hsa_signal_load_scacquire(done[launch]), 0);
}

CASE(checks_that_each_kernel_ran_once) {
    enum { LAUNCHES = 4 };
    start();
    hsa_queue_t *one = new_queue(), *other = new_queue();
    hsa_signal_t done[2][LAUNCHES];
    for (uint32_t launch = 0; launch < LAUNCHES; launch++) {
        dispatch(one, first, 10 * (launch + 1), done[0][launch] = new_signal());
        dispatch(other, second, 7, done[1][launch] = new_signal());
        /* So that the last launch gets buffers and signals that have been used. */
        if (launch == LAUNCHES - 2)
            finish(one);
    }
    check_ran_once(one, done[0], LAUNCHES);
    check_ran_once(other, done[1], LAUNCHES);
    /* A queue that was not destroyed must go on working. */
    if (hsa_queue_destroy(other) != HSA_STATUS_SUCCESS)
        launch_and_wait(other, second, 7);
    puts("done");
}

static hsa_signal_t all_launched;

static void launch_many(void *queue) {
    for (uint32_t launch = 1; launch <= case_argument(0, 3); launch++)
        dispatch(queue, first, 10 * launch, NO_SIGNAL);
    hsa_signal_store_screlease(all_launched, 0);
}

/* That is also where the runtime handles a doorbell that a kernel rang. */
CASE(launches_on_the_runtimes_thread) {
    start();
    hsa_queue_t *queue = new_queue();
    all_launched = new_signal();
    CHECK_OK(hsa_amd_async_function(launch_many, queue));
    await_signal(all_launched);
    finish(queue);
}

CASE(uses_a_cooperative_queue) {
    start();
    hsa_queue_t *queue = new_queue(), *shared;
    CHECK_OK(
        hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_COOPERATIVE, NULL, NULL, UINT32_MAX, UINT32_MAX, &shared));
    if (case_argument(0, 1))
        launch_and_wait(shared, second, 7);
    CHECK_OK(hsa_queue_destroy(shared));
    launch_and_wait(queue, first, 10);
}

/* A vendor's packet of format 3, which the simulated GPU steps over. */
CASE(uses_an_extended_dispatch) {
    start();
    hsa_queue_t *other = new_queue();
    submit(other, (uint16_t[32]){HSA_PACKET_TYPE_VENDOR_SPECIFIC, 3});
    launch_and_wait(new_queue(), first, 10);
}

static hsa_queue_t *held;
static hsa_signal_t gate;

static void hold_one_launch(void) {
    start();
    held = new_queue();
    launch_and_wait(held, first, 10);
    hold(held, gate = new_signal());
    dispatch(held, first, 20, NO_SIGNAL);
}

static void release_and_launch(void) {
    hsa_signal_store_screlease(gate, 0);
    launch_and_wait(held, first, 30);
    finish(held);
    puts("done");
}

CASE(forks_with_a_launch_queued) {
    hold_one_launch();
    int status;
    pid_t child = fork();
    if (child == 0)
        exit(3);
    CHECK(waitpid(child, &status, 0) == child && WIFEXITED(status) && WEXITSTATUS(status) == 3);
    release_and_launch();
}

static void launch_last(void) {
    FILE *calls = fopen(getenv("CALLS"), "a");
    CHECK(calls && fputs("last exit handler\n", calls) >= 0 && !fclose(calls));
    release_and_launch();
}

/* Its handler runs after those of everything that is loaded later, as a static destructor does. */
CASE(exits_with_a_launch_queued) {
    CHECK_OK(atexit(launch_last));
    hold_one_launch();
}
