#include "waiting.h"
#include "host.h"

#include <unistd.h>

void nap(void) {
    usleep(20);
}

void spin(int microseconds) {
    for (uint64_t end = now_ns() + (uint64_t)microseconds * 1000; now_ns() < end;)
        continue;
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
