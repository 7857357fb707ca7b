/* The rows that a model is fitted to and tested on. */
#pragma once

#include "models/power/predict.h"
#include "models/training/accuracy.h"

/* A workload at one pair of clocks. */
typedef struct {
    double power_w, limit_w; /* the limit may be NAN */
    size_t workload;         /* rows of one workload are contiguous */
    kw_model_input metered;  /* the counts, with the time and state of the power measurement */
    kw_model_input profiled; /* the input of a prediction; equal in rows that share `counts` */
    bool is_timed;           /* if false, both time_s values are placeholders */
    bool is_target;          /* a real workload, not a micro-benchmark */
    bool is_micro;           /* it is in the group micro; unlike is_target, no fit changes it */
} kw_training_row;

constexpr double KW_CLOCK_TOLERANCE = 0.02;
/* Fewer workloads at several clocks fit neither a voltage curve nor a time model. */
constexpr int KW_MIN_SWEPT_WORKLOADS = 3;

/* True if the metered clocks differ from the profiled ones, and the power limit is not the cause.
 */
bool kw_row_changes_clocks(const kw_training_row *row);

/* Returns the index after the last row of first_row's workload. */
size_t kw_find_workload_end(const kw_training_row *rows, size_t row_count, size_t first_row);

size_t kw_count_workloads(const kw_training_row *rows, size_t row_count);
size_t kw_count_targets(const kw_training_row *rows,
                        size_t row_count); /* workloads with is_target set */

/* True if there are micro-benchmarks, and enough real workloads to judge a model by those alone. If
 * not, every row is treated as a target. */
bool kw_separates_micro(const kw_training_row *rows, size_t row_count);

/* Predicts the row from row->profiled and the metered clocks. */
kw_estimate kw_predict_row(const kw_model *model, const kw_training_row *row);

/* Pairs the prediction of kw_predict_row with the row's measurement. */
kw_test_result kw_evaluate_row(const kw_model *model, const kw_training_row *row);
