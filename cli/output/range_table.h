/* Prints the NVTX ranges of a run whose prediction is stored. */
#pragma once

#include "cli/command.h"

/* `range` selects that range and those nested in it; NULL selects all. An aligned table lists only
 * the `top_count` ranges with the most energy; 0 lists all. */
bool kw_print_ranges(const kw_invocation *invocation, kw_db *db, int64_t run, const char *range,
                     int top_count, kw_error *err);
