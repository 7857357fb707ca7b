/* The data of a comparison: one side for each operand, with the repeats grouped into cases. */
#pragma once

#include "app/compare/prediction_error.h"
#include "db/results.h"
#include "models/numeric/confidence_interval.h"

typedef struct {
    const char *operand;
    kw_db *db;
    kw_selector selector;
    GPtrArray *cases; /* kw_case */
    kw_skipped_results skipped;
} kw_side;

/* The repeats of one job in one variant on one device. */
typedef struct {
    const kw_side *side;
    kw_result representative; /* the first result with the case's energy source and scope */
    GArray *results;          /* kw_result: the repeats behind the statistics */
    GArray *counted_runs;     /* int64_t: ids of the runs that have counters */
    GArray *parameters;       /* kw_parameter */

    /* The id of a run that shared its GPU with another process, or 0. Such runs stay in `results`
     * only if the case has no others; representative.is_shared is then true. */
    int64_t shared_run;

    /* Means, with the standard error between repeats. `prediction` has the model's error. */
    kw_quantity time, energy, edp, throughput, gflops, gflops_per_w;
    kw_predicted_energy prediction;
} kw_case;

typedef struct {
    GPtrArray *sides; /* kw_side */
    GStringChunk *strings;
    kw_model_resolver resolver; /* gives a device the same model on every side */
    GHashTable *models;         /* see kw_add_predicted_energy */
    kw_selection selection;
    GHashTable *range_predictions; /* the cache of kw_predict_range_result, or NULL */
} kw_comparison;

static inline const kw_side *kw_get_side(const kw_comparison *comparison, guint index)
{
    return comparison->sides->pdata[index];
}
