/* Builds the detailed view of one run: a Detail of page/data.d.ts for each GPU. */
#pragma once

#include "prediction/optional_inputs.h"
#include "report/lists.h"

/* Appends the run's Detail objects to `details`; a table has one for each device and counter
 * source. Each is under 2.2 MB. */
void kw_add_details(kw_list *details, kw_db *db, int64_t run, const kw_optional_inputs *optional);
