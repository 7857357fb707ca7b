/* Prints the best clocks and power limit for a run's workloads or kernels. */
#pragma once

#include "cli/command.h"
#include "prediction/clock_options.h"
#include "prediction/selection.h"

/* Prints a row for each input, or with by_item for each kernel, shape or range, as in `grouping`.
 * The aligned table of a single workload is followed by its time-energy Pareto front. Whole
 * runs and workloads also get the best power limit. */
void kw_print_advice(const kw_invocation *invocation, const kw_prediction_inputs *inputs,
                     kw_objective objective, bool by_item, kw_grouping grouping);
