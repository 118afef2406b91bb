/* A stand-in for an NVIDIA GPU: one library that is an OpenCL layer, the CUDA driver and CUPTI's sampler.
 *
 * STAND_IN_FAULT chooses a machine that does not suit: no-uuid-match, other-vendor, old, old-driver or
 * old-chip. With hides-unfinished, CUPTI counts samples as 13.5 does. STAND_IN_CHIP names another chip than
 * GH100. faults.h makes single calls fail. */
#ifndef STAND_IN_GPU_H
#define STAND_IN_GPU_H

#include <cstdint>
#include <cstdlib>
#include <cstring>

static const unsigned char UUID[16] = {0xc1, 0x9, 0x3, 0x7};

/* Its counter availability image, which stands for a GPU with no NVLink. */
static const char AVAILABILITY[] = "all but nvlrx";

/* The PCI bus of a CUDA device. */
inline unsigned bus_of(int device) {
    return 0x30u + unsigned(device);
}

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

/* The present, on the clock of the kernels' stamps. */
uint64_t device_now();
/* The monotonic time up to which the device's activity is known. */
uint64_t known_until();
/* Whether every kernel has finished. */
bool is_idle();
activity activity_between(uint64_t start, uint64_t end);

#endif
