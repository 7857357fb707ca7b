/* Stores training labels: the mean power that attached sources measured during a run's work. */
#pragma once

#include "db/db.h"
#include "profiler/capture/energy_counter.h"

typedef struct {
    int64_t id, run;
    const char *scope;
    const GPtrArray *sources; /* an array of kw_interval for each, relative to the run's start */
} kw_attachment;

typedef struct {
    const char *group; /* if NULL, the workload's group, or else `default_group` */
    const char *default_group;
} kw_label_group;

/* Stores one label for the time from the first of `busy_spans` (kw_span) to the last. Returns NULL,
 * or the reason why there is no label. */
const char *kw_store_label(kw_db *db, const kw_attachment *attachment, const GArray *busy_spans,
                           kw_label_group group);

/* Stores a label for each window that the program declared, and returns as kw_store_label does. It
 * removes the counters from `capture`.
 *  */
const char *kw_store_window_labels(kw_db *db, const kw_attachment *attachment, kw_capture *capture);
