/* CUPTI's sampler. */
#include "faults.h"
#include "gpu.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>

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
bool enabled, running;

/* The real one would give an error, which clpmu would pass on. This way a call out of order fails the test.
 */
void require(bool in_order) {
    if (!in_order)
        abort();
}

size_t image_bytes(size_t capacity) {
    return sizeof(header) + capacity * sizeof(record);
}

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

const record &record_at(const uint8_t *image, size_t index) {
    require(index < header_of(image)->capacity);
    return records_of(image)[index];
}

void count_into(record &sample, uint64_t until) {
    activity more = activity_between(counted_until, until);
    sample.done.dispatches += more.dispatches;
    sample.done.busy_ns += more.busy_ns;
    sample.done.groups += more.groups;
    sample.done.held += more.held;
    counted_until = until;
}

} // namespace

extern "C" {

CUptiResult cuptiGetTimestamp(uint64_t *stamp) {
    ENTER(CUptiResult);
    *stamp = lie.bend(EPOCH + now());
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *parameters) {
    ENTER(CUptiResult);
    if (enabled || parameters->deviceIndex != 1)
        return CUPTI_ERROR_INVALID_OPERATION;
    enabled = !(lie == "null");
    parameters->pPmSamplingObject = enabled ? reinterpret_cast<CUpti_PmSampling_Object *>(&enabled) : nullptr;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *) {
    ENTER(CUptiResult);
    require(enabled);
    enabled = running = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *parameters) {
    ENTER(CUptiResult);
    require(enabled && !running);
    interval = parameters->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *) {
    ENTER(CUptiResult);
    require(enabled && !running);
    running = true;
    counted_until = next_start = now();
    note_start();
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *) {
    ENTER(CUptiResult);
    require(running);
    running = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *parameters) {
    ENTER(CUptiResult);
    require(enabled);
    next_capacity = parameters->maxSamples;
    parameters->counterDataSize = lie.bend(image_bytes(next_capacity));
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingCounterDataImageInitialize(CUpti_PmSampling_CounterDataImage_Initialize_Params *parameters) {
    ENTER(CUptiResult);
    require(enabled);
    if (parameters->counterDataSize < image_bytes(next_capacity))
        return CUPTI_ERROR_INVALID_PARAMETER;
    memset(parameters->pCounterData, 0, parameters->counterDataSize);
    header_of(parameters->pCounterData)->capacity = next_capacity;
    return CUPTI_SUCCESS;
}

/* As on the hardware, what the unfinished sample has counted so far goes into this image and no other.
 * With `nothing` no samples come, with `full` the later half is dropped, and `flag` is an overflow with no
 * error. */
CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *parameters) {
    uint64_t until = std::max(known_until(), counted_until);
    ENTER(CUptiResult);
    require(running);
    parameters->overflow = lie == "flag";
    if (lie == "nothing" || lie == "flag")
        return CUPTI_SUCCESS;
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
    if (lie == "full" && image->completed > 1) {
        std::fill(records + image->completed / 2, records + image->populated, record());
        image->populated = image->completed /= 2;
        parameters->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
    }
    return CUPTI_SUCCESS;
}

/* Both counts are bent, or only one: few-complete, all-complete, none-populated. A count that is too low
 * can show only if it leaves out a whole sample, so smaller images keep the truth. */
CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *parameters) {
    const header &image = *header_of(parameters->pCounterDataImage);
    parameters->numCompletedSamples = image.completed;
    parameters->numPopulatedSamples = image.populated;
    ENTER_UNLESS_IDLE(CUptiResult, image.completed < 2);
    if (image.completed < 2)
        return CUPTI_SUCCESS;
    parameters->numCompletedSamples = lie == "few-complete"   ? 1
                                      : lie == "all-complete" ? image.populated
                                                              : lie.bend(image.completed);
    parameters->numPopulatedSamples = lie == "none-populated" ? 0 : lie.bend(image.populated);
    return CUPTI_SUCCESS;
}

/* Both stamps are bent, or the end alone is (endless, backwards), or they are those of an earlier sample
 * (stale). */
CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *parameters) {
    const record &sample = record_at(parameters->pCounterDataImage, parameters->sampleIndex);
    ENTER_UNLESS_IDLE(CUptiResult, sample.done.groups == 0);
    const uint64_t shift = sample.end == 0 ? 0 : lie == "stale" ? EPOCH - interval : EPOCH;
    parameters->startTimestamp = lie.bend(shift + sample.start);
    parameters->endTimestamp = lie == "endless"     ? UINT64_MAX
                               : lie == "backwards" ? EPOCH
                                                    : lie.bend(shift + sample.end);
    return CUPTI_SUCCESS;
}

/* What one work-group adds to a counter. The amounts differ, so that a test sees a value in the wrong place.
 */
static double for_each_group(const std::string &name) {
    return name == "dram__bytes_read.sum"        ? 4096
           : name == "dram__bytes_write.sum"     ? 1024
           : name == "sm__inst_executed.sum"     ? 300
           : name == "sm__cycles_active.sum"     ? 200
           : name == "sm__warps_launched.sum"    ? 8
           : name.find("_launched") != name.npos ? 1
                                                 : 0;
}

/* With `nothing` no value is written. With all-nan or all-negative each is false; with last-nan or last-huge,
 * only the last. */
CUptiResult cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *parameters) {
    const record &sample = record_at(parameters->pCounterDataImage, parameters->rangeIndex);
    ENTER_UNLESS_IDLE(CUptiResult, sample.done.groups == 0);
    if (lie == "nothing")
        return CUPTI_SUCCESS;
    if (sample.done.held)
        note_counted();
    double *values = parameters->pMetricValues, *last = values + parameters->numMetrics - 1;
    for (size_t i = 0; i < parameters->numMetrics; i++) {
        std::string name = parameters->ppMetricNames[i];
        double busy = 100.0 * double(sample.done.busy_ns) / double(sample.end - sample.start);
        values[i] = name == "gr__dispatch_count.sum" ? double(sample.done.dispatches)
                    : name.find("pct") != name.npos  ? busy
                                                     : for_each_group(name) * double(sample.done.groups);
    }
    if (lie == "all-nan" || lie == "all-negative")
        std::fill(values, last + 1, lie == "all-nan" ? NAN : -1.0);
    if (lie == "last-nan" || lie == "last-huge")
        *last = lie == "last-nan" ? NAN : 1e300;
    return CUPTI_SUCCESS;
}
}
