/* kernwatt import: parses the options, and prints a row for each imported run. */
#include "app/record/capture_recovery.h"
#include "app/record/record_run.h"
#include "app/record/run_energies.h"
#include "app/record/run_notes.h"
#include "cli/command.h"
#include "cli/model_options.h"
#include "import/import_files.h"
#include "import/reader/units.h"
#include "models/power/model.h"
#include "profiler/meters/meter.h"

#include <math.h>

constexpr double MAX_OPTION_S = 4e9; /* a larger time overflows 64-bit nanoseconds */

static char *format, *device, *scope, *sources, *date_order, *zone_name, *period, *attach_run,
    *offset, *group, *time_column, *power_columns, *id_columns, *time_unit, *power_unit;

static struct poptOption options[] = {
    {"as", 0, POPT_ARG_STRING, &format, 0, "the format of the files (default: detect it)",
     "FORMAT"},
    {"device", 0, POPT_ARG_STRING, &device, 0,
     "the GPU model of a profile, log or benchmark output (default: the file's)", "DEVICE"},
    {"scope", 0, POPT_ARG_STRING, &scope, 0, "what a log's meter measures (default: by format)",
     "board|rail|package|machine"},
    {"source", 0, POPT_ARG_STRING, &sources, 0,
     "the meters, GPUs or rails that add up to a log's energy (default: by format)", "NAME,..."},
    {"period", 0, POPT_ARG_STRING, &period, 0, "the sampling period of a log with no timestamps",
     "SECONDS"},
    {"time-zone", 0, POPT_ARG_STRING, &zone_name, 0,
     "the time zone of timestamps with no UTC offset (default: this machine's)", "ZONE"},
    {"dates", 0, POPT_ARG_STRING, &date_order, 0,
     "the order of month and day in dates like 01/02/2024", "mdy|dmy"},
    {"time-column", 0, POPT_ARG_STRING, &time_column, 0,
     "the time column of a CSV log, by name or by number from 1 (default: detect it)", "COLUMN"},
    {"power-column", 0, POPT_ARG_STRING, &power_columns, 0,
     "the power columns of a CSV log (default: detect them)", "COLUMN,..."},
    {"id-column", 0, POPT_ARG_STRING, &id_columns, 0,
     "the columns that name each row's GPU or sensor; none for one source (default: detect them)",
     "COLUMN,...|none"},
    {"time-unit", 0, POPT_ARG_STRING, &time_unit, 0,
     "the unit of the time column, such as ms (default: the header's, or s)", "UNIT"},
    {"power-unit", 0, POPT_ARG_STRING, &power_unit, 0,
     "the unit of the power columns, such as mW (default: the header's, or W)", "UNIT"},
    {"attach", 0, POPT_ARG_STRING, &attach_run, 0,
     "attach the logs to this recording or imported benchmark, by number or name", "RUN"},
    {"offset", 0, POPT_ARG_STRING, &offset, 0,
     "add this to the logs' timestamps; auto searches the whole log (default: search near 0)",
     "SECONDS|auto"},
    {"group", 0, POPT_ARG_STRING, &group, 0, "the training group of an attached log's label",
     "GROUP"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0,
     "To split a capture's measured energy:", nullptr},
    POPT_TABLEEND};

/* NAN if `text` is NULL, is not a number, or exceeds MAX_OPTION_S. */
static double parse_seconds(const char *text)
{
    char *end = nullptr;
    const double seconds = text && *text ? g_ascii_strtod(text, &end) : NAN;
    return end && !*end && fabs(seconds) < MAX_OPTION_S ? seconds : NAN;
}

/* Splits a comma-separated list; NULL if `list` is NULL or empty. */
static GStrv split_list(const char *list)
{
    return list && *list ? g_strsplit(list, ",", -1) : nullptr;
}

static bool check_options(const kw_import_options *parsed, kw_error *err)
{
    g_autofree char *format_list = kw_list_import_formats();
    g_auto(GStrv) formats = g_strsplit(format_list, "|", -1);
    size_t index;
    if (!kw_parse_choice("--as", format, (const char *const *)formats, &index, err) ||
        !kw_parse_choice("--scope", scope, kw_scopes, &index, err) ||
        !kw_parse_choice("--dates", date_order, (const char *[]){"mdy", "dmy", nullptr}, &index,
                         err))
        return false;
    if (device &&
        (!*device || strlen(device) >= KW_NAME_BYTES || !g_utf8_validate(device, -1, nullptr)))
        return kw_fail_usage(err, "invalid --device: expected 1 to %d bytes of UTF-8",
                             KW_NAME_BYTES - 1);
    if (zone_name && !parsed->time_zone)
        return kw_fail_usage(
            err, "invalid --time-zone %s: expected a zone like Europe/Paris, UTC or -04:00",
            zone_name);
    if (period && !(parsed->period_s > 0))
        return kw_fail_usage(err, "invalid --period %s: expected seconds above 0", period);
    if (isnan(parsed->time_scale))
        return kw_fail_usage(err, "invalid --time-unit %s: expected a unit like ns, ms, s or min",
                             time_unit);
    if (isnan(parsed->power_scale))
        return kw_fail_usage(err, "invalid --power-unit %s: expected a unit like uW, mW, W or kW",
                             power_unit);
    if (offset && isnan(parse_seconds(offset)) && strcmp(offset, "auto") != 0)
        return kw_fail_usage(err, "invalid --offset %s: expected seconds or auto", offset);
    return attach_run || (!offset && !group) ||
           kw_fail_usage(err, "--offset and --group require --attach RUN");
}

