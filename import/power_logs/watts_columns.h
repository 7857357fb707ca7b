/* Reads the rows of a log that has a time column, power columns and optional id columns. */
#pragma once

#include "import/power_logs/log.h"

typedef struct {
    size_t index;
    double scale;         /* the factor to watts */
    kw_source attributes; /* of its sources; the name is the column's */
} kw_watts_column;

typedef struct {
    kw_log *log;
    kw_csv_record *row;
    size_t column_count, time_column;
    size_t date_column;    /* may be KW_NO_COLUMN */
    double time_scale;     /* the factor to seconds; NAN if the unit is unknown */
    GArray *power_columns; /* kw_watts_column */
    GArray *id_columns;    /* size_t */

    /* The distinct ids in order of appearance. The source of id i and power column j is
     * log->sources[i * power_columns->len + j]. Without id columns the one id is "". */
    GPtrArray *ids;

    /* Private. */
    GHashTable *id_indexes;
    GString *id;
} kw_watts_columns;

/* For rows with the delimiter and the column count of `header`, and seconds in the first column.
 * The strings of the columns that are added must outlive the result. */
kw_watts_columns *kw_create_watts_columns(kw_log *log, const kw_csv_record *header);
void kw_watts_columns_free(kw_watts_columns *columns);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_watts_columns, kw_watts_columns_free)

void kw_add_watts_column(kw_watts_columns *columns, kw_watts_column column);

/* Splits `line` into columns->row. Returns its time in seconds, or NAN if it is no data row. `log`
 * holds the state of timestamp parsing. */
double kw_parse_row_time(kw_watts_columns *columns, kw_log *log, const char *line);

/* The fields of columns->row in `id_columns` (size_t), joined by spaces. The result is valid until
 * the next call. */
const char *kw_format_row_id(kw_watts_columns *columns, const GArray *id_columns);

/* Adds the readings of `line`. Returns false if it is no data row, such as a comment or a header.
 */
bool kw_read_watts_row(kw_watts_columns *columns, const char *line);
