/* A program is a series of random moves, each of which adds a few steps or, if it does not fit, none. */
#include "generate.h"
#include "builder.h"

#include <stddef.h>

enum { STEPS_KEPT_FOR_THE_END = 32, PAGE_CHOICES = MOST_PAGES - FEWEST_PAGES };

typedef struct {
    builder builder;
    program *program;
    const abilities *can;
    feature_set features;
    uint64_t random;
    /* The thread of the present move. */
    int thread;
    /* The events that later moves may use, and the commands whose buffers nothing reads yet. A buffer has one
     * reader at most, since PoCL orders all commands that share one. */
    step_set events, unread;
    /* The one thread that uses each queue, or NONE for all. */
    int owners[MOST_QUEUES];
    /* The queue on which callbacks launch, or NONE. */
    int callback_queue, callback_launches;
    int last_pages;
} generator;

/* SplitMix64, so that a seed means the same with any C library. */
static int below(generator *g, int limit) {
    uint64_t bits = g->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return (int)((bits ^ bits >> 31) % (uint64_t)limit);
}

static bool one_in(generator *g, int times) {
    return below(g, times) == 0;
}

/* Each move has its own random numbers, so that a feature that is switched off changes few other moves. */
static void start_stream(generator *g, int stream) {
    g->random = (uint64_t)g->program->seed << 16 | (uint64_t)stream;
}

static int one_of(generator *g, step_set set) {
    int members[MOST_STEPS], count = 0;
    for (int i = 0; i < MOST_STEPS; i++)
        if (HAS(set, i))
            members[count++] = i;
    return count ? members[below(g, count)] : NONE;
}

static bool uses(const generator *g, feature which) {
    return (g->features & FEATURE(which)) != 0;
}

static bool has_room(const generator *g) {
    return g->program->step_count < MOST_STEPS - STEPS_KEPT_FOR_THE_END;
}

static int add(generator *g, step step) {
    return add_step(&g->builder, step);
}

static int add_about(generator *g, step_kind kind, int target) {
    step step = new_step(kind, g->thread, NONE);
    step.target = target;
    return add(g, step);
}

/* The stride has no factor in common with the number of choices, so no count comes twice. */
static int distinct_pages(generator *g) {
    g->last_pages = (g->last_pages + 37) % PAGE_CHOICES;
    return FEWEST_PAGES + g->last_pages;
}

/* ---- Choosing queues and events ---- */

enum {
    NOT_HELD = 1,
    TAKES_WAIT_LISTS = 2,
    NO_CALLBACK_LAUNCHES = 4,
    IN_ORDER = 8,
    SHARED = 16,
};

static bool takes_wait_lists(const generator *g, int queue) {
    return !g->can->runs_on_caller[g->program->queues[queue].device];
}

static unsigned traits_of(const generator *g, int queue) {
    return (is_queue_held(&g->builder, queue) ? 0 : NOT_HELD) |
           (takes_wait_lists(g, queue) ? TAKES_WAIT_LISTS : 0) |
           (queue == g->callback_queue ? 0 : NO_CALLBACK_LAUNCHES) |
           (g->program->queues[queue].out_of_order ? 0 : IN_ORDER) | (g->owners[queue] == NONE ? SHARED : 0);
}

/* A queue of the move's thread with all of `traits`, other than `except`; or NONE. */
static int choose_queue(generator *g, unsigned traits, int except) {
    if (g->can->finish_locks_queue)
        traits |= NO_CALLBACK_LAUNCHES;
    step_set fitting = 0;
    for (int queue = 0; queue < g->program->queue_count; queue++)
        if (g->builder.queues[queue].is_live && queue != except && (traits_of(g, queue) & traits) == traits &&
            (g->owners[queue] == NONE || g->owners[queue] == g->thread))
            fitting |= ONLY(queue);
    return one_of(g, fitting);
}

static step_set not_held(const generator *g, step_set steps) {
    for (int i = 0; i < g->program->step_count; i++)
        if (is_held(&g->builder, i))
            steps &= ~ONLY(i);
    return steps;
}

