/* Work that runs on a CPU device's threads beside a kernel, and is not that kernel's. */
#include "amd.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { NOISE_PAGES = 3000, ROUNDS = 3 };

static rig host;

static void *extension(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(host.platform, name);
    if (!function)
        skip("the runtime lacks the extension");
    return function;
}

static void need_two_workers(void) {
    cl_uint workers;
    CHECK_OK(clGetDeviceInfo(host.device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof workers, &workers, NULL));
    if (workers < 2)
        skip("the device has one worker");
}

/* Launches "waiter", which touches no page and runs until `work` has returned. Then "empty" runs alone. */
static void beside_a_kernel(void (*work)(void)) {
    need_two_workers();
    const char *source = "kernel void waiter(volatile global int *flag) { flag[0] = 1; while (!flag[1]); }";
    cl_kernel waiter = new_kernel(build_program(&host, source, ""), "waiter");
    volatile int *flags = (int *)fresh_pages(1);
    cl_mem buffer = clCreateBuffer(host.context, CL_MEM_USE_HOST_PTR, page_size(), (void *)flags, NULL);
    CHECK_OK(clSetKernelArg(waiter, 0, sizeof buffer, &buffer));
    for (int round = 0; round < ROUNDS; round++) {
        flags[0] = flags[1] = 0;
        enqueue_empty(host.queue, waiter);
        CHECK_OK(clFlush(host.queue));
        while (!flags[0])
            usleep(100);
        work();
        flags[1] = 1;
        CHECK_OK(clFinish(host.queue));
    }
    enqueue_empty(host.queue, new_kernel(host.program, "empty"));
    CHECK_OK(clFinish(host.queue));
}

static cl_command_queue other;
static toucher noise;
static void *command_buffer;

static void open_two_queues(void) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    other = new_queue(&host, 0);
    noise = new_toucher(&host, "noise", NOISE_PAGES);
}

static void run_command_buffer(void) {
    cl_int (*enqueue)(cl_uint, void *, void *, cl_uint, void *, void *) =
        extension("clEnqueueCommandBufferKHR");
    /* The buffer is pending until a moment after its queue has finished. */
    while (enqueue(0, NULL, command_buffer, 0, NULL, NULL) == CL_INVALID_OPERATION)
        usleep(100);
    CHECK_OK(clFinish(other));
    CHECK_EQ(noise.memory[0], 2);
    refresh_pages(noise.memory, noise.pages);
}

CASE(command_buffer) {
    open_two_queues();
    /* The extension is provisional, and the headers' types for it differ between releases. */
    void *(*create)(cl_uint, cl_command_queue *, void *, cl_int *) = extension("clCreateCommandBufferKHR");
    cl_int (*add_kernel)(void *, void *, void *, cl_kernel, cl_uint, size_t *, size_t *, size_t *, cl_uint,
                         void *, void *, void *) = extension("clCommandNDRangeKernelKHR");
    cl_int (*finalize)(void *) = extension("clFinalizeCommandBufferKHR");
    CHECK((command_buffer = create(1, &other, NULL, NULL)));
    CHECK_OK(add_kernel(command_buffer, NULL, NULL, noise.kernel, 1, NULL, &noise.pages, NULL, 0, NULL, NULL,
                        NULL));
    CHECK_OK(finalize(command_buffer));
    beside_a_kernel(run_command_buffer);
}

static void copy_by_intels_extension(void) {
    cl_int (*copy)(cl_command_queue, cl_bool, void *, const void *, size_t, cl_uint, void *, void *) =
        extension("clEnqueueMemcpyINTEL");
    char *from = clSVMAlloc(host.context, CL_MEM_READ_WRITE, 1 << 20, 0), *to = fresh_pages(256);
    from[(1 << 20) - 1] = 7;
    CHECK_OK(copy(other, CL_TRUE, to, from, 1 << 20, 0, NULL, NULL));
    CHECK_EQ(to[(1 << 20) - 1], 7);
}

CASE(known_extension) {
    open_two_queues();
    extension("clEnqueueMemcpyINTEL");
    beside_a_kernel(copy_by_intels_extension);
}

/* It has 14 arguments, most of them on the stack. */
static void copy_by_pocls_extension(void) {
    cl_int (*copy)(cl_command_queue, cl_bool, void *, const void *, size_t *, size_t *, size_t *, size_t,
                   size_t, size_t, size_t, cl_uint, void *, cl_event *) =
        extension("clEnqueueSVMMemcpyRectPOCL");
    char *from = clSVMAlloc(host.context, CL_MEM_READ_WRITE, 1 << 20, 0);
    char *to = clSVMAlloc(host.context, CL_MEM_READ_WRITE, 1 << 20, 0);
    size_t origin[3] = {0}, region[3] = {1024, 1024, 1};
    cl_event done;
    from[(1 << 20) - 1] = 7;
    CHECK_OK(copy(other, CL_FALSE, to, from, origin, origin, region, 1024, 1 << 20, 1024, 1 << 20, 0, NULL,
                  &done));
    CHECK_OK(clWaitForEvents(1, &done));
    CHECK_OK(clFinish(other));
    CHECK_EQ(to[(1 << 20) - 1], 7);
}

CASE(unknown_extension) {
    open_two_queues();
    extension("clEnqueueSVMMemcpyRectPOCL");
    beside_a_kernel(copy_by_pocls_extension);
}

static void launch_noise(void) {
    size_t group = 8;
    CHECK_OK(clEnqueueNDRangeKernel(other, noise.kernel, 1, NULL, &noise.pages, &group, 0, NULL, NULL));
    CHECK_OK(clFinish(other));
    refresh_pages(noise.memory, noise.pages);
}

