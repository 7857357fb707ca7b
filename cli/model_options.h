/* The options --model and --any-device. */
#pragma once

#include "cli/command.h"
#include "prediction/model_resolver.h"

extern struct poptOption kw_model_options[];

/* Loads the model that --model names into `resolver`, and sets its any_device. */
bool kw_parse_model_options(kw_model_resolver *resolver, kw_error *err);
