/* Attaches imported power logs to a run by time, which gives the run energy and a training label.
 */
#pragma once

#include "db/db.h"

typedef struct {
    int64_t run;
    double offset_s;    /* added to the logs' timestamps; NAN to estimate it */
    bool is_near_clock; /* an estimated offset must be near 0 or a time zone difference */
    const char *group;  /* the label's; if NULL, the workload's group, or else `default_group` */
    const char *default_group;
} kw_attach_options;

/* Attaches the runs in `logs` (kw_stored_run) that are power logs. Logs of one scope add up, and
 * replace the run's previous attachment of that scope. Appends lines for the user to `report`. Call
 * it inside a transaction, and do not commit if it fails. */
bool kw_attach_logs(kw_db *db, const kw_attach_options *options, const GArray *logs,
                    GString *report, kw_error *err);
