/* Prints the results of validation. */
#pragma once

#include "app/validation.h"
#include "cli/command.h"

/* Prints the error statistics of each device, counter source and scope. */
void kw_print_validation_summary(const kw_invocation *invocation, const kw_validation *validation);

/* Prints the measured and predicted values of each tested row. */
void kw_print_validated_rows(const kw_invocation *invocation, const kw_validation *validation);