/* Recent events are the likeliest to be pending. */
static int choose_event(generator *g, step_set events) {
    int count = g->program->step_count;
    step_set recent = count > 6 ? events & ~(ONLY(count - 6) - 1) : events;
    return one_of(g, recent && !one_in(g, 3) ? recent : events);
}

static step_set choose_wait_list(generator *g, int queue) {
    if (!takes_wait_lists(g, queue))
        return 0;
    step_set list = 0;
    if (g->builder.open_user_events && one_in(g, 3))
        list |= ONLY(one_of(g, g->builder.open_user_events));
    while (uses(g, WAIT_LISTS) && g->events && one_in(g, 3))
        list |= ONLY(choose_event(g, g->events));
    return list;
}

/* Gives `command` a buffer to read, if there is one, and orders it behind the writer. */
static bool choose_input(generator *g, step *command) {
    int input = choose_event(g, g->unread);
    if (input == NONE)
        return false;
    const step *writer = &g->program->steps[input];
    bool is_ordered = writer->queue == command->queue && writer->thread == command->thread &&
                      !g->program->queues[command->queue].out_of_order;
    if (!is_ordered && !(uses(g, WAIT_LISTS) && takes_wait_lists(g, command->queue)))
        return false;
    command->input = input;
    command->wait_list |= is_ordered ? 0 : ONLY(input);
    g->unread &= ~ONLY(input);
    return true;
}

/* ---- Commands ---- */

static step new_command(generator *g, step_kind kind, int queue, step_set wait_list) {
    step command = new_step(kind, g->thread, queue);
    command.wait_list = wait_list;
    command.event = (event_use)below(g, 3);
    if (kind != MARKER && kind != BARRIER && kind != MAP && kind != UNMAP)
        command.pages = distinct_pages(g);
    if (kind == LAUNCH) {
        command.kernel = below(g, 2);
        command.delay = one_in(g, 4) ? below(g, 600) : 0;
    }
    return command;
}

/* Adds a command whose event and buffer later moves may use. */
static int add_command(generator *g, step command) {
    int number = add(g, command);
    g->events |= ONLY(number);
    if (command.kind == LAUNCH || command.kind == WRITE || command.kind == FILL || command.kind == COPY)
        g->unread |= ONLY(number);
    return number;
}

static int add_launch(generator *g, int queue, step_set wait_list) {
    return add_command(g, new_command(g, LAUNCH, queue, wait_list));
}

static bool may_block(const generator *g, const step *command) {
    return !is_queue_held(&g->builder, command->queue) &&
           not_held(g, command->wait_list) == command->wait_list;
}

static void launch(generator *g) {
    int queue = choose_queue(g, 0, NONE);
    for (int left = one_in(g, 4) ? 2 + below(g, 4) : 1; queue != NONE && left > 0 && has_room(g); left--) {
        step command = new_command(g, LAUNCH, queue, choose_wait_list(g, queue));
        if (one_in(g, 4))
            choose_input(g, &command);
        if (one_in(g, 12) && uses(g, GROUP_SIZES))
            command.shape = SMALL_GROUPS;
        if (one_in(g, 12) && uses(g, OFFSETS))
            command.shape = WITH_OFFSET;
        add_command(g, command);
    }
}

static void transfer(generator *g) {
    int queue = choose_queue(g, 0, NONE);
    if (queue == NONE)
        return;
    static const step_kind kinds[] = {WRITE, FILL, COPY, READ};
    step command = new_command(g, kinds[below(g, 4)], queue, choose_wait_list(g, queue));
    if (command.kind == COPY || command.kind == READ) {
        if (!choose_input(g, &command))
            return;
        command.pages = g->program->steps[command.input].pages;
    }
    if (command.kind == WRITE || command.kind == READ)
        command.blocking = one_in(g, 2) && may_block(g, &command);
    add_command(g, command);
}

