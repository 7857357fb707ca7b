/* kernwatt record: stores a run of any program. */
#include "app/model_check.h"
#include "app/record/run_energies.h"
#include "app/record/run_notes.h"
#include "cli/model_options.h"
#include "cli/output/energy_table.h"
#include "cli/recording_options.h"

static int no_meter, no_counters, top_count = 10;

static struct poptOption options[] = {
    {"no-meter", 0, POPT_ARG_NONE, &no_meter, 0, "do not read any power meter", nullptr},
    {"no-counters", 0, POPT_ARG_NONE, &no_counters, 0,
     "do not read counters, so the energy is not split by kernel", nullptr},
    {"top", 0, POPT_ARG_INT, &top_count, 0,
     "the number of kernels in an aligned table (default: 10; 0 for all)", "N"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_source_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_recording_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static bool run_record(kw_invocation *invocation, kw_error *err)
{
    kw_record_config config;
    if (!kw_parse_recording_options(invocation, &config, err))
        return false;
    if (config.recording.exact && no_counters)
        return kw_fail_usage(err,
                             "--exact reads counters, so it cannot be combined with --no-counters");
    if (top_count < 0)
        return kw_fail_usage(err, "invalid --top %d: expected 0 or more", top_count);
    g_auto(kw_model_resolver) resolver = {};
    if (!kw_parse_model_options(&resolver, err))
        return false;
    if (resolver.named && no_counters)
        return kw_fail_usage(err,
                             "--model needs counters, so it cannot be combined with --no-counters");
    config.recording.accepts_device = resolver.named ? kw_require_device_model : nullptr;
    config.recording.context = &resolver;
    config.recording.meter = !no_meter;
    config.recording.counters = !no_counters;
    config.recording.allow_missing_sources = no_meter && no_counters;
    if (!kw_parse_job_options(invocation, &config, err))
        return false;
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_CREATE, err);
    kw_record_result result = {};
    const bool is_stored = db && kw_record_run(db, &config, &result, err);
    invocation->exit_status = result.exit_status;
    if (!is_stored)
        return false;
    kw_store_run_energies(db, &resolver, result.run);
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_query(&table, db, kw_query_run_summary(db, result.run));
    kw_table_close(&table);
    kw_print_kernel_energies(invocation, db, result.run, top_count);
    return kw_db_check(db, err);
}

const kw_command kw_record_command = {
    .name = "record",
    .summary = "Runs a program, measures its energy, and splits that by kernel.",
    .usage = "[OPTION...] -- PROGRAM...",
    .example = "kernwatt record --name resnet -- python3 resnet.py",
    .operand_mode = KW_REQUIRED_PROGRAM,
    .options = options,
    .run = run_record};
