/* Prints a recording's rows of the view kernel_energies. */
#pragma once

#include "cli/command.h"

/* Prints an aligned table for each GPU: its top_count kernels and copies, one row for the others,
 * unattributed and idle time, and the total. Other formats print nothing. */
void kw_print_kernel_energies(const kw_invocation *invocation, kw_db *db, int64_t run,
                              int top_count);
