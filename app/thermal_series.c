#include "app/thermal_series.h"

#include "common/counter_source.h"
#include "db/temperatures.h"
#include "prediction/counted_periods.h"
#include "prediction/inputs.h"

#include <math.h>

#define FACTORS_KEY "reference_factors"

constexpr int MAX_SERIES_COUNT = 32;
constexpr double MAX_PERIOD_S = 2; /* a longer one hides the fast terms */
constexpr double MAX_SERIES_S = 3600;
/* PM sampling adds about this fraction of a typical workload's power. */
constexpr double DEFAULT_COUNTING_FRACTION = 0.056;

typedef struct {
    kw_db *db;
    const kw_thermal_training *options;
    const kw_model *model; /* the first of options->document */
    GArray *series;        /* kw_thermal_series */
    kw_thermal_model *thermal;
    double counting_j, counting_s; /* the measured energy above the predicted, while counting */
} series_reader;

void kw_write_reference_factors(json_t *document, const kw_training_set *set,
                                const kw_fit_report *report)
{
    json_auto_t *factors = json_object();
    for (guint r = 0; r < set->rows->len; r++) {
        const kw_training_row *row = &g_array_index(set->rows, kw_training_row, r);
        if (row->is_micro && !row->profiled.is_call && !kw_row_changes_clocks(row))
            json_object_set_new(factors, g_array_index(set->origins, kw_row_origin, r).workload,
                                json_real(round(1e3 * row->power_w / report->fitted_w[r]) / 1e3));
    }
    if (json_object_size(factors))
        json_object_set(kw_model_find_entry(document, nullptr), FACTORS_KEY, factors);
}

static void clear_series(void *pointer)
{
    kw_thermal_series *series = pointer;
    g_free(series->features);
    g_free(series->power_w);
    g_free(series->remote_unit_w);
    g_free(series->wake_w);
}

GArray *kw_create_series_array(void)
{
    GArray *series = g_array_new(FALSE, FALSE, sizeof(kw_thermal_series));
    g_array_set_clear_func(series, clear_series);
    return series;
}

/* Returns the counters' periods and sets the fields that size `series`, if the model can predict
 * the GPU's run. */
static kw_counted_period *read_periods(const series_reader *self, int64_t run, int64_t gpu_id,
                                       kw_thermal_series *series, bool *has_units)
{
    g_auto(kw_model_resolver) resolver = {.db = self->db,
                                          .named = json_incref(self->options->document),
                                          .any_device = true,
                                          .ignores_temperatures = true};
    g_autoptr(kw_prediction_inputs) inputs =
        kw_read_prediction_inputs(&resolver, run, (kw_input_options){}, &(kw_error){});
    for (guint i = 0; inputs && i < inputs->entries->len; i++) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        if (input->gpu_id != gpu_id)
            continue;
        g_auto(kw_counted_run) counted = kw_read_counted_run(self->db, input);
        if (!counted.periods->len || counted.period_s > MAX_PERIOD_S)
            return nullptr;
        series->period_s = counted.period_s;
        *has_units = kw_has_remote_units(&input->gpu->model, true);
        if (self->thermal->counting_w == 0)
            self->thermal->counting_w = DEFAULT_COUNTING_FRACTION * input->gpu->model.mean_power_w;
        return g_array_steal(counted.periods, &series->period_count);
    }
    return nullptr;
}

/* A run with counters off takes the remote units' power in each window from the latest counted
 * observation of that workload. */
static void read_window_units(const series_reader *self, int64_t gpu_id, kw_thermal_series *series)
{
    enum { START, END, OBSERVATION_ID, CONDITIONS };
    const kw_model *model = self->model;
    if (!kw_has_remote_units(model, true))
        return;
    g_auto(kw_count_reader) counts = kw_count_reader_open(self->db, model);
    sqlite3_stmt *row = kw_db_query(
        self->db,
        "SELECT o.start_s, o.end_s, max(p.id), p.time_s, p.core_mhz, p.mem_mhz, p.capped "
        "FROM observation o JOIN observation p USING (workload, workload_group) "
        "JOIN card c ON c.id = p.card WHERE o.card = ? AND o.start_s >= 0 AND p.counted "
        "AND c.device = ? AND c.counter_source = ? GROUP BY o.id",
        KW_VALUES(KW_INT(gpu_id), KW_TEXT(model->device), KW_TEXT(model->counter_source)));
    while (kw_db_step(self->db, row)) {
        const kw_model_input input = kw_read_model_input(&counts, KW_OBSERVATION_COUNTS,
                                                         sqlite3_column_int64(row, OBSERVATION_ID),
                                                         kw_read_input_conditions(row, CONDITIONS));
        kw_estimate estimate;
        kw_predict_energy(model, &input, 1, NAN, &estimate);
        const double count = (double)series->period_count,
                     end = sqlite3_column_double(row, END) / series->period_s;
        for (size_t p = (size_t)fmin(sqlite3_column_double(row, START) / series->period_s, count);
             p < series->period_count && (double)p + 1 <= end; p++)
            kw_compute_remote_unit_w(model, &estimate, series->remote_unit_w[p]);
    }
}

