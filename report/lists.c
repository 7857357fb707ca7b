#include "report/lists.h"

#include "common/kernel_name.h"

#include <math.h>

constexpr int MAX_TEXT_CHARACTERS = 2000;
constexpr int SIGNIFICANT_DIGITS = 6;

json_t *kw_number_to_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

json_t *kw_text_to_json(const char *text)
{
    if (!text)
        return json_null();
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    if (g_utf8_strlen(valid, -1) > MAX_TEXT_CHARACTERS)
        memcpy(g_utf8_offset_to_pointer(valid, MAX_TEXT_CHARACTERS - 3), "...", 4);
    return json_string(valid);
}

json_t *kw_short_name_to_json(const char *name)
{
    g_autofree char *short_name = name ? kw_shorten_kernel_name(name) : nullptr;
    return kw_text_to_json(short_name);
}

json_t *kw_row_to_json(sqlite3_stmt *row)
{
    json_t *object = json_object();
    for (int c = 0; c < sqlite3_column_count(row); c++) {
        const int type = sqlite3_column_type(row, c);
        json_object_set_new(object, sqlite3_column_name(row, c),
                            type == SQLITE_INTEGER ? json_integer(sqlite3_column_int64(row, c))
                            : type == SQLITE_FLOAT
                                ? kw_number_to_json(sqlite3_column_double(row, c))
                                : kw_text_to_json(kw_get_column_text(row, c)));
    }
    return object;
}

char *kw_serialize_for_script(const json_t *value)
{
    g_autofree char *text =
        json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    g_auto(GStrv) pieces = g_strsplit(text, "<", -1);
    return g_strjoinv("\\u003c", pieces);
}

kw_list kw_list_open(size_t max_bytes)
{
    return (kw_list){.rows = json_array(), .remaining_bytes = max_bytes};
}

bool kw_list_skip_if_full(kw_list *list)
{
    list->omitted_count += list->omitted_count > 0;
    return list->omitted_count > 0;
}

void kw_list_add(kw_list *list, json_t *row)
{
    g_autofree char *text = kw_serialize_for_script(row);
    const size_t size = strlen(text) + 1;
    if (list->omitted_count || size > list->remaining_bytes) {
        list->omitted_count++;
        json_decref(row);
        return;
    }
    list->remaining_bytes -= size;
    json_array_append_new(list->rows, row);
}

json_t *kw_list_close(kw_list *list)
{
    return json_pack("{so sI}", "rows", list->rows, "left_out", (json_int_t)list->omitted_count);
}

json_t *kw_query_list(kw_db *db, const char *sql, const kw_value *values, size_t max_bytes)
{
    kw_list list = kw_list_open(max_bytes);
    for (sqlite3_stmt *row = kw_db_query(db, sql, values); kw_db_step(db, row);)
        if (!kw_list_skip_if_full(&list))
            kw_list_add(&list, kw_row_to_json(row));
    return kw_list_close(&list);
}
