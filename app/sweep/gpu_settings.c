#include "app/sweep/gpu_settings.h"

#include "common/log.h"
#include "profiler/recorder/clock_lock.h"

#include <unistd.h>

#define ORIGINAL_VALUE "default"
constexpr int MAX_VALUE = 100000;

static const struct {
    const char *parameter, *option;
} names[] = {[KW_GPU_CORE_CLOCK] = {"core_mhz", "--lock-core"},
             [KW_GPU_MEMORY_CLOCK] = {"mem_mhz", "--lock-memory"},
             [KW_GPU_POWER_LIMIT] = {"power_limit_w", "--cap-power"}};

/* ORIGINAL_VALUE is parsed as 0. */
static bool parse_value(const char *text, unsigned *value)
{
    guint64 number = 0;
    const bool ok = strcmp(text, ORIGINAL_VALUE) == 0 ||
                    g_ascii_string_to_unsigned(text, 10, 1, MAX_VALUE, &number, nullptr);
    *value = (unsigned)number;
    return ok;
}

bool kw_gpu_settings_add(kw_gpu_settings *settings, const char *const *value_lists, kw_grid *grid,
                         kw_error *err)
{
    settings->first_parameter = grid->parameter_count;
    for (size_t i = 0; i < KW_GPU_SETTING_COUNT; i++) {
        if (!value_lists[i])
            continue;
        g_autofree char *definition = g_strconcat(names[i].parameter, "=", value_lists[i], nullptr);
        if (!kw_grid_add(grid, definition, err))
            return false;
        grid->is_used[grid->parameter_count - 1] = settings->is_swept[i] = true;
        settings->parameter_count++;
        for (GStrv value = grid->values[grid->parameter_count - 1]; *value; value++)
            if (!parse_value(*value, &(unsigned){}))
                return kw_fail_usage(
                    err,
                    "invalid %s value %s: expected a positive integer or \"" ORIGINAL_VALUE "\"",
                    names[i].option, *value);
    }
    return true;
}

static bool send_to_each_gpu(kw_gpu_settings *settings, const kw_scenario *scenario,
                             bool (*send_request)(kw_clock_lock *, kw_gpu_setting, kw_error *),
                             kw_error *err)
{
    unsigned values[KW_GPU_SETTING_COUNT] = {};
    for (size_t i = 0, p = settings->first_parameter; i < KW_GPU_SETTING_COUNT; i++)
        if (settings->is_swept[i])
            parse_value(scenario->values[p++], &values[i]);
    const kw_gpu_setting setting = {.core_mhz = values[KW_GPU_CORE_CLOCK],
                                    .mem_mhz = values[KW_GPU_MEMORY_CLOCK],
                                    .limit_w = values[KW_GPU_POWER_LIMIT]};
    for (guint i = 0; settings->locks && i < settings->locks->len; i++)
        if (!send_request(&g_array_index(settings->locks, kw_clock_lock, i), setting, err))
            return false;
    return true;
}

bool kw_gpu_settings_open(kw_gpu_settings *settings, const kw_grid *grid, const kw_sampler *sampler,
                          kw_error *err)
{
    settings->locks = g_array_new(FALSE, FALSE, sizeof(kw_clock_lock));
    for (guint i = 0; i < sampler->statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler->statuses, kw_probe_status, i);
        if (strcmp(status->probe, "device") != 0)
            continue;
        kw_log_message("the settings of %s (%s) will be changed temporarily, and then restored",
                       status->gpu, status->text);
        kw_clock_lock lock;
        const bool is_open = kw_clock_lock_open(&lock, status->gpu, err);
        g_array_append_val(settings->locks, lock);
        if (!is_open)
            return false;
    }
    /* These parameters vary fastest, so the first scenarios cover all their combinations. */
    size_t combination_count = 1;
    for (size_t p = settings->first_parameter; p < grid->parameter_count; p++)
        combination_count *= g_strv_length(grid->values[p]);
    for (size_t index = 0; index < combination_count; index++) {
        const kw_scenario scenario = kw_grid_get_scenario(grid, index);
        if (!send_to_each_gpu(settings, &scenario, kw_clock_lock_check, err))
            return false;
    }
    return true;
}

bool kw_gpu_settings_apply(kw_gpu_settings *settings, const kw_scenario *scenario, kw_error *err)
{
    return send_to_each_gpu(settings, scenario, kw_clock_lock_set, err);
}

void kw_gpu_settings_close_sockets(const kw_gpu_settings *settings)
{
    for (guint i = 0; settings->locks && i < settings->locks->len; i++)
        close(g_array_index(settings->locks, kw_clock_lock, i).socket);
}

bool kw_gpu_settings_restore(kw_gpu_settings *settings, kw_error *err)
{
    bool ok = true;
    for (guint i = 0; settings->locks && i < settings->locks->len; i++)
        ok &= kw_clock_lock_close(&g_array_index(settings->locks, kw_clock_lock, i), err);
    g_clear_pointer(&settings->locks, g_array_unref);
    return ok;
}
