#include "profiler/capture/reader_state.h"

const char *kw_consume_string(kw_capture_reader *reader, kw_record_parts *record)
{
    const size_t length = strnlen(record->tail, record->tail_bytes);
    if (length == record->tail_bytes)
        return nullptr;
    g_autofree char *text = g_utf8_make_valid(record->tail, (gssize)length);
    record->tail += length + 1;
    record->tail_bytes -= length + 1;
    return g_string_chunk_insert_const(reader->capture->strings, text);
}

void kw_capture_add_note(kw_capture *capture, const char *text)
{
    char *interned = g_string_chunk_insert_const(capture->strings, text);
    if (!g_ptr_array_find(capture->notes, interned, nullptr))
        g_ptr_array_add(capture->notes, interned);
}

GArray *kw_create_array(size_t element_bytes)
{
    return g_array_sized_new(FALSE, FALSE, (guint)element_bytes, 1);
}
