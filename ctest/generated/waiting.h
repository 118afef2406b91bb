/* Ways to wait that make no OpenCL call. */
#ifndef WAITING_H
#define WAITING_H

#include <stdatomic.h>
#include <stdbool.h>

/* One pause of a polling loop. */
void nap(void);
/* Sleeps with no timer slack. Waking up interrupts another thread at some random point, even on one core. */
void sleep_exactly(int microseconds);
void await_count(const atomic_int *count, int wanted);
bool reaches_within(const atomic_int *count, int wanted, int seconds);

#endif
