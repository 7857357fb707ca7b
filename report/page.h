/* Writes the data, the charting library and the page's script as one HTML file of under 5 MB. */
#pragma once

#include "prediction/model_resolver.h"

#include <stdio.h>

/* Shows `selected_runs` (int64_t) of resolver->db in detail or, if there are none, as many of the
 * latest runs as fit. Logs each run that cannot be predicted; that is an error only for a selected
 * run and a named model. */
bool kw_write_page(FILE *out, kw_model_resolver *resolver, const GArray *selected_runs,
                   kw_error *err);
