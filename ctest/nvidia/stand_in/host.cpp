/* CUPTI's host half, which is the real one's unless a fault is chosen. With `null`, a pointer is missing. */
#include "faults.h"
#include "gpu.h"

#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <dlfcn.h>

namespace {

/* It is not linked, so that a symbol which a test takes out of the stand-in is not found there. */
template <typename Parameters> CUptiResult real(const char *function, Parameters *parameters) {
    static void *const cupti = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_DEEPBIND);
    if (!cupti)
        abort();
    return reinterpret_cast<CUptiResult (*)(Parameters *)>(dlsym(cupti, function))(parameters);
}

} // namespace

extern "C" {

CUptiResult cuptiGetVersion(uint32_t *version) {
    ENTER(CUptiResult);
    *version = fault("old") ? 22 : 130001;
    return CUPTI_SUCCESS;
}

/* The real call fails without a GPU, but starts the host half. */
CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *parameters) {
    real(__func__, parameters);
    ENTER(CUptiResult);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *parameters) {
    ENTER(CUptiResult);
    parameters->pChipName = lie == "null" ? nullptr : fault("old-chip") ? "GV100" : "GH100";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetSupportedChips(CUpti_Profiler_Host_GetSupportedChips_Params *parameters) {
    ENTER(CUptiResult);
    CUptiResult result = real(__func__, parameters);
    parameters->numChips = lie.bend(parameters->numChips);
    if (lie == "null")
        parameters->ppChipNames = nullptr;
    return result;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *parameters) {
    ENTER(CUptiResult);
    return lie == "null" ? CUPTI_SUCCESS : real(__func__, parameters);
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *parameters) {
    ENTER(CUptiResult);
    return real(__func__, parameters);
}

CUptiResult cuptiProfilerHostGetBaseMetrics(CUpti_Profiler_Host_GetBaseMetrics_Params *parameters) {
    ENTER(CUptiResult);
    CUptiResult result = real(__func__, parameters);
    parameters->numMetrics = lie.bend(parameters->numMetrics);
    if (lie == "null")
        parameters->ppMetricNames = nullptr;
    return result;
}

CUptiResult cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params *parameters) {
    ENTER(CUptiResult);
    return lie == "null" ? CUPTI_SUCCESS : real(__func__, parameters);
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *parameters) {
    ENTER(CUptiResult);
    return real(__func__, parameters);
}

CUptiResult cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *parameters) {
    ENTER(CUptiResult);
    CUptiResult result = real(__func__, parameters);
    parameters->configImageSize = lie.bend(parameters->configImageSize);
    return result;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *parameters) {
    ENTER(CUptiResult);
    return real(__func__, parameters);
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *parameters) {
    ENTER(CUptiResult);
    CUptiResult result = real(__func__, parameters);
    parameters->numOfPasses = lie.bend(parameters->numOfPasses);
    return result;
}
}
