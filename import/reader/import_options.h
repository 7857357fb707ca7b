/* The import options: what the user states about a file because the file does not. */
#pragma once

#include <glib.h>

/* A field that is NULL or 0 was not given. */
typedef struct {
    const char *format; /* a format name; disables format detection */
    const char *device;
    const char *scope;          /* one of kw_scopes */
    const char *const *sources; /* NULL-terminated names of the sources that add up to the total */
    const char *date_order;     /* the date order: "mdy" or "dmy" */
    GTimeZone *time_zone;       /* for timestamps that have no UTC offset */
    double period_s;            /* the sampling period of a log that has no timestamps */

    /* The columns of a CSV log, each as a name or as a number from 1. Lists are NULL-terminated. */
    const char *time_column;
    const char *const *power_columns; /* not empty */
    const char *const *id_columns;    /* empty if all rows are from one source */
    double time_scale, power_scale;   /* the factors to seconds and to watts */
} kw_import_options;
