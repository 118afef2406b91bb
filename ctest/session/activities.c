/* Programs whose transfers, builds and waits are known. Each prints what a recording of it should say. */
#include "rig.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BYTES = 4096, LARGE = 64 << 20, NAP_US = 100000 };

static rig cpu;
static char host[BYTES], other_host[BYTES];

static cl_mem new_buffer(size_t bytes) {
    cl_int error;
    cl_mem buffer = clCreateBuffer(cpu.context, CL_MEM_READ_WRITE, bytes, NULL, &error);
    CHECK_OK(error);
    return buffer;
}

static void print_time(void) {
    printf("%llu\n", (unsigned long long)now_ns());
}

/* Makes a call, and prints its function's name with the direction and bytes that it should have. */
#define MOVES(direction, bytes, function, ...)                                                               \
    (printf("%s %s %d\n", #function, direction, bytes), function(cpu.queue, __VA_ARGS__))
#define NO_EVENTS 0, NULL, NULL

CASE(buffers) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, case_argument(0, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    cl_mem a = new_buffer(BYTES), b = new_buffer(BYTES), both[] = {a, b};
    size_t zero[] = {0, 0, 0}, region[] = {16, 3, 2};
    memset(host, 7, BYTES);
    CHECK_OK(MOVES("to-device", 1000, clEnqueueWriteBuffer, a, CL_TRUE, 8, 1000, host, NO_EVENTS));
    CHECK_OK(MOVES("on-device", 900, clEnqueueCopyBuffer, a, b, 8, 0, 900, NO_EVENTS) | clFinish(cpu.queue));
    CHECK_OK(MOVES("to-host", 800, clEnqueueReadBuffer, b, CL_TRUE, 0, 800, other_host, NO_EVENTS));
    CHECK(other_host[799] == 7 && other_host[800] == 0);
    CHECK_OK(MOVES("fill", 700, clEnqueueFillBuffer, a, host, 4, 0, 700, NO_EVENTS));
    CHECK_OK(MOVES("to-device", 96, clEnqueueWriteBufferRect, a, CL_FALSE, zero, zero, region, 64, 0, 0, 0,
                   host, NO_EVENTS));
    CHECK_OK(
        MOVES("on-device", 96, clEnqueueCopyBufferRect, a, b, zero, zero, region, 64, 0, 64, 0, NO_EVENTS));
    CHECK_OK(MOVES("to-host", 96, clEnqueueReadBufferRect, b, CL_TRUE, zero, zero, region, 64, 0, 0, 0,
                   other_host, NO_EVENTS));
    void *mapped = MOVES("map", 600, clEnqueueMapBuffer, a, CL_TRUE, CL_MAP_READ, 0, 600, NO_EVENTS, NULL);
    CHECK_OK(MOVES("map", -1, clEnqueueUnmapMemObject, a, mapped, NO_EVENTS));
    /* rusticl 22 lacks it. */
    if (!platform_is(&cpu, "rusticl"))
        CHECK_OK(MOVES("map", 2 * BYTES, clEnqueueMigrateMemObjects, 2, both, 0, NO_EVENTS));
    CHECK_OK(clFinish(cpu.queue));
}

CASE(images) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 8, .image_height = 8};
    cl_mem a = clCreateImage(cpu.context, 0, &format, &shape, NULL, NULL), buffer = new_buffer(BYTES);
    cl_mem b = clCreateImage(cpu.context, 0, &format, &shape, NULL, NULL);
    size_t zero[] = {0, 0, 0}, region[] = {5, 3, 1}, row;
    CHECK_OK(MOVES("fill", 240, clEnqueueFillImage, a, host, zero, region, NO_EVENTS));
    CHECK_OK(MOVES("to-device", 240, clEnqueueWriteImage, a, CL_FALSE, zero, region, 0, 0, host, NO_EVENTS));
    CHECK_OK(MOVES("on-device", 240, clEnqueueCopyImage, a, b, zero, zero, region, NO_EVENTS));
    CHECK_OK(MOVES("on-device", 240, clEnqueueCopyImageToBuffer, b, buffer, zero, region, 0, NO_EVENTS));
    CHECK_OK(MOVES("on-device", 240, clEnqueueCopyBufferToImage, buffer, a, 0, zero, region, NO_EVENTS));
    CHECK_OK(
        MOVES("to-host", 240, clEnqueueReadImage, a, CL_TRUE, zero, region, 0, 0, other_host, NO_EVENTS));
    void *mapped = MOVES("map", 240, clEnqueueMapImage, a, CL_TRUE, CL_MAP_READ, zero, region, &row, NULL,
                         NO_EVENTS, NULL);
    CHECK_OK(MOVES("map", -1, clEnqueueUnmapMemObject, a, mapped, NO_EVENTS) | clFinish(cpu.queue));
}

