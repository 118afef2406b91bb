/* The commands and registers by which counters are used. They are the same from gfx9 to gfx12. */
#ifndef SIMULATED_PM4_H
#define SIMULATED_PM4_H

#include <stdint.h>

enum {
    PRED_EXEC = 0x23,
    INDIRECT_BUFFER = 0x3f,
    COPY_DATA = 0x40,
    EVENT_WRITE = 0x46,
    SET_UCONFIG_REG = 0x79
};
enum { FIRST_UCONFIG_REG = 0xc000, GRBM_GFX_INDEX = 0xc200, CP_PERFMON_CNTL = 0xd808 };

/* EVENT_WRITE's event that waits for the queue's kernels. */
enum { CS_PARTIAL_FLUSH = 0x407 };
/* COPY_DATA's sources and destinations. */
enum { TO_SHIFT = 8, IN_REGISTER = 0, IN_MEMORY = 5, IN_CACHE = 2, IMMEDIATE = 5 };
/* CP_PERFMON_CNTL. A count can be read only once it has been latched. */
enum { PERFMON_RESET = 0, PERFMON_START = 1, PERFMON_STOP = 2, PERFMON_LATCH = 1 << 10 };
/* GRBM_GFX_INDEX says which copies of a block the following commands address. */
enum { ARRAY_SHIFT = 8, ENGINE_SHIFT = 16, PROCESSOR_SHIFT = 2, EVERY_INSTANCE = 1 << 30 };

static inline uint32_t header_of(uint32_t opcode, uint32_t words) {
    return 3u << 30 | (words - 2) << 16 | opcode << 8;
}

static inline uint32_t opcode_in(uint32_t header) {
    return header >> 8 & 0xff;
}

static inline uint32_t words_in(uint32_t header) {
    return (header >> 16 & 0x3fff) + 2;
}

/* Thread trace is not simulated by its registers. These two commands are our own. */
enum { TRACE_START = 0xe0, TRACE_STOP, MOST_ENGINES = 64, TOKEN_BYTES = 32 };

typedef struct __attribute__((packed)) {
    uint32_t header, engine, capacity, masks[3];
    char *address;
} trace_command;

#endif
