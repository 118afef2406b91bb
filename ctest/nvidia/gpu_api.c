/* AMD's counter API on an NVIDIA GPU. */
#include "amd.h"
#include "workloads.h"

static cl_perfcounter_amd named(const rig *rig, const char *name) {
    cl_perfcounter_amd counter = clCreatePerfCounterByNameCLPMU(rig->device, name, NULL);
    CHECK_TEXT(counter ? "" : clpmu_last_error(), counter ? "" : "no error");
    return counter;
}

CASE(a_copy_reads_its_size) {
    const int64_t bytes = 1 << 30;
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload copy = new_copy(&rig, (size_t)bytes);
    cl_perfcounter_amd counters[] = {named(&rig, "dram__bytes_read.sum"),
                                     named(&rig, "sm__ctas_launched.sum")};
    for (int round = 0; round < 5; round++) {
        cl_event ended;
        enqueue(rig.queue, &copy);
        begin(&rig, 2, counters);
        enqueue(rig.queue, &copy);
        CHECK_OK(clEnqueueEndPerfCounterAMD(rig.queue, 2, counters, 0, NULL, &ended));
        enqueue(rig.queue, &copy);
        CHECK_OK(clWaitForEvents(1, &ended));
        CHECK_NEAR(data(&rig, counters[0]), bytes, bytes / 100);
        CHECK_EQ(data(&rig, counters[1]), copy.groups);
    }
    CHECK_TEXT(text(&rig, counters[0], CL_PERFCOUNTER_SCOPE_CLPMU), "device");
}

/* As GPUPerfAPI does it: every pass is enqueued before the first is read. */
CASE(passes_follow_each_other_in_queue_order) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    workload work = new_arithmetic(&rig, 100, 64);
    cl_perfcounter_amd passes[] = {named(&rig, "sm__ctas_launched.sum"),
                                   named(&rig, "sm__warps_launched.sum")};
    cl_event hold = new_user_event(&rig);
    CHECK_OK(clEnqueueBarrierWithWaitList(rig.queue, 1, &hold, NULL));
    for (int pass = 0; pass < 2; pass++) {
        begin(&rig, 1, &passes[pass]);
        enqueue(rig.queue, &work);
        end(&rig, 1, &passes[pass]);
    }
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(rig.queue));
    CHECK_EQ(data(&rig, passes[0]), 100);
    CHECK_EQ(data(&rig, passes[1]), 100 * GROUP_SIZE / 32);
}

CASE(numbers_lead_to_the_same_counter_and_cpu_blocks_are_refused) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    cl_ulong block, event;
    cl_perfcounter_amd groups = named(&rig, "SM__CTAS_LAUNCHED");
    CHECK_OK(clGetPerfCounterInfoAMD(groups, CL_PERFCOUNTER_GPU_BLOCK_INDEX, sizeof block, &block, NULL));
    CHECK_OK(clGetPerfCounterInfoAMD(groups, CL_PERFCOUNTER_GPU_EVENT_INDEX, sizeof event, &event, NULL));
    CHECK_TEXT(text(&rig, new_counter(&rig, block, event), CL_PERFCOUNTER_NAME_CLPMU),
               "sm__ctas_launched.sum");

    cl_perfcounter_property faults[] = {3, SOFTWARE, 5, PAGE_FAULTS, 0};
    CHECK(!clCreatePerfCounterAMD(rig.device, faults, NULL));
}

CASE(a_set_of_two_passes_is_refused_with_the_split) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    cl_perfcounter_amd counters[] = {named(&rig, "sm__inst_executed.sum"),
                                     named(&rig, "sm__ctas_launched.sum"),
                                     named(&rig, "sm__warps_launched.sum")};
    CHECK_EQ(clEnqueueBeginPerfCounterAMD(rig.queue, 3, counters, 0, NULL, NULL), CL_INVALID_OPERATION);
    CHECK_TEXT(clpmu_last_error(), "need 2 passes");
}