static void map(generator *g) {
    int queue = choose_queue(g, 0, NONE);
    if (queue == NONE)
        return;
    step command = new_command(g, MAP, queue, choose_wait_list(g, queue));
    if (!choose_input(g, &command))
        return;
    if (g->can->unmap_needs_finished_map && !may_block(g, &command))
        return;
    command.blocking = one_in(g, 2) && may_block(g, &command);
    int mapping = add_command(g, command);
    if (g->can->unmap_needs_finished_map && !command.blocking)
        add_about(g, WAIT, mapping);
    step unmap = new_command(g, UNMAP, queue, g->program->queues[queue].out_of_order ? ONLY(mapping) : 0);
    unmap.target = mapping;
    add_command(g, unmap);
}

static void simple_command(generator *g, step_kind kind, unsigned traits) {
    int queue = choose_queue(g, traits, NONE);
    if (queue != NONE)
        add_command(g, new_command(g, kind, queue, choose_wait_list(g, queue)));
}

static void marker(generator *g) {
    simple_command(g, MARKER, 0);
}

static void barrier(generator *g) {
    simple_command(g, BARRIER, 0);
}

static void native_kernel(generator *g) {
    simple_command(g, NATIVE_KERNEL, 0);
}

/* PoCL 3.1 has no command buffers on out-of-order queues. */
static void command_buffer(generator *g) {
    simple_command(g, COMMAND_BUFFER, IN_ORDER);
}

/* ---- Waits and user events ---- */

static void flush(generator *g) {
    add_flush(&g->builder, g->thread, choose_queue(g, 0, NONE));
}

static void add_finish(generator *g, int queue) {
    add(g, new_step(FINISH, g->thread, queue));
}

static void finish(generator *g) {
    int queue = choose_queue(g, NOT_HELD, NONE);
    if (queue != NONE)
        add_finish(g, queue);
}

static void add_wait(generator *g, int event) {
    add_about(g, one_in(g, 2) ? WAIT : POLL, event);
}

static void wait_for_event(generator *g) {
    int event = choose_event(g, not_held(g, g->events));
    if (event != NONE)
        add_wait(g, event);
}

static int add_user_event(generator *g) {
    return add_about(g, CREATE_USER_EVENT, NONE);
}

static void create_user_event(generator *g) {
    int open = 0;
    for (int i = 0; i < g->program->step_count; i++)
        open += HAS(g->builder.open_user_events, i);
    if (open < 3)
        g->events |= ONLY(add_user_event(g));
}

static void set_user_event(generator *g) {
    step set = new_step(SET_USER_EVENT, g->thread, NONE);
    set.target = one_of(g, g->builder.open_user_events);
    set.after = one_in(g, 2) ? all_steps(&g->builder) : 0;
    if (set.target != NONE)
        add(g, set);
}

/* Holds one launch back until another, which does not depend on it, has been waited for. */
static void tight_wait(generator *g) {
    int free_queue = choose_queue(g, NOT_HELD, NONE);
    if (free_queue == NONE)
        return;
    bool out_of_order = g->program->queues[free_queue].out_of_order;
    int held_queue = choose_queue(g, TAKES_WAIT_LISTS, NONE);
    if (held_queue == NONE)
        return;
    bool may_come_second = (out_of_order || held_queue != free_queue) && !one_in(g, 4);
    int user_event = add_user_event(g);
    int awaited = may_come_second ? NONE : add_launch(g, free_queue, 0);
    add_launch(g, held_queue, ONLY(user_event));
    if (may_come_second)
        awaited = add_launch(g, free_queue, 0);
    if (held_queue != free_queue && one_in(g, 3))
        add_finish(g, free_queue);
    else
        add_wait(g, awaited);
    add_about(g, SET_USER_EVENT, user_event);
}

/* A refused call must leave nothing in the queue, least of all something that waits for its wait list. */
static void refusal(generator *g) {
    int queue = choose_queue(g, 0, NONE);
    if (queue == NONE)
        return;
    bool is_tight = one_in(g, 2) && uses(g, USER_EVENTS) && !is_queue_held(&g->builder, queue);
    int user_event = is_tight ? add_user_event(g) : NONE;
    step call = new_command(g, REFUSED, queue, is_tight ? ONLY(user_event) : choose_wait_list(g, queue));
    call.mistake = (mistake)below(g, MISTAKES);
    call.kernel = below(g, 2);
    add(g, call);
    if (is_tight) {
        add_finish(g, queue);
        add_about(g, SET_USER_EVENT, user_event);
    }
}

