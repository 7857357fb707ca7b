/* Prints the results of training. */
#pragma once

#include "app/training.h"
#include "cli/command.h"

/* Prints each model's fit statistics and coefficients. CSV and JSON have one table for all. */
void kw_print_trained_models(const kw_invocation *invocation, const kw_trained_models *result);
