/* kernwatt train: fits a model to the rows that have measured power. */
#include "app/record/capture_recovery.h"
#include "cli/output/training_tables.h"
#include "cli/training_options.h"
#include "prediction/model_resolver.h"

static char *output_path, *base_model_name;
static const char **groups;

static struct poptOption options[] = {
    {nullptr, 'o', POPT_ARG_STRING, &output_path, 0, "also write the model to a file", "MODEL"},
    {"from", 0, POPT_ARG_STRING, &base_model_name, 0,
     "adapt this model of a similar GPU, or take a sweep's voltage curve: a file, or a bundled "
     "name",
     "MODEL"},
    {"group", 0, POPT_ARG_ARGV, (void *)&groups, 0,
     "train only on this workload group; may be repeated", "GROUP"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_training_option_table, 0, nullptr, nullptr},
    POPT_TABLEEND};

static bool run_train(kw_invocation *invocation, kw_error *err)
{
    kw_training_options training = {.output_path = output_path, .groups = groups};
    if (!kw_parse_training_options(&training, err) ||
        !kw_check_output(invocation, output_path, err))
        return false;
    json_auto_t *base_model = base_model_name ? kw_open_model(base_model_name, err) : nullptr;
    if (base_model_name && !base_model)
        return false;
    kw_set_base_model(&training, base_model);
    if (training.base_model && training.features)
        return kw_fail_usage(
            err, "--from cannot be combined with --features: an adapted model keeps its terms");
    g_autoptr(kw_db) db = kw_open_writable_db(invocation->db_path, KW_DB_WRITE, err);
    g_auto(kw_trained_models) trained = {};
    if (!db || !kw_train_models(db, &training, &trained, err))
        return false;
    kw_print_trained_models(invocation, &trained);
    return true;
}

const kw_command kw_train_command = {.name = "train",
                                     .summary =
                                         "Fits a model to the rows that have measured power.",
                                     .usage = "[OPTION...]",
                                     .example = "kernwatt train --group micro -o model.json",
                                     .operand_mode = KW_NO_OPERANDS,
                                     .options = options,
                                     .run = run_train};
