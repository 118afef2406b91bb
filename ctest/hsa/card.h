/* The first GPU of the HSA runtime, simulated or real, used as any HSA program would. */
#ifndef CARD_H
#define CARD_H

#include "check.h"

#include <hsa/hsa.h>
#include <hsa/hsa_ext_amd.h>

#ifdef __cplusplus
extern "C" {
#endif

extern hsa_agent_t gpu;

/* Starts the runtime and sets `gpu`. The case is skipped if there is none. */
void open_card(void);
hsa_queue_t *new_queue(void);
hsa_signal_t new_signal(void);
void await_signal(hsa_signal_t signal);
/* Host memory that the GPU can reach. */
void *shared_memory(size_t bytes);

/* A kernel of the code object that CODE_OBJECT names. The simulated GPU needs none. */
uint64_t load_kernel(const char *name);
void submit(hsa_queue_t *queue, const void *packet);
/* Launches `wavefronts` work-groups of 64. `done` may be 0. */
void dispatch(hsa_queue_t *queue, uint64_t kernel, uint32_t wavefronts, hsa_signal_t done);
/* Holds the queue until `awaited` is 0. */
void hold(hsa_queue_t *queue, hsa_signal_t awaited);
void finish(hsa_queue_t *queue);

static const hsa_signal_t NO_SIGNAL = {0};

#ifdef __cplusplus
}
#endif
#endif
