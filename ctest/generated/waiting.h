/* Ways to wait that make no OpenCL call. */
#ifndef WAITING_H
#define WAITING_H

#include <stdatomic.h>
#include <stdbool.h>

/* One pause of a polling loop. */
void nap(void);
/* Keeps the processor, for delays shorter than a sleep can be. */
void spin(int microseconds);
void await_count(const atomic_int *count, int wanted);
bool reaches_within(const atomic_int *count, int wanted, int seconds);

#endif
