/* Interprets the column names of a CSV power log. */
#pragma once

#include <glib.h>

typedef enum {
    KW_COLUMN_UNRELATED,
    KW_COLUMN_POWER,
    KW_COLUMN_UNKNOWN_UNIT, /* named as power, in a unit that is not in the table */
    KW_COLUMN_NOT_POWER,    /* related to power but not a reading of it: a limit, %, Wh, dBm */
} kw_column_kind;

typedef struct {
    kw_column_kind kind;
    double scale; /* the factor to watts; NAN unless `kind` is KW_COLUMN_POWER */
} kw_power_name;

kw_power_name kw_parse_power_name(const char *name);

bool kw_is_time_name(const char *name);

/* The factor to seconds: 1 if `name` has no unit, and NAN if it has an unknown one. */
double kw_get_time_scale(const char *name);

/* True for a column that identifies the source of each row, such as "gpu_index" or "sensor". */
bool kw_is_id_name(const char *name);

/* Sets is_summand[i] for those of `names` (columns or ids) that add up to the total: a total alone,
 * or else one of each set that differs only in unit or averaging. Returns false if their names
 * suggest that two of them overlap, and sets overlap[] to those indexes. */
bool kw_select_summands(const GPtrArray *names, bool *is_summand, guint overlap[2]);
