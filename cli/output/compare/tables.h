/* Prints pairs of cases, individually or averaged by level or dwarf. */
#pragma once

#include "app/compare/pair_groups.h"
#include "cli/command.h"

/* `by` is KW_BY_CASE, KW_BY_LEVEL or KW_BY_DWARF. Warns of mixed scopes and missing baselines. */
bool kw_print_pairs(const kw_invocation *invocation, const GArray *pairs, kw_compare_by by,
                    kw_error *err);
