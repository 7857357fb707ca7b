/* The prediction input of an imported log that has temperatures and no counters. */
#pragma once

#include "models/thermal/features.h"
#include "prediction/input_types.h"

/* The counter source of the models that are trained on such logs. Their one counter is the energy
 * that their thermal filter gives. */
#define KW_SOURCE_TEMPERATURE "temperature"

/* In such a model, an object from a source's name to the thermal model of that GPU. */
#define KW_POSITIONS_KEY "positions"
#define KW_POSITION_OFFSET_KEY "offset_c" /* in a position: its kw_read_position_offset_c */

/* One GPU's temperatures in a log, as periods that cover the whole log. */
typedef struct {
    double start_s, period_s; /* start_s is on the log's clock */
    size_t period_count;      /* 0 if the log has no timestamps, or the core's sensor has a fault */
    kw_thermal_features *features;
    const char *core_fault; /* from kw_find_sensor_fault */
    bool has_memory;
} kw_log_features;

/* Free the result's `features` with g_free. */
kw_log_features kw_read_log_features(kw_db *db, int64_t source_id);

/* Adds an item to `input` for each GPU of the log `run`. `strings` stores their names. */
bool kw_read_log_items(kw_db *db, int64_t run, kw_modelled_gpu *gpu, kw_prediction_input *input,
                       GStringChunk *strings, kw_error *err);
