//! CUPTI's functions and their parameter structures, as of CUDA 12.6.

use super::calls::{calls, constants};
use std::ffi::{c_char, c_void};

type Object = *mut c_void;
type Text = *const c_char;
type Texts = *const *const c_char;

calls! {
    ProfilerInitialize = "cuptiProfilerInitialize" "CUpti_Profiler_Initialize_Params" {}
    GetChipName = "cuptiDeviceGetChipName" "CUpti_Device_GetChipName_Params" { deviceIndex: usize, pChipName: Text }

    GetSupportedChips = "cuptiProfilerHostGetSupportedChips" "CUpti_Profiler_Host_GetSupportedChips_Params" {
        numChips: usize, ppChipNames: Texts,
    }
    HostInitialize = "cuptiProfilerHostInitialize" "CUpti_Profiler_Host_Initialize_Params" {
        profilerType: u32, pChipName: Text, pCounterAvailabilityImage: *const u8, pHostObject: Object,
    }
    HostDeinitialize = "cuptiProfilerHostDeinitialize" "CUpti_Profiler_Host_Deinitialize_Params" { pHostObject: Object }
    GetBaseMetrics = "cuptiProfilerHostGetBaseMetrics" "CUpti_Profiler_Host_GetBaseMetrics_Params" {
        pHostObject: Object, metricType: u32, ppMetricNames: Texts, numMetrics: usize,
    }
    GetMetricProperties = "cuptiProfilerHostGetMetricProperties" "CUpti_Profiler_Host_GetMetricProperties_Params" {
        pHostObject: Object, pMetricName: Text, pDescription: Text, pHwUnit: Text, pDimUnit: Text, metricType: u32,
    }
    ConfigAddMetrics = "cuptiProfilerHostConfigAddMetrics" "CUpti_Profiler_Host_ConfigAddMetrics_Params" {
        pHostObject: Object, ppMetricNames: Texts, numMetrics: usize,
    }
    GetConfigImageSize = "cuptiProfilerHostGetConfigImageSize" "CUpti_Profiler_Host_GetConfigImageSize_Params" {
        pHostObject: Object, configImageSize: usize,
    }
    GetConfigImage = "cuptiProfilerHostGetConfigImage" "CUpti_Profiler_Host_GetConfigImage_Params" {
        pHostObject: Object, configImageSize: usize, pConfigImage: *mut u8,
    }
    GetNumOfPasses = "cuptiProfilerHostGetNumOfPasses" "CUpti_Profiler_Host_GetNumOfPasses_Params" {
        configImageSize: usize, pConfigImage: *const u8, numOfPasses: usize,
    }
    Evaluate = "cuptiProfilerHostEvaluateToGpuValues" "CUpti_Profiler_Host_EvaluateToGpuValues_Params" {
        pHostObject: Object, pCounterDataImage: *const u8, counterDataImageSize: usize, rangeIndex: usize,
        ppMetricNames: Texts, numMetrics: usize, pMetricValues: *mut f64,
    }

    GetAvailability = "cuptiPmSamplingGetCounterAvailability" "CUpti_PmSampling_GetCounterAvailability_Params" {
        deviceIndex: usize, counterAvailabilityImageSize: usize, pCounterAvailabilityImage: *mut u8,
    }
    Enable = "cuptiPmSamplingEnable" "CUpti_PmSampling_Enable_Params" { deviceIndex: usize, pPmSamplingObject: Object }
    Disable = "cuptiPmSamplingDisable" "CUpti_PmSampling_Disable_Params" { pPmSamplingObject: Object }
    Start = "cuptiPmSamplingStart" "CUpti_PmSampling_Start_Params" { pPmSamplingObject: Object }
    Stop = "cuptiPmSamplingStop" "CUpti_PmSampling_Stop_Params" { pPmSamplingObject: Object }
    SetConfig = "cuptiPmSamplingSetConfig" "CUpti_PmSampling_SetConfig_Params" {
        pPmSamplingObject: Object, configSize: usize, pConfig: *const u8, hardwareBufferSize: usize,
        samplingInterval: u64, triggerMode: u32,
    }
    GetCounterDataSize = "cuptiPmSamplingGetCounterDataSize" "CUpti_PmSampling_GetCounterDataSize_Params" {
        pPmSamplingObject: Object, pMetricNames: Texts, numMetrics: usize, maxSamples: u32, counterDataSize: usize,
    }
    InitializeImage = "cuptiPmSamplingCounterDataImageInitialize" "CUpti_PmSampling_CounterDataImage_Initialize_Params" {
        pPmSamplingObject: Object, counterDataSize: usize, pCounterData: *mut u8,
    }
    DecodeData = "cuptiPmSamplingDecodeData" "CUpti_PmSampling_DecodeData_Params" {
        pPmSamplingObject: Object, pCounterDataImage: *mut u8, counterDataImageSize: usize,
        decodeStopReason: u32, overflow: u8,
    }
    GetCounterDataInfo = "cuptiPmSamplingGetCounterDataInfo" "CUpti_PmSampling_GetCounterDataInfo_Params" {
        pCounterDataImage: *const u8, counterDataImageSize: usize,
        numTotalSamples: usize, numPopulatedSamples: usize, numCompletedSamples: usize,
    }
    GetSampleInfo = "cuptiPmSamplingCounterDataGetSampleInfo" "CUpti_PmSampling_CounterData_GetSampleInfo_Params" {
        pPmSamplingObject: Object, pCounterDataImage: *const u8, counterDataImageSize: usize, sampleIndex: usize,
        startTimestamp: u64, endTimestamp: u64,
    }
}

constants! {
    "CUPTI_":
    ERROR_INVALID_OPERATION = 7,
    ERROR_OUT_OF_MEMORY = 8,
    ERROR_NOT_INITIALIZED = 15,
    ERROR_INVALID_METRIC_NAME = 17,
    ERROR_HARDWARE_BUSY = 26,
    ERROR_NOT_SUPPORTED = 27,
    ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED = 33,
    ERROR_INSUFFICIENT_PRIVILEGES = 35,
    ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES = 40,
    ERROR_CONFIDENTIAL_COMPUTING_NOT_SUPPORTED = 41,
    ERROR_WSL_DEVICE_NOT_SUPPORTED = 45,
    ERROR_INVALID_CHIP_NAME = 46,
    PROFILER_TYPE_RANGE_PROFILER = 0,
    PROFILER_TYPE_PM_SAMPLING = 1,
    METRIC_TYPE_COUNTER = 0,
    METRIC_TYPE_RATIO = 1,
    METRIC_TYPE_THROUGHPUT = 2,
    PM_SAMPLING_TRIGGER_MODE_GPU_SYSCLK_INTERVAL = 0,
    PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL = 1,
    PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL = 1,
}

#[test]
#[ignore = "needs CUPTI's headers; CTest runs it"]
fn cupti_layouts_match_the_headers() {
    assert_declared_in(&[
        "cupti_pmsampling.h",
        "cupti_profiler_host.h",
        "cupti_profiler_target.h",
        "cupti_target.h",
    ]);
}
