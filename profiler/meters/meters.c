#include "profiler/meters/meters.h"

const char *const kw_scopes[] = {"board", "rail", "package", "machine", nullptr};

static const kw_meter_kind *const kinds[] = {&kw_rapl, &kw_hwmon, &kw_jetson};

static bool has_name(const GPtrArray *meters, const char *name)
{
    for (guint i = 0; i < meters->len; i++)
        if (strcmp(((const kw_meter *)meters->pdata[i])->name, name) == 0)
            return true;
    return false;
}

kw_meter *kw_meter_add(GPtrArray *meters, kw_meter meter)
{
    g_autofree char *base_name = g_utf8_make_valid(meter.name, -1);
    meter.name = g_intern_string(base_name);
    for (int number = 2; has_name(meters, meter.name); number++) {
        g_autofree char *name = g_strdup_printf("%s-%d", base_name, number);
        meter.name = g_intern_string(name);
    }
    const char **texts[] = {&meter.scope, &meter.error_message, &meter.address, &meter.factor_path};
    for (size_t i = 0; i < KW_COUNT(texts); i++)
        *texts[i] = g_intern_string(*texts[i]);
    g_ptr_array_add(meters, g_memdup2(&meter, sizeof meter));
    return meters->pdata[meters->len - 1];
}

GPtrArray *kw_meters_find(void)
{
    GPtrArray *meters = g_ptr_array_new_with_free_func(g_free);
    const char *sysfs = g_getenv(KW_ENV_SYSFS);
    for (size_t i = 0; i < KW_COUNT(kinds); i++)
        kinds[i]->find(sysfs && *sysfs ? sysfs : "/sys", meters);
    return meters;
}

/* The meter's name is not derived from `command`, which may contain a password. */
const kw_meter *kw_meters_add_command(GPtrArray *meters, const char *command)
{
    g_autofree char *prefix = g_strndup(command, strcspn(command, ":"));
    const bool has_scope = command[strlen(prefix)] && g_strv_contains(kw_scopes, prefix);
    return kw_meter_add(meters,
                        (kw_meter){.kind = &kw_command_meter,
                                   .name = "command",
                                   .scope = has_scope ? prefix : "machine",
                                   .priority = KW_PRIORITY_COMMAND,
                                   .address = has_scope ? command + strlen(prefix) + 1 : command});
}

bool kw_meter_is_selected(const GPtrArray *meters, const kw_meter *meter)
{
    for (guint i = 0; i < meters->len; i++) {
        const kw_meter *other = meters->pdata[i];
        if (strcmp(other->scope, meter->scope) == 0 && other->priority > meter->priority)
            return false;
    }
    return meter->priority != KW_PRIORITY_NONE;
}

char *kw_meters_format_names(const GPtrArray *meters)
{
    GString *names = g_string_new("");
    for (guint i = 0; i < meters->len; i++) {
        const kw_meter *meter = meters->pdata[i];
        g_string_append_printf(names, "%s%s (%s)", i ? ", " : "", meter->name, meter->scope);
    }
    return g_string_free(names, FALSE);
}

static bool fail_unknown_meter(const GPtrArray *meters, const char *requested, kw_error *err)
{
    g_autofree char *names = kw_meters_format_names(meters);
    return kw_fail(err, "this machine has no meter for %s; pass --meter-command%s%s", requested,
                   *names ? ", or --meter with one of: " : "", names);
}

bool kw_meters_filter_requested(GPtrArray *meters, const char *requested, kw_error *err)
{
    const bool is_scope = g_strv_contains(kw_scopes, requested);
    g_auto(GStrv) names = g_strsplit(requested, ",", -1);
    for (char **name = names; !is_scope && *name; name++)
        if (!has_name(meters, *name))
            return fail_unknown_meter(meters, *name, err);
    g_autoptr(GPtrArray) retained = g_ptr_array_new();
    for (guint i = 0; i < meters->len; i++) {
        kw_meter *meter = meters->pdata[i];
        if (is_scope ? strcmp(meter->scope, requested) == 0 && kw_meter_is_selected(meters, meter)
                     : g_strv_contains((const char *const *)names, meter->name))
            g_ptr_array_add(retained, meter);
    }
    if (!retained->len)
        return fail_unknown_meter(meters, requested, err);
    for (guint i = meters->len; i--;) {
        kw_meter *meter = meters->pdata[i];
        const kw_meter *first = retained->pdata[0];
        if (!g_ptr_array_find(retained, meter, nullptr))
            g_ptr_array_remove_index(meters, i);
        else if (meter->error_message)
            return kw_fail(err, "the meter %s cannot be read: %s", meter->name,
                           meter->error_message);
        else if (strcmp(first->scope, meter->scope) != 0)
            return kw_fail(err,
                           "cannot add %s (%s) and %s (%s); pass --meter with meters of one scope",
                           first->name, first->scope, meter->name, meter->scope);
        else
            meter->priority = KW_PRIORITY_REQUESTED;
    }
    return true;
}

void kw_meters_filter_readable(GPtrArray *meters)
{
    for (guint i = meters->len; i--;) {
        const kw_meter *unreadable = meters->pdata[i];
        if (!unreadable->error_message)
            continue;
        for (guint j = 0; j < meters->len; j++) {
            kw_meter *other = meters->pdata[j];
            if (j != i && strcmp(other->scope, unreadable->scope) == 0 &&
                other->priority == unreadable->priority)
                other->priority = KW_PRIORITY_NONE;
        }
        g_ptr_array_remove_index(meters, i);
    }
}
