/* An HSA program that knows nothing of clpmu. Launch N of `first` has 10 * N wavefronts, and of `second` 7.
 */
#include "card.h"

#include <pthread.h>
#include <stdio.h>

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
}

CASE(destroys_a_blocked_queue) {
    start();
    hsa_queue_t *blocked = new_queue();
    hold(blocked, new_signal());
    dispatch(blocked, first, 10, NO_SIGNAL);
    CHECK_OK(hsa_queue_destroy(blocked));
    launch_and_wait(new_queue(), second, 7);
}
