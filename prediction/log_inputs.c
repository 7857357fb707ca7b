#include "prediction/log_inputs.h"

#include "db/temperatures.h"
#include "models/power/model_input.h"
#include "models/thermal/thermal_file.h"

#include <math.h>

constexpr double MIN_PERIOD_S = 0.5;
constexpr double MAX_PERIOD_COUNT = 20000;
constexpr double MIN_LOG_S = 5;
/* An estimate this far outside the trained range of power shows another inlet temperature. */
constexpr double MAX_RANGE_EXCESS = 0.25;

kw_log_features kw_read_log_features(kw_db *db, int64_t source_id)
{
    enum { START, TIME };
    g_autoptr(GArray) readings = kw_read_log_temperatures(db, source_id);
    kw_temperature_sample *samples = (kw_temperature_sample *)(void *)readings->data;
    kw_log_features log = {
        .core_fault = kw_find_sensor_fault(samples, readings->len, KW_CORE_SENSOR),
        .has_memory = !kw_find_sensor_fault(samples, readings->len, KW_MEMORY_SENSOR)};
    double time_s = NAN;
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT (SELECT min(t.t_s) FROM log_source o JOIN log_temperature t "
                    "        ON t.source = o.id AND t.sample = 0 WHERE o.run = r.id), r.time_s "
                    "FROM log_source s JOIN run r ON r.id = s.run WHERE s.id = ?",
                    KW_VALUES(KW_INT(source_id)));
    while (kw_db_step(db, row)) {
        log.start_s = kw_get_column_real(row, START);
        time_s = kw_get_column_real(row, TIME);
    }
    if (log.core_fault || !(time_s > 0) || isnan(log.start_s))
        return log;
    for (guint i = 0; i < readings->len; i++)
        samples[i].t_s -= log.start_s;
    log.period_count = (size_t)fmin(ceil(time_s / MIN_PERIOD_S), MAX_PERIOD_COUNT);
    log.period_s = time_s / (double)log.period_count;
    log.features = g_new(kw_thermal_features, log.period_count);
    kw_compute_thermal_features(samples, readings->len, log.period_s, log.period_count,
                                log.features);
    return log;
}

/* `coefficients` has the key "thermal". */
static bool estimate_source(const json_t *coefficients, const kw_log_features *log,
                            kw_thermal_estimate *estimate, kw_error *err)
{
    kw_thermal_model thermal;
    if (!kw_read_thermal_model(coefficients, &thermal, err) || !thermal.filter_count)
        return kw_fail(err, "has no valid thermal coefficients in the model; train it again");
    if (!log->period_count)
        return kw_fail(err, "has no timestamps, or its core sensor %s",
                       log->core_fault ? log->core_fault : "has a single reading");
    if ((double)log->period_count * log->period_s < MIN_LOG_S)
        return kw_fail(err, "is shorter than %.0f s, so temperatures do not give its energy",
                       MIN_LOG_S);
    const kw_thermal_filter *filter = kw_select_thermal_filter(&thermal, log->has_memory, false);
    if (!filter)
        return kw_fail(err, "has no usable temperature.memory, which the model needs");
    *estimate = kw_estimate_log_power(filter, log->features, log->period_count, log->period_s);
    const double margin_w = MAX_RANGE_EXCESS * (filter->max_w - filter->idle_w);
    if (isnan(estimate->power_w))
        return kw_fail(err, "has gaps in its temperatures; split the log at them");
    return (estimate->power_w < filter->max_w + margin_w &&
            estimate->min_power_w > filter->idle_w - margin_w) ||
           kw_fail(err,
                   "has temperatures that the model's GPU does not reach at %.0f to %.0f W; train "
                   "a model on logs of this GPU, at this inlet temperature",
                   filter->idle_w, filter->max_w);
}

static void add_item(kw_modelled_gpu *gpu, kw_prediction_input *input, const char *name,
                     double time_s, kw_thermal_estimate estimate)
{
    double *counts = g_new(double, gpu->model.counter_count + KW_CACHE_COUNTERS);
    g_ptr_array_add(gpu->counts.vectors, counts);
    for (size_t c = 0; c < gpu->model.counter_count + KW_CACHE_COUNTERS; c++)
        counts[c] = c ? NAN : estimate.power_w * time_s;
    kw_model_input model_input =
        kw_build_model_input(&gpu->model, (kw_input_conditions){.time_s = time_s}, counts);
    model_input.correction =
        (kw_thermal_correction){.half_width = estimate.half_width_w / estimate.power_w, .share = 1};
    const kw_prediction_item item = {.kind = "unattributed",
                                     .kernel = name,
                                     .first_index = input->model_inputs->len,
                                     .end_index = input->model_inputs->len + 1};
    g_array_append_val(input->model_inputs, model_input);
    g_array_append_val(input->items, item);
}

/* Returns the position of that name, or else the one whose temperatures compare most alike with its
 * machine's other GPUs. NULL if there is neither. */
static const json_t *find_position(kw_db *db, const json_t *entry, int64_t source_id,
                                   const char *name)
{
    json_t *positions = json_object_get(entry, KW_POSITIONS_KEY), *position,
           *nearest = json_object_get(positions, name);
    if (nearest || !json_object_size(positions))
        return nearest;
    const double offset_c = kw_read_position_offset_c(db, source_id);
    double min_distance_c = INFINITY;
    json_object_foreach (positions, name, position) {
        const json_t *trained_c = json_object_get(position, KW_POSITION_OFFSET_KEY);
        const double distance_c = fabs(json_number_value(trained_c) - offset_c);
        if (trained_c && distance_c < min_distance_c) {
            min_distance_c = distance_c;
            nearest = position;
        }
    }
    return nearest;
}

bool kw_read_log_items(kw_db *db, int64_t run, kw_modelled_gpu *gpu, kw_prediction_input *input,
                       GStringChunk *strings, kw_error *err)
{
    enum { SOURCE_ID, NAME };
    const json_t *entry = kw_model_find_entry(gpu->document, KW_SOURCE_TEMPERATURE);
    gpu->signals = KW_SIGNALS_TEMPERATURE;
    bool ok = true;
    /* With no power reading, no source is chosen unless --source named it. */
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT id, name FROM log_source WHERE run = ?1 AND scope = 'board' AND "
        "(is_chosen OR NOT (SELECT max(is_chosen) FROM log_source WHERE run = ?1)) ORDER BY id",
        KW_VALUES(KW_INT(run)));
    while (kw_db_step(db, row)) {
        const char *name = g_string_chunk_insert(strings, kw_get_column_text(row, NAME));
        const kw_log_features log = kw_read_log_features(db, sqlite3_column_int64(row, SOURCE_ID));
        const json_t *position =
            find_position(db, entry, sqlite3_column_int64(row, SOURCE_ID), name);
        kw_thermal_estimate estimate;
        ok = ok && (estimate_source(position ? position : entry, &log, &estimate, err) ||
                    kw_wrap_error(err, "%s of run %lld %s", name, (long long)run, err->message));
        if (ok)
            add_item(gpu, input, name, (double)log.period_count * log.period_s, estimate);
        g_free(log.features);
    }
    return ok;
}
