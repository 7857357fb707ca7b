/* Pairs each case with its baseline, and computes their ratios. */
#pragma once

#include "app/compare/cases.h"

typedef enum { KW_NO_SCALING, KW_STRONG_SCALING, KW_WEAK_SCALING } kw_scaling;

typedef struct {
    const kw_case *candidate;
    const kw_case *baseline; /* equal to `candidate` for a baseline itself; NULL if there is none */
    double work_ratio;       /* the candidate's work over the baseline's */
    double worker_count, baseline_worker_count; /* NAN if unknown */
    guint job_index;                            /* pairs of one job are adjacent */
} kw_pair;

/* Ratios per unit of work. */
typedef struct {
    kw_quantity speedup, efficiency, energy, edp;
} kw_ratios;

kw_ratios kw_compute_ratios(const kw_pair *pair);

/* Adds the relative error of the case's prediction to `metric`, which derives from its energy. */
kw_quantity kw_add_model_error(const kw_case *job_case, kw_quantity metric);

/* Returns `fallback` unless both cases are the same benchmark and report their work. */
double kw_compute_work_ratio(const kw_case *candidate, const kw_case *baseline, double fallback);

bool kw_has_mixed_scopes(const kw_pair *pair);

/* Returns the benchmark's name and size, or NULL for a whole run. Free it with g_free. */
char *kw_format_benchmark(const kw_case *job_case);

/* Returns kw_pair: each case with the most similar case of the same job on the first side.
 * `worker_counts` has one element for each side. With KW_WEAK_SCALING the work is proportional to
 * it. */
GArray *kw_pair_sides(const kw_comparison *comparison, const double *worker_counts,
                      kw_scaling scaling);
