/* Loads the cases of kernwatt compare for the page, so that both give the same numbers. */
#pragma once

#include "app/compare/comparison.h"

/* Loads the NULL-terminated `operands` from resolver->db: their NVTX range `range`, unless it is
 * NULL. Returns false if compare would reject them, as it does a failed run. Clear `comparison` in
 * any case. */
bool kw_load_cases(kw_comparison *comparison, const kw_model_resolver *resolver, const char *range,
                   char *const *operands);

/* Returns an Estimate of page/data.d.ts: the value and its 90% interval. */
json_t *kw_quantity_to_json(kw_quantity quantity);

/* Returns a Case of page/data.d.ts. */
json_t *kw_case_to_json(const kw_case *job_case);
