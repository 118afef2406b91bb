/* An ICD that presents PoCL as an AMD GPU under ROCm, with AMD's counter extension and its traps:
 *
 * - Create checks nothing. A bad block or event, or a full block, shows only in the status of Begin's event.
 * - Every count is 0 unless AQLPROFILE_READ_API=0 was set before this library was loaded.
 * - A read before End has run succeeds with junk, and a repeated event reads double.
 * - The device has one set of registers: any Begin resets it, and any End stops it.
 * - End reads before the last kernel has ended, unless the host has waited for that. A barrier is not enough.
 * - There are no native kernels.
 *
 * Built with OVER_HSA, it also dispatches each launch through the HSA runtime, as ROCclr does.
 * The counts are made up from the work-items launched. STAND_IN_NAME sets the device's name.
 * Its extension goes wrong as fault.h describes. A short Begin or End fails only in its event. */
#include "fault.h"

#include <CL/cl_icd.h>
#include <clpmu_cl.h>

#ifdef OVER_HSA
#include "card.h"
#endif

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GRBM = 9, SQ = 14, TCC = 41, TCC_END = 57, LAST_BLOCK = 97, LAST_EVENT = 255, JUNK = 0xbad };

static cl_icd_dispatch pocl;
static int reads_counters;
static atomic_ulong items, running;
/* Those of the last launch, until the host waits for it. */
static atomic_ulong unfinished_items;

__attribute__((constructor)) static void read_environment(void) {
    const char *mode = getenv("AQLPROFILE_READ_API");
    reads_counters = mode && !strcmp(mode, "0");
}

typedef struct {
    atomic_int references;
    cl_ulong block, event, copies;
    int has_begun, has_failed, has_ended;
    cl_ulong items;
} counter;

static cl_int code_of(fault kind) {
    return kind == FAILS ? CL_INVALID_OPERATION : kind == EXHAUSTED ? CL_OUT_OF_HOST_MEMORY : CL_SUCCESS;
}

static cl_perfcounter_amd create(cl_device_id device, cl_perfcounter_property *properties, cl_int *error) {
    (void)device;
    fault kind = fault_of_call("clCreatePerfCounterAMD");
    if (kind != WORKS) {
        *error = kind == SHORT ? *error : code_of(kind);
        return NULL;
    }
    counter *made = calloc(1, sizeof *made);
    made->references = 1;
    for (; *properties; properties += 2)
        if (*properties == CL_PERFCOUNTER_GPU_BLOCK_INDEX)
            made->block = (cl_uint)properties[1];
        else if (*properties == CL_PERFCOUNTER_GPU_EVENT_INDEX)
            made->event = (cl_uint)properties[1];
    *error = CL_SUCCESS;
    return (cl_perfcounter_amd)made;
}

static void let_go(counter *counter) {
    if (--counter->references == 0)
        free(counter);
}

static cl_int release(counter *counter) {
    fault kind = fault_of_call("clReleasePerfCounterAMD");
    if (kind == WORKS)
        let_go(counter);
    return code_of(kind);
}

/* What the device does at a command's turn: count a launch's items, or start or stop a counter. */
typedef struct {
    enum { LAUNCH, START, STOP } kind;
    /* For STOP, those that it is too early for. */
    cl_ulong items;
    cl_command_queue queue;
    char kernel[64];
    cl_uint count;
    counter *counters[256];
} step;

#ifdef OVER_HSA
static void dispatch_through_hsa(const step *launch) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct {
        cl_command_queue queue;
        hsa_queue_t *hardware;
    } queues[8];
    size_t own = 0;
    pthread_mutex_lock(&lock);
    while (queues[own].queue && queues[own].queue != launch->queue)
        CHECK(++own < 8);
    queues[own].queue = launch->queue;
    queues[own].hardware = queues[own].hardware ? queues[own].hardware : new_queue();
    pthread_mutex_unlock(&lock);
    dispatch(queues[own].hardware, load_kernel(launch->kernel), (uint32_t)(launch->items / 64), NO_SIGNAL);
    finish(queues[own].hardware);
}
#endif

static void run_step(void *arguments) {
    const step *step = arguments;
#ifdef OVER_HSA
    if (step->kind == LAUNCH)
        dispatch_through_hsa(step);
#endif
    if (step->kind == LAUNCH)
        items += running ? step->items : 0;
    else
        running = step->kind == START;
    if (step->kind == START)
        items = 0;
    for (cl_uint i = 0; i < step->count; i++) {
        step->counters[i]->has_begun = 1;
        step->counters[i]->has_ended = step->kind == STOP;
        step->counters[i]->items = items > step->items ? items - step->items : 0;
        let_go(step->counters[i]);
    }
}

