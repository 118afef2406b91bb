#include "waiting.h"
#include "host.h"

#include <sys/prctl.h>
#include <unistd.h>

void nap(void) {
    usleep(20);
}

void sleep_exactly(int microseconds) {
    int slack = prctl(PR_GET_TIMERSLACK);
    prctl(PR_SET_TIMERSLACK, 1UL);
    usleep((useconds_t)microseconds);
    prctl(PR_SET_TIMERSLACK, (unsigned long)slack);
}

void await_count(const atomic_int *count, int wanted) {
    while (*count < wanted)
        nap();
}

bool reaches_within(const atomic_int *count, int wanted, int seconds) {
    for (uint64_t end = now_ns() + (uint64_t)seconds * 1000000000; *count < wanted && now_ns() < end;)
        nap();
    return *count >= wanted;
}
