#include "prediction/measured_scale.h"

#include "common/counter_source.h"
#include "common/log.h"
#include "models/power/anchor.h"
#include "models/power/devices.h"
#include "models/thermal/thermal_file.h"
#include "prediction/log_inputs.h"

#include <math.h>

/* The median power of PM sampling over the workloads of an H200. It is not the program's. */
constexpr double HOPPER_SAMPLING_W = 28;

typedef struct {
    double power_w; /* NAN if there is no measurement */
    const char *scope;
} measurement;

static measurement read_measurement(kw_db *db, kw_prediction_inputs *inputs, const char *sql,
                                    int64_t id)
{
    measurement result = {.power_w = NAN, .scope = ""};
    for (sqlite3_stmt *row = kw_db_query(db, sql, KW_VALUES(KW_INT(id))); kw_db_step(db, row);) {
        const char *scope = kw_get_column_text(row, 1);
        result = (measurement){kw_get_column_real(row, 0),
                               g_string_chunk_insert_const(inputs->strings, scope ? scope : "")};
    }
    return result;
}

static const char workload_power_sql[] =
    "SELECT o.power_w, coalesce(t.scope, c.scope) FROM observation o JOIN card c ON c.id = o.card "
    "LEFT JOIN attachment t ON t.id = o.attachment WHERE o.id = ?";

/* It gives energy, not power. An attached log measures the whole run, so it applies to a single
 * GPU. */
static const char gpu_energy_sql[] =
    "SELECT coalesce(c.own_j, r.measured_energy_j), iif(c.own_j NOT NULL, c.scope, r.scope) "
    "FROM (SELECT *, coalesce(metered_j, measured_energy_j) AS own_j FROM card WHERE id = ?1) c "
    "JOIN runs r ON r.run = c.run WHERE (c.own_j NOT NULL "
    "  OR (SELECT count(*) FROM card WHERE run = c.run) = 1)";

/* An earlier version stored only the meter's readings for a run with counters on. They must cover
 * nine tenths of it. */
static const char counted_power_sql[] =
    "SELECT iif(sum(overlap_s) >= 0.9 * run_s, sum(power_w * overlap_s) / sum(overlap_s), NULL), "
    "scope "
    "FROM (SELECT p.power_w, c.scope, r.time_s AS run_s, "
    "        min(p.t_s + p.time_s / 2, r.time_s) - max(p.t_s - p.time_s / 2, 0) AS overlap_s "
    "      FROM card c JOIN run r ON r.id = c.run JOIN power_sample p ON p.card = c.id "
    "      WHERE c.id = ? AND p.power_w NOT NULL)";

/* The power that PM sampling adds on this GPU; NAN if it is unknown. */
static double get_counting_w(const kw_modelled_gpu *gpu)
{
    if (gpu->device && kw_is_hopper(gpu->device))
        return HOPPER_SAMPLING_W;
    kw_thermal_model thermal;
    kw_read_thermal_model(gpu->document, &thermal, &(kw_error){});
    return thermal.filter_count && thermal.counting_w > 0 ? thermal.counting_w : NAN;
}

/* Returns the GPU's mean power without that of counting. At the power limit, counting lowers the
 * clock instead of adding power. */
static measurement read_gpu_power(kw_db *db, kw_prediction_inputs *inputs,
                                  const kw_prediction_input *input)
{
    measurement result = read_measurement(db, inputs, gpu_energy_sql, input->gpu_id);
    double time_s = 0, uncapped_s = 0;
    for (guint i = 0; i < input->model_inputs->len; i++) {
        const kw_model_input *part = &g_array_index(input->model_inputs, kw_model_input, i);
        time_s += part->time_s;
        uncapped_s += part->is_capped ? 0 : part->time_s;
    }
    result.power_w /= time_s;
    const kw_modelled_gpu *gpu = input->gpu;
    if (!isnan(result.power_w) || !kw_draws_power(gpu->counter_source) ||
        strcmp(gpu->counter_source, KW_SOURCE_TEMPERATURE) == 0)
        return result;
    result = read_measurement(db, inputs, counted_power_sql, input->gpu_id);
    if (isnan(result.power_w))
        return result;
    const double counting_w = get_counting_w(gpu) * uncapped_s / time_s;
    if (!isnan(counting_w)) {
        kw_log_message(
            "the measured %.1f W include about %.0f W for counting, which are subtracted",
            result.power_w, counting_w);
        result.power_w -= counting_w;
    } else {
        kw_log_message("the measured %.1f W include the power of counting, which is unknown for "
                       "this GPU; --counters gpm or utilisation draws none",
                       result.power_w);
    }
    return result;
}

static bool scale_input(const kw_prediction_inputs *inputs, const kw_prediction_input *input,
                        measurement measured, kw_error *err)
{
    const kw_model *model = &input->gpu->model;
    if (strcmp(measured.scope, model->scope) != 0)
        return kw_fail(err,
                       "run %lld has a measurement of scope %s, and the model is of scope %s; name "
                       "a model of that scope with --model",
                       (long long)inputs->run, measured.scope, model->scope);
    kw_anchor_to_measurement(model, (kw_model_input *)(void *)input->model_inputs->data,
                             input->model_inputs->len, input->limit_w, measured.power_w);
    return true;
}

bool kw_scale_inputs_to_measured(kw_db *db, kw_prediction_inputs *inputs, kw_error *err)
{
    guint unmeasured_count = 0;
    for (guint i = inputs->entries->len; i--;) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        if (!inputs->is_table && kw_is_replay(input->gpu->counter_source))
            return kw_fail(err,
                           "run %lld was replayed, so a meter does not show the program's power; "
                           "record it without --exact",
                           (long long)inputs->run);
        const measurement measured =
            inputs->is_table
                ? read_measurement(db, inputs, workload_power_sql, input->observation_id)
                : read_gpu_power(db, inputs, input);
        if (!kw_db_check(db, err))
            return false;
        if (measured.power_w > 0) {
            if (!scale_input(inputs, input, measured, err))
                return false;
        } else if (inputs->is_table && inputs->entries->len > 1) {
            kw_remove_input(inputs, i);
            unmeasured_count++;
        } else {
            return kw_fail(err,
                           "--scale-to-measured needs a measured power, and run %lld has none%s; "
                           "record it on a GPU with a meter. An attached log counts only with "
                           "--counters gpm or utilisation",
                           (long long)inputs->run,
                           inputs->is_table ? " on a row with counts" : " for a GPU");
        }
    }
    if (unmeasured_count)
        kw_log_message("skipping %u workloads that have no power_w on their row with counts",
                       unmeasured_count);
    return true;
}
