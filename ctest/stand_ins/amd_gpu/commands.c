/* The command processor. It steps over the commands that change nothing in the simulation. */
#include "gpu.h"
#include "pm4.h"

#include <stdio.h>

enum { PM4_FORMAT = 1 };

static void *address_in(const uint32_t *halves) {
    return (void *)((uint64_t)halves[1] << 32 | halves[0]);
}

static void copy_data(const uint32_t *command, uint32_t die) {
    uint32_t to = command[1] >> TO_SHIFT & 0xf;
    uint32_t value = (command[1] & 0xf) == IMMEDIATE ? command[2] : counters_read(die, command[2]);
    if (to == IN_MEMORY || to == IN_CACHE)
        simulated_gpu_store(address_in(command + 4), value);
    else
        counters_write(command[4], value);
}

static void run(const uint32_t *next, const uint32_t *end, uint32_t die) {
    for (; next < end; next += words_in(*next)) {
        switch (opcode_in(*next)) {
        case SET_UCONFIG_REG:
            counters_write(FIRST_UCONFIG_REG + (next[1] & 0xffff), next[2]);
            break;
        case COPY_DATA:
            copy_data(next, die);
            break;
        case EVENT_WRITE:
            if (next[1] == CS_PARTIAL_FLUSH)
                simulated_gpu_wait_idle();
            break;
        case PRED_EXEC: {
            /* The next so many words are for one die only. */
            const uint32_t *past = next + 2 + (next[1] & 0x3fff);
            run(next + 2, past, (uint32_t)__builtin_ctz(next[1] >> 24));
            run(past, end, die);
            return;
        }
        case TRACE_START:
        case TRACE_STOP:
            traces_command(next);
            break;
        }
    }
}

void simulated_gpu_run(const void *packet) {
    const uint32_t *words = packet;
    if ((words[0] >> 16 & 0xff) != PM4_FORMAT || opcode_in(words[1]) != INDIRECT_BUFFER) {
        fprintf(stderr, "simulated GPU: a vendor packet holds no commands (%#x %#x)\n", words[0], words[1]);
        abort();
    }
    const uint32_t *first = address_in(words + 2);
    size_t length = words[4] & 0xfffff;
    simulated_gpu_touch(first, length * sizeof *first);
    run(first, first + length, 0);
}