/* Runtimes differ on what else fails with a command, and PoCL 3.1 hangs on an event that has failed already.
 * So the failing launches have their queue to themselves, and nothing else uses their events. */
static void failure(generator *g) {
    unsigned order = g->can->hides_failures ? IN_ORDER : 0;
    int queue = choose_queue(g, NOT_HELD | TAKES_WAIT_LISTS | NO_CALLBACK_LAUNCHES | order, NONE);
    if (queue == NONE)
        return;
    add_finish(g, queue);
    int user_event = add_user_event(g);
    int first = add(g, new_command(g, LAUNCH, queue, ONLY(user_event)));
    int last =
        one_in(g, 3) && !g->can->hides_failures ? add(g, new_command(g, LAUNCH, queue, ONLY(first))) : first;
    add_about(g, FAIL_USER_EVENT, user_event);
    add_wait(g, first);
    if (last != first)
        add_wait(g, last);
    add_fence(&g->builder, queue);
}

/* A launch races another thread's held marker into a queue. If it wins, what follows it must not be held
 * either. */
static void add_race(generator *g, int queue, int other_queue) {
    int user_event = add_user_event(g);
    step marker = new_command(g, MARKER, queue, ONLY(user_event));
    marker.thread = (g->thread + 1) % g->program->thread_count;
    marker.after = all_steps(&g->builder);
    marker.delay = below(g, 60);
    step launch = new_command(g, LAUNCH, queue, 0);
    launch.rival = add_command(g, marker);
    launch.after = marker.after;
    launch.delay = 0;
    int racer = g->program->steps[launch.rival].rival = add_command(g, launch);

    step wait = new_step(WAIT_IF_COMPLETE, g->thread, NONE);
    wait.target = racer;
    wait.wait_list = ONLY(add_launch(g, other_queue, ONLY(racer)));
    add(g, wait);
    add_about(g, SET_USER_EVENT, user_event);
}

/* The marker seldom lands within the launch's call, so it gets several tries. */
static void race(generator *g) {
    int queue = choose_queue(g, NOT_HELD | TAKES_WAIT_LISTS | IN_ORDER | SHARED, NONE);
    int other_queue = choose_queue(g, NOT_HELD | TAKES_WAIT_LISTS, queue);
    if (g->program->thread_count < 2 || queue == NONE || other_queue == NONE)
        return;
    for (int tries = 0; tries < 4 && has_room(g); tries++)
        add_race(g, queue, other_queue);
}

/* ---- Callbacks ---- */

static void add_callback(generator *g, step_kind kind, int queue) {
    step callback = new_step(kind, g->thread, queue);
    callback.target = choose_event(g, g->events);
    callback.pages = distinct_pages(g);
    callback.delay = one_in(g, 2) ? below(g, 300) : 0;
    callback.kernel = g->callback_launches % 2;
    if (callback.target != NONE)
        add(g, callback);
}

static void touching_callback(generator *g) {
    add_callback(g, TOUCHING_CALLBACK, NONE);
}

static void launching_callback(generator *g) {
    if (g->callback_queue != NONE && g->callback_launches < MOST_CALLBACK_LAUNCHES) {
        add_callback(g, LAUNCHING_CALLBACK, g->callback_queue);
        g->callback_launches++;
    }
}

/* The main thread waits for a launch while it holds a lock that the launch's callback wants. PoCL 3.1 wakes
 * waiters only after the callbacks, so the wait starts once the callback has, with nothing behind it in the
 * queue. */