/* Corrects a reference run's predictions by the model's known error on each workload. A coarse
 * source is too far off without that, so its other busy periods become unknown. */
static void apply_reference_factors(const series_reader *self, int64_t gpu_id,
                                    const kw_thermal_series *series, kw_counted_period *periods)
{
    enum { START, END, WORKLOAD, SOURCE };
    size_t p = 0;
    sqlite3_stmt *row =
        kw_db_query(self->db,
                    "SELECT o.start_s, o.end_s, o.workload, c.counter_source FROM observation o "
                    "JOIN card c ON c.id = o.card WHERE c.id = ? AND o.start_s >= 0 ORDER BY 1",
                    KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(self->db, row)) {
        const char *source = kw_get_column_text(row, SOURCE);
        const double factor = json_number_value(json_object_get(
            json_object_get(kw_model_find_entry(self->options->document, source), FACTORS_KEY),
            kw_get_column_text(row, WORKLOAD)));
        for (; factor > 0 && p < series->period_count &&
               (double)(p + 1) * series->period_s <= sqlite3_column_double(row, END);
             p++) {
            if ((double)(p + 1) * series->period_s > sqlite3_column_double(row, START))
                periods[p].power_w = MIN(periods[p].limit_w, factor * periods[p].power_w);
            else if (kw_is_coarse(source) && periods[p].dynamic_w > 0)
                periods[p].power_w = NAN;
        }
    }
}

/* Sets series->power_w from the meter, or for a reference run from the prediction. */
static void read_power(series_reader *self, int64_t gpu_id, const kw_counted_period *periods,
                       kw_thermal_series *series)
{
    const bool is_metered = !self->options->reference_run;
    series->power_w = is_metered
                          ? kw_read_period_power(self->db,
                                                 "SELECT t_s - time_s / 2, time_s, power_w "
                                                 "FROM power_sample WHERE card = ?",
                                                 gpu_id, 0, series->period_s, series->period_count)
                          : g_new(double, series->period_count);
    for (size_t p = 0; p < series->period_count; p++) {
        const kw_counted_period *period = periods ? &periods[p] : nullptr;
        if (!is_metered)
            series->power_w[p] =
                period ? period->power_w + self->thermal->counting_w * period->counting_fraction
                       : NAN;
        if (is_metered && period && period->counting_fraction > 0 &&
            !isnan(series->power_w[p] + period->power_w)) {
            self->counting_j += (series->power_w[p] - period->power_w) * period->time_s;
            self->counting_s += period->counting_fraction * period->time_s;
        }
    }
}

static double predict_idle_w(const kw_model *model)
{
    const kw_model_input idle = kw_build_model_input(model, (kw_input_conditions){.time_s = 1},
                                                     (double[KW_MAX_MODEL_COUNTERS]){});
    kw_estimate estimate;
    kw_predict_energy(model, &idle, 1, NAN, &estimate);
    return estimate.energy_j;
}

/* With no counters, the dynamic power is the measured power above the model's idle. */
static double *compute_wake_w(const kw_model *model, const kw_counted_period *periods,
                              const kw_thermal_series *series)
{
    const double idle_w = predict_idle_w(model);
    double *wake_w = g_new(double, series->period_count);
    for (size_t p = 0; p < series->period_count; p++) {
        const double dynamic_w =
            periods && !periods[p].is_coarse ? periods[p].dynamic_w : series->power_w[p] - idle_w;
        wake_w[p] = CLAMP(dynamic_w, 0, kw_get_wake_w(model));
    }
    return wake_w;
}

