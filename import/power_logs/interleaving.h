/* Detects and separates several sources whose rows alternate in one series with no id column. */
#pragma once

#include <glib.h>

constexpr guint KW_MAX_INTERLEAVED_SOURCES = 16;
constexpr guint KW_MAX_INSPECTED_ROWS = 10'000; /* detection reads only the first rows */

/* A logger that polls each source in turn writes a burst of rows in each period. */
typedef struct {
    guint source_count; /* 1 if the rows do not come in bursts */
    double max_step_s;  /* between two rows of one burst */
    double period_s;
} kw_bursts;

/* `readings` holds kw_reading, in file order. */
kw_bursts kw_detect_bursts(const GArray *readings);

/* Returns the index of the source of each reading, allowing for late and dropped rows. With a
 * `max_step_s` of NAN, rows are assigned in rotation. Free the result with g_free. */
guint8 *kw_assign_sources(const GArray *readings, kw_bursts bursts);

/* True if `values` (double) have a median change of `min_step` or more from one row to the next,
 * and far less over some fixed number of rows. */
bool kw_has_row_cycle(const GArray *values, double min_step);

/* The same test on the power of `readings`. */
bool kw_has_power_cycle(const GArray *readings);