static bool has_directory(char *const *paths)
{
    while (*paths && !g_file_test(*paths, G_FILE_TEST_IS_DIR))
        paths++;
    return *paths != nullptr;
}

static void print_runs(const kw_invocation *invocation, kw_db *db, const GArray *runs)
{
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_columns(&table, "file format run workloads launches readings results status");
    for (guint i = 0; i < runs->len; i++) {
        const kw_imported_run *run = &g_array_index(runs, kw_imported_run, i);
        kw_log_run_notes(db, run->stored.run);
        kw_table_add_cells(
            &table, KW_VALUES(KW_TEXT(run->path), KW_TEXT(run->format), KW_INT(run->stored.run),
                              KW_INT(run->workload_count), KW_INT(run->launch_count),
                              KW_INT(run->reading_count), KW_INT(run->result_count),
                              KW_TEXT(run->stored.is_new ? "stored" : "was already stored")));
    }
    kw_table_close(&table);
}

static bool run_import(kw_invocation *invocation, kw_error *err)
{
    g_autoptr(GTimeZone) time_zone = zone_name ? g_time_zone_new_identifier(zone_name) : nullptr;
    g_auto(GStrv) source_names = split_list(sources);
    g_auto(GStrv) power_names = split_list(power_columns);
    g_auto(GStrv) id_names =
        g_strcmp0(id_columns, "none") == 0 ? g_new0(char *, 1) : split_list(id_columns);
    const kw_import_request request = {
        .paths = invocation->operands,
        .options = {.format = format,
                    .device = device,
                    .scope = scope,
                    .sources = (const char *const *)source_names,
                    .date_order = date_order,
                    .time_zone = time_zone,
                    .period_s = period ? parse_seconds(period) : 0,
                    .time_column = time_column,
                    .power_columns = (const char *const *)power_names,
                    .id_columns = (const char *const *)id_names,
                    .time_scale = time_unit ? kw_get_unit_scale(time_unit, KW_QUANTITY_TIME) : 0,
                    .power_scale =
                        power_unit ? kw_get_unit_scale(power_unit, KW_QUANTITY_POWER) : 0},
        .attach_run = attach_run,
        .attach_options = {.offset_s = parse_seconds(offset),
                           .is_near_clock = !offset,
                           .group = group,
                           .default_group = KW_DEFAULT_GROUP}};
    g_auto(kw_model_resolver) resolver = {};
    if (!check_options(&request.options, err) || !kw_parse_model_options(&resolver, err) ||
        !kw_wait_for_capture_writers(request.paths, err))
        return false;
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_CREATE, err);
    if (!db)
        return false;
    /* Orphans are stored first, so that the latest run is an imported one. An operand that is a
     * directory may itself be an orphan, so then they are stored last. */
    const bool may_name_orphan = has_directory(request.paths);
    if (!may_name_orphan)
        kw_store_orphans(db);
    g_autoptr(GString) report = g_string_new("");
    g_autoptr(GArray) runs = kw_import_files(db, &request, report, err);
    if (!runs)
        return false;
    for (guint i = 0; i < runs->len; i++) {
        const kw_stored_run stored = g_array_index(runs, kw_imported_run, i).stored;
        if (stored.is_new || resolver.named)
            kw_split_metered_energy(db, &resolver, stored.run);
    }
    if (may_name_orphan)
        kw_store_orphans(db);
    print_runs(invocation, db, runs);
    g_auto(GStrv) lines = g_strsplit(g_strchomp(report->str), "\n", -1);
    for (char **line = lines; *line; line++)
        kw_log_message("%s", *line);
    return kw_db_check(db, err);
}

const kw_command kw_import_command = {
    .name = "import",
    .summary = "Imports tables, captures, and the output of profilers, meters and benchmarks.",
    .usage = "[OPTION...] FILE...",
    .example = "kernwatt import measurements.csv",
    .operand_mode = KW_REQUIRED_OPERANDS,
    .options = options,
    .run = run_import};
