#include "profiler/nvidia/device.h"

#include "common/base.h"

static int get_attribute(CUdevice_attribute attribute, int ordinal)
{
    int value = 0;
    kw_cuda.cuDeviceGetAttribute(&value, attribute, ordinal);
    return value;
}

/* CUDA's name for a MIG slice has the form "NVIDIA H100 80GB HBM3 MIG 1g.10gb". */
static bool is_mig_slice(const kw_gpu *gpu)
{
    unsigned mode, pending;
    return strstr(gpu->name, " MIG ") ||
           (gpu->nvml && kw_nvml.nvmlDeviceGetMigMode(gpu->nvml, &mode, &pending) == NVML_SUCCESS &&
            mode == NVML_DEVICE_MIG_ENABLE);
}

static void match_with_nvml(kw_gpu *gpu)
{
    const nvmlReturn_t result = kw_nvml.nvmlDeviceGetHandleByUUID(gpu->uuid, &gpu->nvml);
    if (result != NVML_SUCCESS) {
        gpu->nvml = nullptr;
        kw_error_set(&gpu->nvml_error, "NVML has no GPU %s (%s); check that nvidia-smi -L lists it",
                     gpu->uuid, kw_nvml.nvmlErrorString(result));
    }
    if (is_mig_slice(gpu)) {
        gpu->nvml = nullptr;
        kw_error_set(&gpu->nvml_error, "this is a MIG slice, and NVML's readings are the whole "
                                       "board's; use a whole GPU");
    }
    if (!gpu->nvml)
        return;
    unsigned value;
    if (kw_nvml.nvmlDeviceGetMaxClockInfo(gpu->nvml, NVML_CLOCK_SM, &value) == NVML_SUCCESS)
        gpu->attributes.max_core_mhz = value;
    if (kw_nvml.nvmlDeviceGetEnforcedPowerLimit(gpu->nvml, &value) == NVML_SUCCESS)
        gpu->attributes.power_limit_mw = value;
}

bool kw_enumerate_gpus(kw_gpu gpus[KW_MAX_GPUS], size_t *count, kw_error *err)
{
    if (!kw_cuda_open(err))
        return kw_wrap_error(err, "no GPU: %s", err->message);
    int device_count = 0;
    CUresult result = kw_cuda.cuInit(0);
    if (result == CUDA_SUCCESS)
        result = kw_cuda.cuDeviceGetCount(&device_count);
    if (device_count <= 0) {
        const char *cause = "no device";
        if (result != CUDA_SUCCESS)
            kw_cuda.cuGetErrorString(result, &cause);
        return kw_fail(err, "no GPU: CUDA says \"%s\"; check nvidia-smi and CUDA_VISIBLE_DEVICES",
                       cause);
    }
    if (device_count > KW_MAX_GPUS)
        return kw_fail(err, "more than %d GPUs; select fewer with CUDA_VISIBLE_DEVICES",
                       KW_MAX_GPUS);

    kw_error nvml_error = {};
    const bool has_nvml = kw_nvml_open(&nvml_error);
    for (int i = 0; i < device_count; i++) {
        kw_gpu *gpu = &gpus[i];
        *gpu = (kw_gpu){
            .attributes = {.gpu = (uint32_t)i,
                           .sm_count = (uint32_t)get_attribute(
                               CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, i)},
            .capability = 10 * get_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, i) +
                          get_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, i),
            .bus_width_bits = get_attribute(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH, i),
            .nvml_error = nvml_error};
        if (!kw_get_cuda_uuid(i, gpu->uuid) ||
            kw_cuda.cuDeviceGetName(gpu->name, sizeof gpu->name, i) != CUDA_SUCCESS)
            return kw_fail(err, "CUDA cannot identify GPU %d; check nvidia-smi", i);
        if (has_nvml)
            match_with_nvml(gpu);
    }
    *count = (size_t)device_count;
    return true;
}

