/* Finds the best scenario of each job of a sweep. */
#pragma once

#include "app/compare/pairs.h"

typedef struct {
    kw_pair pair;      /* the baseline is the best case, and the candidate is the second best */
    bool has_energy;   /* ranked by energy; otherwise by time */
    bool omits_cases;  /* some cases have no valid cost */
    double best_cost;  /* in joules if has_energy, else in seconds */
    double cost_ratio; /* the second best's cost over the best's, per unit of work */
    kw_interval_bounds bounds; /* of the energy ratio or the speedup; NAN without repeats */
} kw_ranking;

/* Returns a kw_ranking for each job in `pairs` that has two or more cases to rank. Cases that
 * shared their GPU are not ranked. */
GArray *kw_rank_scenarios(const GArray *pairs);
