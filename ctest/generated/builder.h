/* Appends steps to a program, and keeps it valid and free of deadlock.
 *
 * A command is "held" while it depends, however indirectly, on a user event that no earlier step sets. The
 * one rule for callers is never to wait for a held command or queue. */
#ifndef BUILDER_H
#define BUILDER_H

#include "abilities.h"

typedef struct {
    /* The steps that use the queue, and those that every later use must follow. */
    step_set uses, fence;
    /* The user events that any of its commands depend on, and that every later command will. */
    step_set depends_on, passes_on;
    bool is_live, is_unflushed;
} queue_state;

typedef struct {
    program *program;
    const abilities *can;
    step_set open_user_events;
    /* The steps in which a thread waits for the runtime. */
    step_set waits;
    /* The user events that each step's event depends on. */
    step_set depends_on[MOST_STEPS];
    queue_state queues[MOST_QUEUES];
} builder;

/* A step that refers to no other. `queue` may be NONE. */
step new_step(step_kind kind, int thread, int queue);
/* Appends `step`, behind any flushes that it needs, and returns its number. */
int add_step(builder *builder, step step);
/* Flushes the queue, unless that would do nothing. */
void add_flush(builder *builder, int thread, int queue);
/* Keeps later steps of all threads off `queue` until the last step so far is done. */
void add_fence(builder *builder, int queue);

step_set all_steps(const builder *builder);
bool is_held(const builder *builder, int step);
bool is_queue_held(const builder *builder, int queue);

#endif
