/* A loader layer that lies below clpmu, and fails one call when it is told to. */
#include <CL/cl_layer.h>
#include <stdatomic.h>
#include <string.h>

static struct _cl_icd_dispatch table;
static const struct _cl_icd_dispatch *next;
static atomic_long calls_left;

/* Has the `nth` call from now fail, or none for 0. It returns whether the last such call came. */
int fail_call(long nth) {
    return atomic_exchange(&calls_left, nth) <= 0;
}

static int is_due(void) {
    return atomic_fetch_sub(&calls_left, 1) == 1;
}

#define FAULTY(name, parameters, arguments)                                                                  \
    static cl_int faulty_##name parameters {                                                                 \
        return is_due() ? CL_OUT_OF_HOST_MEMORY : next->name arguments;                                      \
    }
#define QUERY(name, type)                                                                                    \
    FAULTY(name, (type object, cl_uint key, size_t size, void *value, size_t *needed),                       \
           (object, key, size, value, needed))
#define SYNC(name)                                                                                           \
    FAULTY(name, (cl_command_queue queue, cl_uint count, const cl_event *wait, cl_event *event),             \
           (queue, count, wait, event))

QUERY(clGetPlatformInfo, cl_platform_id)
QUERY(clGetDeviceInfo, cl_device_id)
QUERY(clGetCommandQueueInfo, cl_command_queue)
QUERY(clGetKernelInfo, cl_kernel)
QUERY(clGetProgramInfo, cl_program)
SYNC(clEnqueueMarkerWithWaitList)
SYNC(clEnqueueBarrierWithWaitList)
FAULTY(clFlush, (cl_command_queue queue), (queue))
FAULTY(clGetProgramBuildInfo,
       (cl_program program, cl_device_id device, cl_uint key, size_t size, void *value, size_t *needed),
       (program, device, key, size, value, needed))
FAULTY(clSetEventCallback,
       (cl_event event, cl_int status, void (*call)(cl_event, cl_int, void *), void *data),
       (event, status, call, data))
FAULTY(clEnqueueNativeKernel,
       (cl_command_queue queue, void (*call)(void *), void *data, size_t size, cl_uint buffer_count,
        const cl_mem *buffers, const void **places, cl_uint count, const cl_event *wait, cl_event *event),
       (queue, call, data, size, buffer_count, buffers, places, count, wait, event))

static atomic_int statuses_fail;

/* Has every question about an event's status fail. */
void fail_statuses(int on) {
    statuses_fail = on;
}

static cl_int faulty_clGetEventInfo(cl_event event, cl_uint key, size_t size, void *value, size_t *needed) {
    int fails = (statuses_fail && key == CL_EVENT_COMMAND_EXECUTION_STATUS) || is_due();
    return fails ? CL_OUT_OF_HOST_MEMORY : next->clGetEventInfo(event, key, size, value, needed);
}

/* These also come from other threads, after the enqueue call, so they cannot be failed by number. */
static atomic_int events_falter;
static atomic_long faltered;

/* Has every other call that retains, releases or sets an event fail. It returns how many have. */
long falter(int on) {
    events_falter = on;
    return faltered;
}

#define FALTERING(name, parameters, arguments)                                                               \
    static cl_int faulty_##name parameters {                                                                 \
        static _Thread_local int failed_last;                                                                \
        if (!(failed_last = events_falter && !failed_last))                                                  \
            return next->name arguments;                                                                     \
        faltered++;                                                                                          \
        return CL_OUT_OF_HOST_MEMORY;                                                                        \
    }

FALTERING(clRetainEvent, (cl_event event), (event))
FALTERING(clReleaseEvent, (cl_event event), (event))
FALTERING(clSetUserEventStatus, (cl_event event, cl_int status), (event, status))

static cl_event faulty_clCreateUserEvent(cl_context context, cl_int *error) {
    if (!is_due())
        return next->clCreateUserEvent(context, error);
    *error = CL_OUT_OF_HOST_MEMORY;
    return NULL;
}

static atomic_int next_launch_fails;

/* Has the next launch be accepted and then fail, for a cause that its own wait list does not show. */
void fail_next_launch(void) {
    next_launch_fails = 1;
}

static cl_int faulty_clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                                            const size_t *offset, const size_t *items, const size_t *group,
                                            cl_uint count, const cl_event *wait, cl_event *event) {
    if (!atomic_exchange(&next_launch_fails, 0))
        return next->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, items, group, count, wait,
                                            event);
    cl_context context;
    next->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
    cl_event doomed = next->clCreateUserEvent(context, NULL);
    cl_int code =
        next->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, items, group, 1, &doomed, event);
    next->clSetUserEventStatus(doomed, CL_OUT_OF_RESOURCES);
    return code;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *needed) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || size != sizeof version || needed)
        return CL_INVALID_VALUE;
    memcpy(value, &version, size);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *own_entries,
                   const struct _cl_icd_dispatch **own) {
#define INSTALL(name) table.name = faulty_##name
    INSTALL(clGetPlatformInfo), INSTALL(clGetDeviceInfo), INSTALL(clGetCommandQueueInfo);
    INSTALL(clGetKernelInfo), INSTALL(clGetProgramInfo), INSTALL(clGetProgramBuildInfo);
    INSTALL(clGetEventInfo), INSTALL(clCreateUserEvent), INSTALL(clSetEventCallback), INSTALL(clFlush);
    INSTALL(clEnqueueMarkerWithWaitList), INSTALL(clEnqueueBarrierWithWaitList),
        INSTALL(clEnqueueNativeKernel);
    INSTALL(clRetainEvent), INSTALL(clReleaseEvent), INSTALL(clSetUserEventStatus);
    INSTALL(clEnqueueNDRangeKernel);
    (void)entries;
    next = target;
    *own_entries = sizeof table / sizeof(void *);
    *own = &table;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint entries, const struct _cl_icd_dispatch *target, cl_uint *own_entries,
                                 const struct _cl_icd_dispatch **own, const cl_properties *properties) {
    (void)properties;
    return clInitLayer(entries, target, own_entries, own);
}
