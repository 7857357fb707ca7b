/* Groups the lines of a meter command into readings. A reading has one line for each GPU or power
 * supply, and its power is their sum.
 *
 * The first lines determine the layout: which label counts, how many lines a reading has, and
 * whether a pause, a repeated source or the command's exit ends it. A later reading with another
 * layout is missing, so a source that fails never lowers the sum. */
#pragma once

#include "common/error.h"
#include "profiler/meters/power_line.h"

#include <glib.h>

typedef struct {
    /* The caller sets these three, and zeroes the rest. */
    void (*on_reading)(void *context, int64_t t_ns, double power_w);
    void (*on_warning)(void *context, const char *message);
    void *context;

    GArray *lines;          /* kw_power_line: the current reading, or all lines before the layout */
    int64_t next_layout_ns; /* time of the next attempt to determine the layout */
    kw_power_line first_line; /* has the label that counts */
    guint line_count;         /* lines of a reading; 0 until the layout is known */
    guint nonzero_count;  /* lines of a reading that are above 0 W; 0 before the first reading */
    int64_t pause_ns;     /* a pause of this length ends a reading; 0 if none does */
    guint mismatch_count; /* consecutive readings with another layout */
    guint reading_count;  /* since the command started */
} kw_line_grouper;

/* These three fail if the lines cannot be grouped without a guess. */
bool kw_line_grouper_add(kw_line_grouper *grouper, const kw_power_line *line, kw_error *err);
/* Reports that no further line arrived up to `now_ns`. */
bool kw_line_grouper_advance(kw_line_grouper *grouper, int64_t now_ns, kw_error *err);
/* Reports that the command exited with status 0. It may be run again. */
bool kw_line_grouper_finish_run(kw_line_grouper *grouper, kw_error *err);

/* Returns the time at which to call kw_line_grouper_advance if no line arrives, or INT64_MAX. */
int64_t kw_line_grouper_get_deadline_ns(const kw_line_grouper *grouper);

void kw_line_grouper_clear(kw_line_grouper *grouper);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_line_grouper, kw_line_grouper_clear)