static void read_series(series_reader *self, int64_t run, int64_t gpu_id, double time_s)
{
    g_autoptr(GArray) readings = kw_read_gpu_temperatures(self->db, gpu_id);
    kw_temperature_sample *samples = (kw_temperature_sample *)(void *)readings->data;
    if (kw_find_sensor_fault(samples, readings->len, KW_CORE_SENSOR))
        return;
    const bool has_memory = !kw_find_sensor_fault(samples, readings->len, KW_MEMORY_SENSOR);
    for (guint i = 0; !has_memory && i < readings->len; i++)
        samples[i].celsius[KW_MEMORY_SENSOR] = NAN;
    kw_thermal_series series = {.period_s = KW_THERMAL_PERIOD_S,
                                .period_count =
                                    (size_t)(CLAMP(time_s, 0, MAX_SERIES_S) / KW_THERMAL_PERIOD_S)};
    bool has_units = false;
    g_autofree kw_counted_period *periods = read_periods(self, run, gpu_id, &series, &has_units);
    if (periods && self->options->reference_run)
        apply_reference_factors(self, gpu_id, &series, periods);
    read_power(self, gpu_id, periods, &series);
    series.remote_unit_w = g_malloc_n(series.period_count, sizeof *series.remote_unit_w);
    for (size_t p = 0; p < series.period_count; p++)
        for (int u = 0; u < KW_REMOTE_UNIT_COUNT; u++)
            series.remote_unit_w[p][u] = periods && has_units ? periods[p].remote_unit_w[u] : NAN;
    series.wake_w = compute_wake_w(self->model, periods, &series);
    if (!periods)
        read_window_units(self, gpu_id, &series);
    series.features = g_new(kw_thermal_features, series.period_count);
    kw_compute_thermal_features(samples, readings->len, series.period_s, series.period_count,
                                series.features);
    g_array_append_val(self->series, series);
}

static void read_matching_series(series_reader *self)
{
    enum { RUN, GPU_ID, TIME, END_S };
    const kw_thermal_training *options = self->options;
    g_autofree char *groups =
        options->groups ? g_strjoinv("\n", (char **)options->groups) : nullptr;
    sqlite3_stmt *row = kw_db_query(
        self->db,
        "SELECT r.id, c.id, r.time_s, r.started_ns / 1e9 + r.time_s "
        "FROM run r JOIN card c ON c.run = r.id "
        "WHERE EXISTS (SELECT 1 FROM temperature_sample WHERE card = c.id) "
        "AND coalesce(c.gpu = ?2, 1) AND CASE WHEN ?4 THEN r.id = ?4 ELSE c.device = ?1 "
        "  AND c.scope = 'board' AND (?3 IS NULL OR EXISTS (SELECT 1 FROM observation "
        "    WHERE card = c.id AND instr(char(10) || ?3 || char(10), "
        "                                char(10) || workload_group || char(10)))) END "
        "ORDER BY r.id DESC LIMIT ?5",
        KW_VALUES(KW_TEXT(json_string_value(json_object_get(options->document, "device"))),
                  KW_TEXT(options->uuid), KW_TEXT(groups), KW_INT(options->reference_run),
                  KW_INT(MAX_SERIES_COUNT)));
    while (kw_db_step(self->db, row)) {
        read_series(self, sqlite3_column_int64(row, RUN), sqlite3_column_int64(row, GPU_ID),
                    sqlite3_column_double(row, TIME));
        self->thermal->fitted_s = MAX(self->thermal->fitted_s, sqlite3_column_int64(row, END_S));
    }
}

/* The mean core temperature while the power was the model's idle; 0 if it never was. */
static double compute_idle_c(const kw_model *model, const GArray *all_series)
{
    constexpr double MAX_DIFFERENCE = 0.08;
    const double idle_w = predict_idle_w(model);
    double sum_c = 0, count = 0;
    for (guint s = 0; s < all_series->len; s++) {
        const kw_thermal_series *series = &g_array_index(all_series, kw_thermal_series, s);
        for (size_t p = 0; p < series->period_count; p++) {
            const double core_c = series->features[p].values[KW_CORE_SENSOR][0];
            if (fabs(series->power_w[p] / idle_w - 1) < MAX_DIFFERENCE && !isnan(core_c)) {
                sum_c += core_c;
                count++;
            }
        }
    }
    return count > 0 ? sum_c / count : 0;
}

GArray *kw_read_thermal_series(kw_db *db, const kw_thermal_training *options,
                               kw_thermal_model *thermal)
{
    g_autofree kw_model *model = g_new(kw_model, 1);
    series_reader self = {.model = model,
                          .db = db,
                          .options = options,
                          .series = kw_create_series_array(),
                          .thermal = thermal};
    if (kw_model_extract(options->document, nullptr, model, &(kw_error){}))
        read_matching_series(&self);
    if (self.series->len && !options->reference_run)
        thermal->idle_c = compute_idle_c(model, self.series);
    if (self.counting_s > 0)
        thermal->counting_w = fmax(0, self.counting_j / self.counting_s);
    return self.series;
}
