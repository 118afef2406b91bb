/* The shader engines' thread traces. */
#include "gpu.h"
#include "pm4.h"

#include <pthread.h>
#include <string.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
    trace_command start;
    uint32_t written;
} engines[MOST_ENGINES];

void traces_command(const uint32_t *words) {
    trace_command command;
    memcpy(&command, words, sizeof command);
    pthread_mutex_lock(&lock);
    if (opcode_in(command.header) == TRACE_STOP) {
        simulated_gpu_store(command.address, engines[command.engine].written);
        command.address = NULL;
    }
    engines[command.engine].start = command;
    engines[command.engine].written = 0;
    pthread_mutex_unlock(&lock);
}

/* Each traced engine writes a token for each wavefront: its own number, then the three mask registers. */
void traces_add(uint64_t wavefronts) {
    pthread_mutex_lock(&lock);
    for (uint32_t engine = 0; engine < MOST_ENGINES; engine++) {
        const trace_command *start = &engines[engine].start;
        uint32_t *written = &engines[engine].written;
        for (uint64_t i = 0; start->address && i < wavefronts && *written < start->capacity; i++) {
            char *token = start->address + *written;
            simulated_gpu_store(token, engine);
            memcpy(token + sizeof engine, start->masks, sizeof start->masks);
            *written += TOKEN_BYTES;
        }
    }
    pthread_mutex_unlock(&lock);
}
