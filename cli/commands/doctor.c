/* kernwatt doctor: reports what this machine can measure, and how to enable the rest. */
#include "app/model_check.h"
#include "app/record/gpu_probe.h"
#include "app/record/modelled_devices.h"
#include "app/record/thermal_calibration.h"
#include "app/record/tracing_check.h"
#include "cli/command.h"
#include "common/counter_source.h"
#include "import/profiles/ncu_metrics.h"
#include "models/power/model_file.h"
#include "prediction/model_resolver.h"
#include "profiler/meters/meters.h"

constexpr size_t SHORT_UUID_LENGTH = 12;

/* `uuid` is NULL for a check of the host. */
static void add_check(kw_table *table, const char *uuid, const char *check, bool ok,
                      const char *detail)
{
    g_autofree char *gpu =
        table->format == KW_FORMAT_TABLE ? g_strndup(uuid, SHORT_UUID_LENGTH) : g_strdup(uuid);
    kw_table_add_cells(table, KW_VALUES(KW_TEXT(gpu), KW_TEXT(check), KW_TEXT(ok ? "yes" : "no"),
                                        KW_TEXT(detail)));
}

/* Adds a row for each probe of each GPU, and appends the GPUs' device names to `devices`. */
static void add_gpu_checks(kw_table *table, const kw_sampler *sampler, kw_db *db,
                           GPtrArray *devices)
{
    for (guint i = 0; i < sampler->statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler->statuses, kw_probe_status, i);
        if (*status->gpu)
            add_check(table, status->gpu, status->probe, status->ok, status->text);
        if (*status->gpu && strcmp(status->probe, "device") == 0) {
            kw_add_unique_device(devices, status->text);
            g_auto(kw_model_resolver) resolver = {.db = db};
            kw_error error;
            const kw_sampled_device device = kw_sampler_describe_device(sampler, status);
            const bool has_model = kw_require_device_model(&resolver, &device, &error);
            add_check(table, status->gpu, "model", has_model,
                      has_model ? resolver.origin : error.message);
            const bool has_thermal_model = kw_describe_thermal_calibration(
                &resolver, status->gpu, device.name, device.source, &error);
            add_check(table, status->gpu, "temperature", has_thermal_model, error.message);
        }
    }
}

static char **list_counted_gpus(const kw_sampler *sampler)
{
    g_autoptr(GStrvBuilder) uuids = g_strv_builder_new();
    for (guint i = 0; i < sampler->statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler->statuses, kw_probe_status, i);
        if (status->ok && strcmp(status->probe, "counters") == 0)
            g_strv_builder_add(uuids, status->gpu);
    }
    return g_strv_builder_end(uuids);
}

static void add_coarse_sources(kw_table *table)
{
    kw_sampler sampler;
    kw_run_probe(&sampler, "secondary", &(kw_error){});
    for (guint i = 0; i < sampler.statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler.statuses, kw_probe_status, i);
        if (kw_is_coarse(status->probe))
            add_check(table, status->gpu, status->probe, status->ok, status->text);
    }
    kw_sampler_stop(&sampler);
}

/* Returns true if tracing works on at least one of `counted_gpus`, a list of UUIDs. */
static bool add_tracing_checks(kw_table *table, char *const *counted_gpus)
{
    kw_sampler sampler;
    kw_error error;
    const bool is_probed = kw_probe_tracing(&sampler, &error);
    bool can_record = false;
    if (!is_probed)
        add_check(table, nullptr, "tracing", false, error.message);
    for (guint i = 0; is_probed && i < sampler.statuses->len; i++) {
        const kw_probe_status *status = &g_array_index(sampler.statuses, kw_probe_status, i);
        if (strcmp(status->probe, "tracing") != 0)
            continue;
        add_check(table, status->gpu, status->probe, status->ok, status->text);
        can_record |= status->ok && g_strv_contains((const char *const *)counted_gpus, status->gpu);
    }
    kw_sampler_stop(&sampler);
    return can_record;
}