CASE(shared_memory) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    void *shared = clSVMAlloc(cpu.context, CL_MEM_READ_WRITE, BYTES, 0);
    size_t part = 128;
    CHECK_OK(MOVES("fill", 512, clEnqueueSVMMemFill, shared, host, 4, 512, NO_EVENTS));
    CHECK_OK(MOVES("unknown", 256, clEnqueueSVMMemcpy, CL_TRUE, host, shared, 256, NO_EVENTS));
    CHECK_OK(MOVES("map", 128, clEnqueueSVMMigrateMem, 1, (const void **)&shared, &part, 0, NO_EVENTS));
    CHECK_OK(MOVES("map", 64, clEnqueueSVMMap, CL_TRUE, CL_MAP_READ, shared, 64, NO_EVENTS));
    CHECK_OK(MOVES("map", -1, clEnqueueSVMUnmap, shared, NO_EVENTS) | clFinish(cpu.queue));
}

static void *open_after_a_nap(void *gate) {
    usleep(NAP_US);
    print_time();
    CHECK_OK(clSetUserEventStatus(gate, CL_COMPLETE));
    return NULL;
}

/* Three waits, each for a large read that a user event holds for a while. It prints when each begins, when
 * its read is let go, when it ends, and the read's own time if ARGUMENT asks for profiling. */
CASE(waits) {
    int is_profiled = (int)case_argument(0, 0);
    cpu = open_rig(CL_DEVICE_TYPE_CPU, is_profiled ? CL_QUEUE_PROFILING_ENABLE : 0);
    cl_mem buffer = new_buffer(LARGE);
    char *to = malloc(LARGE);
    for (int way = 0; way < 3; way++) {
        cl_event gate = new_user_event(&cpu), read;
        cl_ulong start = 0, end = 0;
        pthread_t opener;
        print_time();
        CHECK_OK(pthread_create(&opener, NULL, open_after_a_nap, gate));
        CHECK_OK(clEnqueueReadBuffer(cpu.queue, buffer, way == 2, 0, LARGE, to, 1, &gate, &read));
        CHECK_OK(way == 0 ? clFinish(cpu.queue) : way == 1 ? clWaitForEvents(1, &read) : 0);
        print_time();
        CHECK_OK(pthread_join(opener, NULL));
        CHECK_EQ(clGetEventProfilingInfo(read, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) |
                     clGetEventProfilingInfo(read, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL),
                 is_profiled ? CL_SUCCESS : CL_PROFILING_INFO_NOT_AVAILABLE);
        printf("%llu\n", (unsigned long long)(end - start));
    }
}

static sem_t built;

static void note_built(cl_program program, void *data) {
    CHECK(program && data == &built);
    sem_post(&built);
}

static cl_program from_source(const char *source) {
    return clCreateProgramWithSource(cpu.context, 1, &source, NULL, NULL);
}

static void launch(cl_program program, const char *name) {
    enqueue_empty(cpu.queue, new_kernel(program, name));
    CHECK_OK(clFinish(cpu.queue));
}

