/* The layer that shows PoCL's CPU as an NVIDIA GPU and notes when its kernels run. */
#include "faults.h"
#include "gpu.h"

#include <CL/cl_layer.h>
#include <algorithm>
#include <atomic>
#include <ctime>
#include <deque>
#include <mutex>

namespace {

struct launch {
    cl_event event;
    uint64_t groups, not_before, start, end;
    bool held;
};

const size_t MOST_LOCAL_BYTES = 48 << 10;

cl_icd_dispatch below, hooks;
std::atomic<cl_kernel> oversized;
std::atomic<bool> behind_barrier;
std::mutex &guard = *new std::mutex;
std::deque<launch> &launches = *new std::deque<launch>;

uint64_t now(clockid_t clock) {
    timespec time;
    clock_gettime(clock, &time);
    return uint64_t(time.tv_sec) * 1000000000u + uint64_t(time.tv_nsec);
}

template <typename T> cl_int answer(const T &answer, size_t size, void *value, size_t *size_ret) {
    if (size_ret)
        *size_ret = sizeof answer;
    if (value && size < sizeof answer)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, &answer, sizeof answer);
    return CL_SUCCESS;
}

cl_int get_device_ids(cl_platform_id platform, cl_device_type, cl_uint room, cl_device_id *devices,
                      cl_uint *count) {
    return below.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
}

cl_int get_device_info(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *size_ret) {
    switch (name) {
    case CL_DEVICE_TYPE:
        return answer(cl_device_type(CL_DEVICE_TYPE_GPU), size, value, size_ret);
    case CL_DEVICE_VENDOR_ID:
        return answer(cl_uint(fault("other-vendor") ? 0x8086 : 0x10de), size, value, size_ret);
    case CL_DEVICE_EXECUTION_CAPABILITIES:
        return answer(cl_bitfield(CL_EXEC_KERNEL), size, value, size_ret);
    case CL_DEVICE_UUID_KHR:
        return answer(UUID, size, value, size_ret);
    default:
        return below.clGetDeviceInfo(device, name, size, value, size_ret);
    }
}

cl_int set_argument(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (!value)
        oversized = size > MOST_LOCAL_BYTES ? kernel : nullptr;
    return below.clSetKernelArg(kernel, index, size, value);
}

bool is_unfinished(cl_event event) {
    cl_int status = CL_COMPLETE;
    below.clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, nullptr);
    return status > CL_COMPLETE;
}

/* NVIDIA's driver does not check the arguments of a launch that waits for a user event, or follows one that
 * does. */
bool is_deferred(cl_uint waits, const cl_event *wait) {
    return std::any_of(wait, wait + waits, is_unfinished) ||
           std::any_of(launches.begin(), launches.end(),
                       [](const launch &ahead) { return ahead.held && is_unfinished(ahead.event); });
}

cl_int enqueue_kernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                      const size_t *global, const size_t *local, cl_uint waits, const cl_event *wait,
                      cl_event *event) {
    std::lock_guard<std::mutex> held(guard);
    launch noted = {nullptr, local ? global[0] / local[0] : 1,           now(CLOCK_MONOTONIC), 0,
                    0,       behind_barrier.exchange(false) || waits > 0};
    cl_int status = kernel == oversized
                        ? CL_OUT_OF_RESOURCES
                        : below.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                       waits, wait, &noted.event);
    if (status == CL_SUCCESS) {
        launches.push_back(noted);
        if (event)
            below.clRetainEvent(*event = noted.event);
    } else if ((status == CL_INVALID_KERNEL_ARGS || status == CL_OUT_OF_RESOURCES) &&
               is_deferred(waits, wait)) {
        return below.clEnqueueMarkerWithWaitList(queue, waits, wait, event);
    }
    return status;
}

cl_int enqueue_barrier(cl_command_queue queue, cl_uint waits, const cl_event *wait, cl_event *event) {
    behind_barrier = true;
    return below.clEnqueueBarrierWithWaitList(queue, waits, wait, event);
}

/* NVIDIA's driver stamps a command that was held as queued only when it is let go. */
cl_int get_stamp(cl_event event, cl_profiling_info name, size_t size, void *value, size_t *size_ret) {
    name = name == CL_PROFILING_COMMAND_QUEUED ? CL_PROFILING_COMMAND_SUBMIT : name;
    return below.clGetEventProfilingInfo(event, name, size, value, size_ret);
}

