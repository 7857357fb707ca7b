/* Writes the rows of a workload table to the database. */
#pragma once

#include "import/workload_row.h"

/* `counter_names` names the elements of each row's observation.counts. */
void kw_store_workload_rows(kw_db *db, int64_t run, const kw_workload_row *rows, size_t row_count,
                            const GPtrArray *counter_names);