CASE(second_device) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_device_id devices[2];
    CHECK_OK(clGetDeviceIDs(host.platform, CL_DEVICE_TYPE_CPU, 2, devices, NULL));
    rig second = host;
    second.device = devices[1];
    second.context = clCreateContext(NULL, 1, &second.device, NULL, NULL, NULL);
    second.program = build_program(
        &second, "kernel void noise(global char *m, uint page) { m[get_global_id(0) * page] = 2; }", "");
    other = new_queue(&second, 0);
    noise = new_toucher(&second, "noise", NOISE_PAGES);
    beside_a_kernel(launch_noise);
}

static atomic_int is_running, may_end;

static void run_until_told(void *unused) {
    (void)unused;
    for (is_running = 1; !may_end;)
        fault_pages(16);
}

/* A command starts while the program has one queue and has launched nothing. "empty" runs beside it, twice
 * over. */
CASE(command_from_before_the_second_queue) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    need_two_workers();
    CHECK_OK(
        clEnqueueNativeKernel(host.queue, run_until_told, &host, sizeof host, 0, NULL, NULL, 0, NULL, NULL));
    CHECK_OK(clFlush(host.queue));
    while (!is_running)
        usleep(100);
    other = new_queue(&host, 0);
    cl_kernel empty = new_kernel(host.program, "empty");
    for (int launch = 0; launch < 2; launch++) {
        enqueue_empty(other, empty);
        CHECK_OK(clFinish(other));
        may_end = 1;
        CHECK_OK(clFinish(host.queue));
    }
}

static atomic_int callbacks;

static void work_in_callback(cl_event event, cl_int status, void *expected) {
    CHECK(event == expected && status == CL_COMPLETE);
    fault_pages(NOISE_PAGES);
    usleep(200000);
    callbacks++;
}

/* After 18 launches to warm up, pairs of "touch". The first of each has a callback that takes 200 ms. */
CASE(callbacks) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher pair[] = {new_toucher(&host, "touch", 256), new_toucher(&host, "touch", 256)};
    warm_up_workers(&host, &pair[0]);
    for (int round = 1; round <= ROUNDS; round++) {
        cl_event hold = new_user_event(&host), done;
        enqueue_touch(host.queue, &pair[0], &hold, &done);
        CHECK_OK(clSetEventCallback(done, CL_COMPLETE, work_in_callback, done));
        CHECK_OK(clReleaseEvent(done));
        enqueue_touch(host.queue, &pair[1], NULL, NULL);
        CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
        CHECK_OK(clFinish(host.queue));
        while (callbacks < round)
            usleep(100);
        for (int i = 0; i < 2; i++)
            refresh_pages(pair[i].memory, pair[i].pages);
    }
}

/* PoCL compiles a kernel again when it first gets a global offset. Launch 19 is the first with one. */
CASE(compiles_again) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher touch = new_toucher(&host, "touch", 272);
    size_t items = 256, group = 16;
    for (int launch = 1; launch <= 21; launch++) {
        size_t offset = launch < 19 ? 0 : 16;
        CHECK_OK(clEnqueueNDRangeKernel(host.queue, touch.kernel, 1, &offset, &items, &group, 0, NULL, NULL));
        CHECK_OK(clFinish(host.queue));
        refresh_pages(touch.memory, touch.pages);
    }
}

static void *launch_and_misuse(void *unused) {
    cl_command_queue queue = new_queue(&host, 0);
    cl_kernel empty = new_kernel(host.program, "empty");
    size_t one = 1, too_many = 1 << 30;
    for (int launch = 0; launch < 500; launch++) {
        enqueue_empty(queue, empty);
        if (launch % 50 == 0)
            CHECK(clEnqueueNDRangeKernel(queue, empty, 1, NULL, &one, &too_many, 0, NULL, NULL) !=
                  CL_SUCCESS);
    }
    CHECK_OK(clFinish(queue));
    return unused;
}

/* 4,000 launches of "empty" on eight queues, with refused ones between them. */
CASE(launches_from_threads) {
    host = open_rig(CL_DEVICE_TYPE_CPU, 0);
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        CHECK_OK(pthread_create(&threads[i], NULL, launch_and_misuse, NULL));
    for (int i = 0; i < 8; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
}

/* The program counts two launches itself, on an out-of-order queue. They are inside its window, not beside
 * it. */
CASE(own_window) {
    host = open_rig(CL_DEVICE_TYPE_CPU, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_kernel empty = new_kernel(host.program, "empty");
    cl_perfcounter_amd counter = new_counter(&host, SOFTWARE, PAGE_FAULTS);
    CHECK_OK(AMD(&host, clEnqueueBeginPerfCounterAMD)(host.queue, 1, &counter, 0, NULL, NULL));
    for (int launch = 0; launch < 2; launch++)
        enqueue_empty(host.queue, empty);
    CHECK_OK(AMD(&host, clEnqueueEndPerfCounterAMD)(host.queue, 1, &counter, 0, NULL, NULL));
    CHECK_OK(clFinish(host.queue));
    char status[32];
    CHECK_OK(AMD(&host, clGetPerfCounterInfoAMD)(counter, CL_PERFCOUNTER_STATUS_CLPMU, sizeof status, status,
                                                 NULL));
    CHECK_TEXT(status, "exact");
}

static void launch_on_other_queue(void *unused) {
    (void)unused;
    enqueue_empty(other, new_kernel(host.program, "empty"));
}

CASE(native_kernel_launches) {
    open_two_queues();
    CHECK_OK(clEnqueueNativeKernel(host.queue, launch_on_other_queue, &host, sizeof host, 0, NULL, NULL, 0,
                                   NULL, NULL));
    CHECK_OK(clFinish(host.queue));
    CHECK_OK(clFinish(other));
}
