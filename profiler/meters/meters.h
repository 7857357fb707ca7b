/* Finds this machine's meters, and selects those that a run reads. */
#pragma once

#include "profiler/meters/meter.h"

#define KW_ENV_SYSFS "KERNWATT_SYSFS" /* overrides /sys */

/* Returns a kw_meter for each meter in sysfs, including unreadable ones. */
GPtrArray *kw_meters_find(void);

/* `command` may start with "SCOPE:". The default scope is machine. */
const kw_meter *kw_meters_add_command(GPtrArray *meters, const char *command);

/* Removes all meters but those in `requested`: a scope, or a comma-separated list of names. */
bool kw_meters_filter_requested(GPtrArray *meters, const char *requested, kw_error *err);

/* Removes unreadable meters. Others of the same scope and priority get KW_PRIORITY_NONE, since
 * their sum would be incomplete. */
void kw_meters_filter_readable(GPtrArray *meters);

/* Returns a new string of the form "NAME (SCOPE), NAME (SCOPE)". */
char *kw_meters_format_names(const GPtrArray *meters);

/* Whether `meter` is included in the total of its scope. */
bool kw_meter_is_selected(const GPtrArray *meters, const kw_meter *meter);
