#include "listing.h"

#include <stdio.h>

static const char *const KINDS[] = {
    [LAUNCH] = "launch",
    [WRITE] = "write",
    [FILL] = "fill",
    [COPY] = "copy",
    [READ] = "read",
    [MAP] = "map",
    [UNMAP] = "unmap",
    [NATIVE_KERNEL] = "native kernel",
    [COMMAND_BUFFER] = "command buffer",
    [MARKER] = "marker",
    [BARRIER] = "barrier",
    [REFUSED] = "refused call",
    [CREATE_QUEUE] = "create",
    [RELEASE_QUEUE] = "release",
    [FLUSH] = "clFlush",
    [FINISH] = "clFinish",
    [WAIT] = "clWaitForEvents",
    [POLL] = "poll",
    [WAIT_IF_COMPLETE] = "if this completes soon:",
    [CREATE_USER_EVENT] = "create a user event",
    [SET_USER_EVENT] = "set user event",
    [FAIL_USER_EVENT] = "set an error in user event",
    [TOUCHING_CALLBACK] = "set a callback that touches pages, on",
    [LAUNCHING_CALLBACK] = "set a callback that launches, on",
    [LOCKING_CALLBACK] = "take the lock, and set a callback that takes it, on",
    [AWAIT_CALLBACK] = "wait for the start of callback",
    [UNLOCK] = "drop the lock, and wait for the end of callback",
};

static const char *const MISTAKE_NAMES[] = {
    [UNEVEN_GROUPS] = "groups that do not divide the range",
    [HUGE_GROUPS] = "groups that are too large",
    [NO_DIMENSIONS] = "a range with no dimensions",
    [READ_PAST_THE_END] = "a read past the end of a buffer",
};

static void print_details(const program *program, const step *step) {
    if (step->kind == CREATE_QUEUE) {
        const queue_plan *queue = &program->queues[step->queue];
        printf(", %s, device %d%s", queue->out_of_order ? "out of order" : "in order", queue->device,
               queue->profiling ? ", profiling" : "");
    }
    if (step->kind == REFUSED)
        printf(", %s", MISTAKE_NAMES[step->mistake]);
    else if (step->pages)
        printf(", %d pages", step->pages);
    if (is_launch(step->kind))
        printf(", touch_%c", 'a' + step->kernel);
    if (step->shape != USUAL_SHAPE)
        printf(step->shape == WITH_OFFSET ? ", with an offset" : ", small groups");
    if (step->warms_up)
        printf(", to warm up");
    if (step->blocking)
        printf(", blocking");
    if (step->delay)
        printf(", slowed by %d us", step->delay);
    if (step->input != NONE)
        printf(", reads #%d", step->input);
    if (step->rival != NONE)
        printf(", races #%d", step->rival);
    if (is_command(step->kind) && step->event != EVENT_KEPT)
        printf(step->event == NO_EVENT ? ", no event" : ", event released at once");
}

/* Of each other thread, the last step that this one follows. */
static void print_order(const program *program, const step *step) {
    for (int thread = 0; thread < program->thread_count; thread++) {
        int last = NONE;
        for (int i = 0; i < program->step_count; i++)
            if (HAS(step->after, i) && program->steps[i].thread == thread)
                last = i;
        if (last != NONE && thread != step->thread)
            printf(" (after #%d)", last);
    }
}

void print_listing(const program *program) {
    for (int number = 0; number < program->step_count; number++) {
        const step *step = &program->steps[number];
        printf("#%-3d thread %d: %s", number, step->thread, KINDS[step->kind]);
        if (step->target != NONE)
            printf(" #%d", step->target);
        if (step->queue != NONE)
            printf(" [queue %d]", step->queue);
        print_details(program, step);
        if (step->wait_list)
            printf(", waits for");
        for (int i = 0; i < number; i++)
            if (HAS(step->wait_list, i))
                printf(" #%d", i);
        print_order(program, step);
        printf("\n");
    }
    printf("then thread 0 waits for all threads, callbacks and commands, and releases everything\n");
}
