/* AMD's API through clpmu, on the stand-in for AMD's runtime. Built once linked and once with look-ups. */
#include "amd.h"

#include <CL/cl_ext.h>
#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

enum { GRBM = 9, SQ = 14, WAVES = 4, IDLE_EVENT = 200, NO_EVENT = 300 };

static rig open_gpu(cl_command_queue_properties properties) {
    setenv("AQLPROFILE_READ_API", "0", 0);
    return open_rig(CL_DEVICE_TYPE_GPU, properties);
}

static const char *last_error(void) {
    void *library = dlopen("libclpmu.so.0", RTLD_NOW | RTLD_NOLOAD);
    CHECK(library);
    return ((__typeof__(clpmu_last_error) *)dlsym(library, "clpmu_last_error"))();
}

static cl_perfcounter_amd try_named(const rig *rig, const char *name, cl_int *error) {
    return AMD(rig, clCreatePerfCounterByNameCLPMU)(rig->device, name, error);
}

static void launch_waves(const rig *rig, size_t waves) {
    size_t items = waves * 64, group = 64;
    cl_kernel kernel = new_kernel(rig->program, "empty");
    CHECK_OK(clEnqueueNDRangeKernel(rig->queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL));
}

static void measure(const rig *rig, cl_uint count, cl_perfcounter_amd *counters, size_t waves) {
    launch_waves(rig, 100);
    begin(rig, count, counters);
    launch_waves(rig, waves);
    end(rig, count, counters);
    launch_waves(rig, 100);
    CHECK_OK(clFinish(rig->queue));
}

static void check_lost(const rig *rig, cl_perfcounter_amd counter, const char *reason) {
    cl_ulong value;
    CHECK_EQ(try_data(rig, counter, &value), CL_PROFILING_INFO_NOT_AVAILABLE);
    CHECK_TEXT(last_error(), reason);
}

static void check_counts(cl_command_queue_properties properties) {
    rig rig = open_gpu(properties);
    cl_perfcounter_amd counters[] = {new_counter(&rig, SQ, WAVES), new_counter(&rig, SQ, WAVES),
                                     try_named(&rig, "TCC_HIT", NULL), new_counter(&rig, 43, 20)};
    for (size_t waves = 1; waves < 20; waves++) {
        measure(&rig, 4, counters, waves);
        CHECK_EQ(data(&rig, counters[0]), waves);
        CHECK_EQ(data(&rig, counters[1]), waves);
        /* Each of the 16 instances counts its own number, from 1. */
        CHECK_EQ(data(&rig, counters[2]), 136);
        CHECK_EQ(data(&rig, counters[3]), 3);
    }
    CHECK_TEXT(text(&rig, counters[0], CL_PERFCOUNTER_NAME_CLPMU), "SQ_WAVES");
    CHECK_TEXT(text(&rig, counters[0], CL_PERFCOUNTER_SCOPE_CLPMU), "device");
}

CASE(counts_come_from_the_driver_and_none_is_doubled) {
    check_counts(0);
}

