/* The OpenCL calls of each kind of step. */
#include "check.h"
#include "command_buffer.h"
#include "execution.h"
#include "host.h"
#include "waiting.h"

#include <sched.h>
#include <unistd.h>

/* llvmpipe cuts loops off at 65,535 rounds, which the longest delay stays below. */
enum { ROUNDS_PER_MICROSECOND = 100, PEEK_NAPS = 20 };

/* The arguments that all enqueue calls have. */
typedef struct {
    cl_command_queue queue;
    cl_uint count;
    const cl_event *list;
    cl_event *event;
} placement;

cl_int status_of(cl_event event) {
    cl_int status;
    CHECK_OK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

uint32_t checksum(const char *memory, int pages) {
    uint32_t sum = 0;
    for (int page = 0; page < pages; page++)
        sum = sum * 33 + *(const uint32_t *)(memory + (size_t)page * page_size());
    return sum;
}

static void touch(char *memory, int pages) {
    for (int page = 0; page < pages; page++)
        *(volatile char *)(memory + (size_t)page * page_size()) = 1;
}

static step_state *other(const step_state *state, int number) {
    return &state->execution->steps[number];
}

/* ---- Commands ---- */

static cl_kernel kernel_with_arguments(const step_state *state, int name) {
    const step *step = state->step;
    cl_kernel kernel = state->kernels[name];
    cl_mem buffers[] = {state->buffer,
                        step->input == NONE ? state->buffer : other(state, step->input)->buffer};
    cl_uint pages = (cl_uint)step->pages;
    cl_uint numbers[] = {
        step->input != NONE,           pages,        (cl_uint)(page_size() / sizeof(cl_uint)),
        (cl_uint)state->items / pages, pages * 1000, (cl_uint)step->delay * ROUNDS_PER_MICROSECOND};
    for (cl_uint i = 0; i < 2; i++)
        CHECK_OK(clSetKernelArg(kernel, i, sizeof *buffers, &buffers[i]));
    for (cl_uint i = 0; i < sizeof numbers / sizeof *numbers; i++)
        CHECK_OK(clSetKernelArg(kernel, 2 + i, sizeof *numbers, &numbers[i]));
    return kernel;
}

static cl_int enqueue_launch(const step_state *state, placement at) {
    launch_shape shape = state->step->shape;
    size_t offset = GROUP, group = shape == SMALL_GROUPS ? GROUP / 2 : GROUP;
    return clEnqueueNDRangeKernel(at.queue, kernel_with_arguments(state, state->step->kernel), 1,
                                  shape == WITH_OFFSET ? &offset : NULL, &state->items, &group, at.count,
                                  at.list, at.event);
}

static cl_int enqueue_mistake(const step_state *state, placement at) {
    mistake mistake = state->step->mistake;
    if (mistake == READ_PAST_THE_END)
        return clEnqueueReadBuffer(at.queue, state->buffer, CL_FALSE, MOST_PAGES * page_size(), 1,
                                   state->memory, at.count, at.list, at.event);
    size_t group = mistake == HUGE_GROUPS ? 1 << 20 : GROUP,
           items = mistake == UNEVEN_GROUPS ? group + 1 : group;
    return clEnqueueNDRangeKernel(at.queue, kernel_with_arguments(state, state->step->kernel),
                                  mistake == NO_DIMENSIONS ? 0 : 1, NULL, &items, &group, at.count, at.list,
                                  at.event);
}

static void CL_CALLBACK native_kernel(void *arguments) {
    const step_state *state = *(step_state **)arguments;
    touch(state->memory, state->step->pages);
}

static cl_int enqueue_map(step_state *state, placement at) {
    const step_state *input = other(state, state->step->input);
    cl_int code;
    state->mapping =
        clEnqueueMapBuffer(at.queue, input->buffer, state->step->blocking, CL_MAP_READ, 0,
                           (size_t)input->step->pages * page_size(), at.count, at.list, at.event, &code);
    if (code == CL_SUCCESS && state->step->blocking)
        state->seen = checksum(state->mapping, input->step->pages);
    return code;
}

static cl_int enqueue_command(step_state *state, placement at) {
    const step *step = state->step;
    const stage *stage = state->execution->stage;
    size_t bytes = (size_t)step->pages * page_size();
    switch (step->kind) {
    case LAUNCH:
        return enqueue_launch(state, at);
    case WRITE:
        return clEnqueueWriteBuffer(at.queue, state->buffer, step->blocking, 0, bytes, stage->resident,
                                    at.count, at.list, at.event);
    case FILL:
        return clEnqueueFillBuffer(at.queue, state->buffer, &step->pages, sizeof step->pages, 0, bytes,
                                   at.count, at.list, at.event);
    case COPY:
        return clEnqueueCopyBuffer(at.queue, other(state, step->input)->buffer, state->buffer, 0, 0, bytes,
                                   at.count, at.list, at.event);
    case READ:
        return clEnqueueReadBuffer(at.queue, other(state, step->input)->buffer, step->blocking, 0, bytes,
                                   state->memory, at.count, at.list, at.event);
    case MAP:
        return enqueue_map(state, at);
    case UNMAP: {
        const step_state *map = other(state, step->target);
        return clEnqueueUnmapMemObject(at.queue, other(state, map->step->input)->buffer, map->mapping,
                                       at.count, at.list, at.event);
    }
    case NATIVE_KERNEL:
        return clEnqueueNativeKernel(at.queue, native_kernel, &state, sizeof state, 0, NULL, NULL, at.count,
                                     at.list, at.event);
    case COMMAND_BUFFER:
        state->command_buffer = record_launch(stage->platform, at.queue,
                                              kernel_with_arguments(state, RECORDED), state->items, GROUP);
        return enqueue_command_buffer(stage->platform, state->command_buffer, at.count, at.list, at.event);
    case MARKER:
        return clEnqueueMarkerWithWaitList(at.queue, at.count, at.list, at.event);
    case BARRIER:
        return clEnqueueBarrierWithWaitList(at.queue, at.count, at.list, at.event);
    default:
        return enqueue_mistake(state, at);
    }
}

static cl_uint gather_wait_list(const step_state *state, cl_event *events) {
    cl_uint count = 0;
    for (int i = 0; i < MOST_STEPS; i++)
        if (HAS(state->step->wait_list, i))
            events[count++] = other(state, i)->event;
    return count;
}

static void meet_rival(step_state *state) {
    state->has_started = 1;
    while (!other(state, state->step->rival)->has_started)
        sched_yield();
    if (state->step->delay)
        sleep_exactly(state->step->delay);
}

static cl_int enqueue(step_state *state, cl_command_queue queue) {
    const step *step = state->step;
    cl_event events[MOST_STEPS];
    cl_uint count = gather_wait_list(state, events);
    if (step->rival != NONE)
        meet_rival(state);
    cl_int code = enqueue_command(state, (placement){queue, count, count ? events : NULL,
                                                     step->event == NO_EVENT ? NULL : &state->event});
    if (step->kind == REFUSED) {
        CHECK(code != CL_SUCCESS && !state->event);
        return code;
    }
    CHECK_OK(code);
    if (step->kind == READ && step->blocking)
        state->seen = checksum(state->memory, step->pages);
    if (step->event == EVENT_RELEASED_AT_ONCE) {
        CHECK_OK(clReleaseEvent(state->event));
        state->event = NULL;
    }
    return code;
}

/* ---- Callbacks ---- */

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *data) {
    step_state *state = data;
    const step *step = state->step;
    execution *execution = state->execution;
    state->seen = status == CL_COMPLETE && event == other(state, step->target)->event;
    state->callbacks_started++;
    if (step->delay)
        usleep((useconds_t)step->delay);
    if (step->kind == TOUCHING_CALLBACK) {
        touch(state->memory, step->pages);
    } else if (step->kind == LAUNCHING_CALLBACK) {
        cl_command_queue queue = execution->queues[step->queue];
        CHECK_OK(enqueue_launch(state, (placement){.queue = queue, .event = &state->event}));
        CHECK_OK(clFlush(queue));
    } else {
        CHECK_OK(pthread_mutex_lock(&execution->lock));
        CHECK_OK(pthread_mutex_unlock(&execution->lock));
    }
    state->callbacks_ended++;
}

