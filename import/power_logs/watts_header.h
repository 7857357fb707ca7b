/* Finds the header of a CSV power log, and its time and power columns. */
#pragma once

#include "import/power_logs/watts_columns.h"

/* The lines up to the first data row. */
typedef struct {
    kw_csv_record *names; /* NULL if there is no header */
    kw_csv_record *units; /* the row of units below the header, or NULL */
    kw_csv_record *first_row;
    char *first_line; /* the text of first_row */
} kw_watts_header;

/* Splits `line` if it names a time column and a column about power; otherwise NULL. */
kw_csv_record *kw_parse_watts_header(const char *line, const kw_import_options *options);

/* Splits `line` if it can be a row of a log with no header; otherwise NULL. */
kw_csv_record *kw_parse_headerless_row(const char *line, const kw_import_options *options);

/* Reads up to the first data row; first_row is NULL if there is none. */
kw_watts_header kw_read_watts_header(const kw_import_job *job);
void kw_watts_header_clear(kw_watts_header *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_watts_header, kw_watts_header_clear)

/* Chooses the time and power columns and their units. Rejects the file where one is ambiguous. */
kw_watts_columns *kw_map_watts_columns(kw_log *log, const kw_watts_header *header);
