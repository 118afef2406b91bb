/* A simulated AMD GPU behind a stand-in for the driver's library (libhsakmt). It runs the PM4 that
 * aqlprofile writes to count events, but no kernel's instructions.
 *
 * A wavefront has 64 work-items on every chip. A kernel of W wavefronts makes instance I count W * (E + 1) *
 * (I + 1) of event E, spread over the instance's copies. SQ_WAVES counts W, and GRBM_COUNT is never 0 once
 * counting has started.
 *
 * SIMULATED_CHIP       90a (the default), or any other name without its "gfx"
 * SIMULATED_DIES       how many dies share the shader engines
 * SIMULATED_NARROW_SQ  SQ writes only the low half of a count, as it always does from gfx11 on
 * SIMULATED_STALL      1: no counter runs. 2: only GRBM's do, as in the wrong power state
 * SIMULATED_SPILL      an untraced engine after the last traced one fills its page
 * SIMULATED_KERNEL_US  how long each kernel takes
 */
#ifndef SIMULATED_GPU_H
#define SIMULATED_GPU_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

static inline uint32_t setting(const char *name, uint32_t fallback, int base) {
    const char *text = getenv(name);
    return text ? (uint32_t)strtoul(text, NULL, base) : fallback;
}

/* Runs a vendor packet's commands on the calling thread. The driver's stand-in exports it. */
void simulated_gpu_run(const void *packet);
/* Lets the kernel of the calling thread's queue finish. */
void simulated_gpu_wait_idle(void);
/* Ends the process, as a real fault does, unless the GPU has been given these bytes. */
void simulated_gpu_touch(const void *address, size_t bytes);
void simulated_gpu_store(void *address, uint32_t value);
uint64_t simulated_gpu_clock(void);

/* The registers, which all queues share. */
void counters_write(uint32_t address, uint32_t value);
uint32_t counters_read(uint32_t die, uint32_t address);
void counters_add(uint64_t wavefronts);
void traces_command(const uint32_t *command);
void traces_add(uint64_t wavefronts);

#endif