/* Returns true if at least one host meter is readable. */
static bool add_host_meters(kw_table *table)
{
    g_autoptr(GPtrArray) meters = kw_meters_find();
    bool has_readable = false;
    for (guint i = 0; i < meters->len; i++) {
        const kw_meter *meter = meters->pdata[i];
        g_autofree char *detail = g_strdup_printf(
            "%s (%s): %s", meter->name, meter->scope,
            meter->error_message                  ? meter->error_message
            : kw_meter_is_selected(meters, meter) ? "counts in that scope"
                                                  : "is read, and counts only if --meter names it");
        add_check(table, nullptr, "host meter", !meter->error_message, detail);
        has_readable |= !meter->error_message;
    }
    if (!meters->len)
        add_check(table, nullptr, "host meter", false,
                  "no RAPL, hwmon or Jetson rail was found; try modprobe intel_rapl_msr, or pass "
                  "--meter-command");
    return has_readable;
}

static void print_ncu_commands(const kw_invocation *invocation, kw_db *db, const GPtrArray *devices)
{
    g_autofree kw_model *model = g_new(kw_model, 1);
    g_auto(kw_model_resolver) resolver = {.db = db};
    for (guint i = 0; i < devices->len; i++) {
        const char *device = devices->pdata[i];
        kw_error error;
        json_auto_t *document = kw_resolve_model(&resolver, 0, device, KW_SOURCE_REPLAY, &error);
        if (!document || !kw_model_extract(document, KW_SOURCE_REPLAY, model, &error))
            continue;
        g_autofree char *command = kw_format_ncu_command(model);
        kw_print_caption(
            invocation,
            "To predict for %s from Nsight Compute, import the file that this writes:", device);
        kw_print_caption(invocation, "  %s", command);
    }
}

/* A failed check is a result row, so the command itself always succeeds. */
static bool run_doctor(kw_invocation *invocation, kw_error *)
{
    kw_error error;
    kw_table table = kw_table_open(invocation->out, invocation->format);
    table.disables_truncation = true;
    kw_table_add_columns(&table, "gpu check works detail");

    const bool has_db_file = g_file_test(invocation->db_path, G_FILE_TEST_EXISTS);
    g_autoptr(kw_db) db =
        has_db_file ? kw_db_open(invocation->db_path, KW_DB_READ, &error) : nullptr;
    if (has_db_file)
        add_check(&table, nullptr, "database", db != nullptr,
                  db ? invocation->db_path : error.message);

    g_autoptr(GPtrArray) devices = g_ptr_array_new_with_free_func(g_free);
    kw_sampler sampler;
    const bool has_gpu = kw_probe_gpus(&sampler, &error);
    if (has_gpu)
        add_gpu_checks(&table, &sampler, db, devices);
    else
        add_check(&table, nullptr, "device", false, error.message);
    g_auto(GStrv) counted_gpus = has_gpu ? list_counted_gpus(&sampler) : nullptr;
    const bool has_gpu_meter = has_gpu && kw_sampler_find_status(&sampler, "meter", true);
    kw_sampler_stop(&sampler);
    if (has_gpu)
        add_coarse_sources(&table);
    const bool can_record = has_gpu && add_tracing_checks(&table, counted_gpus);
    const bool has_host_meter = add_host_meters(&table);
    kw_table_close(&table);
    kw_print_caption(
        invocation,
        "This machine can %s%s%simport, train, validate, predict stored runs, and query.",
        can_record && has_gpu_meter ? "calibrate, " : "",
        can_record ? "record and predict programs, " : "",
        has_gpu_meter || has_host_meter ? "measure energy (record --no-counters), " : "");
    if (!devices->len) /* the profile will come from another machine */
        kw_add_modelled_devices(devices, db);
    print_ncu_commands(invocation, db, devices);
    return true;
}

const kw_command kw_doctor_command = {
    .name = "doctor",
    .summary = "Reports what this machine can measure, and how to enable the rest.",
    .usage = "[OPTION...]",
    .example = "kernwatt doctor",
    .operand_mode = KW_NO_OPERANDS,
    .options = (struct poptOption[]){POPT_TABLEEND},
    .run = run_doctor};
