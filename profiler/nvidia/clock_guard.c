/* kernwatt-clock-keeper: the only code that changes a GPU's settings. It also restores them.
 *
 *   kernwatt-clock-keeper UUID
 *
 * A request on standard input is "set" or "check", then "CORE_MHZ MEM_MHZ LIMIT_W", where 0 selects
 * the original value. The response is one line: "ok", or an error message. "check" only validates.
 * At end of input, when kernwatt has exited or was killed, all settings are restored. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

constexpr int MAX_CLOCKS = 1024;

// clang-format off
#define SETTERS(X) \
    X(nvmlDeviceSetGpuLockedClocks) X(nvmlDeviceResetGpuLockedClocks) \
    X(nvmlDeviceSetMemoryLockedClocks) X(nvmlDeviceResetMemoryLockedClocks) \
    X(nvmlDeviceGetPowerManagementLimit) X(nvmlDeviceGetPowerManagementLimitConstraints) \
    X(nvmlDeviceSetPowerManagementLimit)
// clang-format on

static struct {
    SETTERS(KW_VENDOR_MEMBER)
} nvml;

typedef struct {
    nvmlDevice_t gpu;
    bool had_locked_clocks; /* clocks were already set at startup */
    bool core_is_locked, mem_is_locked;
    unsigned old_limit_mw; /* 0 while the limit is unchanged */
} clock_guard;

typedef struct {
    unsigned core_mhz, mem_mhz, limit_w;
} gpu_setting;

static bool check_nvml_result(nvmlReturn_t result, const char *action, kw_error *err)
{
    return result == NVML_SUCCESS ||
           kw_fail(err, "cannot %s (%s); that needs root, and a GPU that allows it", action,
                   kw_nvml.nvmlErrorString(result));
}

static bool open_gpu(const char *uuid, clock_guard *self, kw_error *err)
{
    static const char *const names[] = {SETTERS(KW_VENDOR_NAME)};
    if (!kw_nvml_open(err) ||
        !check_nvml_result(kw_nvml.nvmlDeviceGetHandleByUUID(uuid, &self->gpu), "find the GPU",
                           err))
        return false;
    kw_load_nvml_functions(names, KW_COUNT(names), &nvml);
    /* NVML cannot read locked clocks, so existing locks could not be restored. Only older drivers
     * report that a lock exists. */
    unsigned long long reasons = 0;
    kw_nvml.nvmlDeviceGetCurrentClocksEventReasons(self->gpu, &reasons);
    self->had_locked_clocks = reasons & nvmlClocksEventReasonApplicationsClocksSetting;
    return true;
}

/* The driver silently rounds an unsupported clock, which would mislabel the run. */
static bool check_supported_clock(const char *clock_name, unsigned mhz, const unsigned *supported,
                                  unsigned count, kw_error *err)
{
    unsigned nearest = count ? supported[0] : mhz;
    for (unsigned i = 0; i < count; i++)
        if (labs((long)supported[i] - mhz) < labs((long)nearest - mhz))
            nearest = supported[i];
    return !mhz || nearest == mhz ||
           kw_fail(err, "the GPU offers no %s clock of %u MHz; the nearest is %u", clock_name, mhz,
                   nearest);
}

static bool check_clocks(const clock_guard *self, gpu_setting requested, kw_error *err)
{
    if (!requested.core_mhz && !requested.mem_mhz)
        return true;
    if (self->had_locked_clocks)
        return kw_fail(err, "the GPU's clocks are already set, and could not be restored "
                            "afterwards; reset them first (nvidia-smi -rgc; nvidia-smi -rac)");
    unsigned mhz[MAX_CLOCKS], count = MAX_CLOCKS, max_mhz = 0;
    if (kw_nvml.nvmlDeviceGetSupportedMemoryClocks(self->gpu, &count, mhz) != NVML_SUCCESS)
        return true; /* some GPUs list no supported clocks */
    if (!check_supported_clock("memory", requested.mem_mhz, mhz, count, err))
        return false;
    for (unsigned i = 0; i < count; i++)
        max_mhz = mhz[i] > max_mhz ? mhz[i] : max_mhz;
    count = MAX_CLOCKS;
    return kw_nvml.nvmlDeviceGetSupportedGraphicsClocks(
               self->gpu, requested.mem_mhz ? requested.mem_mhz : max_mhz, &count, mhz) !=
               NVML_SUCCESS ||
           check_supported_clock("core", requested.core_mhz, mhz, count, err);
}

