/* AMD's counter API as a client holds it: linked if LINKED is defined, else looked up by name. */
#ifndef AMD_H
#define AMD_H

#include "rig.h"

#include <clpmu_cl.h>

enum { HARDWARE = 0x1000, SOFTWARE = 0x1001, CYCLES = 0, TASK_CLOCK = 1, PAGE_FAULTS = 2, MINOR_FAULTS = 5 };

#ifdef LINKED
#define AMD(rig, name) ((void)(rig), name)
#else
#define AMD(rig, name) ((__typeof__(name) *)look_up(rig, #name))

static inline void *look_up(const rig *rig, const char *name) {
    void *address = clGetExtensionFunctionAddressForPlatform(rig->platform, name);
    CHECK(address);
    return address;
}
#endif

static inline cl_perfcounter_amd new_counter(const rig *rig, cl_ulong block, cl_ulong event) {
    cl_perfcounter_property properties[] = {CL_PERFCOUNTER_GPU_BLOCK_INDEX, block,
                                            CL_PERFCOUNTER_GPU_EVENT_INDEX, event, CL_PERFCOUNTER_NONE};
    cl_int error = 1;
    cl_perfcounter_amd counter = AMD(rig, clCreatePerfCounterAMD)(rig->device, properties, &error);
    CHECK_OK(error);
    return counter;
}

static inline void begin(const rig *rig, cl_uint count, cl_perfcounter_amd *counters) {
    CHECK_OK(AMD(rig, clEnqueueBeginPerfCounterAMD)(rig->queue, count, counters, 0, NULL, NULL));
}

static inline void end(const rig *rig, cl_uint count, cl_perfcounter_amd *counters) {
    CHECK_OK(AMD(rig, clEnqueueEndPerfCounterAMD)(rig->queue, count, counters, 0, NULL, NULL));
}

static inline cl_int try_data(const rig *rig, cl_perfcounter_amd counter, cl_ulong *value) {
    return AMD(rig, clGetPerfCounterInfoAMD)(counter, CL_PERFCOUNTER_DATA, sizeof *value, value, NULL);
}

static inline cl_ulong data(const rig *rig, cl_perfcounter_amd counter) {
    cl_ulong value;
    CHECK_OK(try_data(rig, counter, &value));
    return value;
}

/* Valid until the calling thread's next call. */
static inline const char *text(const rig *rig, cl_perfcounter_amd counter, cl_perfcounter_info name) {
    static __thread char answer[256];
    CHECK_OK(AMD(rig, clGetPerfCounterInfoAMD)(counter, name, sizeof answer, answer, NULL));
    return answer;
}

#endif
