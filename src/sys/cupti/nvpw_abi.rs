//! The functions of `libnvperf_host.so`, the layer beneath CUPTI, that triggered windows need.

use super::calls::{calls, constants};
use std::ffi::{c_char, c_void};

type Combiner = *mut c_void;

/// A GPU's place on the PCI bus.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct PciBusId {
    pub domain: u32,
    pub bus: u16,
    pub device: u16,
}

calls! {
    GetDeviceCount = "NVPW_GetDeviceCount" "NVPW_GetDeviceCount_Params" { numDevices: usize }
    GetPciBusIds = "NVPW_Device_GetPciBusIds" "NVPW_Device_GetPciBusIds_Params" { pBusIds: *mut PciBusId, numDevices: usize }

    BeginSession = "NVPW_GPU_PeriodicSampler_BeginSession_V2" "NVPW_GPU_PeriodicSampler_BeginSession_V2_Params" {
        deviceIndex: usize, maxNumUndecodedSamplingRanges: usize, pTriggerSources: *const u32, numTriggerSources: usize,
        samplingInterval: u64, recordBufferSize: usize, recordBufferAppendMode: u32,
    }
    EndSession = "NVPW_GPU_PeriodicSampler_EndSession" "NVPW_GPU_PeriodicSampler_Device_Params" { deviceIndex: usize }
    SetConfig = "NVPW_GPU_PeriodicSampler_SetConfig" "NVPW_GPU_PeriodicSampler_SetConfig_Params" {
        deviceIndex: usize, pConfig: *const u8, configSize: usize, passIndex: usize,
    }
    StartSampling = "NVPW_GPU_PeriodicSampler_StartSampling" "NVPW_GPU_PeriodicSampler_Device_Params" { deviceIndex: usize }
    StopSampling = "NVPW_GPU_PeriodicSampler_StopSampling" "NVPW_GPU_PeriodicSampler_Device_Params" { deviceIndex: usize }
    CpuTrigger = "NVPW_GPU_PeriodicSampler_CpuTrigger" "NVPW_GPU_PeriodicSampler_Device_Params" { deviceIndex: usize }
    GetBufferStatus = "NVPW_GPU_PeriodicSampler_GetRecordBufferStatus_V2"
        "NVPW_GPU_PeriodicSampler_GetRecordBufferStatus_V2_Params" {
        deviceIndex: usize, queryNumUnreadBytes: u8, queryOverflow: u8, queryWriteOffset: u8, queryReadOffset: u8,
        totalSize: usize, numUnreadBytes: usize, overflow: u8, writeOffset: usize, readOffset: usize,
    }
    Decode = "NVPW_GPU_PeriodicSampler_DecodeCounters_V3" "NVPW_GPU_PeriodicSampler_DecodeCounters_V3_Params" {
        deviceIndex: usize, pCounterDataImage: *mut u8, counterDataImageSize: usize, numBytesToRead: usize,
        readStartpointTimestamp: u64, readEndpointTimestamp: u64, decodeStopReason: u32, numSamplesMerged: usize,
        numBytesConsumed: usize,
    }
    Acknowledge = "NVPW_GPU_PeriodicSampler_AcknowledgeRecordBuffer"
        "NVPW_GPU_PeriodicSampler_AcknowledgeRecordBuffer_Params" { deviceIndex: usize, numBytes: usize }

    GetInfo = "NVPW_PeriodicSampler_CounterData_GetInfo" "NVPW_PeriodicSampler_CounterData_GetInfo_Params" {
        pCounterDataImage: *const u8, counterDataImageSize: usize,
        numTotalRanges: usize, numPopulatedRanges: usize, numCompletedRanges: usize,
    }
    GetSampleTime = "NVPW_PeriodicSampler_CounterData_GetSampleTime" "NVPW_PeriodicSampler_CounterData_GetSampleTime_Params" {
        pCounterDataImage: *const u8, rangeIndex: usize, timestampStart: u64, timestampEnd: u64,
    }

    CreateCombiner = "NVPW_CounterDataCombiner_Create" "NVPW_CounterDataCombiner_Create_Params" {
        pCounterDataDst: *mut u8, pCounterDataCombiner: Combiner,
    }
    DestroyCombiner = "NVPW_CounterDataCombiner_Destroy" "NVPW_CounterDataCombiner_Destroy_Params" {
        pCounterDataCombiner: Combiner,
    }
    CreateRange = "NVPW_CounterDataCombiner_CreateRange" "NVPW_CounterDataCombiner_CreateRange_Params" {
        pCounterDataCombiner: Combiner, numDescriptions: usize, ppDescriptions: *const *const c_char, rangeIndexDst: usize,
    }
    SumIntoRange = "NVPW_CounterDataCombiner_SumIntoRange" "NVPW_CounterDataCombiner_SumIntoRange_Params" {
        pCounterDataCombiner: Combiner, rangeIndexDst: usize, pCounterDataSrc: *const u8, rangeIndexSrc: usize,
    }
}

constants! {
    "NVPA_":
    STATUS_NOT_LOADED = 4,
    STATUS_OUT_OF_MEMORY = 11,
    STATUS_UNSUPPORTED_GPU = 14,
    STATUS_INSUFFICIENT_PRIVILEGE = 17,
    STATUS_RESOURCE_UNAVAILABLE = 20,
    STATUS_VIRTUALIZED_DEVICE_NOT_SUPPORTED = 24,
    STATUS_PROFILING_NOT_ALLOWED = 25,
}

/// The trigger source that is a call by the host.
pub const TRIGGER_BY_HOST: u32 = 1;
/// Reasons for a decode to stop.
pub const DECODE_READ_ALL_GIVEN: u32 = 2;
pub const DECODE_IMAGE_FULL: u32 = 3;
pub const DECODE_END_OF_RECORDS: u32 = 4;

/// CUPTI's package has no header for the sampler's own calls, so those are held only to the stand-in's.
#[test]
#[ignore = "needs CUPTI's headers; CTest runs it"]
fn nvpw_layouts_match_the_headers() {
    assert_declared_in(&[concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/ctest/stand_ins/nvidia_gpu/periodic_sampler.h"
    )]);
}