static bool check_limit(const clock_guard *self, unsigned limit_w, kw_error *err)
{
    unsigned min_mw = 0, max_mw = 0;
    return !limit_w || (check_nvml_result(nvml.nvmlDeviceGetPowerManagementLimitConstraints(
                                              self->gpu, &min_mw, &max_mw),
                                          "change the power limit", err) &&
                        ((limit_w * 1000.0 >= min_mw && limit_w * 1000.0 <= max_mw) ||
                         kw_fail(err, "the GPU takes power limits from %g to %g W, not %u",
                                 min_mw / 1000.0, max_mw / 1000.0, limit_w)));
}

static bool set_core_clock(clock_guard *self, unsigned mhz, kw_error *err)
{
    const bool ok = mhz ? check_nvml_result(nvml.nvmlDeviceSetGpuLockedClocks(self->gpu, mhz, mhz),
                                            "lock the core clock", err)
                        : !self->core_is_locked ||
                              check_nvml_result(nvml.nvmlDeviceResetGpuLockedClocks(self->gpu),
                                                "unlock the core clock", err);
    self->core_is_locked = ok ? mhz != 0 : self->core_is_locked;
    return ok;
}

static bool set_memory_clock(clock_guard *self, unsigned mhz, kw_error *err)
{
    const bool ok =
        mhz ? check_nvml_result(nvml.nvmlDeviceSetMemoryLockedClocks(self->gpu, mhz, mhz),
                                "lock the memory clock", err)
            : !self->mem_is_locked ||
                  check_nvml_result(nvml.nvmlDeviceResetMemoryLockedClocks(self->gpu),
                                    "unlock the memory clock", err);
    self->mem_is_locked = ok ? mhz != 0 : self->mem_is_locked;
    return ok;
}

static bool set_limit(clock_guard *self, unsigned limit_w, kw_error *err)
{
    unsigned old_mw = self->old_limit_mw;
    if (!limit_w && !old_mw)
        return true;
    if ((!old_mw && !check_nvml_result(nvml.nvmlDeviceGetPowerManagementLimit(self->gpu, &old_mw),
                                       "read the power limit", err)) ||
        !check_nvml_result(
            nvml.nvmlDeviceSetPowerManagementLimit(self->gpu, limit_w ? limit_w * 1000 : old_mw),
            limit_w ? "set the power limit" : "restore the power limit", err))
        return false;
    self->old_limit_mw = limit_w ? old_mw : 0;
    return true;
}

static bool handle_request(clock_guard *self, char *line, kw_error *err)
{
    char *rest = line + strcspn(line, " ");
    gpu_setting requested;
    requested.core_mhz = (unsigned)strtoul(rest, &rest, 10);
    requested.mem_mhz = (unsigned)strtoul(rest, &rest, 10);
    requested.limit_w = (unsigned)strtoul(rest, nullptr, 10);
    return check_clocks(self, requested, err) && check_limit(self, requested.limit_w, err) &&
           (strncmp(line, "set ", 4) != 0 || (set_core_clock(self, requested.core_mhz, err) &&
                                              set_memory_clock(self, requested.mem_mhz, err) &&
                                              set_limit(self, requested.limit_w, err)));
}

/* Attempts every setting, even if an earlier one fails. Returns true if all are restored. */
static bool restore_settings(clock_guard *self, const char *uuid)
{
    static const char hint_format[] = "kernwatt: %s. Run: nvidia-smi -i %s %s\n";
    char limit[32];
    snprintf(limit, sizeof limit, "-pl %g", self->old_limit_mw / 1000.0);
    kw_error err;
    if (!set_core_clock(self, 0, &err))
        fprintf(stderr, hint_format, err.message, uuid, "-rgc");
    if (!set_memory_clock(self, 0, &err))
        fprintf(stderr, hint_format, err.message, uuid, "-rmc");
    if (!set_limit(self, 0, &err))
        fprintf(stderr, hint_format, err.message, uuid, limit);
    return !self->core_is_locked && !self->mem_is_locked && !self->old_limit_mw;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("kernwatt-clock-keeper is a helper that kernwatt calibrate and sweep start\n",
              stderr);
        return 2;
    }
    /* This process must survive any signal that kills kernwatt, even one to its process group. */
    sigset_t all_signals;
    sigfillset(&all_signals);
    sigprocmask(SIG_BLOCK, &all_signals, nullptr);
    setsid();

    clock_guard self = {};
    kw_error err;
    const bool is_open = open_gpu(argv[1], &self, &err);
    for (char line[64]; fgets(line, sizeof line, stdin);) {
        puts(is_open && handle_request(&self, line, &err) ? "ok" : err.message);
        fflush(stdout);
    }
    return restore_settings(&self, argv[1]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