static cl_int enqueue_step(cl_command_queue queue, step *step, cl_uint waits, const cl_event *list,
                           cl_event *event) {
    return pocl.clEnqueueNativeKernel(queue, run_step, step, sizeof *step, 0, NULL, NULL, waits, list, event);
}

static cl_int enqueue_window(step step, cl_command_queue queue, counter **counters, cl_uint waits,
                             const cl_event *list, cl_event *event) {
    fault kind =
        fault_of_call(step.kind == START ? "clEnqueueBeginPerfCounterAMD" : "clEnqueueEndPerfCounterAMD");
    if (code_of(kind))
        return code_of(kind);
    counters[0]->has_failed |= kind == SHORT;
    if (counters[0]->has_failed) {
        cl_context context;
        pocl.clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL);
        if (event)
            pocl.clSetUserEventStatus(*event = pocl.clCreateUserEvent(context, NULL), CL_INVALID_OPERATION);
        return CL_SUCCESS;
    }
    for (cl_uint i = 0; i < step.count; i++)
        (step.counters[i] = counters[i])->references++;
    return enqueue_step(queue, &step, waits, list, event);
}

static cl_int begin(cl_command_queue queue, cl_uint count, counter **counters, cl_uint waits,
                    const cl_event *list, cl_event *event) {
    int fails = count > 256;
    for (cl_uint i = 0; i < count; i++) {
        counter *one = counters[i];
        int in_block = 0;
        one->copies = 0;
        for (cl_uint j = 0; j < count; j++) {
            in_block += counters[j]->block == one->block;
            one->copies += counters[j]->block == one->block && counters[j]->event == one->event;
        }
        fails |=
            one->block > LAST_BLOCK || one->event > LAST_EVENT || in_block > (one->block == GRBM ? 2 : 8);
    }
    counters[0]->has_failed = fails;
    return enqueue_window((step){.kind = START, .count = count}, queue, counters, waits, list, event);
}

static cl_int end(cl_command_queue queue, cl_uint count, counter **counters, cl_uint waits,
                  const cl_event *list, cl_event *event) {
    return enqueue_window((step){.kind = STOP, .items = unfinished_items, .count = count}, queue, counters,
                          waits, list, event);
}

static cl_ulong count_of(const counter *counter) {
    if (counter->block == GRBM)
        return counter->event <= 2 ? 1000 + counter->items : 0;
    if (counter->block == SQ)
        return counter->event == 4 ? counter->items / 64 : counter->event == 26 ? counter->items : 0;
    return counter->block >= TCC && counter->block < TCC_END ? counter->block - TCC + 1 : 0;
}

static cl_int give(const void *answer, size_t length, size_t size, void *value, size_t *size_ret) {
    if (value && size < length)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer, length);
    if (size_ret)
        *size_ret = length;
    return CL_SUCCESS;
}

static cl_int counter_info(counter *counter, cl_uint name, size_t size, void *value, size_t *size_ret) {
    fault kind = fault_of_call("clGetPerfCounterInfoAMD");
    if (kind != WORKS)
        return code_of(kind);
    if (!counter->has_begun)
        return CL_INVALID_OPERATION;
    cl_ulong data = !counter->has_ended ? JUNK : reads_counters ? count_of(counter) * counter->copies : 0;
    return name == CL_PERFCOUNTER_DATA ? give(&data, sizeof data, size, value, size_ret) : CL_INVALID_VALUE;
}

/* One mode answers as the Windows driver does, one is refused, and the rest write nothing, as on ROCm. */
static cl_int set_clock_mode(cl_device_id device, cl_set_device_clock_mode_input_amd input,
                             cl_set_device_clock_mode_output_amd *output) {
    (void)device;
    fault kind = fault_of_call("clSetDeviceClockModeAMD");
    if (kind != WORKS)
        return code_of(kind);
    if (output && input.clock_mode == CL_DEVICE_CLOCK_MODE_PROFILING_AMD)
        *output = (cl_set_device_clock_mode_output_amd){0.5f, 0.75f};
    return input.clock_mode == CL_DEVICE_CLOCK_MODE_MINIMUMENGINE_AMD ? CL_INVALID_OPERATION : CL_SUCCESS;
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint waits, const cl_event *list,
                     cl_event *event) {
    cl_int result =
        pocl.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, waits, list, event);
    if (result)
        return result;
    step launched = {.kind = LAUNCH, .items = unfinished_items = global[0], .queue = queue};
    pocl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof launched.kernel, launched.kernel, NULL);
    return enqueue_step(queue, &launched, 0, NULL, NULL);
}

