/* What must hold by every route into a program. Built once linked and once with look-ups. */
#include "amd.h"

/* The measured kernel runs between two larger ones, with the queue live or held back at first. */
static void measure_between_noise(cl_command_queue_properties properties) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, properties);
    toucher before = new_toucher(&rig, "noise", 1024), after = new_toucher(&rig, "noise", 1024);
    toucher measured = new_toucher(&rig, "touch", 256);
    cl_perfcounter_amd faults = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    warm_up_workers(&rig, &before);
    warm_up(&rig, &measured);
    /* Oclgrind runs commands inside clFlush and clFinish, so nothing can be held back. */
    int can_hold = !platform_is(&rig, "Oclgrind");
    for (int round = 0; round < (can_hold ? 40 : 4); round++) {
        cl_event hold = can_hold && round % 2 ? new_user_event(&rig) : NULL;
        enqueue_touch(rig.queue, &before, hold ? &hold : NULL, NULL);
        begin(&rig, 1, &faults);
        enqueue_touch(rig.queue, &measured, NULL, NULL);
        end(&rig, 1, &faults);
        enqueue_touch(rig.queue, &after, NULL, NULL);
        if (hold) {
            CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
            CHECK_OK(clReleaseEvent(hold));
        }
        CHECK_OK(clFinish(rig.queue));
        /* The first round also faults in the runtime's code for our commands. */
        if (round > 0)
            CHECK_NEAR(data(&rig, faults), 256, rig.tolerance);
        CHECK_TEXT(text(&rig, faults, CL_PERFCOUNTER_STATUS_CLPMU), "exact");
        refresh_pages(before.memory, before.pages);
        refresh_pages(measured.memory, measured.pages);
        refresh_pages(after.memory, after.pages);
    }
}

CASE(in_order_window_is_exact) {
    measure_between_noise(0);
}

CASE(out_of_order_window_is_exact) {
    measure_between_noise(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

static cl_uint event_info(cl_event event, cl_event_info name) {
    cl_uint value;
    CHECK_OK(clGetEventInfo(event, name, sizeof value, &value, NULL));
    return value;
}

CASE(events_have_amds_command_type) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_amd clock = new_counter(&rig, SOFTWARE, TASK_CLOCK);
    /* Enough rounds for the runtime to reuse the addresses of released events. */
    for (int round = 0; round < 200; round++) {
        cl_event events[3];
        CHECK_OK(AMD(&rig, clEnqueueBeginPerfCounterAMD)(rig.queue, 1, &clock, 0, NULL, &events[0]));
        CHECK_OK(clEnqueueMarkerWithWaitList(rig.queue, 0, NULL, &events[1]));
        CHECK_OK(AMD(&rig, clEnqueueEndPerfCounterAMD)(rig.queue, 1, &clock, 0, NULL, &events[2]));
        CHECK_OK(clWaitForEvents(1, &events[2]));
        data(&rig, clock);
        for (int i = 0; i < 3; i++) {
            CHECK_EQ(event_info(events[i], CL_EVENT_COMMAND_TYPE) == 1, i != 1);
            CHECK_OK(clReleaseEvent(events[i]));
        }
    }
}

CASE(both_lookups_serve_every_function) {
    const char *names[] = {"clCreatePerfCounterAMD",     "clRetainPerfCounterAMD",
                           "clReleasePerfCounterAMD",    "clEnqueueBeginPerfCounterAMD",
                           "clEnqueueEndPerfCounterAMD", "clGetPerfCounterInfoAMD",
                           "clGetPerfCounterInfo",       "clSetDeviceClockModeAMD"};
    void *first_call = clGetExtensionFunctionAddress(names[0]);
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    CHECK(first_call == (void *)AMD(&rig, clCreatePerfCounterAMD));
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        CHECK(clGetExtensionFunctionAddress(names[i]));
        CHECK(clGetExtensionFunctionAddress(names[i]) ==
              clGetExtensionFunctionAddressForPlatform(rig.platform, names[i]));
    }
    CHECK(!clGetExtensionFunctionAddressForPlatform(rig.platform, "clNoSuchFunctionAMD"));
}
