/* Prints a run's predictions on several GPUs, side by side. */
#pragma once

#include "app/compare/targets.h"
#include "cli/command.h"

/* `sets` is from kw_predict_targets. `item_column` is "kernel" or "range" for a row for each item
 * and GPU, or NULL for totals. An aligned table has the top_count items with most energy; 0 for
 * all. */
void kw_print_targets(const kw_invocation *invocation, const GArray *sets, const char *item_column,
                      guint top_count);
