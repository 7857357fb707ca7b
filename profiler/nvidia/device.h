/* Enumerates the GPUs visible to CUDA, matches each to NVML by UUID, and reads their state. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/nvidia/libraries.h"

typedef struct {
    kw_rec_gpu attributes; /* attributes.gpu is the CUDA ordinal */
    char uuid[KW_UUID_BYTES], name[256];
    int capability;     /* compute capability: 90 for 9.0 */
    int bus_width_bits; /* of its DRAM */
    nvmlDevice_t nvml;  /* NULL if NVML is unavailable for this GPU; see nvml_error */
    kw_error nvml_error;
} kw_gpu;

/* Fails if there is no driver or no GPU. Creates no CUDA context. */
bool kw_enumerate_gpus(kw_gpu gpus[KW_MAX_GPUS], size_t *count, kw_error *err);

/* Fails, with the cause, if CUPTI's range profiler cannot count this process's launches on the GPU
 * `ordinal`. */
bool kw_check_replay_support(int ordinal, kw_error *err);

/* Writes the GPU and CLOCKS records. */
void kw_gpu_write_records(const kw_gpu *gpu, kw_stream *stream);

/* Returns -1 if there is no reading. */
int32_t kw_read_core_temperature_c(nvmlDevice_t device);

/* Reads no power sensor. */
kw_rec_state kw_gpu_read_state(const kw_gpu *gpu);

/* Returns the reading of nvmlDeviceGetPowerUsage, or 0 if there is none. */
int32_t kw_gpu_read_power_mw(const kw_gpu *gpu);
