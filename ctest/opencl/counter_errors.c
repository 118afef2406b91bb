/* AMD's codes, in AMD's order. */
#include "amd.h"

#include <math.h>
#include <string.h>

static cl_int creation_error(cl_device_id device, cl_perfcounter_property *properties) {
    cl_int error = 12345;
    cl_perfcounter_amd counter = clCreatePerfCounterAMD(device, properties, &error);
    CHECK_EQ(counter == NULL, error != CL_SUCCESS);
    return error;
}

static cl_ulong number(cl_perfcounter_amd counter, cl_perfcounter_info name) {
    cl_ulong value = ~0ull;
    CHECK_OK(clGetPerfCounterInfo(counter, name, sizeof value, &value, NULL));
    return value;
}

CASE(create_always_writes_its_error) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_property bad_key[] = {CL_PERFCOUNTER_LAST, 0, 0}, amd_block[] = {3, 14, 5, 4, 0};
    cl_perfcounter_property wide_event[] = {3, SOFTWARE, 5, (1ull << 32) + PAGE_FAULTS, 0};
    CHECK_EQ(creation_error(NULL, NULL), CL_INVALID_DEVICE);
    CHECK_EQ(creation_error(rig.device, NULL), CL_INVALID_VALUE);
    CHECK_EQ(creation_error(rig.device, bad_key), CL_INVALID_VALUE);
    CHECK_EQ(creation_error(rig.device, wide_event), CL_INVALID_VALUE);
    CHECK_EQ(creation_error(rig.device, amd_block), CL_INVALID_VALUE);
    CHECK_TEXT(clpmu_last_error(), "block 0xe, event 0x4");
    CHECK(!clCreatePerfCounterAMD(rig.device, amd_block, NULL));
    CHECK(!clCreatePerfCounterByNameCLPMU(rig.device, "page-fault", NULL));
    CHECK_TEXT(clpmu_last_error(), "did you mean page-faults");
}

CASE(a_missing_pmu_is_refused_at_once) {
    if (has_hardware_event(CYCLES))
        skip("this machine has a PMU");
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_property cycles[] = {3, HARDWARE, 5, CYCLES, 0};
    CHECK_EQ(creation_error(rig.device, cycles), CL_INVALID_OPERATION);
    CHECK_TEXT(clpmu_last_error(), "no hardware PMU");
}

CASE(properties_can_be_read_at_any_time) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    /* Any order, the last duplicate wins, and keys 1 and 2 are ignored. */
    cl_perfcounter_property properties[] = {5, 9, 4, 7, 1, 1, 2, 2, 3, SOFTWARE, 5, PAGE_FAULTS, 0};
    cl_perfcounter_amd counter = clCreatePerfCounterAMD(rig.device, properties, NULL);
    CHECK_EQ(number(counter, CL_PERFCOUNTER_GPU_BLOCK_INDEX), SOFTWARE);
    CHECK_EQ(number(counter, CL_PERFCOUNTER_GPU_COUNTER_INDEX), 7);
    CHECK_EQ(number(counter, CL_PERFCOUNTER_GPU_EVENT_INDEX), PAGE_FAULTS);
    CHECK_TEXT(text(&rig, counter, CL_PERFCOUNTER_NAME_CLPMU), "page-faults");
    CHECK_OK(clRetainPerfCounterAMD(counter));
    /* The answer has 32 bits, so this also shows that the tail is zeroed. */
    CHECK_EQ(number(counter, CL_PERFCOUNTER_REFERENCE_COUNT), 2);

    size_t size = 0;
    cl_uint small;
    CHECK_OK(clGetPerfCounterInfoAMD(counter, CL_PERFCOUNTER_REFERENCE_COUNT, 0, NULL, &size));
    CHECK_EQ(size, 4);
    CHECK_EQ(clGetPerfCounterInfoAMD(counter, 3, sizeof small, &small, &size), CL_INVALID_VALUE);
    CHECK_EQ(size, 8);
    CHECK_EQ(clGetPerfCounterInfoAMD(counter, CL_PERFCOUNTER_LAST, 0, NULL, NULL), CL_INVALID_VALUE);
}

