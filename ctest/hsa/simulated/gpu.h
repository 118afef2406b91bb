/* A simulated AMD GPU, behind stand-ins for the driver's library (libhsakmt) and for aqlprofile.
 *
 * A kernel of W wavefronts makes instance I count W * (E + 1) * (I + 1) of event E, spread over the
 * instance's copies. SQ_WAVES counts W, and GRBM_COUNT is never 0 once counting has started.
 *
 * SIMULATED_CHIP       90a (the default), 1030 or 803
 * SIMULATED_DIES       how many dies share the shader engines
 * SIMULATED_NARROW_SQ  SQ writes only the low half of a count, as on gfx11
 * SIMULATED_STALL      the counters never run, as at the wrong power level
 * SIMULATED_SPILL      an untraced engine after the last traced one fills its page
 * SIMULATED_KERNEL_US  how long each kernel takes
 */
#ifndef SIMULATED_GPU_H
#define SIMULATED_GPU_H

#include <stdint.h>
#include <stdlib.h>

enum { MOST_ENGINES = 64, TOKEN_BYTES = 32 };

/* Framed as PM4, so that the runtime's own commands can be stepped over. The opcodes are our own. */
typedef enum { RESET = 0xe0, SELECT, START, STOP, COPY_LOW, COPY_HIGH, TRACE_START, TRACE_STOP } opcode;

typedef struct {
    uint32_t header;
    union {
        struct {
            uint32_t block, instance, event, copy, copies;
        } counter;
        struct {
            uint32_t engine, capacity, masks[3];
        } trace;
    };
    void *address;
} command;

static inline uint32_t header_of(opcode code) {
    return 3u << 30 | (uint32_t)(sizeof(command) / 4 - 2) << 16 | (uint32_t)code << 8;
}

static inline uint32_t setting(const char *name, uint32_t fallback, int base) {
    const char *text = getenv(name);
    return text ? (uint32_t)strtoul(text, NULL, base) : fallback;
}

/* Runs a vendor packet's commands on the calling thread. The driver's stand-in exports it. */
void simulated_gpu_run(const void *packet);
void simulated_gpu_count(uint64_t wavefronts);
/* Ends the process, as a real fault does, unless the GPU has been given these bytes. */
void simulated_gpu_touch(const void *address, size_t bytes);
uint64_t simulated_gpu_clock(void);

#endif
