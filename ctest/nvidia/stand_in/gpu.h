/* A stand-in for an NVIDIA GPU: one library that is an OpenCL layer, the CUDA driver and CUPTI's sampler.
 *
 * STAND_IN_FAULT chooses a machine that does not suit: no-uuid-match, other-vendor, old or old-chip.
 * faults.h makes single calls fail. */
#ifndef STAND_IN_GPU_H
#define STAND_IN_GPU_H

#include <cstdint>
#include <cstdlib>
#include <cstring>

static const unsigned char UUID[16] = {0xc1, 0x9, 0x3, 0x7};

inline bool fault(const char *name) {
    const char *chosen = getenv("STAND_IN_FAULT");
    return chosen && strcmp(chosen, name) == 0;
}

/* What the device did in some stretch of time. */
struct activity {
    uint64_t dispatches, busy_ns, groups;
    /* How many of its kernels had waited for a gate. */
    uint64_t held;
};

/* The monotonic time up to which the device's activity is known. */
uint64_t known_until();
activity activity_between(uint64_t start, uint64_t end);

#endif
