/* A small OpenCL driver. Built with HAVE_CLPMU, it offers AMD's counter extension.
 *
 * It has one device, which runs native kernels in order on one worker thread. It has no compiler and no
 * buffers, and trusts its handles. docs/add-to-a-runtime.md explains its two calls into clpmu. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* for gettid */
#endif
#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 300
#endif

#include <CL/cl_icd.h>
#ifdef HAVE_CLPMU
#include <clpmu_cl.h>
#endif

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const cl_icd_dispatch TABLE;
static const char NAME[] = "Example";

/* The loader finds the driver through the first word of each object. */
static struct _cl_platform_id {
    const cl_icd_dispatch *table;
} platform = {&TABLE};
static struct _cl_device_id {
    const cl_icd_dispatch *table;
} device = {&TABLE};
static struct _cl_context {
    const cl_icd_dispatch *table;
} context = {&TABLE};
static struct _cl_command_queue {
    const cl_icd_dispatch *table;
} queue = {&TABLE};

/* A command and its event. */
struct _cl_event {
    const cl_icd_dispatch *table;
    atomic_uint references;
    atomic_int status;
    cl_event next;
    void (*function)(void *);
    _Alignas(max_align_t) char arguments[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static cl_event first, last;
static int32_t worker;

static cl_int retain_event(cl_event event) {
    event->references++;
    return CL_SUCCESS;
}

static cl_int release_event(cl_event event) {
    if (--event->references == 0)
        free(event);
    return CL_SUCCESS;
}

static void *work(void *unused) {
    pthread_mutex_lock(&lock);
    worker = gettid();
    for (;;) {
        pthread_cond_broadcast(&changed);
        while (!first)
            pthread_cond_wait(&changed, &lock);
        cl_event command = first;
        pthread_mutex_unlock(&lock);
        if (command->function)
            command->function(command->arguments);
        pthread_mutex_lock(&lock);
        command->status = CL_COMPLETE;
        first = command->next;
        release_event(command);
    }
    return unused;
}

static cl_int start_device(void) {
    static pthread_t thread;
    static int started;
    cl_int result = CL_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!started && pthread_create(&thread, NULL, work, NULL) == 0) {
        started = 1;
        while (!worker)
            pthread_cond_wait(&changed, &lock);
#ifdef HAVE_CLPMU
        if (clpmu_cl_name_workers(&device, NAME, &worker, 1) != CLPMU_OK)
            result = CL_OUT_OF_RESOURCES;
#endif
    }
    pthread_mutex_unlock(&lock);
    return started ? result : CL_OUT_OF_RESOURCES;
}

static cl_int enqueue_native(cl_command_queue on, void (*function)(void *), void *arguments, size_t size,
                             cl_uint buffers, const cl_mem *list, const void **places, cl_uint waits,
                             const cl_event *wait_list, cl_event *event) {
    /* Every event is of an earlier command of the one queue, so there is nothing more to wait for. */
    (void)on, (void)buffers, (void)list, (void)places, (void)waits, (void)wait_list;
    cl_event command = malloc(sizeof *command + size);
    if (!command)
        return CL_OUT_OF_HOST_MEMORY;
    *command = (struct _cl_event){&TABLE, event ? 2 : 1, CL_SUBMITTED, NULL, function};
    if (size)
        memcpy(command->arguments, arguments, size);
    if (event)
        *event = command;
    pthread_mutex_lock(&lock);
    *(first ? &last->next : &first) = command;
    last = command;
    pthread_cond_broadcast(&changed);
    pthread_mutex_unlock(&lock);
    return CL_SUCCESS;
}

static cl_int enqueue_marker(cl_command_queue on, cl_uint waits, const cl_event *wait_list, cl_event *event) {
    return enqueue_native(on, NULL, NULL, 0, 0, NULL, NULL, waits, wait_list, event);
}

static cl_int finish(cl_command_queue on) {
    (void)on;
    pthread_mutex_lock(&lock);
    while (first)
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
    return CL_SUCCESS;
}

static cl_int nothing_to_do(cl_command_queue on) {
    return on == &queue ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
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

#define QUERY(function, type)                                                                                \
    static cl_int function(type object, cl_uint name, size_t size, void *value, size_t *size_ret)
#define ANSWER(key, type, answer)                                                                            \
    if (object && name == key)                                                                               \
    return give(&(type){answer}, sizeof(type), size, value, size_ret)
#define TEXT(key, text)                                                                                      \
    if (object && name == key)                                                                               \
    return give(text, sizeof text, size, value, size_ret)

QUERY(platform_info, cl_platform_id) {
    TEXT(CL_PLATFORM_NAME, NAME);
    TEXT(CL_PLATFORM_VERSION, "OpenCL 1.2 example");
    TEXT(CL_PLATFORM_EXTENSIONS, "cl_khr_icd");
    TEXT(CL_PLATFORM_ICD_SUFFIX_KHR, "EXAMPLE");
    return CL_INVALID_VALUE;
}

QUERY(device_info, cl_device_id) {
    TEXT(CL_DEVICE_NAME, NAME);
    ANSWER(CL_DEVICE_PLATFORM, cl_platform_id, &platform);
    ANSWER(CL_DEVICE_TYPE, cl_device_type, CL_DEVICE_TYPE_CPU);
    ANSWER(CL_DEVICE_VENDOR_ID, cl_uint, 0);
    ANSWER(CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint, 1);
    ANSWER(CL_DEVICE_EXECUTION_CAPABILITIES, cl_bitfield, CL_EXEC_NATIVE_KERNEL);
    return CL_INVALID_VALUE;
}

QUERY(queue_info, cl_command_queue) {
    ANSWER(CL_QUEUE_CONTEXT, cl_context, &context);
    ANSWER(CL_QUEUE_DEVICE, cl_device_id, &device);
    ANSWER(CL_QUEUE_PROPERTIES, cl_bitfield, 0);
    return CL_INVALID_VALUE;
}

QUERY(event_info, cl_event) {
    ANSWER(CL_EVENT_CONTEXT, cl_context, &context);
    ANSWER(CL_EVENT_COMMAND_EXECUTION_STATUS, cl_int, object->status);
    ANSWER(CL_EVENT_REFERENCE_COUNT, cl_uint, object->references);
    return CL_INVALID_VALUE;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    if (platforms && room)
        *platforms = &platform;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_int list_devices(cl_platform_id of, cl_device_type type, cl_uint room, cl_device_id *devices,
                           cl_uint *count) {
    if (of != &platform || !(type & (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_DEFAULT)))
        return CL_DEVICE_NOT_FOUND;
    if (devices && room)
        *devices = &device;
    if (count)
        *count = 1;
    return CL_SUCCESS;
}

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *), void *data,
                                 cl_int *error) {
    (void)properties, (void)count, (void)devices, (void)notify, (void)data;
    cl_int result = start_device();
    if (error)
        *error = result;
    return result == CL_SUCCESS ? &context : NULL;
}

static cl_command_queue create_queue(cl_context in, cl_device_id on, cl_command_queue_properties flags,
                                     cl_int *error) {
    (void)in, (void)on;
    if (error)
        *error = flags ? CL_INVALID_QUEUE_PROPERTIES : CL_SUCCESS;
    return flags ? NULL : &queue;
}

static void *extension_address(cl_platform_id of, const char *name) {
    (void)of;
    if (!strcmp(name, "clIcdGetPlatformIDsKHR"))
        return (void *)list_platforms;
    if (!strcmp(name, "clGetPlatformInfo"))
        return (void *)platform_info;
#ifdef HAVE_CLPMU
    return clpmu_cl_extension_address(name);
#else
    return NULL;
#endif
}

/* The loader's way in. */
void *clGetExtensionFunctionAddress(const char *name) {
    return extension_address(&platform, name);
}

static const cl_icd_dispatch TABLE = {
    .clGetPlatformInfo = platform_info,
    .clGetDeviceIDs = list_devices,
    .clGetDeviceInfo = device_info,
    .clCreateContext = create_context,
    .clCreateCommandQueue = create_queue,
    .clRetainCommandQueue = nothing_to_do,
    .clReleaseCommandQueue = nothing_to_do,
    .clGetCommandQueueInfo = queue_info,
    .clGetEventInfo = event_info,
    .clRetainEvent = retain_event,
    .clReleaseEvent = release_event,
    .clFlush = nothing_to_do,
    .clFinish = finish,
    .clEnqueueNativeKernel = enqueue_native,
    .clEnqueueMarkerWithWaitList = enqueue_marker,
    .clEnqueueBarrierWithWaitList = enqueue_marker,
    .clGetExtensionFunctionAddressForPlatform = extension_address,
};
