#include "db/training_rows.h"

static void free_set(void *pointer)
{
    kw_training_set *set = pointer;
    kw_count_reader_close(&set->counts);
    g_array_unref(set->rows);
    g_array_unref(set->origins);
    g_clear_pointer(&set->pairs, g_array_unref);
    g_string_free(set->skip_messages, TRUE);
    g_string_chunk_free(set->strings);
    g_free(set);
}

GPtrArray *kw_create_training_sets(void)
{
    return g_ptr_array_new_with_free_func(free_set);
}

kw_training_set *kw_add_training_set(GPtrArray *sets, const char *device,
                                     const char *counter_source, const char *scope)
{
    kw_training_set *set = g_new(kw_training_set, 1);
    *set = (kw_training_set){.rows = g_array_new(FALSE, FALSE, sizeof(kw_training_row)),
                             .origins = g_array_new(FALSE, FALSE, sizeof(kw_row_origin)),
                             .skip_messages = g_string_new(""),
                             .strings = g_string_chunk_new(4096)};
    g_strlcpy(set->model.device, device, KW_NAME_BYTES);
    g_strlcpy(set->model.counter_source, counter_source, KW_NAME_BYTES);
    g_strlcpy(set->model.scope, scope, KW_NAME_BYTES);
    g_ptr_array_add(sets, set);
    return set;
}