/* The hardware sees kernels on any queue, so every queue gets stamps. */
cl_command_queue create_queue(cl_context context, cl_device_id device, cl_bitfield properties,
                              cl_int *error) {
    return below.clCreateCommandQueue(context, device, properties | CL_QUEUE_PROFILING_ENABLE, error);
}

/* The best of several, as the thread may be preempted. */
uint64_t raw_to_monotonic() {
    std::pair<uint64_t, uint64_t> best(UINT64_MAX, 0);
    for (int attempt = 0; attempt < 3; attempt++) {
        uint64_t before = now(CLOCK_MONOTONIC_RAW), monotonic = now(CLOCK_MONOTONIC);
        best = std::min(best, {now(CLOCK_MONOTONIC_RAW) - before, monotonic - before});
    }
    return best.second;
}

uint64_t from_raw(uint64_t raw) {
    static const uint64_t offset = raw_to_monotonic();
    return raw + offset;
}

uint64_t stamp(cl_event event, cl_profiling_info name) {
    cl_ulong raw = 0;
    below.clGetEventProfilingInfo(event, name, sizeof raw, &raw, nullptr);
    return from_raw(raw);
}

} // namespace

uint64_t device_now() {
    return from_raw(now(CLOCK_MONOTONIC_RAW));
}

uint64_t known_until() {
    std::lock_guard<std::mutex> held(guard);
    const uint64_t asked = now(CLOCK_MONOTONIC);
    uint64_t until = asked;
    for (launch &launch : launches) {
        cl_int status = CL_COMPLETE;
        if (launch.end)
            continue;
        below.clGetEventInfo(launch.event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status,
                             nullptr);
        if (status == CL_COMPLETE) {
            note_launch();
            launch.start = stamp(launch.event, CL_PROFILING_COMMAND_START);
            launch.end = std::max(launch.start + 1, stamp(launch.event, CL_PROFILING_COMMAND_END));
        } else {
            launch.not_before = status > CL_RUNNING ? asked : launch.not_before;
            until = std::min(until, launch.not_before);
        }
    }
    return until;
}

bool is_idle() {
    std::lock_guard<std::mutex> held(guard);
    return std::none_of(launches.begin(), launches.end(),
                        [](const launch &noted) { return is_unfinished(noted.event); });
}

activity activity_between(uint64_t start, uint64_t end) {
    std::lock_guard<std::mutex> held(guard);
    activity sum = {0, 0, 0, 0};
    for (const launch &launch : launches) {
        if (launch.end <= start || launch.start >= end)
            continue;
        uint64_t from = std::max(start, launch.start) - launch.start,
                 to = std::min(end, launch.end) - launch.start;
        uint64_t length = launch.end - launch.start;
        sum.dispatches += launch.start >= start;
        sum.held += launch.held;
        sum.busy_ns += to - from;
        sum.groups += launch.groups * to / length - launch.groups * from / length;
    }
    return sum;
}

extern "C" {

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_ret) {
    return name == CL_LAYER_API_VERSION ? answer(cl_uint(CL_LAYER_API_VERSION_100), size, value, size_ret)
                                        : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_ret,
                   const cl_icd_dispatch **table) {
    *entries_ret = std::min(entries, cl_uint(sizeof below / sizeof(void *)));
    memcpy(&below, target, *entries_ret * sizeof(void *));
    hooks = below;
    hooks.clGetDeviceIDs = get_device_ids;
    hooks.clGetDeviceInfo = get_device_info;
    hooks.clCreateCommandQueue = create_queue;
    hooks.clGetEventProfilingInfo = get_stamp;
    hooks.clSetKernelArg = set_argument;
    hooks.clEnqueueNDRangeKernel = enqueue_kernel;
    hooks.clEnqueueBarrierWithWaitList = enqueue_barrier;
    *table = &hooks;
    return CL_SUCCESS;
}

/* The loader in PyOpenCL's wheel rejects a layer that lacks this form. */
cl_int clInitLayerWithProperties(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_ret,
                                 const cl_icd_dispatch **table, const cl_ulong *) {
    return clInitLayer(entries, target, entries_ret, table);
}
}
