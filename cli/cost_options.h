/* The options --carbon-intensity, --price and --pue. */
#pragma once

#include "app/energy_cost.h"
#include "cli/command.h"

extern struct poptOption kw_cost_options[];

bool kw_check_cost_options(kw_error *err);

/* All rates are NAN in a command that lacks these options. */
kw_cost_rates kw_get_cost_rates(void);

/* Prints the rates and their scope, if any was stated. */
void kw_print_cost_caption(const kw_invocation *invocation, const char *scope);