bool kw_check_replay_support(int ordinal, kw_error *err)
{
    if (!kw_cuda.cuFuncGetParamInfo || !kw_cuda.cuKernelGetParamInfo)
        return kw_fail(err, "replay needs a driver of CUDA 12.4 or later; record without --exact");
    return !get_attribute(CU_DEVICE_ATTRIBUTE_MPS_ENABLED, ordinal) ||
           kw_fail(err, "the GPU is shared through MPS, under which CUPTI cannot replay a kernel; "
                        "stop MPS, or record without --exact");
}

static void write_supported_clocks(const kw_gpu *gpu, kw_stream *stream)
{
    unsigned mem_mhz[32], mem_count = KW_COUNT(mem_mhz);
    if (kw_nvml.nvmlDeviceGetSupportedMemoryClocks(gpu->nvml, &mem_count, mem_mhz) != NVML_SUCCESS)
        return;
    for (unsigned m = 0; m < mem_count; m++) {
        unsigned core_mhz[1024], core_count = KW_COUNT(core_mhz);
        uint32_t pairs[KW_COUNT(core_mhz)][2];
        if (kw_nvml.nvmlDeviceGetSupportedGraphicsClocks(gpu->nvml, mem_mhz[m], &core_count,
                                                         core_mhz) != NVML_SUCCESS)
            continue;
        for (unsigned c = 0; c < core_count; c++) {
            pairs[c][0] = core_mhz[c];
            pairs[c][1] = mem_mhz[m];
        }
        kw_stream_write_record(stream, KW_REC_CLOCKS, &(kw_rec_index){gpu->attributes.gpu},
                               sizeof(kw_rec_index), pairs, core_count * sizeof *pairs);
    }
}

void kw_gpu_write_records(const kw_gpu *gpu, kw_stream *stream)
{
    kw_stream_write_strings(stream, KW_REC_GPU, &gpu->attributes, sizeof gpu->attributes,
                            (const char *[]){gpu->uuid, gpu->name}, 2);
    if (gpu->nvml)
        write_supported_clocks(gpu, stream);
}

int32_t kw_gpu_read_power_mw(const kw_gpu *gpu)
{
    unsigned power_mw = 0;
    return gpu->nvml && kw_nvml.nvmlDeviceGetPowerUsage(gpu->nvml, &power_mw) == NVML_SUCCESS
               ? (int32_t)power_mw
               : 0;
}

int32_t kw_read_core_temperature_c(nvmlDevice_t device)
{
    nvmlTemperature_t reading = {.version = nvmlTemperature_v1, .sensorType = NVML_TEMPERATURE_GPU};
    unsigned celsius;
    if (kw_nvml.nvmlDeviceGetTemperatureV(device, &reading) == NVML_SUCCESS)
        return reading.temperature;
    return kw_nvml.nvmlDeviceGetTemperature(device, NVML_TEMPERATURE_GPU, &celsius) == NVML_SUCCESS
               ? (int32_t)celsius
               : -1;
}

kw_rec_state kw_gpu_read_state(const kw_gpu *gpu)
{
    kw_rec_state state = {.t_ns = kw_get_time_ns(),
                          .gpu = gpu->attributes.gpu,
                          .core_mhz = -1,
                          .mem_mhz = -1,
                          .temperature_c = -1,
                          .capped = -1};
    if (!gpu->nvml)
        return state;
    unsigned value;
    if (kw_nvml.nvmlDeviceGetClockInfo(gpu->nvml, NVML_CLOCK_SM, &value) == NVML_SUCCESS)
        state.core_mhz = (int32_t)value;
    if (kw_nvml.nvmlDeviceGetClockInfo(gpu->nvml, NVML_CLOCK_MEM, &value) == NVML_SUCCESS)
        state.mem_mhz = (int32_t)value;
    state.temperature_c = kw_read_core_temperature_c(gpu->nvml);
    unsigned long long reasons;
    if (kw_nvml.nvmlDeviceGetCurrentClocksEventReasons(gpu->nvml, &reasons) == NVML_SUCCESS)
        state.capped = (reasons & nvmlClocksEventReasonSwPowerCap) != 0;
    return state;
}
