/* NVIDIA's libraries, loaded at run time. Each is a table of pointers to the functions that
 * kernwatt calls. No function in these tables changes a GPU's settings. */
#pragma once

#include "common/error.h"
#include "profiler/nvidia/cupti_params.h"

#include <cuda.h>
#include <cupti_activity.h>
#include <cupti_callbacks.h>
#include <cupti_driver_cbid.h>
#include <cupti_pmsampling.h>
#include <cupti_profiler_host.h>
#include <cupti_profiler_target.h>
#include <cupti_range_profiler.h>
#include <cupti_runtime_cbid.h>
#include <cupti_target.h>
#include <cupti_version.h>

#include <nvml.h>

#ifndef nvmlTemperature_v1 /* the header is older than this call, but the driver may have it */
typedef struct {
    unsigned version;
    nvmlTemperatureSensors_t sensorType;
    int temperature;
} nvmlTemperature_t;
#define nvmlTemperature_v1 ((unsigned)sizeof(nvmlTemperature_t) | 1u << 24)
nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *temperature);
#endif

// clang-format off
#define KW_CUDA_FUNCTIONS(X) \
    X(cuInit) X(cuGetErrorString) X(cuDeviceGetCount) X(cuDeviceGetUuid_v2) X(cuDeviceGetName) \
    X(cuDeviceGetAttribute) X(cuDriverGetVersion) X(cuCtxGetDevice) X(cuCtxSynchronize) \
    X(cuPointerGetAttribute) X(cuEventCreate) X(cuEventRecord) X(cuEventQuery) \
    X(cuDevicePrimaryCtxGetState) X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease_v2) \
    X(cuCtxPushCurrent_v2) X(cuCtxPopCurrent_v2)

/* These are NULL with a driver before CUDA 12.4. */
#define KW_CUDA_OPTIONAL_FUNCTIONS(X) X(cuFuncGetParamInfo) X(cuKernelGetParamInfo)

#define KW_NVML_FUNCTIONS(X) X(nvmlInit_v2) X(nvmlErrorString) X(nvmlDeviceGetHandleByUUID)

/* These return NVML_ERROR_FUNCTION_NOT_FOUND if the library lacks them. */
#define KW_NVML_OPTIONAL_FUNCTIONS(X) \
    X(nvmlDeviceGetCount_v2) X(nvmlDeviceGetHandleByIndex_v2) X(nvmlDeviceGetTemperatureV) \
    X(nvmlDeviceGetFanSpeed) \
    X(nvmlDeviceGetPowerUsage) X(nvmlDeviceGetFieldValues) \
    X(nvmlDeviceGetTotalEnergyConsumption) X(nvmlDeviceGetClockInfo) \
    X(nvmlDeviceGetMaxClockInfo) X(nvmlDeviceGetTemperature) X(nvmlDeviceGetEnforcedPowerLimit) \
    X(nvmlDeviceGetCurrentClocksEventReasons) X(nvmlDeviceGetSupportedMemoryClocks) \
    X(nvmlDeviceGetSupportedGraphicsClocks) X(nvmlDeviceGetMigMode) \
    X(nvmlDeviceGetUtilizationRates) X(nvmlDeviceGetProcessUtilization) \
    X(nvmlGpmQueryDeviceSupport) X(nvmlGpmSampleAlloc) X(nvmlGpmSampleFree) \
    X(nvmlGpmSampleGet) X(nvmlGpmMetricsGet)

