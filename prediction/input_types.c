#include "prediction/input_types.h"

static void clear_input(const kw_prediction_input *input)
{
    g_array_unref(input->items);
    g_array_unref(input->model_inputs);
}

void kw_remove_input(kw_prediction_inputs *inputs, guint index)
{
    clear_input(&g_array_index(inputs->entries, kw_prediction_input, index));
    g_array_remove_index(inputs->entries, index);
}

void kw_free_input_array(GArray *entries)
{
    for (guint i = 0; i < entries->len; i++)
        clear_input(&g_array_index(entries, kw_prediction_input, i));
    g_array_unref(entries);
}