static void locking_callback(generator *g) {
    g->thread = 0;
    int queue = choose_queue(g, NOT_HELD | TAKES_WAIT_LISTS | NO_CALLBACK_LAUNCHES, NONE);
    if (queue == NONE)
        return;
    /* The user event keeps the callback from running at once, on the thread that has the lock. */
    int user_event = add_user_event(g);
    int launch = add_launch(g, queue, ONLY(user_event));
    int callback = add_about(g, LOCKING_CALLBACK, launch);
    add_about(g, SET_USER_EVENT, user_event);
    add_flush(&g->builder, g->thread, queue);
    add_about(g, AWAIT_CALLBACK, callback);
    if ((one_in(g, 2) && !g->can->finish_awaits_callbacks) || g->can->callback_locks_event)
        add_finish(g, queue);
    else
        add_wait(g, launch);
    add_about(g, UNLOCK, callback);
    add_fence(&g->builder, queue);
}

/* ---- Queues ---- */

static int add_queue(generator *g) {
    int queue = g->program->queue_count++;
    queue_plan *plan = &g->program->queues[queue];
    int device = below(g, g->can->device_count);
    plan->device = uses(g, DEVICES) ? device : g->can->device_count - 1;
    plan->out_of_order = one_in(g, 2) && uses(g, OUT_OF_ORDER) && takes_wait_lists(g, queue);
    plan->profiling = one_in(g, 4);
    if (!takes_wait_lists(g, queue))
        g->thread = 0;
    g->owners[queue] = one_in(g, 3) || !takes_wait_lists(g, queue) ? g->thread : NONE;
    add(g, new_step(CREATE_QUEUE, g->thread, queue));
    if (g->can->has_queue_threads) {
        step launch = new_command(g, LAUNCH, queue, 0);
        launch.warms_up = true;
        add(g, launch);
        add_fence(&g->builder, queue);
    }
    return queue;
}

static void late_queue(generator *g) {
    if (uses(g, QUEUES) && g->program->queue_count < MOST_QUEUES)
        add_queue(g);
}

static void add_release(generator *g, int queue, step_set wait_list) {
    add_launch(g, queue, wait_list);
    /* With the queue gone, only events can tell when its work is done. */
    for (int i = 0; i < g->program->step_count; i++)
        if (g->program->steps[i].queue == queue)
            g->program->steps[i].event = EVENT_KEPT;
    add(g, new_step(RELEASE_QUEUE, g->thread, queue));
}

static void early_release(generator *g) {
    int queue = choose_queue(g, NO_CALLBACK_LAUNCHES, NONE);
    if (queue != NONE && choose_queue(g, 0, queue) != NONE)
        add_release(g, queue, choose_wait_list(g, queue));
}

/* No later call on any queue then gives a tool the chance to tidy up. */
static void release_all_early(generator *g) {
    for (int queue = 0; queue < g->program->queue_count; queue++) {
        g->thread = g->owners[queue] == NONE ? 0 : g->owners[queue];
        if (g->builder.queues[queue].is_live && queue != g->callback_queue)
            add_release(g, queue, 0);
    }
}

static void add_first_queues(generator *g) {
    for (int left = uses(g, QUEUES) ? 1 + below(g, 3) : 1; left > 0; left--) {
        add_queue(g);
        g->thread = (g->thread + 1) % g->program->thread_count;
    }
    if (!uses(g, LAUNCHING_CALLBACKS))
        return;
    if (g->can->finish_locks_queue)
        g->callback_queue = uses(g, QUEUES) ? add_queue(g) : NONE;
    else if (takes_wait_lists(g, 0))
        g->callback_queue = 0;
}

/* ---- The whole program ---- */

#define WITH_USER_EVENTS(name) (FEATURE(name) | FEATURE(USER_EVENTS))

