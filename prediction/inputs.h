/* Reads the inputs of a prediction from a stored run. It reads no measured power. */
#pragma once

#include "prediction/input_types.h"
#include "prediction/model_resolver.h"

typedef struct {
    bool stores_models; /* store each resolved model; the caller has begun a transaction */
    bool by_window;     /* one input for each window that the program declared, per call */
} kw_input_options;

/* Reads `run` from resolver->db. NULL on failure. */
kw_prediction_inputs *kw_read_prediction_inputs(kw_model_resolver *resolver, int64_t run,
                                                kw_input_options options, kw_error *err);

/* Fails if the model of any GPU lists no clock pair. */
bool kw_check_clock_pairs(const kw_prediction_inputs *inputs, kw_error *err);

/* Fails if the model of any GPU does not support `clocks`. A NAN clock is accepted. */
bool kw_check_requested_clocks(const kw_prediction_inputs *inputs, kw_clocks clocks, kw_error *err);

/* Returns a counter of the model that a counted item lacks, or NULL. */
const char *kw_find_missing_counter(const kw_prediction_input *input,
                                    const kw_prediction_item *item);

/* The hit rate of cache `level` (1 or 2). NAN if it was not counted. */
double kw_compute_item_hit_percent(const kw_prediction_input *input, const kw_prediction_item *item,
                                   int level);

/* Finds the run with this number, or else the latest with this name. NULL finds the latest run. */
bool kw_find_run(kw_db *db, const char *number_or_name, int64_t *run, kw_error *err);

void kw_prediction_inputs_free(kw_prediction_inputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_prediction_inputs, kw_prediction_inputs_free)
