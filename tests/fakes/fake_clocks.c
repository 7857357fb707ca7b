/* The fake's settings. Its GPUs share their clocks. A locked clock or a changed power limit is a
 * symbolic link $FAKE_GPU_LOG.SETTING whose target is the value. Each change is also appended to
 * $FAKE_GPU_LOG.changes. */
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int DEFAULT_LIMIT_MW = 700000;
constexpr int MIN_LIMIT_MW = 400000;

static const char *get_setting_path(char path[PATH_MAX], const char *suffix)
{
    snprintf(path, PATH_MAX, "%s.%s", getenv("FAKE_GPU_LOG"), suffix);
    return path;
}

static unsigned read_setting(const char *setting, unsigned default_value)
{
    char path[PATH_MAX], text[16] = "";
    return readlink(get_setting_path(path, setting), text, sizeof text - 1) > 0
               ? (unsigned)strtoul(text, nullptr, 10)
               : default_value;
}

unsigned fake_get_clock_mhz(fake_clock clock)
{
    return clock == FAKE_MEMORY_CLOCK ? read_setting("memory", FAKE_MEM_MHZ)
                                      : read_setting("core", FAKE_CORE_MHZ);
}

/* A `value` of 0 restores the default. */
static nvmlReturn_t write_setting(const char *setting, unsigned value)
{
    if (fake_has_fault("no-root"))
        return NVML_ERROR_NO_PERMISSION;
    if (fake_has_fault("core-sticks") && !value && strcmp(setting, "core") == 0)
        return NVML_ERROR_UNKNOWN;
    char path[PATH_MAX], text[16];
    snprintf(text, sizeof text, "%u", value);
    FILE *changes = fopen(get_setting_path(path, "changes"), "a");
    if (!changes)
        return NVML_ERROR_UNKNOWN;
    fprintf(changes, "%s %s\n", setting, text);
    fclose(changes);
    unlink(get_setting_path(path, setting));
    return value && symlink(text, path) != 0 ? NVML_ERROR_UNKNOWN : NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetGpuLockedClocks(nvmlDevice_t device, unsigned min_mhz, unsigned max_mhz)
{
    return write_setting("core", max_mhz);
}

nvmlReturn_t nvmlDeviceResetGpuLockedClocks(nvmlDevice_t device)
{
    return write_setting("core", 0);
}

nvmlReturn_t nvmlDeviceSetMemoryLockedClocks(nvmlDevice_t device, unsigned min_mhz,
                                             unsigned max_mhz)
{
    return write_setting("memory", max_mhz);
}

nvmlReturn_t nvmlDeviceResetMemoryLockedClocks(nvmlDevice_t device)
{
    return write_setting("memory", 0);
}

/* The first field of a device is its GPU index. */
static const char *get_limit_setting(nvmlDevice_t device)
{
    return *(const int *)(void *)device ? "limit1" : "limit";
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit)
{
    *limit = read_setting(get_limit_setting(device), DEFAULT_LIMIT_MW);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimit(nvmlDevice_t device, unsigned *limit)
{
    return nvmlDeviceGetEnforcedPowerLimit(device, limit);
}

nvmlReturn_t nvmlDeviceGetPowerManagementLimitConstraints(nvmlDevice_t device, unsigned *min_mw,
                                                          unsigned *max_mw)
{
    *min_mw = MIN_LIMIT_MW;
    *max_mw = DEFAULT_LIMIT_MW;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceSetPowerManagementLimit(nvmlDevice_t device, unsigned limit)
{
    return limit < MIN_LIMIT_MW || limit > DEFAULT_LIMIT_MW
               ? NVML_ERROR_INVALID_ARGUMENT
               : write_setting(get_limit_setting(device), limit == DEFAULT_LIMIT_MW ? 0 : limit);
}