CASE(data_is_refused_until_the_window_has_closed) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_amd counter = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    cl_ulong value = 99;
    CHECK_EQ(try_data(&rig, counter, &value), CL_INVALID_OPERATION);
    CHECK_EQ(clEnqueueEndPerfCounterAMD(rig.queue, 1, &counter, 0, NULL, NULL), CL_INVALID_OPERATION);
    for (int round = 0; round < 2; round++) {
        begin(&rig, 1, &counter);
        CHECK_OK(clFinish(rig.queue));
        CHECK_EQ(try_data(&rig, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
        CHECK_EQ(value, 99);
        end(&rig, 1, &counter);
        CHECK_OK(clFinish(rig.queue));
        CHECK_EQ(data(&rig, counter), data(&rig, counter));
    }
    CHECK_EQ(clEnqueueEndPerfCounterAMD(rig.queue, 1, &counter, 0, NULL, NULL), CL_INVALID_OPERATION);
}

CASE(bad_handles_are_never_dereferenced) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_amd released = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    CHECK_OK(clReleasePerfCounterAMD(released));
    cl_perfcounter_amd live = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    cl_perfcounter_amd bad[] = {NULL, released, (cl_perfcounter_amd)8, (cl_perfcounter_amd)rig.queue};
    for (int i = 0; i < 4; i++) {
        cl_perfcounter_amd pair[] = {live, bad[i]};
        CHECK_EQ(clRetainPerfCounterAMD(bad[i]), CL_INVALID_OPERATION);
        CHECK_EQ(clReleasePerfCounterAMD(bad[i]), CL_INVALID_OPERATION);
        CHECK_EQ(clGetPerfCounterInfoAMD(bad[i], 1, 0, NULL, NULL), CL_INVALID_OPERATION);
        CHECK_EQ(clEnqueueBeginPerfCounterAMD(rig.queue, 2, pair, 0, NULL, NULL), CL_INVALID_OPERATION);
        CHECK_EQ(clEnqueueEndPerfCounterAMD(rig.queue, 2, pair, 0, NULL, NULL), CL_INVALID_OPERATION);
    }
    cl_ulong value;
    CHECK_EQ(try_data(&rig, live, &value), CL_INVALID_OPERATION);
}

CASE(enqueue_checks_come_in_order) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0), other = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_perfcounter_amd counter = new_counter(&rig, SOFTWARE, PAGE_FAULTS);
    cl_event null_event = NULL, foreign = new_user_event(&other);
    __typeof__(clEnqueueEndPerfCounterAMD) *commands[] = {clEnqueueBeginPerfCounterAMD,
                                                          clEnqueueEndPerfCounterAMD};
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(commands[i](NULL, 0, NULL, 1, NULL, NULL), CL_INVALID_COMMAND_QUEUE);
        CHECK_EQ(commands[i](rig.queue, 0, &counter, 1, NULL, NULL), CL_INVALID_OPERATION);
        CHECK_EQ(commands[i](rig.queue, 1, NULL, 1, NULL, NULL), CL_INVALID_OPERATION);
        CHECK_EQ(commands[i](rig.queue, 1, &counter, 1, NULL, NULL), CL_INVALID_EVENT_WAIT_LIST);
        CHECK_EQ(commands[i](rig.queue, 1, &counter, 0, &foreign, NULL), CL_INVALID_EVENT_WAIT_LIST);
        CHECK_EQ(commands[i](rig.queue, 1, &counter, 1, &null_event, NULL), CL_INVALID_EVENT_WAIT_LIST);
        CHECK_EQ(commands[i](rig.queue, 1, &counter, 1, &foreign, NULL), CL_INVALID_CONTEXT);
    }
}

CASE(clock_mode_changes_nothing_and_invents_nothing) {
    rig rig = open_rig(CL_DEVICE_TYPE_CPU, 0);
    cl_set_device_clock_mode_input_amd peak = {CL_DEVICE_CLOCK_MODE_PEAK_AMD}, bad = {8};
    cl_set_device_clock_mode_output_amd ratios = {1, 1};
    CHECK_EQ(clSetDeviceClockModeAMD(NULL, bad, NULL), CL_INVALID_DEVICE);
    CHECK_EQ(clSetDeviceClockModeAMD(rig.device, bad, NULL), CL_INVALID_VALUE);
    CHECK_OK(clSetDeviceClockModeAMD(rig.device, peak, NULL));
    CHECK_OK(clSetDeviceClockModeAMD(rig.device, peak, &ratios));
    CHECK(isnan(ratios.engine_clock_ratio_to_peak) && isnan(ratios.memory_clock_ratio_to_peak));
}
