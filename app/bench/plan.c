#include "app/bench/plan.h"

#include "app/record/calibration_pass.h"
#include "common/log.h"

#include <inttypes.h>

constexpr unsigned HOST_MASK = 1u << KW_HOST;

static bool parse_size(const kw_suite_entry *entry, const char *text, int64_t *size, kw_error *err)
{
    *size = entry->default_size;
    return !text ||
           (g_ascii_string_to_signed(text, 10, entry->min_size, entry->max_size, size, nullptr) &&
            !(entry->needs_power_of_two && *size & (*size - 1))) ||
           kw_fail_usage(
               err, "invalid --size %s for %s: expected a %s from %" PRId64 " to %" PRId64 " (%s)",
               text, entry->name, entry->needs_power_of_two ? "power of two" : "whole number",
               entry->min_size, entry->max_size, entry->size_unit);
}

static bool add_tasks(const kw_suite_entry *entry, unsigned variant_mask, const char *size,
                      GArray *tasks, kw_error *err)
{
    kw_bench_task task = {.entry = entry};
    if (!parse_size(entry, size, &task.size, err))
        return false;
    for (task.variant = KW_HOST; task.variant < KW_VARIANT_COUNT; task.variant++)
        if ((entry->variant_mask & variant_mask) >> task.variant & 1)
            g_array_append_val(tasks, task);
    return true;
}

static GArray *list_tasks(const kw_bench_options *options, unsigned variant_mask, kw_error *err)
{
    g_autoptr(GArray) tasks = g_array_new(FALSE, FALSE, sizeof(kw_bench_task));
    bool ok = !options->size || *options->names ||
              kw_fail_usage(err, "the unit of --size depends on the benchmark; name one or more");
    for (char *const *name = options->names; ok && *name; name++) {
        const kw_suite_entry *entry = kw_suite_find(*name);
        ok = entry && entry->variant_mask & variant_mask
                 ? add_tasks(entry, variant_mask, options->size, tasks, err)
                 : kw_fail_usage(err, "%s has no such variant; see kernwatt bench --list", *name);
    }
    for (size_t i = 0; ok && !*options->names && i < kw_suite_count; i++)
        ok = add_tasks(&kw_suite[i], variant_mask, nullptr, tasks, err);
    return ok ? g_steal_pointer(&tasks) : nullptr;
}

/* Also hides the other GPUs, so that the recorded runs do not include them. */
static bool probe_first_gpu(kw_bench_session *session, kw_error *err)
{
    const char *visible = g_getenv("CUDA_VISIBLE_DEVICES");
    g_autofree char *first = visible ? g_strndup(visible, strcspn(visible, ",")) : g_strdup("0");
    g_setenv("CUDA_VISIBLE_DEVICES", first, TRUE);
    g_auto(kw_gpu_capabilities) gpu = {};
    if (!kw_probe_first_gpu(&gpu, err))
        return false;
    session->meter_period_s = gpu.period_s;
    session->has_counters = gpu.has_counters;
    return true;
}

static bool can_run_on_host(const kw_bench_options *options)
{
    for (char *const *name = options->names; *name; name++)
        if (!(kw_suite_find(*name)->variant_mask & HOST_MASK))
            return false;
    return options->allows_host_only && !options->adds_counted_runs;
}

GArray *kw_plan_tasks(kw_bench_session *session, kw_error *err)
{
    const kw_bench_options *options = session->options;
    g_autoptr(GArray) tasks = list_tasks(options, options->variant_mask, err);
    if (!tasks)
        return nullptr;
    if (options->variant_mask != HOST_MASK && !probe_first_gpu(session, err)) {
        if (!can_run_on_host(options))
            return nullptr;
        kw_log_message("running only the host variants: %s", err->message);
        return list_tasks(options, HOST_MASK, err);
    }
    if (options->adds_counted_runs && !session->has_counters) {
        kw_error_set(err, "--counted needs a GPU variant and a GPU with readable counters; "
                          "see kernwatt doctor");
        return nullptr;
    }
    return g_steal_pointer(&tasks);
}
