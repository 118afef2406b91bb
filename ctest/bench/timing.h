/* Interleaved timing, and counters read without clpmu as the baseline. */
#ifndef TIMING_H
#define TIMING_H

#include <stddef.h>

/* One way of doing the work. `run` does it `repeats` times. */
typedef struct {
    void (*run)(int repeats);
    /* The median over the rounds, in nanoseconds for each repeat. */
    double ns;
} contender;

/* Runs each contender in turn, `rounds` times over, so that they all see the same machine. */
void race(contender *contenders, int count, int rounds, int repeats);
double median(double *values, int count);
void report(const char *what, double ours_ns, double baseline_ns, double target);

/* A running group of the first `events` of four software events, on one thread. */
int open_bare_group(int thread, int events);
void read_bare_group(int leader);
/* One such group for each thread but the main one. Returns how many. */
int open_bare_groups_on_workers(int *leaders, int room, int events);

#endif
