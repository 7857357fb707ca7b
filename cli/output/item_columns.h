/* The optional columns of predicted rows: launch configurations, energy per launch,
 * instance or unit of work, and cost. */
#pragma once

#include "cli/command.h"
#include "prediction/predict_run.h"
#include "prediction/selection.h"

const char *kw_get_name_column(kw_grouping grouping);

/* The columns that follow a row's name: a launch configuration, an operator's pass or a module's
 * root. */
void kw_add_shape_columns(kw_table *table, kw_grouping grouping);
void kw_add_shape_cells(kw_table *table, kw_grouping grouping, const kw_prediction_item *item);

/* The columns that are derived from a row's energy. `grouping` is KW_GROUP_BY_RANGE for any table
 * whose rows are ranges. */
void kw_add_derived_columns(kw_table *table, kw_grouping grouping);
void kw_add_derived_cells(kw_table *table, kw_grouping grouping, const kw_prediction_item *item,
                          double energy_j);

/* If `total` is that of a range, prints its energy per instance and per unit of work. */
void kw_print_range_caption(const kw_invocation *invocation, const kw_prediction *total);
