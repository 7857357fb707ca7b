/* kernwatt validate: prints a model's error on workloads that it was not trained on. */
#include "app/model_check.h"
#include "app/range_queries.h"
#include "app/record/record_run.h"
#include "app/record/run_energies.h"
#include "cli/model_options.h"
#include "cli/output/validation_tables.h"
#include "cli/training_options.h"
#include "db/range_results.h"

enum { BY_DEVICE, BY_WORKLOAD };
static const char *const row_choices[] = {"device", "workload", nullptr};

static const char **groups;
static char *row_choice, *range;

static struct poptOption options[] = {
    {"group", 0, POPT_ARG_ARGV, (void *)&groups, 0,
     "test only this workload group, which may be repeated; with a program, its group (default: "
     "real)",
     "GROUP"},
    {"by", 0, POPT_ARG_STRING, &row_choice, 0,
     "print a row for each device (the default) or each measurement", "device|workload"},
    {"range", 0, POPT_ARG_STRING, &range, 0,
     "with a program, compare only this NVTX range with the meter", "PATH"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_training_option_table, 0, nullptr, nullptr},
    POPT_TABLEEND};

static bool validate_rows(const kw_invocation *invocation, kw_model_resolver *resolver,
                          const kw_training_options *training, size_t row_kind, kw_error *err)
{
    g_auto(kw_validation) validation = {};
    if (!kw_validate_rows(resolver, training, &validation, err))
        return false;
    kw_print_caption(invocation, "Power error %s, with 90%% intervals:",
                     resolver->named ? "of the model on rows that it was not trained on"
                                     : "with each workload left out of training in turn");
    if (row_kind == BY_WORKLOAD)
        kw_print_validated_rows(invocation, &validation);
    else
        kw_print_validation_summary(invocation, &validation);
    return true;
}

/* Also fails if the program exits with a nonzero status. */
static bool record_program(kw_invocation *invocation, const kw_model_resolver *resolver,
                           const kw_record_config *config, kw_record_result *result, kw_error *err)
{
    const bool ok = kw_record_run(resolver->db, config, result, err);
    invocation->exit_status = result->exit_status;
    if (ok)
        kw_split_metered_energy(resolver->db, resolver, result->run);
    return ok && (!result->exit_status ||
                  kw_fail(err, "the program failed with status %d, so there is nothing to compare",
                          result->exit_status));
}

static bool validate_program(kw_invocation *invocation, kw_model_resolver *resolver, kw_error *err)
{
    kw_record_config config = {.recording = {.argv = invocation->operands,
                                             .group = groups ? *groups : KW_DEFAULT_GROUP,
                                             .meter = true,
                                             .counters = true,
                                             .overhead_percent = KW_DEFAULT_OVERHEAD_PERCENT,
                                             .accepts_device = kw_require_device_model,
                                             .context = resolver}};
    kw_record_result counted;
    if (!record_program(invocation, resolver, &config, &counted, err))
        return false;
    g_autofree char *path =
        range ? kw_find_range_path(resolver->db, counted.run, range, err) : nullptr;
    if (range && !path) /* before the program runs again */
        return false;
    kw_record_result metered = counted;
    if (!kw_has_metered_energy(resolver->db, counted.run)) {
        kw_log_message(
            "the GPU's meter gave no energy, so the program runs again without counters");
        config.recording.counters = false;
        config.recording.overhead_percent = 0;
        if (!record_program(invocation, resolver, &config, &metered, err))
            return false;
    }
    sqlite3_stmt *comparison =
        range ? kw_validate_range(resolver, counted.run, metered.run, range, err)
              : kw_validate_run(resolver, counted.run, metered.run, err);
    if (!comparison)
        return false;
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_query(&table, resolver->db, comparison);
    kw_table_close(&table);
    return kw_db_check(resolver->db, err);
}

static bool run_validate(kw_invocation *invocation, kw_error *err)
{
    const bool has_program = *invocation->operands;
    size_t row_kind = BY_DEVICE;
    kw_training_options training = {.groups = groups};
    g_auto(kw_model_resolver) resolver = {};
    if (!kw_parse_choice("--by", row_choice, row_choices, &row_kind, err) ||
        !kw_parse_training_options(&training, err) || !kw_parse_model_options(&resolver, err))
        return false;
    if ((resolver.named || has_program) && (training.features || training.method != KW_ROBUST))
        return kw_fail_usage(err, "--method and --features apply to fitting, and cannot be "
                                  "combined with --model or a program");
    if (has_program && (training.runs || (groups && groups[1])))
        return kw_fail_usage(err, "--run and a repeated --group cannot be combined with a program");
    if (range && !has_program)
        return kw_fail_usage(err,
                             "--range needs a program: kernwatt validate --range PATH -- PROGRAM");
    g_autoptr(kw_db) db =
        kw_db_open(invocation->db_path, has_program ? KW_DB_CREATE : KW_DB_READ, err);
    resolver.db = db;
    return db && (has_program ? validate_program(invocation, &resolver, err)
                              : validate_rows(invocation, &resolver, &training, row_kind, err));
}

const kw_command kw_validate_command = {
    .name = "validate",
    .summary = "Prints a model's error on held-out workloads, or on one run of a program.",
    .usage = "[OPTION...] [-- PROGRAM...]",
    .example = "kernwatt validate --group real",
    .operand_mode = KW_OPTIONAL_PROGRAM,
    .options = options,
    .run = run_validate};
