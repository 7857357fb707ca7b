/* kernwatt predict: the energy of a program, or of a stored run. It reads a power meter only for
 * --scale-to-measured. */
#include "app/model_check.h"
#include "app/record/capture_recovery.h"
#include "app/record/run_notes.h"
#include "app/run_queries.h"
#include "cli/cost_options.h"
#include "cli/model_options.h"
#include "cli/output/prediction_tables.h"
#include "cli/output/range_table.h"
#include "cli/recording_options.h"
#include "common/clock_range.h"

#include <math.h>

enum { BY_KERNEL, BY_WORKLOAD, BY_RANGE, BY_SHAPE, BY_OPERATOR, BY_MODULE, BY_DEFAULT };
static const char *const row_choices[] = {"kernel",   "workload", "range", "shape",
                                          "operator", "module",   nullptr};
static const kw_grouping groupings[BY_DEFAULT + 1] = {[BY_RANGE] = KW_GROUP_BY_RANGE,
                                                      [BY_SHAPE] = KW_GROUP_BY_SHAPE,
                                                      [BY_OPERATOR] = KW_GROUP_BY_OPERATOR,
                                                      [BY_MODULE] = KW_GROUP_BY_MODULE};

static char *run_name, *row_choice, *range, *clocks, *target_name;
static double limit_w = NAN;
static int explain, scale_to_measured, top_count = 15;