/* ARGUMENT says whether the calls have callbacks. */
CASE(builds) {
    void (*callback)(cl_program, void *) = case_argument(0, 0) ? note_built : NULL;
    void *data = callback ? &built : NULL;
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    sem_init(&built, 0, 0);
    cl_program whole = from_source("kernel void whole(void) {}"),
               part = from_source("kernel void part(void) {}");
    CHECK_OK(clBuildProgram(whole, 0, NULL, "-DWHOLE=1", callback, data) || (callback && sem_wait(&built)));
    launch(whole, "whole");
    CHECK_OK(clCompileProgram(part, 1, &cpu.device, "-DPART=2", 0, NULL, NULL, callback, data) ||
             (callback && sem_wait(&built)));
    cl_program linked = clLinkProgram(cpu.context, 0, NULL, NULL, 1, &part, callback, data, NULL);
    CHECK(linked && !(callback && sem_wait(&built)));
    launch(linked, "part");
    cl_program broken = from_source("this is no program");
    cl_int code = clBuildProgram(broken, 0, NULL, NULL, callback, data);
    CHECK(callback ? !sem_wait(&built) : code == CL_BUILD_PROGRAM_FAILURE);
    CHECK_EQ(clBuildProgram(NULL, 0, NULL, NULL, callback, data), CL_INVALID_PROGRAM);
    CHECK(sem_trywait(&built) != 0);
}

static cl_kernel new_spinner(cl_uint rounds) {
    cl_kernel spin = new_kernel(cpu.program, "spin");
    cl_mem out = new_buffer(BYTES);
    CHECK_OK(clSetKernelArg(spin, 0, sizeof out, &out) | clSetKernelArg(spin, 1, sizeof rounds, &rounds));
    return spin;
}

static int open_counters(void) {
    int count = 0;
    for (int descriptor = 0; descriptor < 1024; descriptor++) {
        char path[64], target[64] = "";
        snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
        count += readlink(path, target, sizeof target - 1) > 0 && strstr(target, "perf_event");
    }
    return count;
}

/* Prints the time of each of its launches, by the runtime's own stamps, and then how many counters are open.
 */
CASE(stamped_launches) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, CL_QUEUE_PROFILING_ENABLE);
    cl_kernel spin = new_spinner(50000);
    size_t one = 1;
    for (int round = 0; round < 3; round++) {
        cl_event done;
        cl_ulong start, end;
        CHECK_OK(clEnqueueNDRangeKernel(cpu.queue, spin, 1, NULL, &one, &one, 0, NULL, &done));
        CHECK_OK(clWaitForEvents(1, &done));
        CHECK_OK(clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL) |
                 clGetEventProfilingInfo(done, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL));
        printf("%llu\n", (unsigned long long)(end - start));
    }
    printf("%d\n", open_counters());
}

/* Two long kernels on an out-of-order queue, which has the workers to run them at once. */
CASE(side_by_side) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    enqueue_empty(cpu.queue, new_spinner(1));
    CHECK_OK(clFinish(cpu.queue));
    enqueue_empty(cpu.queue, new_spinner(100000000));
    enqueue_empty(cpu.queue, new_spinner(100000000));
    CHECK_OK(clFinish(cpu.queue));
}

static void *copy_often(void *shared_queue) {
    cl_command_queue queue = shared_queue ? shared_queue : new_queue(&cpu, 0);
    cl_mem buffer = new_buffer(BYTES);
    cl_kernel empty = new_kernel(cpu.program, "empty");
    char own[100] = {0};
    for (int round = 0; round < 500; round++) {
        CHECK_OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, 10, host, NO_EVENTS));
        enqueue_empty(queue, empty);
        CHECK_OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof own, own, NO_EVENTS));
    }
    return NULL;
}

/* Two threads share a queue, and two have their own. */
CASE(threads) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, copy_often, i < 2 ? cpu.queue : NULL));
    for (int i = 0; i < 4; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
}

