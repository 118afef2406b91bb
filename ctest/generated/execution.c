#include "execution.h"
#include "check.h"
#include "command_buffer.h"
#include "host.h"
#include "waiting.h"
#include "warmth.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { HUNG = 3, STACK_BYTES = 1 << 20 };

/* What each thread is doing, kept as text for the signal handler. */
static char activities[MOST_THREADS][64];

static void report_hang(int signal) {
    (void)signal;
    for (int thread = 0; thread < MOST_THREADS; thread++)
        if (write(STDERR_FILENO, activities[thread], strlen(activities[thread])) < 0)
            break;
    _exit(HUNG);
}

static void note_activity(int thread, const char *what, int number) {
    snprintf(activities[thread], sizeof *activities, "thread %d is stuck %s%d\n", thread, what, number);
}

static void CL_CALLBACK note_freed(cl_mem buffer, void *execution) {
    (void)buffer;
    ((struct execution *)execution)->buffers_freed++;
}

static void make_buffer(execution *execution, step_state *state) {
    cl_int error;
    state->buffer = clCreateBuffer(execution->stage->context, CL_MEM_USE_HOST_PTR,
                                   (size_t)state->step->pages * page_size(), state->memory, &error);
    CHECK_OK(error);
    CHECK_OK(clSetMemObjectDestructorCallback(state->buffer, note_freed, execution));
    execution->buffers++;
}

/* PoCL loads a kernel again for a range larger than any before, so the warm-up gets the largest ones. They
 * stay below 65,535, at which PoCL would compile it again. */
static size_t unique_items(const program *program) {
    static size_t smallest = MOST_PAGES / GROUP * GROUP, largest = 65520;
    CHECK(smallest + GROUP < largest);
    return program->seed == WARM_UP_SEED ? (largest -= GROUP) : (smallest += GROUP);
}

static void prepare_steps(execution *execution) {
    const stage *stage = execution->stage;
    int next_launcher = MOST_THREADS;
    for (int i = 0; i < execution->program->step_count; i++) {
        const step *step = &execution->program->steps[i];
        step_state *state = &execution->steps[i];
        state->execution = execution;
        state->step = step;
        state->memory = stage->fresh + (size_t)i * MOST_PAGES * page_size();
        state->kernels = stage->kernels[step->kind == LAUNCHING_CALLBACK ? next_launcher++ : step->thread];
        state->items = is_launch(step->kind) ? unique_items(execution->program) : MOST_PAGES;
        if (step->pages && step->kind != READ && step->kind != NATIVE_KERNEL &&
            step->kind != TOUCHING_CALLBACK)
            make_buffer(execution, state);
    }
}

static void run_steps(execution *execution, int thread) {
    for (int i = 0; i < execution->program->step_count; i++) {
        const step *step = &execution->program->steps[i];
        if (step->thread != thread)
            continue;
        note_activity(thread, "behind other threads, before #", i);
        CHECK_OK(pthread_mutex_lock(&execution->progress_lock));
        while (step->after & ~execution->done)
            CHECK_OK(pthread_cond_wait(&execution->progress, &execution->progress_lock));
        CHECK_OK(pthread_mutex_unlock(&execution->progress_lock));

        note_activity(thread, "in #", i);
        perform(&execution->steps[i]);

        CHECK_OK(pthread_mutex_lock(&execution->progress_lock));
        execution->done |= ONLY(i);
        CHECK_OK(pthread_cond_broadcast(&execution->progress));
        CHECK_OK(pthread_mutex_unlock(&execution->progress_lock));
    }
    activities[thread][0] = 0;
}

typedef struct {
    pthread_t id;
    execution *execution;
    int number;
} thread;

static void *run_thread(void *self) {
    run_steps(((thread *)self)->execution, ((thread *)self)->number);
    return NULL;
}

/* The stacks are resident, since some devices' counts include all threads of the process. */
static void run_threads(execution *execution) {
    static _Alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
    static bool are_resident;
    if (!are_resident)
        memset(stacks, 1, sizeof stacks);
    are_resident = true;

    thread threads[MOST_THREADS];
    for (int i = 1; i < execution->program->thread_count; i++) {
        pthread_attr_t attributes;
        threads[i] = (thread){.execution = execution, .number = i};
        CHECK_OK(pthread_attr_init(&attributes));
        CHECK_OK(pthread_attr_setstack(&attributes, stacks[i], STACK_BYTES));
        CHECK_OK(pthread_create(&threads[i].id, &attributes, run_thread, &threads[i]));
        CHECK_OK(pthread_attr_destroy(&attributes));
    }
    run_steps(execution, 0);
    for (int i = 1; i < execution->program->thread_count; i++)
        CHECK_OK(pthread_join(threads[i].id, NULL));
}

static void finish_queue(const execution *execution, cl_command_queue queue) {
    if (execution->stage->can.finish_skips_flushed) {
        cl_event last;
        CHECK_OK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &last));
        CHECK_OK(clWaitForEvents(1, &last));
        CHECK_OK(clReleaseEvent(last));
    }
    CHECK_OK(clFinish(queue));
}

static void await_all_work(execution *execution) {
    const program *program = execution->program;
    for (int queue = 0; queue < program->queue_count; queue++) {
        note_activity(0, "at the end, flushing queue ", queue);
        if (execution->queues[queue])
            CHECK_OK(clFlush(execution->queues[queue]));
    }
    for (int i = 0; i < program->step_count; i++) {
        note_activity(0, "at the end, waiting for callback #", i);
        if (is_callback(program->steps[i].kind))
            await_count(&execution->steps[i].callbacks_ended, 1);
    }
    for (int queue = 0; queue < program->queue_count; queue++) {
        note_activity(0, "at the end, finishing queue ", queue);
        if (execution->queues[queue])
            finish_queue(execution, execution->queues[queue]);
    }
    for (int i = 0; i < program->step_count; i++) {
        step_state *state = &execution->steps[i];
        note_activity(0, "at the end, waiting for event #", i);
        while (state->event && (state->status = status_of(state->event)) > CL_COMPLETE)
            nap();
    }
}

static void release_objects(execution *execution) {
    clear_buffer_arguments(execution->stage);
    for (int i = 0; i < execution->program->step_count; i++) {
        step_state *state = &execution->steps[i];
        note_activity(0, "at the end, releasing the objects of #", i);
        if (state->event)
            CHECK_OK(clReleaseEvent(state->event));
        if (state->command_buffer)
            release_command_buffer(execution->stage->platform, state->command_buffer);
        if (state->buffer)
            CHECK_OK(clReleaseMemObject(state->buffer));
    }
    for (int queue = 0; queue < execution->program->queue_count; queue++) {
        note_activity(0, "at the end, releasing queue ", queue);
        if (execution->queues[queue])
            CHECK_OK(clReleaseCommandQueue(execution->queues[queue]));
    }
}

void execute(execution *execution, const stage *stage, const program *program, int seconds) {
    *execution = (struct execution){.stage = stage,
                                    .program = program,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .progress_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .progress = PTHREAD_COND_INITIALIZER};
    signal(SIGALRM, report_hang);
    alarm((unsigned)seconds);
    refresh_pages(stage->fresh, MOST_STEPS * MOST_PAGES);
    prepare_steps(execution);
    warm_heap();
    run_threads(execution);
    await_all_work(execution);
    release_objects(execution);
    alarm(0);
    if (stage->can.features & FEATURE(DESTRUCTORS))
        reaches_within(&execution->buffers_freed, execution->buffers, seconds);
}
