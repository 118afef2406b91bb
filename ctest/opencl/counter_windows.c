/* Sets, lifetimes and wait lists. */
#include "amd.h"

#include <string.h>
#include <unistd.h>

static rig rig_with(toucher *toucher, size_t pages) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    *toucher = new_toucher(&rig, "touch", pages);
    cl_perfcounter_amd counter = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    begin(&rig, 1, &counter);
    warm_up_workers(&rig, toucher);
    end(&rig, 1, &counter);
    CHECK_OK(clFinish(rig.queue));
    CHECK_OK(clReleasePerfCounterAMD(counter));
    return rig;
}

static void touch_fresh(const rig *rig, const toucher *toucher) {
    CHECK_OK(clFinish(rig->queue));
    refresh_pages(toucher->memory, toucher->pages);
    enqueue_touch(rig->queue, toucher, NULL, NULL);
}

static void need_held_queues(const rig *rig) {
    if (platform_is(rig, "Oclgrind"))
        skip("Oclgrind cannot flush a queue that waits for a user event");
}

CASE(many_counters_share_one_set_and_one_read) {
    toucher touch;
    rig rig = rig_with(&touch, 256);
    const cl_ulong events[] = {PAGE_FAULTS, TASK_CLOCK, MINOR_FAULTS};
    cl_perfcounter_amd counters[120];
    int idle = count_descriptors();
    for (int i = 0; i < 120; i++)
        counters[i] = new_counter(&rig, SOFTWARE, events[i % 3]);
    CHECK_EQ(count_descriptors(), idle);
    begin(&rig, 120, counters);
    CHECK(count_descriptors() > idle && count_descriptors() <= idle + 3 * count_threads());
    touch_fresh(&rig, &touch);
    end(&rig, 120, counters);
    CHECK_OK(clFinish(rig.queue));
    CHECK_NEAR(data(&rig, counters[0]), 256, rig.tolerance);
    CHECK(data(&rig, counters[1]) > 0);
    for (int i = 0; i < 120; i++)
        CHECK_EQ(data(&rig, counters[i]), data(&rig, counters[i % 3]));
    for (int i = 0; i < 120; i++) {
        CHECK(count_descriptors() > idle);
        CHECK_OK(clReleasePerfCounterAMD(counters[i * 7 % 120]));
    }
    CHECK_EQ(count_descriptors(), idle);
}

CASE(results_survive_later_windows) {
    toucher touch;
    rig rig = rig_with(&touch, 256);
    cl_perfcounter_amd counters[3];
    for (int pass = 0; pass < 3; pass++) {
        counters[pass] = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
        begin(&rig, 1, &counters[pass]);
        for (int launch = 0; launch <= pass; launch++)
            touch_fresh(&rig, &touch);
        end(&rig, 1, &counters[pass]);
    }
    CHECK_OK(clFinish(rig.queue));
    for (int pass = 0; pass < 3; pass++)
        CHECK_NEAR(data(&rig, counters[pass]), 256 * (pass + 1), rig.tolerance * (pass + 1));
}

CASE(counters_begun_together_can_end_apart_or_start_again) {
    toucher touch;
    rig rig = rig_with(&touch, 256);
    cl_perfcounter_amd counters[3];
    for (int i = 0; i < 3; i++)
        counters[i] = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    begin(&rig, 3, counters);
    touch_fresh(&rig, &touch);
    end(&rig, 1, &counters[0]);
    begin(&rig, 1, &counters[2]);
    touch_fresh(&rig, &touch);
    end(&rig, 2, &counters[1]);
    CHECK_OK(clFinish(rig.queue));
    CHECK_NEAR(data(&rig, counters[0]), 256, rig.tolerance);
    CHECK_NEAR(data(&rig, counters[1]), 512, 2 * rig.tolerance);
    CHECK_NEAR(data(&rig, counters[2]), 256, rig.tolerance);
}

CASE(commands_wait_for_their_lists_and_the_caller_does_not) {
    toucher touch;
    rig rig = rig_with(&touch, 256);
    need_held_queues(&rig);
    cl_perfcounter_amd counter = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    cl_event holds[] = {new_user_event(&rig), new_user_event(&rig)}, begun, ended;
    CHECK_OK(clEnqueueBeginPerfCounterAMD(rig.queue, 1, &counter, 1, &holds[0], &begun));
    enqueue_touch(rig.queue, &touch, NULL, NULL);
    CHECK_OK(clFlush(rig.queue));
    CHECK_OK(clEnqueueEndPerfCounterAMD(rig.queue, 1, &counter, 1, &holds[1], &ended));
    CHECK_OK(clFlush(rig.queue));
    usleep(20000);
    CHECK(event_status(begun) > CL_COMPLETE);
    CHECK_OK(clSetUserEventStatus(holds[0], CL_COMPLETE));
    CHECK_OK(clWaitForEvents(1, &begun));
    usleep(20000);
    cl_ulong value;
    CHECK_EQ(try_data(&rig, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK_OK(clSetUserEventStatus(holds[1], CL_COMPLETE));
    CHECK_OK(clWaitForEvents(1, &ended));
    CHECK_NEAR(data(&rig, counter), 256, rig.tolerance);
}

CASE(counters_can_be_released_while_queued) {
    toucher touch;
    rig rig = rig_with(&touch, 256);
    need_held_queues(&rig);
    int idle = count_descriptors();
    cl_perfcounter_amd counters[] = {new_counter(&rig, SOFTWARE, TASK_CLOCK),
                                     new_counter(&rig, SOFTWARE, PAGE_FAULTS)};
    cl_event hold = new_user_event(&rig);
    CHECK_OK(clEnqueueBeginPerfCounterAMD(rig.queue, 2, counters, 1, &hold, NULL));
    enqueue_touch(rig.queue, &touch, NULL, NULL);
    end(&rig, 2, counters);
    CHECK_OK(clReleasePerfCounterAMD(counters[1]));
    CHECK_OK(clReleasePerfCounterAMD(counters[0]));
    CHECK(count_descriptors() > idle);
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(rig.queue));
    CHECK_EQ(count_descriptors(), idle);
}

CASE(a_user_without_privileges_gets_counts_and_no_false_zero) {
    toucher touch;
    rig rig = rig_with(&touch, 256);
    drop_privileges();
    cl_int error;
    cl_perfcounter_amd counter = clCreatePerfCounterByNameCLPMU(rig.device, "page-faults", &error);
    if (!counter && strstr(clpmu_last_error(), "forbids all counting"))
        skip(clpmu_last_error());
    CHECK_OK(error);
    begin(&rig, 1, &counter);
    touch_fresh(&rig, &touch);
    end(&rig, 1, &counter);
    CHECK_OK(clFinish(rig.queue));
    CHECK_NEAR(data(&rig, counter), 256, rig.tolerance);

    cl_perfcounter_amd switches = clCreatePerfCounterByNameCLPMU(rig.device, "context-switches", &error);
    if (!switches) {
        CHECK_TEXT(clpmu_last_error(), "perf_event_paranoid=1");
        return;
    }
    begin(&rig, 1, &switches);
    CHECK_OK(clFinish(rig.queue));
    usleep(1000);
    touch_fresh(&rig, &touch);
    CHECK_OK(clFinish(rig.queue));
    usleep(1000);
    end(&rig, 1, &switches);
    CHECK_OK(clFinish(rig.queue));
    CHECK(data(&rig, switches) > 0);
}