static cl_int finish_queue(cl_command_queue queue) {
    unfinished_items = 0;
    return pocl.clFinish(queue);
}

/* The runtime's own thread waits for a user event, and sends nothing meanwhile. */
static cl_int barrier(cl_command_queue queue, cl_uint waits, const cl_event *list, cl_event *event) {
    cl_command_type type;
    for (cl_uint i = 0; i < waits; i++)
        if (!pocl.clGetEventInfo(list[i], CL_EVENT_COMMAND_TYPE, sizeof type, &type, NULL) &&
            type == CL_COMMAND_USER)
            unfinished_items = 0;
    return pocl.clEnqueueBarrierWithWaitList(queue, waits, list, event);
}

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value,
                          size_t *size_ret) {
    const char *chip = getenv("STAND_IN_NAME") ? getenv("STAND_IN_NAME") : "gfx906:sramecc+:xnack-";
    switch (name) {
    case CL_DEVICE_NAME:
        return give(chip, strlen(chip) + 1, size, value, size_ret);
#ifdef OVER_HSA
    case CL_DRIVER_VERSION:
        return give("3635.0 (HSA1.1,LC)", 19, size, value, size_ret);
#endif
    case CL_DEVICE_TYPE:
        return give(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type), size, value, size_ret);
    case CL_DEVICE_VENDOR_ID:
        return give(&(cl_uint){0x1002}, sizeof(cl_uint), size, value, size_ret);
    case CL_DEVICE_EXECUTION_CAPABILITIES:
        return give(&(cl_bitfield){CL_EXEC_KERNEL}, sizeof(cl_bitfield), size, value, size_ret);
    default:
        return pocl.clGetDeviceInfo(device, name, size, value, size_ret);
    }
}

static cl_int list_devices(cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
                           cl_uint *count) {
    if (type == CL_DEVICE_TYPE_CPU)
        return CL_DEVICE_NOT_FOUND;
    return pocl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, room, devices, count);
}

/* With STAND_IN_EMBEDS, it answers as a runtime that has replaced its counter code with clpmu. */
static void *extension_address(cl_platform_id platform, const char *name) {
    (void)platform;
    if (getenv("STAND_IN_EMBEDS"))
        return dlsym(RTLD_DEFAULT, name);
    const struct {
        const char *name;
        void *address;
    } functions[] = {{"clCreatePerfCounterAMD", create},        {"clReleasePerfCounterAMD", release},
                     {"clEnqueueBeginPerfCounterAMD", begin},   {"clEnqueueEndPerfCounterAMD", end},
                     {"clGetPerfCounterInfoAMD", counter_info}, {"clSetDeviceClockModeAMD", set_clock_mode}};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (!strcmp(name, functions[i].name))
            return is_missing(name) ? NULL : functions[i].address;
    return NULL;
}

/* PoCL's platform, with our functions in the table that all its objects share. */
static cl_platform_id disguised_platform(void) {
    static cl_platform_id platform;
    void *library = platform ? NULL : dlopen(POCL_LIBRARY, RTLD_NOW);
    if (library) {
#ifdef OVER_HSA
        open_card();
#endif
        void *(*look_up)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
        ((clIcdGetPlatformIDsKHR_fn)look_up("clIcdGetPlatformIDsKHR"))(1, &platform, NULL);
        cl_icd_dispatch *table = *(cl_icd_dispatch **)platform;
        uintptr_t page = (uintptr_t)table & -(uintptr_t)getpagesize();
        mprotect((void *)page, (uintptr_t)(table + 1) - page, PROT_READ | PROT_WRITE);
        pocl = *table;
        table->clGetDeviceIDs = list_devices;
        table->clGetDeviceInfo = device_info;
        table->clEnqueueNDRangeKernel = launch;
        table->clFinish = finish_queue;
        table->clEnqueueBarrierWithWaitList = barrier;
        table->clGetExtensionFunctionAddressForPlatform = extension_address;
    }
    return platform;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (platforms && room)
        *platforms = disguised_platform();
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

void *clGetExtensionFunctionAddress(const char *name) {
    if (!disguised_platform())
        return NULL;
    if (!strcmp(name, "clIcdGetPlatformIDsKHR"))
        return list_platforms;
    return !strcmp(name, "clGetPlatformInfo") ? pocl.clGetPlatformInfo : extension_address(NULL, name);
}
