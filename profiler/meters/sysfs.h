/* Functions shared by the meters that are sysfs files. */
#pragma once

#include "profiler/meters/meter.h"

/* Returns the sorted paths under `sysfs` that match the glob `pattern`, which may contain braces.
 */
GStrv kw_sysfs_find_paths(const char *sysfs, const char *pattern);

/* Returns the interned first line of the file at the printf-formatted path, or NULL. */
const char *kw_sysfs_read_text(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Returns NAN if `text` is NULL or does not start with a digit. */
double kw_sysfs_parse_number(const char *text);

/* Adds `meter`, and sets its error_message if this user cannot read its file. */
void kw_sysfs_add_meter(GPtrArray *meters, kw_meter meter);

/* Returns the unscaled value of the meter's file, or NAN if it is unreadable. */
double kw_sysfs_read_value(const kw_meter *meter);

void kw_sysfs_poll_meter(const kw_meter *meter, kw_meter_reader *reader);