#define KW_CUPTI_FUNCTIONS(X) \
    X(cuptiGetResultString) X(cuptiActivityRegisterCallbacks) \
    X(cuptiActivityEnable) X(cuptiActivityDisable) X(cuptiActivityFlushAll) \
    X(cuptiActivityGetNextRecord) X(cuptiActivityGetNumDroppedRecords) \
    X(cuptiActivityEnableDriverApi) X(cuptiActivityEnableRuntimeApi) \
    X(cuptiProfilerInitialize) X(cuptiDeviceGetChipName) \
    X(cuptiProfilerHostGetSupportedChips) X(cuptiProfilerHostInitialize) \
    X(cuptiProfilerHostDeinitialize) X(cuptiProfilerHostGetBaseMetrics) \
    X(cuptiProfilerHostConfigAddMetrics) X(cuptiProfilerHostGetConfigImageSize) \
    X(cuptiProfilerHostGetConfigImage) X(cuptiProfilerHostGetNumOfPasses) \
    X(cuptiProfilerHostEvaluateToGpuValues) \
    X(cuptiPmSamplingEnable) X(cuptiPmSamplingDisable) X(cuptiPmSamplingSetConfig) \
    X(cuptiPmSamplingStart) X(cuptiPmSamplingStop) X(cuptiPmSamplingDecodeData) \
    X(cuptiPmSamplingGetCounterDataSize) X(cuptiPmSamplingCounterDataImageInitialize) \
    X(cuptiPmSamplingGetCounterDataInfo) X(cuptiPmSamplingCounterDataGetSampleInfo) \
    X(cuptiSubscribe) X(cuptiEnableCallback) X(cuptiGetCallbackName) X(cuptiGetStreamIdEx) \
    X(cuptiRangeProfilerEnable) X(cuptiRangeProfilerDisable) X(cuptiRangeProfilerSetConfig) \
    X(cuptiRangeProfilerStart) X(cuptiRangeProfilerStop) X(cuptiRangeProfilerDecodeData) \
    X(cuptiRangeProfilerGetCounterDataSize) X(cuptiRangeProfilerCounterDataImageInitialize) \
    X(cuptiRangeProfilerGetCounterDataInfo)

/* These are NULL if the library lacks them. */
#define KW_CUPTI_OPTIONAL_FUNCTIONS(X) \
    X(cuptiGetTimestamp) X(cuptiGetVersion) X(cuptiPmSamplingGetCounterAvailability) \
    X(cuptiActivityRegisterTimestampCallback) X(cuptiUnsubscribe) X(cuptiFinalize)
// clang-format on

/* nvmlDeviceGetTemperature is deprecated, but drivers still in use lack its successor. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#define KW_VENDOR_MEMBER(name) typeof(name) *(name);
typedef struct {
    KW_CUDA_FUNCTIONS(KW_VENDOR_MEMBER)
    KW_CUDA_OPTIONAL_FUNCTIONS(KW_VENDOR_MEMBER)
} kw_cuda_api;
typedef struct {
    KW_NVML_FUNCTIONS(KW_VENDOR_MEMBER)
    KW_NVML_OPTIONAL_FUNCTIONS(KW_VENDOR_MEMBER)
} kw_nvml_api;
typedef struct {
    KW_CUPTI_FUNCTIONS(KW_VENDOR_MEMBER)
    KW_CUPTI_OPTIONAL_FUNCTIONS(KW_VENDOR_MEMBER)
} kw_cupti_api;
#pragma GCC diagnostic pop

/* Each table is valid once its open function has succeeded. */
extern kw_cuda_api kw_cuda;
extern kw_nvml_api kw_nvml;
extern kw_cupti_api kw_cupti;

#define KW_VENDOR_NAME(function) #function,

bool kw_cuda_open(kw_error *err);
bool kw_nvml_open(kw_error *err); /* also calls nvmlInit_v2 */

/* Fills `table`, a struct of function pointers in the order of `names`, after kw_nvml_open. A
 * function that NVML lacks returns NVML_ERROR_FUNCTION_NOT_FOUND. */
void kw_load_nvml_functions(const char *const *names, size_t count, void *table);

/* Directories, separated by colons, that are searched for CUPTI after the dynamic linker's. */
#define KW_ENV_CUPTI_PATH "KERNWATT_CUPTI_PATH"

/* Selects the CUPTI that the process has loaded, or else the newest that the driver supports. It is
 * enough for tracing, but not for counters. */
bool kw_cupti_open_tracing(kw_error *err);

/* Selects the newest CUPTI that the driver supports, even if the process has loaded another, and
 * loads the libraries through which it reads counters. */
bool kw_cupti_open(kw_error *err);

/* Returns the CUDA release of the loaded CUPTI in the format of CUDA_VERSION (12080 for 12.8), or 0
 * if it is unknown. */
int kw_get_cupti_version(void);

/* The UUID in NVML's format, "GPU-xxxxxxxx-...". Unlike an index, it is the same in every API. */
constexpr int KW_UUID_BYTES = 41;
bool kw_get_cuda_uuid(int ordinal, char uuid[KW_UUID_BYTES]);

/* Returns true for CUPTI_SUCCESS. Otherwise the message names `call` and, if known, the remedy. */
bool kw_cupti_check(CUptiResult result, const char *call, kw_error *err);

/* Calls a CUPTI function that takes one struct of parameters. */
#define KW_CUPTI(function, params, err) kw_cupti_check(kw_cupti.function(params), #function, err)
