/* Streams the stored workloads as the columns and fields of the table that `import` reads. */
#pragma once

#include "db/db.h"

/* Receives every column name first, and then the fields in row order: text, or a real number that
 * is NAN if missing. */
typedef struct {
    void (*on_column)(void *context, const char *name);
    void (*on_field)(void *context, kw_value value);
    void *context;
} kw_export_sink;

/* Exports `run`, or all runs if it is 0. Rows without a device or a core clock are omitted, and
 * their number is logged. Fails before any call of `sink` if no row remains.
 *
 * With `range`, each row is the mean instance of that NVTX range on one GPU. It has power if the
 * run has one GPU, whose meter measures the range. */
bool kw_export_workloads(kw_db *db, int64_t run, const char *range, kw_export_sink sink,
                         kw_error *err);
