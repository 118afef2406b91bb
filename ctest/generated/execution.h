/* One run of one program. */
#ifndef EXECUTION_H
#define EXECUTION_H

#include "stage.h"

#include <pthread.h>
#include <stdatomic.h>

enum { GROUP = 16 };

typedef struct execution execution;

/* The objects of one step, and what came of it. */
typedef struct {
    execution *execution;
    const step *step;
    char *memory;
    cl_mem buffer;
    cl_event event;
    void *mapping, *command_buffer;
    /* The step's row of the stage's kernels. */
    const cl_kernel *kernels;
    /* A launch's global size. No other in the process has the same, so it finds the launch in clpmu's
     * report. */
    size_t items;
    atomic_int has_started, callbacks_started, callbacks_ended;
    /* What the call returned, what the step saw straight after it, and its event's last status. */
    cl_int code;
    uint32_t seen;
    cl_int status;
} step_state;

struct execution {
    const stage *stage;
    const program *program;
    cl_command_queue queues[MOST_QUEUES];
    step_state steps[MOST_STEPS];
    /* The lock that LOCKING_CALLBACK takes. */
    pthread_mutex_t lock;
    pthread_mutex_t progress_lock;
    pthread_cond_t progress;
    step_set done;
    int buffers;
    atomic_int buffers_freed;
};

/* Runs `program` to its end and releases its objects. If it hangs for `seconds`, the process says where and
 * ends. */
void execute(execution *execution, const stage *stage, const program *program, int seconds);

/* Makes the calls of one step. */
void perform(step_state *state);

cl_int status_of(cl_event event);
/* Sums up the first word of each page. */
uint32_t checksum(const char *memory, int pages);

#endif
