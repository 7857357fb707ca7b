/* Writes a run's predicted energy as folded stacks, the input of flame graph tools. */
#pragma once

#include "prediction/model_resolver.h"

#include <stdio.h>

/* Writes a line "range;nested range;kernel microjoules" for each stack. Weights are integers, since
 * some tools read no others. `range` selects the stacks within one range, and may be NULL. Fails
 * before it writes anything if the run cannot be predicted. */
bool kw_write_folded_stacks(FILE *out, kw_model_resolver *resolver, int64_t run, const char *range,
                            kw_error *err);
