/* The native API on OpenCL's devices and queues. */
#include "amd.h"

#include <unistd.h>

static clpmu_group *fault_group(clpmu_device *device) {
    const char *name = "page-faults";
    clpmu_group *group;
    CHECK_OK(clpmu_group_create(device, &name, 1, &group));
    CHECK_OK(clpmu_device_release(device));
    return group;
}

static clpmu_value result_of(clpmu_group *group) {
    clpmu_value value = {.struct_size = sizeof value};
    CHECK_OK(clpmu_group_wait(group, 60000000000));
    CHECK_OK(clpmu_group_read(group, 0, &value));
    return value;
}

CASE(a_group_counts_in_queue_order) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    toucher before = new_toucher(&rig, "noise", 1024), measured = new_toucher(&rig, "touch", 256);
    clpmu_device *device;
    clpmu_queue *queue;
    CHECK_OK(clpmu_cl_device_open(rig.device, &device));
    CHECK_OK(clpmu_cl_queue_open(rig.queue, &queue));
    clpmu_group *group = fault_group(device);
    warm_up_workers(&rig, &before);
    warm_up(&rig, &measured);
    for (int round = 0; round < 4; round++) {
        enqueue_touch(rig.queue, &before, NULL, NULL);
        CHECK_OK(clpmu_group_begin(group, queue));
        enqueue_touch(rig.queue, &measured, NULL, NULL);
        CHECK_OK(clpmu_group_end(group, queue));
        clpmu_value value = result_of(group);
        CHECK_EQ(value.status, CLPMU_STATUS_EXACT);
        /* The first round also faults in the runtime's code for our commands. */
        if (round > 0)
            CHECK_NEAR(value.count, 256, rig.tolerance);
        refresh_pages(before.memory, before.pages);
        refresh_pages(measured.memory, measured.pages);
    }
}

CASE(the_bridge_keeps_its_queue_alive) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    clpmu_device *device;
    clpmu_queue *queue;
    CHECK_OK(clpmu_device_open_cpu(CLPMU_SCOPE_PROCESS, NULL, 0, &device));
    CHECK_OK(clpmu_cl_queue_open(rig.queue, &queue));
    CHECK_OK(clReleaseCommandQueue(rig.queue));
    clpmu_group *group = fault_group(device);
    CHECK_OK(clpmu_group_begin(group, queue));
    CHECK_OK(clpmu_group_end(group, queue));
    CHECK_EQ(result_of(group).scope, CLPMU_SCOPE_PROCESS);
    CHECK_OK(clpmu_queue_release(queue));
    CHECK_EQ(clpmu_group_begin(group, queue), CLPMU_ERROR_INVALID);
}

CASE(bad_arguments_are_refused) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    clpmu_device *device;
    clpmu_queue *queue;
    int32_t own = getpid(), stranger = getppid();
    CHECK_EQ(clpmu_cl_device_open(NULL, &device), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_device_open(rig.device, NULL), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_queue_open(NULL, &queue), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_queue_open(rig.queue, NULL), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_name_workers(NULL, "mine", &own, 1), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_name_workers(rig.device, NULL, &own, 1), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_name_workers(rig.device, "mine", NULL, 0), CLPMU_ERROR_INVALID);
    CHECK_EQ(clpmu_cl_name_workers(rig.device, "mine", &stranger, 1), CLPMU_ERROR_INVALID);
    CHECK_TEXT(clpmu_last_error(), "no thread of this process");
}

CASE(a_queue_that_fails_ends_the_wait) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    if (!platform_is(&rig, "Portable"))
        skip("only PoCL fails the commands that follow a failed one");
    clpmu_device *device;
    clpmu_queue *queue;
    CHECK_OK(clpmu_cl_device_open(rig.device, &device));
    CHECK_OK(clpmu_cl_queue_open(rig.queue, &queue));
    clpmu_group *group = fault_group(device);
    cl_event doomed = new_user_event(&rig), marker;
    CHECK_OK(clpmu_group_begin(group, queue));
    CHECK_OK(clEnqueueMarkerWithWaitList(rig.queue, 1, &doomed, &marker));
    CHECK_OK(clpmu_group_end(group, queue));
    CHECK_OK(clSetUserEventStatus(doomed, -1));
    CHECK_EQ(result_of(group).status, CLPMU_STATUS_LOST);
}
