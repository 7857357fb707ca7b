/* Reads what the counters predict for each period of a GPU's run. */
#pragma once

#include "models/thermal/period.h"
#include "prediction/input_types.h"

/* A row of the SQL table part_period. */
typedef struct {
    guint part_index, period;
    double fraction; /* of the part's time */
    double change;   /* the part's kw_thermal_correction.change in this period */
    double load;     /* its fraction of the period's data-dependent energy below the power limit */
} kw_part_period;

typedef struct {
    const kw_prediction_input *whole;
    kw_estimate *estimates; /* of each part, by the counters alone, with no power limit */
    GArray *shares;         /* kw_part_period, by part */
    GArray *periods;        /* kw_counted_period */
    double period_s;
} kw_counted_run;

static inline kw_model_input *kw_get_part(const kw_prediction_input *whole, guint part_index)
{
    return &g_array_index(whole->model_inputs, kw_model_input, part_index);
}

/* `whole` is the input of a GPU's whole run, with no corrections. The result has no periods if the
 * run has no temperatures, or was replayed. */
kw_counted_run kw_read_counted_run(kw_db *db, const kw_prediction_input *whole);

void kw_counted_run_clear(kw_counted_run *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_counted_run, kw_counted_run_clear)
