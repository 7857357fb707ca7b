/* Prints the result of the regression gate. */
#pragma once

#include "app/compare/gate.h"
#include "cli/command.h"

enum { KW_EXIT_REGRESSION = 3, KW_EXIT_INCONCLUSIVE = 4 };

/* Returns the exit status for `result`. */
int kw_print_gate_result(const kw_invocation *invocation, kw_comparison *comparison,
                         const kw_gate_result *result, double limit_percent);
