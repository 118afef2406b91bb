/* A generated OpenCL program, as data.
 *
 * A program is one list of steps, which could run from top to bottom on a single thread without a deadlock.
 * Each step belongs to a thread, and the threads run at once. A step waits only for the earlier steps in its
 * `after` set, which builder.c chooses so that the earliest unfinished step can always finish. */
#ifndef PROGRAM_H
#define PROGRAM_H

#include <stdbool.h>
#include <stdint.h>

enum {
    NONE = -1,
    WARM_UP_SEED = -1,
    MOST_STEPS = 128,
    MOST_THREADS = 3,
    MOST_DEVICES = 2,
    MOST_QUEUES = 6,
    MOST_CALLBACK_LAUNCHES = 3,
    /* Any work that touches pages touches at least this many, so it cannot hide in another's count. */
    FEWEST_PAGES = 32,
    MOST_PAGES = FEWEST_PAGES + MOST_STEPS,
};

/* One bit for each step. An event is named by the step that makes it. */
typedef unsigned __int128 step_set;
#define ONLY(step) ((step_set)1 << (step))
#define HAS(set, step) (((set) >> (step) & 1) != 0)

typedef enum {
    /* Commands. */
    LAUNCH,
    WRITE,
    FILL,
    COPY,
    READ,
    MAP,
    UNMAP,
    NATIVE_KERNEL,
    COMMAND_BUFFER,
    MARKER,
    BARRIER,
    /* An enqueue call that the runtime must refuse. */
    REFUSED,
    CREATE_QUEUE,
    RELEASE_QUEUE,
    FLUSH,
    FINISH,
    WAIT,
    POLL,
    /* Waits for `wait_list`, but only if `target` turns out to complete. */
    WAIT_IF_COMPLETE,
    CREATE_USER_EVENT,
    SET_USER_EVENT,
    FAIL_USER_EVENT,
    TOUCHING_CALLBACK,
    LAUNCHING_CALLBACK,
    /* Takes the program's lock, and sets a callback that takes it too. */
    LOCKING_CALLBACK,
    /* Waits until the callback `target` is about to take the lock. */
    AWAIT_CALLBACK,
    /* Drops the lock, and waits until the callback `target` has had it. */
    UNLOCK,
} step_kind;

typedef enum { NO_EVENT, EVENT_RELEASED_AT_ONCE, EVENT_KEPT } event_use;

/* A runtime may compile a kernel again for each of these. */
typedef enum { USUAL_SHAPE, WITH_OFFSET, SMALL_GROUPS } launch_shape;

typedef enum { UNEVEN_GROUPS, HUGE_GROUPS, NO_DIMENSIONS, READ_PAST_THE_END, MISTAKES } mistake;

typedef struct {
    step_kind kind;
    int thread, queue;
    step_set after, wait_list;
    /* The step whose event, mapping or callback this one is about. */
    int target;
    /* The command whose buffer this one reads. */
    int input;
    /* The step of another thread that starts at the same moment. */
    int rival;
    /* How many fresh pages it touches. */
    int pages;
    /* How long a kernel, a callback or a rival dawdles, in about microseconds. */
    int delay;
    /* Which of the two kernel names a launch has. */
    int kernel;
    launch_shape shape;
    mistake mistake;
    event_use event;
    bool blocking;
    /* The launch only warms a new thread of the runtime, so its count is unknown. */
    bool warms_up;
} step;

typedef struct {
    int device;
    bool out_of_order, profiling;
} queue_plan;

typedef struct program {
    long seed;
    int thread_count, queue_count, step_count;
    queue_plan queues[MOST_QUEUES];
    step steps[MOST_STEPS];
} program;

static inline bool is_command(step_kind kind) {
    return kind <= BARRIER;
}

static inline bool is_launch(step_kind kind) {
    return kind == LAUNCH || kind == LAUNCHING_CALLBACK;
}

static inline bool is_callback(step_kind kind) {
    return kind == TOUCHING_CALLBACK || kind == LAUNCHING_CALLBACK || kind == LOCKING_CALLBACK;
}

#endif
