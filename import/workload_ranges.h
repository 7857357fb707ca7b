/* Detects the columns of a workload table whose values are in the wrong unit. */
#pragma once

#include "import/reader/line_reader.h"
#include "import/workload_row.h"

/* Rejects the file if a column is outside the plausible range of its unit. A single outlier in
 * power_w is accepted, because training identifies and excludes it. */
void kw_check_workload_ranges(kw_line_reader *reader, const kw_workload_row *rows,
                              size_t row_count);
