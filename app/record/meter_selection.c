#include "app/record/meter_selection.h"

#include "common/temp_directory.h"
#include "profiler/capture/file.h"
#include "profiler/meters/readers.h"

#include <math.h>

/* Many meter commands print more often than their meter updates. */
constexpr int MIN_COMMAND_PERIOD_S = 1;

GPtrArray *kw_open_meters(kw_meter_config config, kw_error *err)
{
    g_autoptr(GPtrArray) meters = kw_meters_find();
    for (char *const *command = config.commands; command && *command; command++) {
        const kw_meter *meter = kw_meters_add_command(meters, *command);
        if (!config.filter && config.is_single_scope)
            config.filter = meter->scope;
    }
    if (config.filter && !kw_meters_filter_requested(meters, config.filter, err))
        return nullptr;
    kw_meters_filter_readable(meters);
    return g_steal_pointer(&meters);
}

bool kw_replaces_gpu_meters(const GPtrArray *meters)
{
    return meters->len && ((const kw_meter *)meters->pdata[0])->priority == KW_PRIORITY_REQUESTED;
}

bool kw_select_meter(kw_meter_config config, kw_meter_selection *selection, kw_error *err)
{
    config.is_single_scope = true;
    *selection = (kw_meter_selection){.config = config};
    if (!kw_has_meter_request(config))
        return true;
    g_autoptr(GPtrArray) meters = kw_open_meters(config, err);
    g_autofree char *directory = meters ? kw_create_temp_directory(err) : nullptr;
    if (!directory)
        return false;
    kw_meter_readers *readers = kw_meter_readers_start(meters, directory, false, err);
    selection->period_s = readers ? kw_meter_readers_stop(readers) : 0;
    kw_capture_remove(directory);
    g_autoptr(GString) description = g_string_new("");
    for (guint i = 0; i < meters->len; i++) {
        const kw_meter *meter = meters->pdata[i];
        selection->scope = meter->scope;
        g_string_append_printf(description, " %s:%s", meter->scope, meter->name);
        if (meter->kind == &kw_command_meter)
            selection->period_s = fmax(selection->period_s, MIN_COMMAND_PERIOD_S);
    }
    selection->description = g_intern_string(description->str);
    return readers != nullptr;
}
