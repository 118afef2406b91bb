/* NVPW: the sampler that the host triggers, and the combiner. */
#include "faults.h"
#include "image.h"
#include "periodic_sampler.h"

#include <algorithm>
#include <deque>

namespace {

/* NVPW numbers the GPUs in the other order than CUDA, so ours is its first. */
const size_t OUR_DEVICE = 0;
const size_t BYTES = 4288;
enum { ALL_BYTES_READ = 2, IMAGE_FULL = 3, UNEXPECTED_RECORD = 5 };

bool in_session, running;
uint64_t pass, passes, next_start, counted_until;
size_t unacknowledged;
/* The times of those that have not been decoded. Never destroyed, as calls come during exit. */
std::deque<uint64_t> &triggers = *new std::deque<uint64_t>;

void count_into(record &sample, uint64_t until) {
    if (until > counted_until)
        add(sample.done, activity_between(counted_until, until));
    counted_until = std::max(until, counted_until);
}

} // namespace

extern "C" {

NVPA_Status NVPW_GetDeviceCount(NVPW_GetDeviceCount_Params *given) {
    ENTER(NVPA_Status);
    given->numDevices = lie.bend(2);
    return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_Device_GetPciBusIds(NVPW_Device_GetPciBusIds_Params *given) {
    ENTER(NVPA_Status);
    for (size_t index = 0; index < given->numDevices; index++)
        given->pBusIds[index] = {0, uint16_t(lie.bend(bus_of(1 - int(index)))), 0};
    return NVPA_STATUS_SUCCESS;
}

/* With `none-complete` no sample is, and with `all-complete` the unfinished one is too. */
NVPA_Status NVPW_PeriodicSampler_CounterData_GetInfo(NVPW_PeriodicSampler_CounterData_GetInfo_Params *given) {
    ENTER(NVPA_Status);
    const header &image = *header_of(given->pCounterDataImage);
    /* As in CUPTI 13.5, the unfinished sample is left out. */
    given->numPopulatedRanges = lie == "all-complete" ? image.populated : lie.bend(image.completed);
    given->numCompletedRanges = passes > 1 || lie == "none-complete" ? 0
                                : lie == "all-complete"              ? image.populated
                                                                     : lie.bend(image.completed);
    return NVPA_STATUS_SUCCESS;
}

/* Both stamps are bent, or with `backwards` the end alone is. */
NVPA_Status
NVPW_PeriodicSampler_CounterData_GetSampleTime(NVPW_PeriodicSampler_CounterData_GetSampleTime_Params *given) {
    const record &sample = record_at(given->pCounterDataImage, given->rangeIndex);
    ENTER(NVPA_Status);
    given->timestampStart = sample.end ? lie.bend(EPOCH + sample.start) : 0;
    given->timestampEnd = lie == "backwards" ? EPOCH : sample.end ? lie.bend(EPOCH + sample.end) : 0;
    return NVPA_STATUS_SUCCESS;
}

/* The combiner is its image. */
NVPA_Status NVPW_CounterDataCombiner_Create(NVPW_CounterDataCombiner_Create_Params *given) {
    ENTER(NVPA_Status);
    given->pCounterDataCombiner =
        lie == "null" ? nullptr : reinterpret_cast<NVPA_CounterDataCombiner *>(given->pCounterDataDst);
    return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterDataCombiner_Destroy(NVPW_CounterDataCombiner_Destroy_Params *) {
    ENTER(NVPA_Status);
    return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterDataCombiner_CreateRange(NVPW_CounterDataCombiner_CreateRange_Params *given) {
    ENTER(NVPA_Status);
    given->rangeIndexDst =
        lie.bend(header_of(reinterpret_cast<uint8_t *>(given->pCounterDataCombiner))->populated++);
    return NVPA_STATUS_SUCCESS;
}

NVPA_Status NVPW_CounterDataCombiner_SumIntoRange(NVPW_CounterDataCombiner_SumIntoRange_Params *given) {
    ENTER(NVPA_Status);
    record &sum = record_at(reinterpret_cast<uint8_t *>(given->pCounterDataCombiner), given->rangeIndexDst);
    const record &more = record_at(given->pCounterDataSrc, given->rangeIndexSrc);
    add(sum.done, more.done);
    sum.time_ns += more.time_ns;
    sum.clock_ns += more.clock_ns;
    sum.passes = more.passes;
    sum.seen |= more.seen;
    return NVPA_STATUS_SUCCESS;
}
}

SAMPLER_CALL(BeginSession_V2, BeginSession_V2) {
    ENTER(NVPA_Status);
    require(given->deviceIndex == OUR_DEVICE && given->numTriggerSources == 1 &&
            *given->pTriggerSources == 1);
    if (hardware_is_taken)
        return NVPA_STATUS_RESOURCE_UNAVAILABLE;
    hardware_is_taken = in_session = true;
    triggers.clear();
    unacknowledged = 0;
    return NVPA_STATUS_SUCCESS;
}

SAMPLER_CALL(EndSession, Device) {
    ENTER(NVPA_Status);
    require(in_session && given->deviceIndex == OUR_DEVICE);
    hardware_is_taken = in_session = running = false;
    return NVPA_STATUS_SUCCESS;
}

SAMPLER_CALL(SetConfig, SetConfig) {
    ENTER(NVPA_Status);
    pass = given->passIndex;
    passes = passes_of(given->pConfig, given->configSize);
    require(in_session && !running && triggers.empty() && pass < passes && passes < 64);
    return NVPA_STATUS_SUCCESS;
}

SAMPLER_CALL(StartSampling, Device) {
    ENTER(NVPA_Status);
    require(in_session && !running && given->deviceIndex == OUR_DEVICE);
    running = true;
    counted_until = next_start = device_now();
    note_start();
    return NVPA_STATUS_SUCCESS;
}

SAMPLER_CALL(StopSampling, Device) {
    ENTER(NVPA_Status);
    require(running && given->deviceIndex == OUR_DEVICE);
    running = false;
    return NVPA_STATUS_SUCCESS;
}

/* With `nothing` no sample is taken. */
SAMPLER_CALL(CpuTrigger, Device) {
    known_until();
    ENTER(NVPA_Status);
    require(running && given->deviceIndex == OUR_DEVICE);
    if (!(lie == "nothing"))
        triggers.push_back(device_now());
    return NVPA_STATUS_SUCCESS;
}

/* With `flag` the buffer has overflowed. */
SAMPLER_CALL(GetRecordBufferStatus_V2, GetRecordBufferStatus_V2) {
    ENTER(NVPA_Status);
    require((running || stream_is_running()) && !unacknowledged && given->queryNumUnreadBytes &&
            given->queryOverflow);
    given->numUnreadBytes = lie.bend(BYTES);
    given->overflow = lie == "flag";
    return NVPA_STATUS_SUCCESS;
}

/* As on the hardware, what the unfinished sample has counted so far goes into this image and no other. With
 * `garbled` or `merged` it says so. */
SAMPLER_CALL(DecodeCounters_V3, DecodeCounters_V3) {
    const uint64_t until = known_until();
    ENTER(NVPA_Status);
    given->numBytesConsumed = unacknowledged = given->numBytesToRead;
    if (stream_is_running()) {
        given->decodeStopReason =
            decode_stream(given->pCounterDataImage, until, 0) ? IMAGE_FULL : ALL_BYTES_READ;
        return NVPA_STATUS_SUCCESS;
    }
    require(running);
    header *image = header_of(given->pCounterDataImage);
    record *records = records_of(given->pCounterDataImage);
    for (; !triggers.empty() && triggers.front() <= until && image->completed < image->capacity;
         triggers.pop_front()) {
        record &sample = records[image->completed++];
        count_into(sample, triggers.front());
        close_sample(sample, next_start, triggers.front(), pass, passes);
        next_start = triggers.front();
    }
    const bool is_full = image->completed == image->capacity;
    if (!is_full)
        count_into(records[image->completed], triggers.empty() ? until : std::min(until, triggers.front()));
    image->populated = image->completed + !is_full;
    given->decodeStopReason = is_full ? IMAGE_FULL : lie == "garbled" ? UNEXPECTED_RECORD : ALL_BYTES_READ;
    given->numSamplesMerged = lie == "merged";
    return NVPA_STATUS_SUCCESS;
}

SAMPLER_CALL(AcknowledgeRecordBuffer, AcknowledgeRecordBuffer) {
    ENTER(NVPA_Status);
    require(given->numBytes == unacknowledged);
    unacknowledged = 0;
    return NVPA_STATUS_SUCCESS;
}
