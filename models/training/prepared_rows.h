/* Prepares training rows for a regression, and sets the parts of a model that precede it. */
#pragma once

#include "models/power/timing.h"
#include "models/training/regression.h"

typedef struct {
    kw_training_row *rows; /* a copy, in which unmeasured times are predicted */
    size_t row_count;
    bool separates_micro; /* some rows are not targets */
    bool has_clock_sweep; /* several workloads were metered at several core clocks */
    double median_call_s; /* NAN if the rows are not a table's */
    kw_input_cache *caches;
} kw_prepared_rows;

/* Sets the model's clock ranges, prior voltage curve, time model and each term's max_rate, and
 * drops the terms of constant clocks. With options.adapt, it keeps the terms and voltage curve that
 * it has. */
kw_prepared_rows kw_prepare_rows(kw_model *model, const kw_training_row *rows, size_t row_count,
                                 kw_fit_options options);

/* Writes a weight for each row. Their mean is 1, and a non-target has micro_weight times a
 * target's. */
void kw_compute_row_weights(const kw_prepared_rows *prepared, double micro_weight, double *weights);

void kw_prepared_rows_free(kw_prepared_rows *prepared);