/* ---- Queues and waits ---- */

static cl_int create_queue(execution *execution, int number) {
    const queue_plan *plan = &execution->program->queues[number];
    cl_command_queue_properties properties =
        (plan->out_of_order ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0) |
        (plan->profiling ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, properties, 0};
    cl_context context = execution->stage->context;
    cl_device_id device = execution->stage->devices[plan->device];
    cl_int code;
    execution->queues[number] = number % 2 ? clCreateCommandQueue(context, device, properties, &code)
                                           : clCreateCommandQueueWithProperties(context, device, list, &code);
    CHECK_OK(code);
    if (plan->out_of_order && execution->stage->can.freeing_queues_strands_workers)
        pin_queue(execution->queues[number]);
    return code;
}

/* Notes how many earlier commands of the queue are still pending afterwards, which should be none. */
static cl_int finish(step_state *state, cl_command_queue queue) {
    cl_int code = clFinish(queue);
    if (state->execution->stage->can.finish_skips_flushed)
        return code;
    for (const step_state *earlier = other(state, 0); earlier < state; earlier++)
        if (is_command(earlier->step->kind) && earlier->step->queue == state->step->queue && earlier->event)
            state->seen += status_of(earlier->event) > CL_COMPLETE;
    return code;
}

static cl_int wait_if_complete(const step_state *state, cl_event condition) {
    for (int naps = 0; naps < PEEK_NAPS; naps++) {
        cl_event events[MOST_STEPS];
        if (status_of(condition) == CL_COMPLETE)
            return clWaitForEvents(gather_wait_list(state, events), events);
        nap();
    }
    return CL_SUCCESS;
}

