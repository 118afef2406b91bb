/* A client of AMD's extension whose driver may fail. Each value must be right, or absent with a reason. */
#include "amd.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static bool works(cl_int code) {
    CHECK(code == CL_SUCCESS || (*clpmu_last_error() && !strstr(clpmu_last_error(), "a bug")));
    return code == CL_SUCCESS;
}

static bool has(const rig *rig, cl_perfcounter_amd counter, cl_ulong right) {
    cl_ulong value = 0;
    bool present = works(try_data(rig, counter, &value));
    CHECK(!present || value == right);
    return present;
}

static bool measure(const rig *rig, cl_perfcounter_amd *counters, size_t waves) {
    size_t items = waves * 64, group = 64;
    bool begun = works(clEnqueueBeginPerfCounterAMD(rig->queue, 2, counters, 0, NULL, NULL));
    cl_event ran;
    cl_kernel kernel = new_kernel(rig->program, "empty");
    CHECK_OK(clEnqueueNDRangeKernel(rig->queue, kernel, 1, NULL, &items, &group, 0, NULL, &ran));
    bool ended = begun && works(clEnqueueEndPerfCounterAMD(rig->queue, 2, counters, 0, NULL, NULL));
    CHECK_OK(clFinish(rig->queue));
    CHECK_OK(clWaitForEvents(1, &ran));
    if (!ended)
        return false;
    bool has_waves = has(rig, counters[0], waves), has_hits = has(rig, counters[1], 136);
    return has_waves && has_hits;
}

/* Prints how many of three windows have every value. */
CASE(counts) {
    rig rig = open_rig(CL_DEVICE_TYPE_GPU, 0);
    cl_int code;
    int whole = 0;
    cl_set_device_clock_mode_input_amd mode = {CL_DEVICE_CLOCK_MODE_PROFILING_AMD};
    works(clSetDeviceClockModeAMD(rig.device, mode, NULL));
    cl_perfcounter_amd counters[] = {clCreatePerfCounterByNameCLPMU(rig.device, "SQ_WAVES", &code),
                                     clCreatePerfCounterByNameCLPMU(rig.device, "TCC_HIT", &code)};
    for (size_t waves = 1; waves <= 3 && works(code); waves++)
        whole += measure(&rig, counters, waves);
    printf("%d\n", whole);
}
