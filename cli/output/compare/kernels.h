/* Prints each kernel's change between two runs. */
#pragma once

#include "app/compare/kernel_changes.h"
#include "cli/command.h"

/* An aligned table has `top_count` kernels (0 for all), a row for the others, and the total. */
void kw_print_kernel_table(const kw_invocation *invocation, const kw_kernel_changes *changes,
                           guint top_count);

/* Prints one caption line for each significant kernel. */
void kw_print_significant_kernels(const kw_invocation *invocation,
                                  const kw_kernel_changes *changes);
