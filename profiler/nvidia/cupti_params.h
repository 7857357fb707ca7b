/* The sizes of CUPTI's parameter structs. CUPTI accepts a structSize only if it is that of its own
 * release or of an earlier one, so the headers' *_STRUCT_SIZE fails with an older library. Each
 * size here ends at the struct's last field in CUPTI 12.6, and kernwatt uses no later field. */
#pragma once

/* Declares a CUPTI parameter struct, with structSize set. */
#define KW_PARAMS(type, name, ...)                                                                 \
    type name = {.structSize =                                                                     \
                     offsetof(type, KW_LAST_##type) + sizeof(typeof(name.KW_LAST_##type)),         \
                 __VA_ARGS__}

#define KW_LAST_CUpti_Device_GetChipName_Params pChipName
#define KW_LAST_CUpti_PmSampling_CounterDataImage_Initialize_Params pCounterData
#define KW_LAST_CUpti_PmSampling_CounterData_GetSampleInfo_Params endTimestamp
#define KW_LAST_CUpti_PmSampling_DecodeData_Params overflow
#define KW_LAST_CUpti_PmSampling_Disable_Params pPmSamplingObject
#define KW_LAST_CUpti_PmSampling_Enable_Params pPmSamplingObject
#define KW_LAST_CUpti_PmSampling_GetCounterAvailability_Params pCounterAvailabilityImage
#define KW_LAST_CUpti_PmSampling_GetCounterDataInfo_Params numCompletedSamples
#define KW_LAST_CUpti_PmSampling_GetCounterDataSize_Params counterDataSize
#define KW_LAST_CUpti_PmSampling_SetConfig_Params triggerMode
#define KW_LAST_CUpti_PmSampling_Start_Params pPmSamplingObject
#define KW_LAST_CUpti_PmSampling_Stop_Params pPmSamplingObject
#define KW_LAST_CUpti_Profiler_Host_ConfigAddMetrics_Params numMetrics
#define KW_LAST_CUpti_Profiler_Host_Deinitialize_Params pHostObject
#define KW_LAST_CUpti_Profiler_Host_EvaluateToGpuValues_Params pMetricValues
#define KW_LAST_CUpti_Profiler_Host_GetBaseMetrics_Params numMetrics
#define KW_LAST_CUpti_Profiler_Host_GetConfigImageSize_Params configImageSize
#define KW_LAST_CUpti_Profiler_Host_GetConfigImage_Params pConfigImage
#define KW_LAST_CUpti_Profiler_Host_GetNumOfPasses_Params numOfPasses
#define KW_LAST_CUpti_Profiler_Host_GetSupportedChips_Params ppChipNames
#define KW_LAST_CUpti_Profiler_Host_Initialize_Params pHostObject
#define KW_LAST_CUpti_Profiler_Initialize_Params pPriv
#define KW_LAST_CUpti_RangeProfiler_CounterDataImage_Initialize_Params pCounterData
#define KW_LAST_CUpti_RangeProfiler_DecodeData_Params numOfRangeDropped
#define KW_LAST_CUpti_RangeProfiler_Disable_Params pRangeProfilerObject
#define KW_LAST_CUpti_RangeProfiler_Enable_Params pRangeProfilerObject
#define KW_LAST_CUpti_RangeProfiler_GetCounterDataInfo_Params numTotalRanges
#define KW_LAST_CUpti_RangeProfiler_GetCounterDataSize_Params counterDataSize
#define KW_LAST_CUpti_RangeProfiler_SetConfig_Params targetNestingLevel
#define KW_LAST_CUpti_RangeProfiler_Start_Params pRangeProfilerObject
#define KW_LAST_CUpti_RangeProfiler_Stop_Params isAllPassSubmitted