static const struct {
    void (*make)(generator *);
    int weight;
    feature_set needs;
} MOVES[] = {
    {launch, 14, 0},
    {flush, 3, 0},
    {finish, 3, 0},
    {wait_for_event, 5, 0},
    {transfer, 6, FEATURE(TRANSFERS)},
    {map, 2, FEATURE(MAPS)},
    {marker, 2, FEATURE(MARKERS)},
    {barrier, 2, FEATURE(BARRIERS)},
    {native_kernel, 2, FEATURE(NATIVE_KERNELS)},
    {command_buffer, 3, FEATURE(COMMAND_BUFFERS)},
    {refusal, 2, FEATURE(REFUSALS)},
    {create_user_event, 3, FEATURE(USER_EVENTS)},
    {set_user_event, 3, FEATURE(USER_EVENTS)},
    {tight_wait, 2, FEATURE(USER_EVENTS)},
    {failure, 1, WITH_USER_EVENTS(FAILED_EVENTS)},
    {race, 4, WITH_USER_EVENTS(RACES)},
    {touching_callback, 4, FEATURE(TOUCHING_CALLBACKS)},
    {launching_callback, 2, FEATURE(LAUNCHING_CALLBACKS)},
    {locking_callback, 1, WITH_USER_EVENTS(LOCKING_CALLBACKS)},
    {late_queue, 2, FEATURE(LATE_QUEUES)},
    {early_release, 2, FEATURE(EARLY_RELEASE)},
};

static void make_move(generator *g) {
    int total = 0;
    for (size_t i = 0; i < sizeof MOVES / sizeof *MOVES; i++)
        total += MOVES[i].weight;
    size_t move = 0;
    for (int left = below(g, total); left >= MOVES[move].weight; move++)
        left -= MOVES[move].weight;
    g->thread = below(g, g->program->thread_count);
    if ((g->features & MOVES[move].needs) == MOVES[move].needs)
        MOVES[move].make(g);
}

/* Each program gets only some of the features: with all at once, few launches would run alone and be
 * exact. */
static feature_set choose_features(generator *g) {
    feature_set features = 0;
    for (feature which = 0; which < FEATURES; which++)
        if (which == QUEUES || which == USER_EVENTS ? !one_in(g, 6) : one_in(g, 2))
            features |= FEATURE(which);
    if (one_in(g, 6))
        features &=
            ~(FEATURE(QUEUES) | FEATURE(OUT_OF_ORDER) | FEATURE(THREADS) | FEATURE(TOUCHING_CALLBACKS) |
              FEATURE(LAUNCHING_CALLBACKS) | FEATURE(LOCKING_CALLBACKS));
    return features & g->can->features;
}

void generate(program *program, long seed, const abilities *can) {
    *program = (struct program){.seed = seed};
    generator g = {
        .builder = {.program = program, .can = can}, .program = program, .can = can, .callback_queue = NONE};
    start_stream(&g, 0);
    g.features = choose_features(&g);
    g.last_pages = below(&g, PAGE_CHOICES);
    int moves = 6 + below(&g, 36), threads = 2 + below(&g, MOST_THREADS - 1);
    program->thread_count = uses(&g, THREADS) ? threads : 1;
    add_first_queues(&g);

    for (int move = 1; move <= moves && has_room(&g); move++) {
        start_stream(&g, move);
        make_move(&g);
    }
    start_stream(&g, moves + 1);
    if (uses(&g, EARLY_RELEASE) && one_in(&g, 2))
        release_all_early(&g);
    while (g.builder.open_user_events)
        set_user_event(&g);
}

void generate_warm_up(program *program, const abilities *can) {
    *program = (struct program){.seed = WARM_UP_SEED, .thread_count = 1, .queue_count = can->device_count};
    builder builder = {.program = program, .can = can};
    for (int queue = 0; queue < program->queue_count; queue++) {
        program->queues[queue].device = queue;
        add_step(&builder, new_step(CREATE_QUEUE, 0, queue));
        for (int kernel = 0; kernel < 2; kernel++) {
            step launch = new_step(LAUNCH, 0, queue);
            launch.kernel = kernel;
            launch.pages = FEWEST_PAGES;
            launch.warms_up = true;
            add_step(&builder, launch);
        }
        add_step(&builder, new_step(FINISH, 0, queue));
    }
}

bool is_sequential(const program *program) {
    for (int i = 0; i < program->step_count; i++)
        if (is_callback(program->steps[i].kind))
            return false;
    return program->thread_count == 1 && program->queue_count == 1 && !program->queues[0].out_of_order;
}
