/* Parses dates and times of day. */
#pragma once

#include "common/base.h"

#include <glib.h>

typedef struct {
    double wall_s; /* the Unix time that the text would denote in UTC, whatever its time zone */
    double utc_s;  /* the Unix time */
} kw_timestamp;

/* Parses the date and time at the start of `text`, and returns the rest of `text`, or NULL. A
 * suffix such as Z or +01:00 overrides `zone`; a NULL `zone` is the local one. A date that ends
 * with the year starts with the month, unless `is_day_first` or its separators are points.
 *
 * In the hour that repeats when daylight saving time ends, the result is the earlier instant,
 * unless that is over 15 minutes before the Unix time `previous_s`, which may be NAN. */
const char *kw_parse_timestamp(const char *text, GTimeZone *zone, bool is_day_first,
                               double previous_s, kw_timestamp *timestamp);

/* Like kw_parse_timestamp, for a time with no date. `seconds` gets the time since midnight. Here
 * the seconds are required, since 12:34 could be minutes and seconds. */
const char *kw_parse_time_of_day(const char *text, double *seconds);

/* Rounds to a microsecond. Returns 0 for NAN, and for a time that int64_t cannot hold. */
int64_t kw_unix_time_to_ns(double utc_s);