static cl_int call(step_state *state) {
    const step *step = state->step;
    execution *execution = state->execution;
    cl_command_queue queue = step->queue == NONE ? NULL : execution->queues[step->queue];
    step_state *target = step->target == NONE ? NULL : other(state, step->target);
    cl_int code = CL_SUCCESS;
    switch (step->kind) {
    case CREATE_QUEUE:
        return create_queue(execution, step->queue);
    case RELEASE_QUEUE:
        execution->queues[step->queue] = NULL;
        return clReleaseCommandQueue(queue);
    case FLUSH:
        return clFlush(queue);
    case FINISH:
        return finish(state, queue);
    case WAIT:
        code = clWaitForEvents(1, &target->event);
        state->seen = (uint32_t)status_of(target->event);
        return code;
    case POLL:
        while (status_of(target->event) > CL_COMPLETE)
            nap();
        return code;
    case WAIT_IF_COMPLETE:
        return wait_if_complete(state, target->event);
    case CREATE_USER_EVENT:
        state->event = clCreateUserEvent(execution->stage->context, &code);
        return code;
    case SET_USER_EVENT:
        return clSetUserEventStatus(target->event, CL_COMPLETE);
    case FAIL_USER_EVENT:
        return clSetUserEventStatus(target->event, -1);
    case LOCKING_CALLBACK:
        CHECK_OK(pthread_mutex_lock(&execution->lock));
        return clSetEventCallback(target->event, CL_COMPLETE, on_complete, state);
    case TOUCHING_CALLBACK:
    case LAUNCHING_CALLBACK:
        return clSetEventCallback(target->event, CL_COMPLETE, on_complete, state);
    case AWAIT_CALLBACK:
        await_count(&target->callbacks_started, 1);
        return code;
    case UNLOCK:
        CHECK_OK(pthread_mutex_unlock(&execution->lock));
        await_count(&target->callbacks_ended, 1);
        return code;
    default:
        return enqueue(state, queue);
    }
}

void perform(step_state *state) {
    state->code = call(state);
}
