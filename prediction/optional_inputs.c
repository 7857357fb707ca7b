#include "prediction/optional_inputs.h"

bool kw_read_optional_inputs(kw_model_resolver *resolver, int64_t run, bool requires_named_model,
                             kw_optional_inputs *result, kw_error *err)
{
    *result = (kw_optional_inputs){};
    if (!kw_db_query_integer(resolver->db, "SELECT count(counter_source) FROM card WHERE run = ?",
                             KW_VALUES(KW_INT(run))))
        return kw_db_check(resolver->db, err);
    result->inputs = kw_read_prediction_inputs(resolver, run, (kw_input_options){}, err);
    result->model_origin = resolver->origin;
    if (result->inputs)
        return true;
    result->error_message = g_strdup(err->message);
    return !(requires_named_model && resolver->named) && kw_db_check(resolver->db, err);
}

GPtrArray *kw_select_gpu_inputs(const kw_optional_inputs *optional, int64_t gpu_id)
{
    GPtrArray *selected = g_ptr_array_new();
    for (guint i = 0; optional->inputs && i < optional->inputs->entries->len; i++) {
        kw_prediction_input *input =
            &g_array_index(optional->inputs->entries, kw_prediction_input, i);
        if (input->gpu->first_gpu_id == gpu_id)
            g_ptr_array_add(selected, input);
    }
    return selected;
}

void kw_optional_inputs_clear(kw_optional_inputs *optional)
{
    g_clear_pointer(&optional->inputs, kw_prediction_inputs_free);
    g_clear_pointer(&optional->error_message, g_free);
}
