/* Builds the page's list of Comparison (page/data.d.ts): pairs of runs, kernel by kernel. */
#pragma once

#include "prediction/model_resolver.h"

/* `runs` holds int64_t ids in resolver->db. Pairs of one name come first, and then those whose ids
 * are closest; the rest are omitted once a limit on size or work is reached. Under 400 kB. */
json_t *kw_compare_run_pairs(const kw_model_resolver *resolver, const GArray *runs);
