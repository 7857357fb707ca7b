/* kernwatt advise: prints the clocks and the power limit that minimise a stored run's energy. It
 * changes no setting. */
#include "cli/model_options.h"
#include "cli/output/advice_tables.h"
#include "prediction/adjusted_inputs.h"

#include <math.h>

enum { BY_WORKLOAD, BY_KERNEL, BY_RANGE, BY_SHAPE };
static const char *const row_choices[] = {"workload", "kernel", "range", "shape", nullptr};
enum { MINIMISE_ENERGY, MINIMISE_EDP };
static const char *const objective_choices[] = {"energy", "edp", nullptr};

static char *run_name, *row_choice, *range, *objective_choice;
static double max_slowdown_percent = 100 * KW_DEFAULT_MAX_SLOWDOWN, host_power_w;
static int scale_to_measured;

static struct poptOption options[] = {
    {"run", 0, POPT_ARG_STRING, &run_name, 0, "a stored run's number or name (default: the latest)",
     "RUN"},
    {"by", 0, POPT_ARG_STRING, &row_choice, 0,
     "choose clocks for the whole run (the default), or for each kernel, NVTX range or launch "
     "configuration",
     "workload|kernel|range|shape"},
    {"range", 0, POPT_ARG_STRING, &range, 0, "consider only this NVTX range", "PATH"},
    {"objective", 0, POPT_ARG_STRING, &objective_choice, 0,
     "minimise energy (the default), or the energy-delay product", "energy|edp"},
    {"max-slowdown", 0, POPT_ARG_DOUBLE, &max_slowdown_percent, 0,
     "the limit on the upper bound of the slowdown's 90% interval (default: 5)", "PERCENT"},
    {"host-power", 0, POPT_ARG_DOUBLE, &host_power_w, 0,
     "the power of the rest of the machine during the run (default: 0)", "WATTS"},
    {"scale-to-measured", 0, POPT_ARG_NONE, &scale_to_measured, 0,
     "scale the model to the run's own measured power", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static bool run_advise(kw_invocation *invocation, kw_error *err)
{
    size_t row_kind = BY_WORKLOAD, objective_kind = MINIMISE_ENERGY;
    if (!kw_parse_choice("--by", row_choice, row_choices, &row_kind, err) ||
        !kw_parse_choice("--objective", objective_choice, objective_choices, &objective_kind, err))
        return false;
    if (!(max_slowdown_percent >= 0))
        return kw_fail_usage(err, "invalid --max-slowdown %g: expected 0 percent or more",
                             max_slowdown_percent);
    if (!(host_power_w >= 0 && isfinite(host_power_w)))
        return kw_fail_usage(err, "invalid --host-power %g: expected 0 W or more", host_power_w);
    g_auto(kw_model_resolver) resolver = {};
    if (!kw_parse_model_options(&resolver, err))
        return false;
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_READ, err);
    resolver.db = db;
    int64_t run;
    g_autoptr(kw_prediction_inputs) inputs =
        db && kw_find_run(db, run_name, &run, err)
            ? kw_read_adjusted_inputs(&resolver, run, (kw_input_options){},
                                      (kw_adjustment){.scales_to_measured = scale_to_measured}, err)
            : nullptr;
    const kw_selection selection = {.range = range,
                                    .grouping = row_kind == BY_RANGE   ? KW_GROUP_BY_RANGE
                                                : row_kind == BY_SHAPE ? KW_GROUP_BY_SHAPE
                                                                       : KW_GROUP_BY_KERNEL};
    if (!inputs || !kw_check_clock_pairs(inputs, err) || !kw_select_inputs(inputs, selection, err))
        return false;

    const kw_objective objective = {.minimizes_edp = objective_kind == MINIMISE_EDP,
                                    .max_slowdown = max_slowdown_percent / 100,
                                    .host_w = host_power_w};
    const kw_model *model = &((const kw_modelled_gpu *)inputs->gpus->pdata[0])->model;
    kw_print_caption(
        invocation,
        "Clocks for the least %s%s energy%s of run %lld, at most %g%% slower (+-: 90%% interval)",
        model->scope, host_power_w > 0 ? " and host" : "",
        objective.minimizes_edp ? " times time" : "", (long long)run, max_slowdown_percent);
    if (!kw_has_clock_training(model))
        kw_print_caption(invocation,
                         "No training workload ran at two clocks, so this is extrapolated.");
    kw_print_advice(invocation, inputs, objective, row_kind != BY_WORKLOAD, selection.grouping);
    return true;
}

const kw_command kw_advise_command = {
    .name = "advise",
    .summary = "Prints the clocks and the power limit that minimise a stored run's energy.",
    .usage = "[OPTION...]",
    .example = "kernwatt advise --run resnet --max-slowdown 10",
    .operand_mode = KW_NO_OPERANDS,
    .options = options,
    .run = run_advise};
