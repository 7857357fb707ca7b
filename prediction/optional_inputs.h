/* Prediction inputs for reports and traces, which also show a run that cannot be predicted. */
#pragma once

#include "prediction/inputs.h"

typedef struct {
    kw_prediction_inputs *inputs; /* NULL if the run has no counters, or no model matches them */
    const char *model_origin;
    char *error_message; /* set if the run has counters but `inputs` is NULL */
} kw_optional_inputs;

/* Fails on a database error. With `requires_named_model`, it also fails if resolver->named is set
 * and cannot predict the run. */
bool kw_read_optional_inputs(kw_model_resolver *resolver, int64_t run, bool requires_named_model,
                             kw_optional_inputs *result, kw_error *err);

/* Returns the kw_prediction_input pointers of the GPU whose first_gpu_id is `gpu_id`: one for a
 * recording, many for a table. */
GPtrArray *kw_select_gpu_inputs(const kw_optional_inputs *optional, int64_t gpu_id);

void kw_optional_inputs_clear(kw_optional_inputs *optional);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_optional_inputs, kw_optional_inputs_clear)
