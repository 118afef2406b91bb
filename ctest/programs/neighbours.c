/* Kernels with other work close by, whose counts must stay their own or be marked. */
#include "rig.h"

#include <malloc.h>
#include <pthread.h>
#include <unistd.h>

enum { ROUNDS = 40 };

/* So that the runtime's own allocations cause no page faults. */
static void leave_no_fresh_heap(void) {
    enum { BYTES = 256 << 20 };
    CHECK(mallopt(M_ARENA_MAX, 1) && mallopt(M_MMAP_MAX, 0) && mallopt(M_TRIM_THRESHOLD, 2 * BYTES));
    volatile char *heap = malloc(BYTES);
    for (size_t at = 0; at < BYTES; at += page_size())
        heap[at] = 1;
    free((void *)heap);
}

/* Twice over, 2,000 launches are queued before any runs. They touch 16 and 32 pages in turn. */
CASE(back_to_back) {
    enum { LAUNCHES = 2000, PAGES = LAUNCHES * 24 };
    leave_no_fresh_heap();
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher touch = new_toucher(&rig, "touch", PAGES);
    for (int round = 0; round < 2; round++) {
        cl_event hold = new_user_event(&rig);
        CHECK_OK(clEnqueueBarrierWithWaitList(rig.queue, 1, &hold, NULL));
        size_t offset = 0, group = 16;
        for (int launch = 0; launch < LAUNCHES; launch++) {
            size_t pages = launch % 2 ? 32 : 16;
            CHECK_OK(
                clEnqueueNDRangeKernel(rig.queue, touch.kernel, 1, &offset, &pages, &group, 0, NULL, NULL));
            offset += pages;
        }
        CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
        CHECK_OK(clFinish(rig.queue));
        refresh_pages(touch.memory, PAGES);
    }
}

static void fill(cl_command_queue queue, const toucher *target, const cl_event *wait, cl_event *done) {
    char one = 1;
    CHECK_OK(clEnqueueFillBuffer(queue, target->buffer, &one, 1, 0, target->pages * page_size(), wait ? 1 : 0,
                                 wait, done));
    CHECK_OK(clFlush(queue));
}

/* A transfer, "touch", a transfer, "touch" and "noise" pass between two queues, each behind the last. */
CASE(relay) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_command_queue other = new_queue(&rig, 0);
    toucher stages[] = {new_toucher(&rig, "noise", 512), new_toucher(&rig, "touch", 256),
                        new_toucher(&rig, "noise", 512), new_toucher(&rig, "touch", 256),
                        new_toucher(&rig, "noise", 512)};
    for (int round = 0; round < ROUNDS; round++) {
        cl_event done[5];
        for (int i = 0; i < 5; i++) {
            cl_command_queue queue = i % 2 ? rig.queue : other;
            if (i == 0 || i == 2)
                fill(queue, &stages[i], i ? &done[i - 1] : NULL, &done[i]);
            else
                enqueue_touch(queue, &stages[i], &done[i - 1], &done[i]);
            CHECK_OK(clFlush(queue));
        }
        /* rusticl 22's clFinish does not wait for commands that were flushed already. */
        CHECK_OK(clWaitForEvents(1, &done[4]));
        for (int i = 0; i < 5; i++) {
            refresh_pages(stages[i].memory, stages[i].pages);
            CHECK_OK(clReleaseEvent(done[i]));
        }
    }
}

/* at_once BY_TRANSFER: "waiter" spins until a kernel or a transfer on another queue has run. */
CASE(at_once) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_uint workers;
    CHECK_OK(clGetDeviceInfo(rig.device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof workers, &workers, NULL));
    if (workers < 2)
        skip("the device has one worker");
    const char *source = "kernel void waiter(volatile global int *flag) { flag[0] = 1; while (!flag[1]); }"
                         "kernel void setter(volatile global int *flag) { flag[1] = 1; }";
    cl_program program = build_program(&rig, source, "");
    volatile int *flags = (int *)fresh_pages(1);
    /* Two buffers over one page, so that the runtime sees no dependency. */
    for (int i = 0, one = 1; i < 2; i++) {
        cl_mem buffer = clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, page_size(), (void *)flags, NULL);
        cl_kernel kernel = new_kernel(program, i ? "setter" : "waiter");
        CHECK_OK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        cl_command_queue queue = i ? new_queue(&rig, 0) : rig.queue;
        if (i && case_argument(0, 0))
            CHECK_OK(
                clEnqueueWriteBuffer(queue, buffer, CL_TRUE, sizeof one, sizeof one, &one, 0, NULL, NULL));
        else
            enqueue_empty(queue, kernel);
        CHECK_OK(i ? clFinish(queue) : clFlush(queue));
        while (!flags[0])
            usleep(100);
    }
    CHECK_OK(clFinish(rig.queue));
    enqueue_empty(rig.queue, new_kernel(rig.program, "empty"));
    CHECK_OK(clFinish(rig.queue));
}

static void *fill_for_ever(void *shared) {
    rig *rig = shared;
    for (toucher target = new_toucher(rig, "noise", 64);;) {
        fill(rig->queue, &target, NULL, NULL);
        CHECK_OK(clFinish(rig->queue));
        refresh_pages(target.memory, target.pages);
    }
    return NULL;
}

/* After 18 launches to warm up, "touch" shares its queue with another thread's transfers. */
CASE(shared_queue) {
    static rig rig;
    rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher touch = new_toucher(&rig, "touch", 256);
    warm_up_workers(&rig, &touch);
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, fill_for_ever, &rig));
    for (int launch = 0; launch < 2000; launch++)
        warm_up(&rig, &touch);
    _exit(0);
}
