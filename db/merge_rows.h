/* Copies the rows of one database into another, and translates their ids. */
#pragma once

#include "db/merge_plan.h"
#include "db/row_batch.h"

/* `plan` is from kw_build_merge_plan. `warnings` gets a string for each table with conflicting
 * rows, and for each table that is not kernwatt's. Call it inside a transaction of `target`, and do
 * not commit if it fails. */
bool kw_merge_rows(kw_db *target, kw_db *source, const GPtrArray *plan, kw_row_batch *batch,
                   GPtrArray *warnings, kw_error *err);
