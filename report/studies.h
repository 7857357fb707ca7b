/* Builds the page's data for the whole database: its runs, models and benchmarks. */
#pragma once

#include "report/lists.h"

/* Returns a Report of page/data.d.ts with runs, curves, models and benchmarks. Under 1.6 MB. */
json_t *kw_read_overview(kw_db *db);
