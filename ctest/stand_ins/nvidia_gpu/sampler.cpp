/* CUPTI's sampler. */
#include "faults.h"
#include "image.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>

bool hardware_is_taken;

namespace {

uint64_t interval, next_start, counted_until;
size_t next_capacity;
bool enabled, armed, running;

size_t image_bytes(size_t capacity) {
    return sizeof(header) + capacity * sizeof(record);
}

uint64_t now() {
    timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return uint64_t(time.tv_sec) * 1000000000u + uint64_t(time.tv_nsec);
}

void count_into(record &sample, uint64_t until) {
    add(sample.done, activity_between(counted_until, until));
    counted_until = until;
}

} // namespace

bool stream_is_running() {
    return running;
}

bool decode_stream(uint8_t *bytes, uint64_t until, size_t spare_places) {
    header *image = header_of(bytes);
    record *records = records_of(bytes);
    until = std::max(until, counted_until);
    for (; next_start + interval <= until && image->completed + spare_places < image->capacity;
         next_start += interval) {
        record &sample = records[image->completed++];
        count_into(sample, next_start + interval);
        close_sample(sample, next_start, next_start + interval, 0, 1);
    }
    const bool is_full = image->completed == image->capacity;
    if (!is_full)
        count_into(records[image->completed], std::min(until, next_start + interval));
    image->populated = image->completed + !is_full;
    return is_full;
}

extern "C" {

CUptiResult cuptiGetTimestamp(uint64_t *stamp) {
    ENTER(CUptiResult);
    *stamp = lie.bend(EPOCH + now());
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *parameters) {
    ENTER(CUptiResult);
    parameters->counterAvailabilityImageSize = lie.bend(sizeof AVAILABILITY);
    if (parameters->pCounterAvailabilityImage)
        memcpy(parameters->pCounterAvailabilityImage, AVAILABILITY, sizeof AVAILABILITY);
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
    hardware_is_taken &= !armed;
    enabled = armed = running = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *parameters) {
    ENTER(CUptiResult);
    require(enabled && !running);
    if (hardware_is_taken && !armed)
        return CUPTI_ERROR_HARDWARE_BUSY;
    hardware_is_taken = armed = true;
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
    const uint64_t until = known_until();
    ENTER(CUptiResult);
    require(running);
    parameters->overflow = lie == "flag";
    if (lie == "nothing" || lie == "flag")
        return CUPTI_SUCCESS;
    header *image = header_of(parameters->pCounterDataImage);
    record *records = records_of(parameters->pCounterDataImage);
    decode_stream(parameters->pCounterDataImage, until, 1);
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
    if (fault("hides-unfinished"))
        parameters->numPopulatedSamples = image.completed;
    ENTER_UNLESS_IDLE(CUptiResult, image.completed < 2);
    if (image.completed < 2 || fault("hides-unfinished"))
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
    return name == "dram__bytes_read.sum"             ? 4096
           : name == "dram__bytes_write.sum"          ? 1024
           : name == "sm__inst_executed.sum"          ? 300
           : name == "smsp__thread_inst_executed.sum" ? 32 * 300
           : name == "sm__cycles_active.sum"          ? 200
           : name == "sm__warps_launched.sum"         ? 8
           : name.find("_launched") != name.npos      ? 1
                                                      : 0;
}

/* The clocks run at 2 GHz, idle or not. A metric has no value unless the passes that it needs are there. */
static double value_of(const std::string &name, const record &sample) {
    const auto has = [&](const char *part) { return name.find(part) != name.npos; };
    const double time_ns = sample.time_ns ? double(sample.time_ns) : NAN,
                 clock_ns = sample.clock_ns ? double(sample.clock_ns) : NAN;
    const double per = has(".per_second") ? time_ns / 1e9 : 1;
    if (has("gpu__time_duration"))
        return time_ns;
    if (has("__cycles_elapsed") || has(".peak_sustained_elapsed"))
        return 2 * clock_ns / per;
    if (sample.seen + 1 != uint64_t(1) << sample.passes)
        return NAN;
    return name == "gr__dispatch_count.sum" ? double(sample.done.dispatches)
           : has("pct")                     ? 100.0 * double(sample.done.busy_ns) / clock_ns
                                            : for_each_group(name) * double(sample.done.groups) / per;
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
    for (size_t i = 0; i < parameters->numMetrics; i++)
        values[i] = value_of(parameters->ppMetricNames[i], sample);
    if (lie == "all-nan" || lie == "all-negative")
        std::fill(values, last + 1, lie == "all-nan" ? NAN : -1.0);
    if (lie == "last-nan" || lie == "last-huge")
        *last = lie == "last-nan" ? NAN : 1e300;
    return CUPTI_SUCCESS;
}
}
