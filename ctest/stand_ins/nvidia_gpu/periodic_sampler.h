/* The calls of NVPW's periodic sampler that clpmu makes. CUPTI's package has headers only for the others. */
#ifndef STAND_IN_PERIODIC_SAMPLER_H
#define STAND_IN_PERIODIC_SAMPLER_H

#include <nvperf_host.h>
#include <nvperf_target.h>

#define SAMPLER_PARAMETERS(name, ...)                                                                        \
    struct NVPW_GPU_PeriodicSampler_##name##_Params {                                                        \
        size_t structSize;                                                                                   \
        void *pPriv;                                                                                         \
        size_t deviceIndex;                                                                                  \
        __VA_ARGS__                                                                                          \
    }
#define SAMPLER_CALL(name, parameters)                                                                       \
    extern "C" NVPA_Status NVPW_GPU_PeriodicSampler_##name(                                                  \
        NVPW_GPU_PeriodicSampler_##parameters##_Params *given)

// clang-format off
SAMPLER_PARAMETERS(Device, );
SAMPLER_PARAMETERS(BeginSession_V2,
    size_t maxNumUndecodedSamplingRanges; const uint32_t *pTriggerSources; size_t numTriggerSources;
    uint64_t samplingInterval; size_t recordBufferSize; uint32_t recordBufferAppendMode;);
SAMPLER_PARAMETERS(SetConfig, const uint8_t *pConfig; size_t configSize, passIndex;);
SAMPLER_PARAMETERS(GetRecordBufferStatus_V2,
    NVPA_Bool queryNumUnreadBytes, queryOverflow, queryWriteOffset, queryReadOffset;
    size_t totalSize, numUnreadBytes; NVPA_Bool overflow; size_t writeOffset, readOffset;);
SAMPLER_PARAMETERS(DecodeCounters_V3,
    uint8_t *pCounterDataImage; size_t counterDataImageSize, numBytesToRead;
    uint64_t readStartpointTimestamp, readEndpointTimestamp; uint32_t decodeStopReason;
    size_t numSamplesMerged, numBytesConsumed;);
SAMPLER_PARAMETERS(AcknowledgeRecordBuffer, size_t numBytes;);
// clang-format on

SAMPLER_CALL(BeginSession_V2, BeginSession_V2);
SAMPLER_CALL(EndSession, Device);
SAMPLER_CALL(SetConfig, SetConfig);
SAMPLER_CALL(StartSampling, Device);
SAMPLER_CALL(StopSampling, Device);
SAMPLER_CALL(CpuTrigger, Device);
SAMPLER_CALL(GetRecordBufferStatus_V2, GetRecordBufferStatus_V2);
SAMPLER_CALL(DecodeCounters_V3, DecodeCounters_V3);
SAMPLER_CALL(AcknowledgeRecordBuffer, AcknowledgeRecordBuffer);

#endif
