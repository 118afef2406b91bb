/* The native API on an NVIDIA GPU. OpenCL only gives it work, and clpmu is not told of the queue. */
#include "workloads.h"

#include <clpmu.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

static rig host;

/* OpenCL's GPU, which must be listed exactly once. */
static clpmu_device *listed_gpu(void) {
    host = open_rig(CL_DEVICE_TYPE_GPU, 0);
    char name[256];
    CHECK_OK(clGetDeviceInfo(host.device, CL_DEVICE_NAME, sizeof name, name, NULL));
    clpmu_device *devices[32], *found = NULL;
    size_t count;
    CHECK_OK(clpmu_device_list(devices, 32, &count));
    for (size_t index = 0; index < count && index < 32; index++) {
        clpmu_device_info info = {.struct_size = sizeof info};
        CHECK_OK(clpmu_device_describe(devices[index], &info));
        if (strcmp(info.name, name) == 0) {
            CHECK(!found);
            found = devices[index];
        }
    }
    CHECK(found);
    return found;
}

static clpmu_value exact(const clpmu_group *group, size_t index) {
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_OK(clpmu_group_read(group, index, &value));
    CHECK_TEXT(value.reason ? value.reason : "no reason", "no reason");
    CHECK_EQ(value.status, CLPMU_STATUS_EXACT);
    return value;
}

static void measure(clpmu_group *group, const workload *work, useconds_t idle_us) {
    CHECK_OK(clpmu_group_begin(group, NULL));
    enqueue(host.queue, work);
    CHECK_OK(clFinish(host.queue));
    usleep(idle_us);
    CHECK_OK(clpmu_group_end(group, NULL));
}

CASE(extremes_come_straight_from_the_window) {
    const char *names[] = {"sm__ctas_launched.max", "sm__ctas_launched.sum"};
    clpmu_group *group;
    CHECK_OK(clpmu_group_create(listed_gpu(), names, 2, &group));
    workload work = new_arithmetic(&host, 1, 64);
    measure(group, &work, 0);
    CHECK_EQ(exact(group, 0).count, 1);
    CHECK_EQ(exact(group, 1).count, 1);
}

/* These two counters write records in the middle of a sample, and the inner windows use up several images. */
CASE(a_window_loses_nothing_to_those_that_begin_and_end_in_it) {
    const char *names[] = {"sm__ctas_launched.sum", "sm__inst_executed.sum"};
    const uint64_t launches = 200, groups = (uint64_t)case_argument(0, USUAL_GROUPS);
    clpmu_device *gpu = listed_gpu();
    clpmu_group *outer, *inner;
    CHECK_OK(clpmu_group_create(gpu, names, 2, &outer));
    CHECK_OK(clpmu_group_create(gpu, names, 2, &inner));
    workload work = new_arithmetic(&host, groups, (cl_uint)case_argument(1, 30 * USUAL_ROUNDS));
    measure(inner, &work, 0);
    measure(inner, &work, 0);
    const uint64_t instructions = exact(inner, 1).count;
    uint64_t seen_inside = 0;
    CHECK_OK(clpmu_group_begin(outer, NULL));
    for (uint64_t launch = 0; launch < launches; launch++) {
        CHECK_OK(clpmu_group_begin(inner, NULL));
        enqueue(host.queue, &work);
        CHECK_OK(clFlush(host.queue));
        CHECK_OK(clpmu_group_end(inner, NULL));
        seen_inside += exact(inner, 0).count;
    }
    CHECK_OK(clFinish(host.queue));
    CHECK_OK(clpmu_group_end(outer, NULL));
    CHECK_EQ(exact(outer, 0).count, launches * groups);
    CHECK_EQ(exact(outer, 1).count, launches * instructions);
    CHECK(instructions > 0 && seen_inside <= launches * groups);
}

/* In one pass of several no sample is ever complete, and the inner windows use up several images. */
CASE(a_pass_loses_nothing_to_the_windows_inside_it) {
    const char *names[] = {"smsp__thread_inst_executed.sum", "sm__inst_executed.sum",
                           "gr__ctas_launched.sum"};
    enum { INNER = 40 };
    clpmu_device *gpu = listed_gpu();
    clpmu_group *outer, *inner[INNER];
    CHECK_OK(clpmu_group_create_in_passes(gpu, names, 3, &outer));
    for (size_t index = 0; index < INNER; index++)
        CHECK_OK(clpmu_group_create_in_passes(gpu, names, 3, &inner[index]));
    size_t passes;
    CHECK_OK(clpmu_group_passes(outer, &passes));
    workload work = new_arithmetic(&host, 20, 4096);
    for (size_t pass = 0; pass < passes; pass++) {
        CHECK_OK(clpmu_group_begin(outer, NULL));
        for (size_t index = 0; index < INNER; index++)
            measure(inner[index], &work, 0);
        CHECK_OK(clpmu_group_end(outer, NULL));
    }
    for (size_t index = 0; index < INNER; index++) {
        CHECK_EQ(exact(inner[index], 0).count, 32 * exact(inner[index], 1).count);
        CHECK_EQ(exact(inner[index], 2).count, work.groups);
    }
    for (size_t counter = 0; counter < 3; counter++) {
        uint64_t inside = 0;
        for (size_t index = 0; index < INNER; index++)
            inside += exact(inner[index], counter).count;
        CHECK(inside > 0);
        CHECK_EQ(exact(outer, counter).count, inside);
    }
}

CASE(passes_inside_one_run_give_one_result) {
    const char *names[] = {"smsp__thread_inst_executed.sum", "sm__inst_executed.sum", "gr__ctas_launched.sum",
                           "sm__cycles_elapsed.avg.per_second"};
    clpmu_device *gpu = listed_gpu();
    clpmu_group *group, *clock;
    CHECK_EQ(clpmu_group_create(gpu, names, 1, &group), CLPMU_ERROR_UNAVAILABLE);
    CHECK_TEXT(clpmu_last_error(), "needs 2 passes");
    CHECK_OK(clpmu_group_create_in_passes(gpu, &names[3], 1, &clock));
    CHECK_OK(clpmu_group_create_in_passes(gpu, names, 4, &group));
    size_t passes;
    CHECK(clpmu_group_passes(clock, &passes) == CLPMU_OK && passes == 1);
    CHECK(clpmu_group_passes(group, &passes) == CLPMU_OK && passes > 1);
    workload work = new_arithmetic(&host, 1, 4096);
    measure(clock, &work, 0);
    for (work.groups = 20; work.groups <= 40; work.groups += 20) {
        for (size_t pass = 0; pass < passes; pass++) {
            CHECK(pass == 0 || clpmu_group_poll(group) == CLPMU_ERROR_STATE);
            /* The cycles and the time are counted in different passes, so these must not need equal lengths.
             */
            measure(group, &work, (useconds_t)(20000 * pass));
        }
        /* No warp diverges, so each instruction is run by 32 threads. */
        CHECK_EQ(exact(group, 0).count, 32 * exact(group, 1).count);
        CHECK_EQ(exact(group, 2).count, work.groups);
        CHECK(fabs(exact(group, 3).real / exact(clock, 0).real - 1) < 0.02);
    }
}