CASE(out_of_order_queue) {
    check_counts(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
}

CASE(a_true_zero_is_a_count) {
    rig rig = open_gpu(0);
    cl_perfcounter_amd idle = new_counter(&rig, SQ, IDLE_EVENT);
    measure(&rig, 1, &idle, 3);
    CHECK_EQ(data(&rig, idle), 0);
}

CASE(counters_that_were_never_read_are_lost) {
    setenv("AQLPROFILE_READ_API", "1", 1);
    rig rig = open_gpu(0);
    cl_perfcounter_amd waves = new_counter(&rig, SQ, WAVES);
    measure(&rig, 1, &waves, 3);
    check_lost(&rig, waves, "AQLPROFILE_READ_API=0");
}

CASE(a_failed_begin_is_lost_and_the_next_window_works) {
    rig rig = open_gpu(0);
    cl_perfcounter_amd counters[] = {new_counter(&rig, SQ, WAVES), new_counter(&rig, SQ, NO_EVENT)};
    measure(&rig, 2, counters, 3);
    check_lost(&rig, counters[0], "Begin with OpenCL error -59");
    measure(&rig, 1, counters, 3);
    CHECK_EQ(data(&rig, counters[0]), 3);
}

CASE(an_early_read_gives_no_junk) {
    rig rig = open_gpu(0);
    cl_perfcounter_amd waves = new_counter(&rig, SQ, WAVES);
    cl_event hold = new_user_event(&rig);
    begin(&rig, 1, &waves);
    launch_waves(&rig, 2);
    CHECK_OK(clFinish(rig.queue));
    CHECK_OK(AMD(&rig, clEnqueueEndPerfCounterAMD)(rig.queue, 1, &waves, 1, &hold, NULL));
    check_lost(&rig, waves, "has not run yet");
    CHECK_OK(clSetUserEventStatus(hold, CL_COMPLETE));
    CHECK_OK(clFinish(rig.queue));
    CHECK_EQ(data(&rig, waves), 2);
}

CASE(a_window_whose_registers_were_taken_is_lost) {
    rig rig = open_gpu(0);
    cl_perfcounter_amd outer = new_counter(&rig, SQ, WAVES), inner = new_counter(&rig, SQ, WAVES);
    begin(&rig, 1, &outer);
    measure(&rig, 1, &inner, 5);
    end(&rig, 1, &outer);
    CHECK_OK(clFinish(rig.queue));
    CHECK_EQ(data(&rig, inner), 5);
    check_lost(&rig, outer, "one window at a time");
}

CASE(what_cannot_be_counted_is_refused_at_once) {
    rig rig = open_gpu(0);
    cl_int error;
    CHECK(!try_named(&rig, "page-faults", &error) && error == CL_INVALID_VALUE);
    CHECK(!try_named(&rig, "GCEA[0]:1", &error) && error == CL_INVALID_OPERATION);
    cl_perfcounter_amd three[] = {new_counter(&rig, GRBM, 1), new_counter(&rig, GRBM, 2),
                                  new_counter(&rig, GRBM, 3)};
    CHECK_EQ(AMD(&rig, clEnqueueBeginPerfCounterAMD)(rig.queue, 3, three, 0, NULL, NULL),
             CL_INVALID_OPERATION);
    CHECK_TEXT(last_error(), "2 passes");
    /* A full block has no room for the clock that we add to other windows. */
    measure(&rig, 2, three, 1);
    CHECK_EQ(data(&rig, three[1]), 1064);
}

CASE(the_clock_mode_is_passed_on) {
    rig rig = open_gpu(0);
    cl_set_device_clock_mode_output_amd ratios;
#define SET(mode)                                                                                            \
    AMD(&rig, clSetDeviceClockModeAMD)(rig.device, (cl_set_device_clock_mode_input_amd){mode}, &ratios)
    CHECK_OK(SET(CL_DEVICE_CLOCK_MODE_PROFILING_AMD));
    CHECK(ratios.memory_clock_ratio_to_peak == 0.5f && ratios.engine_clock_ratio_to_peak == 0.75f);
    CHECK_OK(SET(CL_DEVICE_CLOCK_MODE_DEFAULT_AMD));
    CHECK(isnan(ratios.engine_clock_ratio_to_peak));
    CHECK_EQ(SET(CL_DEVICE_CLOCK_MODE_MINIMUMENGINE_AMD), CL_INVALID_OPERATION);
}

CASE(thread_trace_is_refused) {
    rig rig = open_gpu(0);
    cl_bool supported = CL_TRUE;
    cl_int error;
    CHECK_OK(clGetDeviceInfo(rig.device, CL_DEVICE_THREAD_TRACE_SUPPORTED_AMD, sizeof supported, &supported,
                             NULL));
    CHECK(!supported && !AMD(&rig, clCreateThreadTraceAMD)(rig.device, &error) &&
          error == CL_INVALID_OPERATION);
    CHECK_TEXT(last_error(), "no thread trace");
}

CASE(a_driver_that_offers_our_own_functions_is_not_called) {
    setenv("STAND_IN_EMBEDS", "1", 1);
    rig rig = open_gpu(0);
    cl_int error;
    CHECK(!try_named(&rig, "SQ_WAVES", &error) && error == CL_INVALID_OPERATION);
    CHECK_TEXT(last_error(), "no counters of its own");
}