static struct poptOption options[] = {
    {"run", 0, POPT_ARG_STRING, &run_name, 0, "a stored run's number or name (default: the latest)",
     "RUN"},
    {"by", 0, POPT_ARG_STRING, &row_choice, 0,
     "print a row for each kernel (the default), workload, NVTX range, launch configuration, or "
     "PyTorch operator or module",
     "kernel|workload|range|shape|operator|module"},
    {"range", 0, POPT_ARG_STRING, &range, 0,
     "print only this NVTX range: its path, or its last names if they are unique", "PATH"},
    {"clocks", 0, POPT_ARG_STRING, &clocks, 0,
     "predict at these clocks in MHz, or at all that the model lists", "all|CORE[,MEM]"},
    {"power-limit", 0, POPT_ARG_DOUBLE, &limit_w, 0, "predict under this power limit", "WATTS"},
    {"target-model", 0, POPT_ARG_STRING, &target_name, 0,
     "predict for another GPU: the one of this model file or bundled model", "MODEL"},
    {"scale-to-measured", 0, POPT_ARG_NONE, &scale_to_measured, 0,
     "scale the model to the run's own measured power", nullptr},
    {"top", 0, POPT_ARG_INT, &top_count, 0,
     "the number of named rows in an aligned table (default: 15; 0 for all)", "N"},
    {"explain", 0, POPT_ARG_NONE, &explain, 0, "split each row's energy by hardware unit", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_cost_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_recording_options, 0, "With a program:", nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_source_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

/* A NULL `text` gives NAN. */
static bool parse_clock(const char *text, double *mhz)
{
    char *end;
    *mhz = text ? g_ascii_strtod(text, &end) : NAN;
    return !text || (!*end && kw_is_valid_clock(*mhz));
}

static bool parse_options(const kw_invocation *invocation, kw_predict_options *request,
                          size_t *row_kind, kw_error *err)
{
    *request = (kw_predict_options){.setting = {.as_run = !clocks && isnan(limit_w) && !target_name,
                                                .clocks = {NAN, NAN},
                                                .limit_w = limit_w},
                                    .all_clocks = g_strcmp0(clocks, "all") == 0,
                                    .stores_rows = true,
                                    .adjustment.scales_to_measured = scale_to_measured};
    g_auto(GStrv) pair = clocks && !request->all_clocks ? g_strsplit(clocks, ",", 2) : nullptr;
    if (pair && !(*pair && parse_clock(pair[0], &request->setting.clocks.core_mhz) &&
                  parse_clock(pair[1], &request->setting.clocks.mem_mhz)))
        return kw_fail_usage(err,
                             "invalid --clocks %s: expected all, or a core clock and an optional "
                             "memory clock in MHz, such as 1410,1593",
                             clocks);
    if (run_name && *invocation->operands)
        return kw_fail_usage(err, "--run cannot be combined with a program");
    if (top_count < 0)
        return kw_fail_usage(err, "invalid --top %d: expected 0 or more", top_count);
    if (limit_w <= 0)
        return kw_fail_usage(err, "invalid --power-limit %g: expected watts above 0", limit_w);
    if (!kw_check_cost_options(err) ||
        !kw_parse_choice("--by", row_choice, row_choices, row_kind, err))
        return false;
    if (kw_is_by_label(groupings[*row_kind]))
        kw_imply_operators_option();
    return true;
}

/* The distribution between a range's instances is stored, and only at the recorded clocks. */
static bool prints_stored_ranges(size_t row_kind, const kw_predict_options *request)
{
    return row_kind == BY_RANGE && request->setting.as_run && !explain && !scale_to_measured;
}

static void warn_if_over_limit(const GArray *totals)
{
    for (guint i = 0; i < totals->len; i++) {
        const kw_prediction *total = &g_array_index(totals, kw_prediction, i);
        if (total->estimate.energy_j > 1.01 * limit_w * total->estimate.time_s) {
            kw_log_message("no clock keeps %s under %g W; its row is at the lowest clock",
                           total->item.kernel, limit_w);
            return;
        }
    }
}

/* Names only the first such row. */
static void warn_if_counter_missing(const GArray *rows)
{
    for (guint i = 0; i < rows->len; i++) {
        const kw_prediction *row = &g_array_index(rows, kw_prediction, i);
        const char *counter =
            row->quality ? nullptr : kw_find_missing_counter(row->input, &row->item);
        if (counter) {
            kw_log_message("%s lacks the counter %s, so it has no energy",
                           row->item.kernel ? row->item.kernel : row->item.kind, counter);
            return;
        }
    }
}

/* The measurement is printed for comparison, and is no input of the prediction. */
static void print_measured_energy(const kw_invocation *invocation, kw_db *db, int64_t run)
{
    g_autofree char *scope = nullptr;
    const double energy_j = kw_read_measured_energy_j(db, run, &scope);
    if (!isnan(energy_j))
        kw_print_caption(invocation, "Measured %s energy of run %lld: %.1f J", scope,
                         (long long)run, energy_j);
}

static void print_signals(const kw_invocation *invocation, const GPtrArray *gpus)
{
    for (guint g = 0; g < gpus->len; g++) {
        const kw_modelled_gpu *gpu = gpus->pdata[g];
        const char *detail = gpu->thermal.detail;
        kw_print_caption(invocation, "Signals%s%s: %s%s%s%s", gpus->len > 1 ? " on " : "",
                         gpus->len > 1 ? gpu->uuid : "", gpu->signals, detail ? " (" : "",
                         detail ? detail : "", detail ? ")" : "");
    }
}

static bool predict_stored_run(const kw_invocation *invocation, kw_model_resolver *resolver,
                               int64_t run, kw_predict_options request, size_t row_kind,
                               kw_error *err)
{
    if (request.setting.as_run && !range)
        print_measured_energy(invocation, resolver->db, run);
    g_auto(kw_prediction_set) predicted = {};
    if (!kw_predict_run(resolver, run, request, &predicted, err))
        return false;
    warn_if_over_limit(predicted.totals);
    warn_if_counter_missing(predicted.rows);
    const kw_selection selection = {.range = range, .grouping = groupings[row_kind]};
    if (!kw_check_any_energy(&predicted, err) ||
        (!prints_stored_ranges(row_kind, &request) &&
         !kw_select_predictions(&predicted, request, selection, err)))
        return false;
    const kw_model *model = &((const kw_modelled_gpu *)predicted.inputs->gpus->pdata[0])->model;
    kw_print_caption(
        invocation,
        "Predicted %s energy of run %lld%s, by the %s model from %s%s (+-: 90%% interval)",
        model->scope, (long long)run, target_name ? " on another GPU" : "", model->device,
        target_name ? target_name : resolver->origin,
        scale_to_measured ? ", scaled to the measured power" : "");
    print_signals(invocation, predicted.inputs->gpus);
    kw_print_cost_caption(invocation, model->scope);
    if (prints_stored_ranges(row_kind, &request))
        return kw_print_ranges(invocation, resolver->db, run, range, top_count, err);
    /* An aligned kernel table for each of hundreds of clock pairs would be unreadable. */
    if (row_kind == BY_DEFAULT && (predicted.inputs->is_table ||
                                   (request.all_clocks && invocation->format == KW_FORMAT_TABLE)))
        row_kind = BY_WORKLOAD;
    kw_print_predictions(invocation, &predicted,
                         (kw_prediction_view){.by_workload = row_kind == BY_WORKLOAD,
                                              .shows_clocks = !request.setting.as_run,
                                              .shows_time_interval = target_name != nullptr,
                                              .explain = explain,
                                              .top_count = top_count,
                                              .selection = selection});
    return true;
}

/* Records counters without a meter unless it is requested, and only if the GPU has a model. */
static bool record_program(kw_invocation *invocation, kw_model_resolver *resolver,
                           kw_record_config config, int64_t *run, kw_error *err)
{
    config.recording.meter = scale_to_measured;
    config.recording.accepts_device = kw_require_device_model;
    config.recording.context = resolver;
    kw_record_result recorded;
    const bool ok = kw_record_run(resolver->db, &config, &recorded, err);
    invocation->exit_status = recorded.exit_status;
    *run = recorded.run;
    return ok;
}

/* The ranges are read back from stored rows, so a read-only database needs a copy for them. */
static kw_db *open_stored_runs(const char *path, size_t row_kind, kw_predict_options *request,
                               kw_error *err)
{
    if (!kw_is_database_read_only(path))
        return kw_open_writable_db(path, KW_DB_WRITE, err);
    kw_log_message("%s is read-only, so the prediction is not stored", path);
    request->stores_rows = prints_stored_ranges(row_kind, request);
    return kw_db_open(path, request->stores_rows ? KW_DB_COPY : KW_DB_READ, err);
}

static bool run_predict(kw_invocation *invocation, kw_error *err)
{
    const bool has_program = *invocation->operands;
    g_auto(kw_model_resolver) resolver = {};
    kw_record_config config;
    kw_predict_options request;
    size_t row_kind = BY_DEFAULT;
    if (!parse_options(invocation, &request, &row_kind, err) ||
        !kw_parse_recording_options(invocation, &config, err) ||
        (has_program && !kw_parse_job_options(invocation, &config, err)) ||
        !kw_parse_model_options(&resolver, err))
        return false;
    json_auto_t *target_model = target_name ? kw_open_model(target_name, err) : nullptr;
    if (target_name && !target_model)
        return false;
    request.adjustment.target_model = target_model;
    g_autoptr(kw_db) db = has_program
                              ? kw_db_open(invocation->db_path, KW_DB_CREATE, err)
                              : open_stored_runs(invocation->db_path, row_kind, &request, err);
    resolver.db = db;
    int64_t run;
    if (!db || !(has_program ? record_program(invocation, &resolver, config, &run, err)
                             : kw_find_run(db, run_name, &run, err)))
        return false;
    if (!has_program)
        kw_log_run_notes(db, run);
    else if (!kw_run_has_gpu(db, run))
        return kw_db_check(db, err); /* another rank predicts this rank's GPUs */
    return predict_stored_run(invocation, &resolver, run, request, row_kind, err);
}

const kw_command kw_predict_command = {
    .name = "predict",
    .summary = "Estimates the energy of each kernel of a program or a stored run.",
    .usage = "[OPTION...] [--run RUN | -- PROGRAM...]",
    .example = "kernwatt predict --model h100.json -- python3 resnet.py",
    .operand_mode = KW_OPTIONAL_PROGRAM,
    .options = options,
    .run = run_predict};
