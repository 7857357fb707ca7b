/* Reads the table rows that have a time and a power but no counts, as sweeps to train on. */
#pragma once

#include "db/training_rows.h"

/* Appends a kw_training_set of the source KW_SOURCE_SWEEP, with its rows, for each device and scope
 * that has enough workloads at several clocks. run_ids is NULL or like ",1,2,", and replaces
 * filter->runs. */
void kw_append_sweep_sets(kw_db *db, const kw_training_filter *filter, const char *run_ids,
                          GPtrArray *sets);
