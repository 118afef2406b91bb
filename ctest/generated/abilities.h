/* What a runtime can do with no clpmu. Programs keep within it, so that any hang or crash is clpmu's. */
#ifndef ABILITIES_H
#define ABILITIES_H

#include "feature.h"
#include "program.h"

#include <CL/cl.h>

typedef struct {
    feature_set features;
    int device_count;
    /* PoCL's `basic` driver runs a command on the thread that makes it ready. It deadlocks on its own event
     * lock if that is any later than the enqueue call, so such a device gets one thread and no wait lists. */
    bool runs_on_caller[MOST_DEVICES];
    /* rusticl 22 completes no command of a flush until all of them have run. So a command that may have to
     * wait must be the first of its flush. */
    bool completes_whole_flushes;
    /* rusticl 22 keeps a queue locked during clFinish and blocking calls. Whatever they wait for must not
     * need another call on that queue, from a thread or from a callback. */
    bool finish_locks_queue;
    /* rusticl 22's clFinish does not wait for commands that were flushed already. */
    bool finish_skips_flushed;
    /* rusticl 22 keeps an event locked during its callbacks, so it cannot be queried or waited for then. */
    bool callback_locks_event;
    /* rusticl 22 refuses to unmap a pointer until its map command has run. */
    bool unmap_needs_finished_map;
    /* rusticl starts a thread for each queue, whose stack faults in during its first launch. */
    bool has_queue_threads;
    /* Intel's runtime gives a failed command the status CL_COMPLETE, and runs its queue's commands that wait
     * for it. On an out-of-order queue it then crashes. */
    bool hides_failures;
    /* Intel's clFinish returns only after the callbacks of the queue's commands have. */
    bool finish_awaits_callbacks;
    /* If an out-of-order queue is freed just as its last command ends, a worker of Intel's runtime frees the
     * queue's task group from inside one of its tasks, and spins for ever. */
    bool freeing_queues_strands_workers;
    /* How many page faults the runtime itself may add to a launch. */
    int allowance;
} abilities;

abilities find_abilities(cl_platform_id platform, const cl_device_id *devices, int device_count);

#endif
