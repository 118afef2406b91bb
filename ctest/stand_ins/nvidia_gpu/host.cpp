/* CUPTI's host half, which is the real one's unless a fault is chosen. With `null`, a pointer is missing. */
#include "faults.h"
#include "image.h"

#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <mutex>
#include <set>

namespace {

/* It is not linked, so that a symbol which a test takes out of the stand-in is not found there. */
template <typename Parameters> CUptiResult real(const char *function, Parameters *parameters) {
    static void *const cupti = dlopen("libcupti.so.13", RTLD_LAZY | RTLD_DEEPBIND);
    if (!cupti)
        abort();
    return reinterpret_cast<CUptiResult (*)(Parameters *)>(dlsym(cupti, function))(parameters);
}

/* The host objects that were given the availability image. Never destroyed, as calls come during exit. */
std::mutex &guard = *new std::mutex;
std::set<const void *> &limited_hosts = *new std::set<const void *>;

} // namespace

size_t passes_of(const uint8_t *configuration, size_t size) {
    CUpti_Profiler_Host_GetNumOfPasses_Params query = {};
    query.structSize = CUpti_Profiler_Host_GetNumOfPasses_Params_STRUCT_SIZE;
    query.pConfigImage = const_cast<uint8_t *>(configuration);
    query.configImageSize = size;
    require(real("cuptiProfilerHostGetNumOfPasses", &query) == CUPTI_SUCCESS);
    return query.numOfPasses ? query.numOfPasses : 1;
}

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
    const char *chosen = getenv("STAND_IN_CHIP");
    parameters->pChipName = lie == "null" ? nullptr : fault("old-chip") ? "GV100" : chosen ? chosen : "GH100";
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
    if (lie == "null")
        return CUPTI_SUCCESS;
    /* As CUPTI does from 13.2 on, when it is given the older structure. */
    memset(parameters + 1, 0, sizeof(void *));
    const uint8_t *availability = parameters->pCounterAvailabilityImage;
    require(!availability || memcmp(availability, AVAILABILITY, sizeof AVAILABILITY) == 0);
    parameters->pCounterAvailabilityImage = nullptr;
    CUptiResult result = real(__func__, parameters);
    std::lock_guard<std::mutex> held(guard);
    limited_hosts.erase(parameters->pHostObject);
    if (availability)
        limited_hosts.insert(parameters->pHostObject);
    return result;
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
    std::lock_guard<std::mutex> held(guard);
    for (size_t index = 0; index < parameters->numMetrics; index++)
        if (limited_hosts.count(parameters->pHostObject) && strstr(parameters->ppMetricNames[index], "nvlrx"))
            return CUPTI_ERROR_UNKNOWN;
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
