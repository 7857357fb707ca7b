#include "app/log_training.h"

#include "app/thermal_series.h"
#include "config.h"
#include "db/temperatures.h"
#include "models/thermal/thermal_file.h"
#include "prediction/log_inputs.h"

#include <math.h>

constexpr int MAX_SERIES_COUNT = 256;

/* The sources of the device ?1, or of all. A log with GPUs of several kinds is left out, since its
 * run has one device. */
#define LOG_SOURCES_SQL                                                                            \
    "FROM log_source s JOIN card c ON c.id = (SELECT min(id) FROM card WHERE run = s.run) "        \
    "WHERE s.scope = 'board' AND s.is_chosen AND s.energy_j > 0 "                                  \
    "AND c.device = coalesce(?1, c.device) "                                                       \
    "AND EXISTS (SELECT 1 FROM log_temperature WHERE source = s.id) "                              \
    "AND (SELECT count(DISTINCT device) FROM log_source WHERE run = s.run) <= 1 "

/* The filters of one GPU position, or of all. */
typedef struct {
    kw_thermal_model thermal;
    guint series_count;
    GArray *errors; /* double: of each series, by the best filter with that series left out */
} position_fit;

static void read_series(kw_db *db, int64_t source_id, GArray *all_series)
{
    const kw_log_features log = kw_read_log_features(db, source_id);
    for (size_t p = 0; !log.has_memory && p < log.period_count; p++)
        log.features[p].values[KW_MEMORY_SENSOR][0] = NAN;
    const kw_thermal_series series = {
        .period_s = log.period_s,
        .period_count = log.period_count,
        .features = log.features,
        .power_w =
            kw_read_period_power(db,
                                 "SELECT start_ns / 1e9, time_ns / 1e9, power_w FROM log_power "
                                 "WHERE source = ? AND time_ns > 0",
                                 source_id, log.start_s, log.period_s, log.period_count)};
    if (series.period_count)
        g_array_append_val(all_series, series);
}

static void summarize_errors(const GArray *errors, kw_log_model *trained)
{
    double sum = 0, error_count = 0;
    trained->max_error = NAN;
    for (guint s = 0; s < errors->len; s++) {
        const double error = fabs(g_array_index(errors, double, s));
        sum += isnan(error) ? 0 : error;
        error_count += !isnan(error);
        trained->max_error = fmax(trained->max_error, error);
    }
    trained->mean_error = error_count > 0 ? sum / error_count : NAN;
}

/* Fits the sources named source_name, or all if that is NULL, and appends to fit->errors. */
static bool fit_position(kw_db *db, const char *device, const char *source_name, position_fit *fit,
                         kw_error *err)
{
    g_autoptr(GArray) all_series = kw_create_series_array();
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT s.id " LOG_SOURCES_SQL
                    "AND s.name = coalesce(?2, s.name) ORDER BY s.id DESC LIMIT ?3",
                    KW_VALUES(KW_TEXT(device), KW_TEXT(source_name), KW_INT(MAX_SERIES_COUNT)));
    while (kw_db_step(db, row))
        read_series(db, sqlite3_column_int64(row, 0), all_series);
    const kw_thermal_series *series = (const kw_thermal_series *)(void *)all_series->data;
    g_autofree double *errors = g_new(double, all_series->len);
    kw_thermal_model *thermal = &fit->thermal;
    *thermal = (kw_thermal_model){.level = KW_THERMAL_METER};
    fit->series_count = all_series->len;
    for (int uses_memory = 0; uses_memory < 2; uses_memory++) {
        kw_thermal_filter filter = {.uses_memory = uses_memory};
        if (!kw_fit_thermal_filter(series, all_series->len, nullptr, &filter,
                                   uses_memory ? &(kw_error){} : err))
            continue;
        kw_cross_validate_thermal_filter(series, all_series->len, &filter, errors);
        thermal->filters[thermal->filter_count++] = filter;
    }
    if (thermal->filter_count)
        g_array_append_vals(fit->errors, errors, all_series->len);
    return thermal->filter_count > 0;
}

/* A GPU in another's exhaust runs far hotter at the same power. So each name that occurs in a log
 * of several GPUs gets filters of its own. Returns an object with a key for each. */
