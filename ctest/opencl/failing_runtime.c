/* Fails each OpenCL call that clpmu makes in turn, through the layer that FAULTY_LAYER names. */
#include "../trace/tracing.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

static rig host;
static toucher noise, touch;
static int (*fail_call)(long nth);
static long (*falter)(int on);
static void (*fail_statuses)(int on);

static void set_up(void) {
    host = open_rig(CL_DEVICE_TYPE_CPU, case_argument(0, 0) ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
    noise = new_toucher(&host, "noise", 1024);
    touch = new_toucher(&host, "touch", 256);
    void *layer = dlopen(getenv("FAULTY_LAYER"), RTLD_NOW | RTLD_NOLOAD);
    CHECK(layer && (fail_call = (int (*)(long))dlsym(layer, "fail_call")));
    CHECK((falter = (long (*)(int))dlsym(layer, "falter")));
    CHECK((fail_statuses = (void (*)(int))dlsym(layer, "fail_statuses")));
}

/* rusticl 22 waits only if some command has not been flushed yet. */
static void finish(void) {
    CHECK_OK(clEnqueueMarkerWithWaitList(host.queue, 0, NULL, NULL));
    CHECK_OK(clFinish(host.queue));
}

static void refresh(void) {
    refresh_pages(noise.memory, noise.pages);
    refresh_pages(touch.memory, touch.pages);
}

/* launches OUT_OF_ORDER: rounds of "noise" and "touch", with a fault from the 21st on. It prints how many. */
CASE(launches) {
    set_up();
    toucher slow = new_toucher(&host, "noise", 1024);
    int rounds = 0;
    for (long nth = -19, came = 1; came; nth++, rounds++) {
        cl_event hold = new_user_event(&host);
        fail_call(nth);
        enqueue_touch(host.queue, &slow, &hold, NULL);
        enqueue_touch(host.queue, &noise, NULL, NULL);
        enqueue_touch(host.queue, &touch, NULL, NULL);
        came = fail_call(0);
        CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
        finish();
        CHECK(touch.memory[0] == 1 && noise.memory[0] == 2);
        refresh_pages(slow.memory, slow.pages);
        refresh();
    }
    printf("%d\n", rounds);
}

/* first_launch 0 NTH: prints whether the fault came. */
CASE(first_launch) {
    set_up();
    fail_call(case_argument(1, 0));
    enqueue_touch(host.queue, &touch, NULL, NULL);
    printf("%d\n", fail_call(0));
    CHECK_OK(clFinish(host.queue));
    CHECK_EQ(touch.memory[0], 1);
}

/* faltering_events OUT_OF_ORDER: 40 rounds of "noise" and "touch". It prints how many calls failed. */
CASE(faltering_events) {
    set_up();
    for (int round = 0; round < 40; round++) {
        cl_event events[2];
        falter(1);
        enqueue_touch(host.queue, &noise, NULL, &events[0]);
        enqueue_touch(host.queue, &touch, NULL, &events[1]);
        finish();
        falter(0);
        for (int index = 0; index < 2; index++) {
            CHECK_OK(clWaitForEvents(1, &events[index]));
            CHECK_OK(clReleaseEvent(events[index]));
        }
        refresh();
    }
    printf("%ld\n", falter(0));
}

/* windows OUT_OF_ORDER */
CASE(windows) {
    set_up();
    warm_up_workers(&host, &noise);
    warm_up(&host, &touch);
    cl_perfcounter_amd counter = new_counter(&host, SOFTWARE, PAGE_FAULTS);
    __typeof__(clEnqueueBeginPerfCounterAMD) *open = AMD(&host, clEnqueueBeginPerfCounterAMD),
                                             *close = AMD(&host, clEnqueueEndPerfCounterAMD);
    int refused = 0, measured = 0;
    for (long nth = 1, came = 1; came; nth++) {
        cl_event ready;
        enqueue_touch(host.queue, &noise, NULL, &ready);
        fail_call(nth);
        cl_int code = open(host.queue, 1, &counter, 1, &ready, NULL);
        enqueue_touch(host.queue, &touch, NULL, NULL);
        code = code ? code : close(host.queue, 1, &counter, 0, NULL, NULL);
        came = fail_call(0);
        finish();
        refresh();
        cl_ulong value;
        if (code == CL_SUCCESS && try_data(&host, counter, &value) == CL_SUCCESS) {
            CHECK_NEAR(value, touch.pages, 16);
            measured++;
        } else {
            CHECK(came);
            refused++;
        }
    }
    CHECK(refused > 2 && measured > 0);
}

/* A window and a trace are pending while no event's status can be had. Neither may be taken for failed. */
CASE(unanswered_statuses) {
    set_up();
    warm_up_workers(&host, &touch);
    cl_perfcounter_amd counter = new_counter(&host, SOFTWARE, PAGE_FAULTS);
    tracer tracer = new_tracer(&host, 64 << 20);
    cl_event hold = new_user_event(&host);
    CHECK_OK(clEnqueueBarrierWithWaitList(host.queue, 1, &hold, NULL));
    CHECK_OK(AMD(&host, clEnqueueBeginPerfCounterAMD)(host.queue, 1, &counter, 0, NULL, NULL));
    enqueue_touch(host.queue, &touch, NULL, NULL);
    CHECK_OK(AMD(&host, clEnqueueEndPerfCounterAMD)(host.queue, 1, &counter, 0, NULL, NULL));
    CHECK_OK(command(&tracer, BEGIN));
    CHECK_OK(command(&tracer, END));
    cl_ulong value;
    fail_statuses(1);
    /* This makes clpmu ask about every pending command. */
    CHECK_EQ(try_data(&host, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    fail_statuses(0);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    finish();
    CHECK_OK(try_data(&host, counter, &value));
    CHECK_NEAR(value, touch.pages, 16);
    clpmu_cpu_trace_header header;
    CHECK_OK(
        clEnqueueReadBuffer(host.queue, tracer.buffer, CL_TRUE, 0, sizeof header, &header, 0, NULL, NULL));
    CHECK_EQ(header.magic, CLPMU_CPU_TRACE_MAGIC);
}

/* Of four launches, the third fails by itself. */
CASE(a_launch_fails) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    void (*fail_next_launch)(void) = dlsym(dlopen(getenv("FAULTY_LAYER"), RTLD_NOW), "fail_next_launch");
    CHECK(fail_next_launch);
    toucher touch = new_toucher(&rig, "touch", 256), last = new_toucher(&rig, "touch", 256);
    warm_up(&rig, &touch);
    warm_up(&rig, &touch);
    fail_next_launch();
    enqueue_touch(rig.queue, &touch, NULL, NULL);
    enqueue_touch(rig.queue, &last, NULL, NULL);
    CHECK_OK(clFinish(rig.queue));
    printf("%d\n", touch.memory[0]);
}
