/* kernwatt monitor: prints the live power and cumulative energy of each GPU. */
#include "app/monitor/monitor.h"
#include "app/monitor/job.h"
#include "cli/model_options.h"
#include "cli/recording_options.h"

#include <math.h>

constexpr double MIN_INTERVAL_S = 0.25; /* covers one meter tick and one coarse sample */
constexpr double MAX_DURATION_S = 1e9;

static double interval_s = 1, duration_s;
static char *prometheus_path, *job;
static int no_meter, detach, stop;

static struct poptOption options[] = {
    {"interval", 0, POPT_ARG_DOUBLE, &interval_s, 0,
     "the time between reports, at least 0.25 (default: 1)", "SECONDS"},
    {"duration", 0, POPT_ARG_DOUBLE, &duration_s, 0,
     "exit after this long (default: on Ctrl-C or SIGTERM)", "SECONDS"},
    {"no-meter", 0, POPT_ARG_NONE, &no_meter, 0,
     "do not read the power meter; predict from counters", nullptr},
    {"prometheus", 0, POPT_ARG_STRING, &prometheus_path, 0,
     "also write each report to this file, for node_exporter's textfile collector", "FILE.prom"},
    {"job", 0, POPT_ARG_STRING, &job, 0, "store the totals in the database under this batch job",
     "ID"},
    {"detach", 0, POPT_ARG_NONE, &detach, 0,
     "continue in the background once monitoring has started; requires --job", nullptr},
    {"stop", 0, POPT_ARG_NONE, &stop, 0, "stop the monitor of the job that --job names", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_source_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static void print_number(FILE *out, int width, double value)
{
    if (isnan(value))
        fprintf(out, "%*s", width, "");
    else
        fprintf(out, "%*.1f", width, value);
}

/* Uses fixed column widths, because an aligned kw_table prints nothing until it is closed. */
static void print_aligned_row(FILE *out, double time_s, const kw_monitored_gpu *gpu)
{
    g_autofree char *scope = kw_escape_control_characters(gpu->scope ? gpu->scope : "");
    fprintf(out, "%9.1f  %.12s", time_s, gpu->uuid);
    print_number(out, 9, gpu->power_w);
    print_number(out, 13, gpu->predicted_w);
    print_number(out, 14, gpu->energy_j);
    fprintf(out, "  %-11s  %s\n", gpu->energy_from ? gpu->energy_from : "", scope);
}

/* An aligned table is printed row by row. Markdown and LaTeX are printed when monitoring ends. */
static bool is_aligned(const kw_table *table)
{
    return table->format == KW_FORMAT_TABLE && !kw_get_table_markup();
}

static void on_start(void *context)
{
    kw_table *table = context;
    if (is_aligned(table))
        fputs("      t_s  gpu           power_w  predicted_w      energy_j  energy_from  scope\n",
              table->out);
    else
        kw_table_add_columns(table, "t_s gpu device power_w predicted_w energy_j covered_s "
                                    "energy_from scope counter_source");
}

static void on_report(const kw_live_energy *live, void *context)
{
    kw_table *table = context;
    const double time_s = kw_live_energy_get_time_s(live);
    for (guint i = 0; i < live->gpus->len; i++) {
        const kw_monitored_gpu *gpu = live->gpus->pdata[i];
        if (is_aligned(table))
            print_aligned_row(table->out, time_s, gpu);
        else
            kw_table_add_cells(table, KW_VALUES(KW_REAL(time_s), KW_TEXT(gpu->uuid),
                                                KW_TEXT(gpu->device), KW_REAL(gpu->power_w),
                                                KW_REAL(gpu->predicted_w), KW_REAL(gpu->energy_j),
                                                KW_REAL(gpu->covered_s), KW_TEXT(gpu->energy_from),
                                                KW_TEXT(gpu->scope), KW_TEXT(gpu->counter_source)));
    }
    fflush(table->out);
}

static bool run_monitor(kw_invocation *invocation, kw_error *err)
{
    g_auto(kw_model_resolver) resolver = {};
    kw_monitor_config config = {.db_path = invocation->db_path,
                                .job = job,
                                .prometheus_path = prometheus_path,
                                .interval_s = interval_s,
                                .duration_s = duration_s,
                                .reads_meter = !no_meter,
                                .resolver = &resolver};
    if (!kw_parse_source_option(&config.counter_source, err) ||
        !kw_check_seconds("--interval", interval_s, MIN_INTERVAL_S, MAX_DURATION_S, err) ||
        !kw_check_seconds("--duration", duration_s, 0, MAX_DURATION_S, err))
        return false;
    if (detach && stop)
        return kw_fail_usage(err, "--detach cannot be combined with --stop");
    if (job ? !*job : detach || stop)
        return kw_fail_usage(err, "missing job ID; pass --job ID");
    if (stop)
        return kw_job_stop(invocation->db_path, job, err);
    if (!kw_check_output(invocation, prometheus_path, err) ||
        !kw_parse_model_options(&resolver, err))
        return false;
    if (detach)
        return kw_detach_monitor(&config, err);
    kw_table table = kw_table_open(invocation->out, invocation->format);
    config.on_start = on_start;
    config.on_report = on_report;
    config.context = &table;
    const bool ok = kw_run_monitor(&config, err);
    kw_table_close(&table);
    return ok;
}

const kw_command kw_monitor_command = {
    .name = "monitor",
    .summary = "Prints live power and energy of each GPU, or stores a batch job's energy.",
    .usage = "[OPTION...]",
    .example = "kernwatt monitor --prometheus /var/lib/node_exporter/kernwatt.prom",
    .operand_mode = KW_NO_OPERANDS,
    .options = options,
    .run = run_monitor};
