#include "builder.h"
#include "check.h"

step new_step(step_kind kind, int thread, int queue) {
    return (step){
        .kind = kind, .thread = thread, .queue = queue, .target = NONE, .input = NONE, .rival = NONE};
}

step_set all_steps(const builder *builder) {
    return ONLY(builder->program->step_count) - 1;
}

bool is_held(const builder *builder, int step) {
    return (builder->depends_on[step] & builder->open_user_events) != 0;
}

bool is_queue_held(const builder *builder, int queue) {
    return (builder->queues[queue].depends_on & builder->open_user_events) != 0;
}

void add_flush(builder *builder, int thread, int queue) {
    if (queue != NONE && builder->queues[queue].is_unflushed)
        add_step(builder, new_step(FLUSH, thread, queue));
}

void add_fence(builder *builder, int queue) {
    builder->queues[queue].fence |= ONLY(builder->program->step_count - 1);
}

/* PoCL implements a blocking call with clFinish, so it too waits for the whole queue. */
static bool drains_queue(const step *step) {
    return step->kind == FINISH || step->blocking;
}

/* Whether the step may reach its queue before earlier steps of other threads. Such a command makes nothing
 * wait for a user event that it would not have waited for anyway. */
static bool may_overtake(const step *step) {
    return is_command(step->kind) && !step->wait_list && step->kind != MARKER && step->kind != BARRIER;
}

static step_set events_used_by(const step *step) {
    return step->wait_list | (step->target == NONE ? 0 : ONLY(step->target));
}

/* OpenCL promises progress only for flushed commands. Of the waits, only clWaitForEvents flushes by
 * itself. */
static void add_flushes_for(builder *builder, const step *next) {
    if (next->kind == WAIT || next->kind == REFUSED || is_callback(next->kind))
        return;
    for (int i = 0; i < builder->program->step_count; i++) {
        const step *used = &builder->program->steps[i];
        if (HAS(events_used_by(next), i) && is_command(used->kind) && used->queue != next->queue)
            add_flush(builder, next->thread, used->queue);
    }
    if (builder->can->completes_whole_flushes && is_command(next->kind) && next->wait_list)
        add_flush(builder, next->thread, next->queue);
}

static step_set steps_to_follow(const builder *builder, const step *step) {
    if (drains_queue(step) && builder->can->finish_locks_queue)
        return all_steps(builder);
    step_set after = events_used_by(step);
    /* Setting it before an earlier wait is over would hide a false dependency on it. */
    if (step->kind == SET_USER_EVENT)
        after |= builder->waits;
    if (step->queue != NONE) {
        const queue_state *queue = &builder->queues[step->queue];
        after |= may_overtake(step) ? queue->fence : queue->uses | queue->fence;
    }
    return after;
}

static void note_command(builder *builder, int number) {
    const step *command = &builder->program->steps[number];
    queue_state *queue = &builder->queues[command->queue];
    step_set depends_on = queue->passes_on;
    for (int i = 0; i < number; i++)
        if (HAS(command->wait_list, i))
            depends_on |= builder->depends_on[i];
    if ((command->kind == MARKER || command->kind == BARRIER) && !command->wait_list)
        depends_on |= queue->depends_on;

    builder->depends_on[number] = depends_on;
    queue->depends_on |= depends_on;
    if (command->kind == BARRIER || !builder->program->queues[command->queue].out_of_order)
        queue->passes_on |= depends_on;
    queue->is_unflushed = true;
}

static void note_effects(builder *builder, int number) {
    const step *step = &builder->program->steps[number];
    if (is_command(step->kind))
        note_command(builder, number);
    if (step->kind == CREATE_USER_EVENT)
        builder->open_user_events |= builder->depends_on[number] = ONLY(number);
    if (step->kind == SET_USER_EVENT || step->kind == FAIL_USER_EVENT)
        builder->open_user_events &= ~ONLY(step->target);
    if (drains_queue(step) || step->kind == WAIT || step->kind == POLL || step->kind == WAIT_IF_COMPLETE)
        builder->waits |= ONLY(number);
    if (step->queue == NONE)
        return;

    queue_state *queue = &builder->queues[step->queue];
    queue->uses |= ONLY(number);
    queue->is_live = step->kind != RELEASE_QUEUE;
    if (step->kind == CREATE_QUEUE)
        add_fence(builder, step->queue);
    if (step->kind == FLUSH || step->kind == FINISH || step->kind == RELEASE_QUEUE)
        queue->is_unflushed = false;
    CHECK(!drains_queue(step) || !is_queue_held(builder, step->queue));
}

int add_step(builder *builder, step step) {
    program *program = builder->program;
    add_flushes_for(builder, &step);
    step.after |= steps_to_follow(builder, &step);
    for (int i = 0; i < program->step_count; i++) {
        if (HAS(events_used_by(&step), i)) {
            program->steps[i].event = EVENT_KEPT;
            CHECK(!((step.kind == WAIT || step.kind == POLL) && is_held(builder, i)));
        }
    }
    CHECK(program->step_count < MOST_STEPS - 1);
    int number = program->step_count++;
    program->steps[number] = step;
    note_effects(builder, number);
    return number;
}