/* Only the write of 10 bytes happens. */
CASE(failures) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_mem buffer = new_buffer(BYTES);
    cl_event gate = new_user_event(&cpu), doomed, untouched = NULL;
    CHECK_EQ(clEnqueueReadBuffer(cpu.queue, buffer, CL_TRUE, 1, BYTES, host, 0, NULL, &untouched),
             CL_INVALID_VALUE);
    CHECK(!untouched && clEnqueueReadImage(cpu.queue, NULL, CL_TRUE, NULL, NULL, 0, 0, host, NO_EVENTS) < 0);
    CHECK(clFinish(NULL) < 0 && clWaitForEvents(0, &gate) < 0);
    CHECK_OK(clEnqueueWriteBuffer(cpu.queue, buffer, CL_TRUE, 0, 10, host, NO_EVENTS));
    CHECK_OK(clEnqueueWriteBuffer(cpu.queue, buffer, CL_FALSE, 0, 20, host, 1, &gate, &doomed));
    CHECK_OK(clSetUserEventStatus(gate, -1));
    clFinish(cpu.queue);
    CHECK(event_status(doomed) < 0 || platform_is(&cpu, "Intel"));
}

/* One write has been waited for, a child has come and gone, and one write never starts. ARGUMENT is for
 * _exit. */
CASE(ends_early) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_mem buffer = new_buffer(BYTES);
    cl_event gate = new_user_event(&cpu);
    CHECK_OK(clEnqueueWriteBuffer(cpu.queue, buffer, CL_FALSE, 0, 10, host, NO_EVENTS));
    enqueue_empty(cpu.queue, new_kernel(cpu.program, "empty"));
    CHECK_OK(clFinish(cpu.queue));
    CHECK_OK(clEnqueueWriteBuffer(cpu.queue, buffer, CL_FALSE, 0, 20, host, 1, &gate, NULL));
    int status;
    if (fork() == 0)
        exit(0);
    CHECK(wait(&status) > 0 && status == 0);
    if (case_argument(0, 0))
        _exit(0);
}

typedef void *create_function(cl_uint, const cl_command_queue *, const void *, cl_int *);
typedef cl_int record_function(void *, cl_command_queue, const void *, cl_kernel, cl_uint, const size_t *,
                               const size_t *, const size_t *, cl_uint, const void *, void *, void *);
typedef cl_int finalize_function(void *);
typedef cl_int enqueue_function(cl_uint, cl_command_queue *, void *, cl_uint, const cl_event *, cl_event *);
#define EXTENSION(type, name) ((type *)clGetExtensionFunctionAddressForPlatform(cpu.platform, name))

/* A buffer with a kernel that touches 512 pages, and one with that and two of 256. Each runs 20 times. */
CASE(command_buffers) {
    cpu = open_rig(CL_DEVICE_TYPE_CPU, case_argument(0, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    toucher touchers[] = {new_toucher(&cpu, "touch", 512), new_toucher(&cpu, "noise", 256),
                          new_toucher(&cpu, "noise", 256)};
    size_t group = 16;
    for (int kernels = 1; kernels <= 3; kernels += 2) {
        void *buffer = EXTENSION(create_function, "clCreateCommandBufferKHR")(1, &cpu.queue, NULL, NULL);
        if (!buffer)
            skip("no command buffers on this queue");
        for (int i = 0; i < kernels; i++)
            CHECK_OK(EXTENSION(record_function,
                               "clCommandNDRangeKernelKHR")(buffer, NULL, NULL, touchers[i].kernel, 1, NULL,
                                                            &touchers[i].pages, &group, 0, NULL, NULL, NULL));
        CHECK_OK(EXTENSION(finalize_function, "clFinalizeCommandBufferKHR")(buffer));
        for (int round = 0; round < 20; round++) {
            for (int i = 0; i < kernels; i++)
                refresh_pages(touchers[i].memory, touchers[i].pages);
            CHECK_OK(EXTENSION(enqueue_function, "clEnqueueCommandBufferKHR")(0, NULL, buffer, NO_EVENTS));
            CHECK_OK(clFinish(cpu.queue));
            /* PoCL can report the queue as finished while the buffer still counts as pending. */
            usleep(2000);
        }
    }
}
