/* kernwatt bench: runs the benchmark suite, and stores each result as a metered run. */
#include "app/bench/bench.h"
#include "cli/host_power_option.h"
#include "cli/meter_options.h"
#include "cli/model_options.h"
#include "cli/suggest.h"

constexpr int MAX_WINDOW_S = 3600;

static char *variants, *size;
static int lists_only, verifies_only, adds_counted_runs;
static double window_s = 1.5, host_fraction = 0.05;

static struct poptOption options[] = {
    {"list", 0, POPT_ARG_NONE, &lists_only, 0, "list the benchmarks without running them", nullptr},
    {"variant", 0, POPT_ARG_STRING, &variants, 0,
     "host, offload, native, symmetric, a comma-separated list of them, or all (default: native, "
     "or host if there is no GPU)",
     "VARIANT"},
    {"size", 0, POPT_ARG_STRING, &size, 0,
     "problem size of the named benchmarks; --list shows each one's unit and default", "N"},
    {"host-share", 0, POPT_ARG_DOUBLE, &host_fraction, 0,
     "the host's fraction of the work in the symmetric variant (default: 0.05)", "FRACTION"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_host_power_options, 0, nullptr, nullptr},
    {"window", 0, POPT_ARG_DOUBLE, &window_s, 0, "measurement time of each result (default: 1.5)",
     "SECONDS"},
    {"counted", 0, POPT_ARG_NONE, &adds_counted_runs, 0,
     "run each benchmark again with counters, for kernwatt validate", nullptr},
    {"check", 0, POPT_ARG_NONE, &verifies_only, 0,
     "only verify each benchmark's output; measure and store nothing", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_meter_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static void print_suite(const kw_invocation *invocation)
{
    const char *const *selected = (const char *const *)invocation->operands;
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_columns(&table, "benchmark level dwarf variants size size_counts throughput_unit");
    for (const kw_suite_entry *entry = kw_suite; entry < kw_suite + kw_suite_count; entry++) {
        if (*selected && !g_strv_contains(selected, entry->name))
            continue;
        g_autoptr(GString) names = g_string_new("");
        for (kw_variant v = KW_HOST; v < KW_VARIANT_COUNT; v++)
            if (entry->variant_mask >> v & 1)
                g_string_append_printf(names, "%s%s", names->len ? " " : "", kw_variant_names[v]);
        kw_table_add_cells(&table, KW_VALUES(KW_TEXT(entry->name), KW_INT(entry->level),
                                             KW_TEXT(entry->dwarf), KW_TEXT(names->str),
                                             KW_INT(entry->default_size), KW_TEXT(entry->size_unit),
                                             KW_TEXT(entry->throughput_unit)));
    }
    kw_table_close(&table);
}

static void print_verified_results(const kw_invocation *invocation, const GArray *results)
{
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_columns(&table, "benchmark variant size passed time_s throughput throughput_unit");
    for (guint i = 0; i < results->len; i++) {
        const kw_benchmark_result *result = &g_array_index(results, kw_benchmark_result, i);
        kw_table_add_cells(&table, KW_VALUES(KW_TEXT(result->benchmark), KW_TEXT(result->variant),
                                             KW_INT(result->size), KW_INT(result->passed),
                                             KW_REAL(result->time_s), KW_REAL(result->throughput),
                                             KW_TEXT(result->throughput_unit)));
    }
    kw_table_close(&table);
}

static bool print_stored_results(const kw_invocation *invocation, const kw_bench_report *report,
                                 kw_error *err)
{
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_READ, err);
    if (!db)
        return false;
    kw_print_caption(invocation, "Time and energy are per call:");
    kw_table table = kw_table_open(invocation->out, invocation->format);
    table.significant_digits = 4;
    kw_table_add_query(&table, db, kw_query_bench_report(db, report));
    kw_table_close(&table);
    return kw_db_check(db, err);
}

static bool reject_name(const char *name, kw_error *err)
{
    g_autofree const char **names = g_new0(const char *, kw_suite_count + 1);
    for (size_t i = 0; i < kw_suite_count; i++)
        names[i] = kw_suite[i].name;
    g_autofree char *hint = kw_suggest_correction("", name, names);
    return kw_fail_usage(err, "there is no benchmark %s; kernwatt bench --list shows them%s", name,
                         hint);
}

static bool parse_variants(kw_bench_options *bench, kw_error *err)
{
    bench->allows_host_only = !variants || strcmp(variants, "all") == 0;
    if (bench->allows_host_only) {
        bench->variant_mask = variants ? KW_ALL_VARIANTS : 1u << KW_NATIVE;
        return true;
    }
    g_auto(GStrv) names = g_strsplit(variants, ",", -1);
    for (char **name = names; *name; name++) {
        size_t variant = 0;
        if (!kw_parse_choice("--variant", *name, kw_variant_names, &variant, err))
            return false;
        bench->variant_mask |= 1u << variant;
    }
    return bench->variant_mask || kw_fail_usage(err, "--variant is empty; pass a variant, or all");
}

static bool parse_options(kw_bench_options *bench, kw_error *err)
{
    for (char *const *name = bench->names; *name; name++)
        if (!kw_suite_find(*name))
            return reject_name(*name, err);
    if (!(host_fraction > 0 && host_fraction < 1))
        return kw_fail_usage(err, "invalid --host-share %g: expected between 0 and 1",
                             host_fraction);
    if (!(window_s > 0 && window_s <= MAX_WINDOW_S))
        return kw_fail_usage(err, "invalid --window %g: expected above 0 and up to %d seconds",
                             window_s, MAX_WINDOW_S);
    if (verifies_only && adds_counted_runs)
        return kw_fail_usage(err, "--check stores nothing, so it cannot be used with --counted");
    return kw_parse_host_power(&bench->host_power_w, err) && parse_variants(bench, err);
}

static bool run_bench(kw_invocation *invocation, kw_error *err)
{
    g_auto(kw_model_resolver) resolver = {};
    kw_bench_options bench = {.db_path = invocation->db_path,
                              .names = invocation->operands,
                              .size = size,
                              .window_s = window_s,
                              .host_fraction = host_fraction,
                              .adds_counted_runs = adds_counted_runs,
                              .verifies_only = verifies_only,
                              .meters = kw_get_meter_config(),
                              .resolver = &resolver};
    if (!parse_options(&bench, err))
        return false;
    if (lists_only) {
        print_suite(invocation);
        return true;
    }
    g_auto(kw_bench_report) report = {};
    if (!kw_parse_model_options(&resolver, err) || !kw_run_benchmarks(&bench, &report, err)) {
        invocation->exit_status = report.exit_status;
        return false;
    }
    if (verifies_only)
        print_verified_results(invocation, report.results);
    else if (!print_stored_results(invocation, &report, err))
        return false;
    if (report.failed_count) {
        kw_log_message("%u of %u failed", report.failed_count, report.results->len);
        invocation->exit_status = KW_EXIT_FAILURE;
    }
    return true;
}

const kw_command kw_bench_command = {
    .name = "bench",
    .summary = "Runs benchmarks, and stores their speed and energy.",
    .usage = "[OPTION...] [NAME...]",
    .example = "kernwatt bench --variant all --host-power 250 lu cg",
    .operand_mode = KW_OPTIONAL_OPERANDS,
    .options = options,
    .run = run_bench};
