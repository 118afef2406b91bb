/* The counter and trace registers, which all queues share. */
#include "gpu.h"

#include <pthread.h>
#include <stdbool.h>
#include <string.h>

enum { GRBM = 3, SQ = 6, SQ_WAVES = 4, IDLE_CYCLES = 1000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool counting, has_run;
static uint64_t counted_wavefronts;
static struct {
    command start;
    uint32_t written;
} engines[MOST_ENGINES];

static uint64_t value_of(const command *copy) {
    uint32_t block = copy->counter.block, event = copy->counter.event, copies = copy->counter.copies;
    uint64_t total = counted_wavefronts * (event + 1) * (copy->counter.instance + 1);
    if (block == SQ && event == SQ_WAVES)
        total = counted_wavefronts;
    if (block == GRBM && event == 0 && has_run)
        total += IDLE_CYCLES;
    return total / copies + (copy->counter.copy < total % copies);
}

static void store(void *address, uint32_t value) {
    simulated_gpu_touch(address, sizeof value);
    memcpy(address, &value, sizeof value);
}

static void execute(const command *next) {
    switch (next->header >> 8 & 0xff) {
    case RESET:
        counted_wavefronts = counting = has_run = 0;
        break;
    case START:
        counting = has_run = !setting("SIMULATED_STALL", 0, 10);
        break;
    case STOP:
        counting = false;
        break;
    case COPY_LOW:
        store(next->address, (uint32_t)value_of(next));
        break;
    case COPY_HIGH:
        store(next->address, (uint32_t)(value_of(next) >> 32));
        break;
    case TRACE_START:
        engines[next->trace.engine].start = *next;
        engines[next->trace.engine].written = 0;
        break;
    case TRACE_STOP:
        store(next->address, engines[next->trace.engine].written);
        engines[next->trace.engine].start.address = NULL;
        break;
    }
}

void simulated_gpu_run(const void *packet) {
    const uint32_t *words = packet;
    const uint32_t *next = (const uint32_t *)((uint64_t)words[3] << 32 | words[2]);
    const uint32_t *end = next + (words[4] & 0xfffff);
    simulated_gpu_touch(next, (size_t)(end - next) * 4);
    pthread_mutex_lock(&lock);
    for (; next < end; next += (*next >> 16 & 0x3fff) + 2)
        execute((const command *)next);
    pthread_mutex_unlock(&lock);
}

/* Each traced engine writes a token for each wavefront: its own number, then the three mask registers. */
void simulated_gpu_count(uint64_t wavefronts) {
    pthread_mutex_lock(&lock);
    counted_wavefronts += counting ? wavefronts : 0;
    for (uint32_t engine = 0; engine < MOST_ENGINES; engine++) {
        const command *start = &engines[engine].start;
        uint32_t *written = &engines[engine].written;
        for (uint64_t i = 0; start->address && i < wavefronts && *written < start->trace.capacity; i++) {
            char *token = (char *)start->address + *written;
            store(token, engine);
            memcpy(token + sizeof engine, start->trace.masks, sizeof start->trace.masks);
            *written += TOKEN_BYTES;
        }
    }
    pthread_mutex_unlock(&lock);
}
