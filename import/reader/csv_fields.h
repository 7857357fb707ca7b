/* Splits a line into fields, at a delimiter or at whitespace, and finds a header's columns. */
#pragma once

#include "import/reader/line_reader.h"

constexpr int KW_MAX_COLUMNS = 65536; /* a longer record is truncated to KW_MAX_COLUMNS + 1 */
constexpr size_t KW_NO_COLUMN = SIZE_MAX;
constexpr char KW_WHITESPACE = ' ';
#define KW_DELIMITERS ",;\t"

typedef struct kw_csv_record kw_csv_record;

/* `delimiter` is KW_WHITESPACE, or a character that separates fields with CSV quoting. */
kw_csv_record *kw_csv_record_new(char delimiter);
void kw_csv_record_clear(kw_csv_record *record);
void kw_csv_record_free(kw_csv_record *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_csv_record, kw_csv_record_free)

/* Splits `line` at the first of `delimiters` that gives several fields, one of which is among
 * `names` (see kw_find_column). NULL if no delimiter does. */
kw_csv_record *kw_parse_header(const char *line, const char *delimiters, const char *names);

/* True if `line`, split at one of KW_DELIMITERS, has both columns. */
bool kw_is_header(const char *line, const char *first_name, const char *second_name);

/* Replaces the fields of `record` with the trimmed fields of `line`. False if a quote is open. */
bool kw_split_line(kw_csv_record *record, const char *line);

/* After kw_split_line returns false, reads lines into `record` until the quote is closed. If it is
 * never closed, rejects the file and returns false. */
bool kw_split_continuation(kw_csv_record *record, kw_line_reader *reader);

void kw_swap_records(kw_csv_record **first, kw_csv_record **second);

char kw_get_delimiter(const kw_csv_record *record);
size_t kw_count_fields(const kw_csv_record *record);

/* The number of fields, not counting trailing empty ones. */
size_t kw_count_used_fields(const kw_csv_record *record);

/* "" if `column` is past the last field, as KW_NO_COLUMN is. */
const char *kw_get_field(const kw_csv_record *record, size_t column);

/* `names` lists alternatives, as in "Name|Kernel". Returns the index of the first alternative that
 * `header` has, ignoring case, or KW_NO_COLUMN. */
size_t kw_find_column(const kw_csv_record *header, const char *names);
