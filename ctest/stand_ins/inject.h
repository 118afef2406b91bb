/* How a program that runs under `inject` chooses its faults. */
#ifndef INJECT_H
#define INJECT_H

#include <sys/ioctl.h>

enum { INJECT_REQUEST = 0x7e57 };

/* Starts counting afresh, and makes the `number`th fault from now happen; with 0, none. It gives the system
 * call that the last choice hit, plus 1; 0 if it hit none; and -1 where no injector is listening. */
static inline int choose_fault(long number) {
    return ioctl(-1, INJECT_REQUEST, number);
}

#endif
