/* CUPTI's sampler. The host half is not here: this library links the real one for it. */
#include "gpu.h"

#include <algorithm>
#include <ctime>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_target.h>
#include <dlfcn.h>

namespace {

/* Like the real one's, these stamps are on a clock of their own. */
const uint64_t EPOCH = 1700000000000000000u;

struct record {
    uint64_t start, end;
    activity done;
};

struct header {
    size_t capacity, completed, populated;
};

uint64_t interval, next_start, counted_until;
size_t next_capacity;
bool enabled;

uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return uint64_t(time.tv_sec) * 1000000000u + uint64_t(time.tv_nsec);
}

header *header_of(const uint8_t *image) {
    return reinterpret_cast<header *>(const_cast<uint8_t *>(image));
}

record *records_of(const uint8_t *image) {
    return reinterpret_cast<record *>(header_of(image) + 1);
}

void count_into(record &sample, uint64_t until) {
    activity more = activity_between(counted_until, until);
    sample.done.dispatches += more.dispatches;
    sample.done.busy_ns += more.busy_ns;
    sample.done.groups += more.groups;
    counted_until = until;
}

} // namespace

extern "C" {

CUptiResult cuptiGetVersion(uint32_t *version) {
    *version = fault("old") ? 22 : 130001;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiGetTimestamp(uint64_t *stamp) {
    *stamp = EPOCH + now();
    return CUPTI_SUCCESS;
}

/* The real call fails without a GPU, but starts the host half. */
CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *parameters) {
    reinterpret_cast<decltype(&cuptiProfilerInitialize)>(dlsym(RTLD_NEXT, "cuptiProfilerInitialize"))(
        parameters);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *parameters) {
    parameters->pChipName = fault("old-chip") ? "GV100" : "GH100";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *parameters) {
    if (fault("no-permission"))
        return CUPTI_ERROR_INSUFFICIENT_PRIVILEGES;
    if (enabled || parameters->deviceIndex != 1)
        return CUPTI_ERROR_INVALID_OPERATION;
    enabled = true;
    parameters->pPmSamplingObject = reinterpret_cast<CUpti_PmSampling_Object *>(&enabled);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *) {
    enabled = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *parameters) {
    interval = parameters->samplingInterval;
    return fault("busy") ? CUPTI_ERROR_HARDWARE_BUSY : CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *) {
    counted_until = next_start = now();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *) {
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *parameters) {
    next_capacity = parameters->maxSamples;
    parameters->counterDataSize = sizeof(header) + next_capacity * sizeof(record);
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingCounterDataImageInitialize(CUpti_PmSampling_CounterDataImage_Initialize_Params *parameters) {
    memset(parameters->pCounterData, 0, parameters->counterDataSize);
    header_of(parameters->pCounterData)->capacity = next_capacity;
    return CUPTI_SUCCESS;
}

/* As on the hardware, what the unfinished sample has counted so far goes into this image and no other. */
CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *parameters) {
    static bool failed;
    uint64_t until = std::max(known_until(), counted_until);
    if (!failed && (fault("overflow") || fault("decode-error")) &&
        activity_between(0, until).dispatches > 20) {
        failed = true;
        parameters->overflow = fault("overflow");
        return fault("overflow") ? CUPTI_ERROR_OUT_OF_MEMORY : CUPTI_ERROR_UNKNOWN;
    }
    header *image = header_of(parameters->pCounterDataImage);
    record *records = records_of(parameters->pCounterDataImage);
    for (; next_start + interval <= until; next_start += interval) {
        if (image->completed + 1 == image->capacity)
            break;
        record &sample = records[image->completed++];
        sample.start = next_start;
        sample.end = next_start + interval;
        count_into(sample, sample.end);
    }
    count_into(records[image->completed], std::min(until, next_start + interval));
    image->populated = image->completed + 1;
    parameters->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *parameters) {
    parameters->numCompletedSamples = header_of(parameters->pCounterDataImage)->completed;
    parameters->numPopulatedSamples = header_of(parameters->pCounterDataImage)->populated;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *parameters) {
    const record &sample = records_of(parameters->pCounterDataImage)[parameters->sampleIndex];
    parameters->startTimestamp = EPOCH + sample.start;
    parameters->endTimestamp = EPOCH + sample.end;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *parameters) {
    const record &sample = records_of(parameters->pCounterDataImage)[parameters->rangeIndex];
    for (size_t i = 0; i < parameters->numMetrics; i++) {
        std::string name = parameters->ppMetricNames[i];
        double busy = 100.0 * double(sample.done.busy_ns) / double(sample.end - sample.start);
        parameters->pMetricValues[i] = name == "gr__dispatch_count.sum"   ? double(sample.done.dispatches)
                                       : name.find("pct") != name.npos    ? busy
                                       : name == "sm__warps_launched.sum" ? 8.0 * double(sample.done.groups)
                                       : name.find("_launched") != name.npos ? double(sample.done.groups)
                                                                             : 0;
    }
    return CUPTI_SUCCESS;
}
}