static json_t *fit_named_positions(kw_db *db, const char *device, GArray *errors)
{
    json_t *positions = json_object();
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT s.name, max(s.id) " LOG_SOURCES_SQL
                                    "AND (SELECT count(*) FROM log_source WHERE run = s.run AND "
                                    "scope = 'board') > 1 GROUP BY 1 ORDER BY 1 LIMIT ?2",
                                    KW_VALUES(KW_TEXT(device), KW_INT(MAX_SERIES_COUNT)));
    while (kw_db_step(db, row)) {
        position_fit fit = {.errors = errors};
        json_auto_t *position = json_object();
        if (!fit_position(db, device, kw_get_column_text(row, 0), &fit, &(kw_error){}))
            continue;
        kw_write_thermal_model(position, &fit.thermal);
        json_object_set_new(position, KW_POSITION_OFFSET_KEY,
                            json_real(kw_read_position_offset_c(db, sqlite3_column_int64(row, 1))));
        json_object_set(positions, kw_get_column_text(row, 0), position);
    }
    return positions;
}

/* The model passes the filter's energy through: it is one joule for each count. */
static void build_model(const char *device, const kw_thermal_filter *filter, kw_model *model)
{
    constexpr double MAX_POWER_FACTOR = 1.1; /* a higher estimate is marked as extrapolated */
    *model =
        (kw_model){.counter_source = KW_SOURCE_TEMPERATURE,
                   .scope = "board",
                   .term_count = 1,
                   .terms = {{.name = "heat",
                              .unit = "heat",
                              .events = {.addend_count = 1, .addends = {{.weight = 1}}},
                              .coefficient = 1,
                              .coefficient_lo = NAN,
                              .coefficient_hi = NAN,
                              .max_rate = MAX_POWER_FACTOR * filter->max_w}},
                   .core_mhz = {NAN, NAN},
                   .mem_mhz = {NAN, NAN},
                   .load_exponent = 1,
                   .limit_fraction = 1,
                   .mean_power_w = (filter->idle_w + filter->max_w) / 2,
                   .timing = {.norm_exponent = 1, .core_mhz = {NAN, NAN}, .mem_mhz = {NAN, NAN}}};
    g_strlcpy(model->device, device, sizeof model->device);
    kw_model_add_counter(model, "thermal_energy_j");
    for (size_t i = 0; i < KW_COUNT(model->voltage_squared); i++)
        model->voltage_squared[i] = 1;
}

static bool train_device(kw_db *db, const char *device, kw_log_model *trained, kw_error *err)
{
    g_autoptr(GArray) errors = g_array_new(FALSE, FALSE, sizeof(double)),
                      position_errors = g_array_new(FALSE, FALSE, sizeof(double));
    position_fit pooled = {.errors = errors};
    if (!fit_position(db, device, nullptr, &pooled, err))
        return kw_wrap_error(err, "the logs of %s give no model: %s", device, err->message);
    json_auto_t *positions = fit_named_positions(db, device, position_errors);
    trained->position_count = json_object_size(positions);
    trained->series_count = pooled.series_count;
    trained->filter = pooled.thermal.filters[pooled.thermal.filter_count - 1];
    summarize_errors(trained->position_count ? position_errors : errors, trained);
    build_model(device, &trained->filter, &trained->model);
    const kw_accuracy held_out = {.mean_error = trained->mean_error,
                                  .p90_error = NAN,
                                  .constant_guess_error = NAN,
                                  .row_count = pooled.series_count};
    trained->document =
        kw_model_to_json(&trained->model, &held_out, json_array(),
                         json_pack("{ss ss}", "kernwatt", PACKAGE_VERSION, "method", "thermal"));
    json_t *entry = kw_model_find_entry(trained->document, nullptr);
    kw_write_thermal_model(entry, &pooled.thermal);
    json_object_set(entry, KW_POSITIONS_KEY, positions);
    return true;
}

static void clear_log_model(void *pointer)
{
    json_decref(((kw_log_model *)pointer)->document);
}

GArray *kw_train_log_models(kw_db *db, const char *device, kw_error *error)
{
    GArray *models = g_array_new(FALSE, FALSE, sizeof(kw_log_model));
    g_array_set_clear_func(models, clear_log_model);
    sqlite3_stmt *row = kw_db_query(db, "SELECT DISTINCT c.device " LOG_SOURCES_SQL "ORDER BY 1",
                                    KW_VALUES(KW_TEXT(device)));
    while (kw_db_step(db, row)) {
        g_autofree kw_log_model *trained = g_new0(kw_log_model, 1);
        if (train_device(db, kw_get_column_text(row, 0), trained, error))
            g_array_append_vals(models, trained, 1);
    }
    return models;
}
