/* Predicts a stored run, and optionally stores the predictions. */
#pragma once

#include "prediction/adjusted_inputs.h"
#include "prediction/predict_run.h"
#include "prediction/selection.h"

typedef struct {
    kw_operating_point setting;
    bool all_clocks;  /* predict at each of the model's clock pairs instead of setting.clocks */
    bool stores_rows; /* replace the stored rows of the same run, model and setting */
    kw_adjustment adjustment; /* with a target_model, setting.as_run must be false */
} kw_predict_options;

typedef struct {
    kw_prediction_inputs *inputs;
    GArray *rows;   /* kw_prediction: grouped by total, in the order of `totals` */
    GArray *totals; /* kw_prediction: one for each input and setting */
} kw_prediction_set;

/* Reads `run` from resolver->db. Clear `result` after a failure too. */
bool kw_predict_run(kw_model_resolver *resolver, int64_t run, kw_predict_options options,
                    kw_prediction_set *result, kw_error *err);

/* Replaces the rows and totals of `set` with those of `selection`, and stores nothing. `options`
 * are those that `set` was predicted with. */
bool kw_select_predictions(kw_prediction_set *set, kw_predict_options options,
                           kw_selection selection, kw_error *err);

/* Fails if no row has an energy. Idle time counts only in a run that has no other row. */
bool kw_check_any_energy(const kw_prediction_set *set, kw_error *err);

void kw_prediction_set_clear(kw_prediction_set *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_prediction_set, kw_prediction_set_clear)
