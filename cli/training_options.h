/* The options that `train` and `validate` share. */
#pragma once

#include "app/training.h"
#include "cli/command.h"

/* --run, --device, --scope, --method and --features. */
extern struct poptOption kw_training_option_table[];

/* Sets the fields of those options. Their strings stay valid until the process exits. */
bool kw_parse_training_options(kw_training_options *options, kw_error *err);
