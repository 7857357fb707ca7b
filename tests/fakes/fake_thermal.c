/* The fake's temperature sensors. $FAKE_GPU_TEMPERATURE is the core's temperature with no power,
 * and there is no sensor without it. With $FAKE_GPU_WATTS_PER_DEGREE, the temperatures follow the
 * power, and the memory has a sensor too. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

static double compute_mean_power_w(int gpu, int64_t window_ns)
{
    const int64_t now_ns = kw_get_time_ns();
    return fake_compute_energy_j(gpu, now_ns - window_ns, now_ns) / kw_ns_to_s(window_ns);
}

/* `fast_fraction` of the rise follows within 0.3 s, and the rest within 1.5 s. */
static int read_sensor_c(int gpu, double fast_fraction)
{
    const int base_c = fake_get_setting("FAKE_GPU_TEMPERATURE", 0),
              watts_per_degree = fake_get_setting("FAKE_GPU_WATTS_PER_DEGREE", 0);
    if (!base_c || !watts_per_degree)
        return base_c;
    const double slow_w = compute_mean_power_w(gpu, 1500 * KW_MS),
                 fast_w = compute_mean_power_w(gpu, 300 * KW_MS);
    return base_c + (int)(0.5 + (slow_w + fast_fraction * (fast_w - slow_w)) / watts_per_degree);
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *celsius)
{
    *celsius = (unsigned)read_sensor_c(device->gpu, 0.8);
    return *celsius && sensor == NVML_TEMPERATURE_GPU ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_t *reading)
{
    if (reading->version != nvmlTemperature_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    reading->temperature = read_sensor_c(device->gpu, 0.8);
    return reading->temperature && reading->sensorType == NVML_TEMPERATURE_GPU
               ? NVML_SUCCESS
               : NVML_ERROR_NOT_SUPPORTED;
}

nvmlReturn_t fake_read_memory_temperature(int gpu, unsigned *celsius)
{
    *celsius = (unsigned)read_sensor_c(gpu, 0.4);
    return fake_get_setting("FAKE_GPU_WATTS_PER_DEGREE", 0) ? NVML_SUCCESS
                                                            : NVML_ERROR_NOT_SUPPORTED;
}

/* $FAKE_GPU_FAN is the speed in percent, and there is no fan without it. */
nvmlReturn_t nvmlDeviceGetFanSpeed(nvmlDevice_t, unsigned *percent)
{
    *percent = (unsigned)fake_get_setting("FAKE_GPU_FAN", 0);
    return *percent ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}
