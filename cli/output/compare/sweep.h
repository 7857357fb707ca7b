/* Prints the comparison of one sweep's scenarios: ratios, factor effects and the best scenario. */
#pragma once

#include "app/compare/scenarios.h"
#include "cli/output/compare/tables.h"

/* `cases` holds the kw_case of one sweep. */
bool kw_print_sweep(const kw_invocation *invocation, const GPtrArray *cases, kw_compare_by by,
                    const kw_scenario_options *options, kw_error *err);

/* Loads the sweep `sweep_id` from the invocation's database, and prints it with default options. */
bool kw_print_sweep_summary(const kw_invocation *invocation, int64_t sweep_id, kw_error *err);
