/* The interface of meters other than NVML. To add a kind, add a file and an entry in meters.c. */
#pragma once

#include "common/base.h"
#include "common/error.h"

#include <glib.h>

/* The names of the scopes that a meter can cover. NULL-terminated. */
extern const char *const kw_scopes[];

/* Whether `scope`, which may be NULL, includes the host's processor. */
static inline bool kw_scope_includes_host(const char *scope)
{
    return g_strcmp0(scope, "package") == 0 || g_strcmp0(scope, "machine") == 0;
}

/* Meters overlap, so a scope's energy is the sum of only its highest-priority meters. If no GPU
 * measured energy, the scope with the highest priority gives the run's energy. */
typedef enum {
    KW_PRIORITY_NONE, /* read, but not included in any total */
    KW_PRIORITY_RAIL,
    KW_PRIORITY_MACHINE,
    KW_PRIORITY_PACKAGE,
    KW_PRIORITY_COMMAND,
    KW_PRIORITY_REQUESTED, /* selected with --meter; also gives training labels */
} kw_meter_priority;

typedef struct kw_meter kw_meter;
typedef struct kw_meter_reader kw_meter_reader;

typedef struct {
    /* Appends each meter under the sysfs root to `meters`. NULL for a kind that the user specifies.
     */
    void (*find)(const char *sysfs, GPtrArray *meters);
    /* Runs in a separate process, until that is killed or the meter fails permanently. */
    void (*read)(const kw_meter *meter, kw_meter_reader *reader);
} kw_meter_kind;

struct kw_meter {
    const kw_meter_kind *kind;
    const char *name, *scope;
    kw_meter_priority priority;
    double period_s;           /* time resolution of the readings */
    const char *error_message; /* why it is unreadable, with a hint; or NULL */

    const char *address;     /* a file path or a shell command */
    const char *factor_path; /* a file whose value multiplies that of `address`; or NULL */
    double scale;            /* converts the value to watts, or to joules for a counter */
    bool is_counter;
    double wrap_range; /* at which a counter wraps around; 0 if it never does */
};

extern const kw_meter_kind kw_rapl, kw_hwmon, kw_jetson, kw_command_meter;

/* Appends a copy of `meter` with interned strings. A duplicate name gets a numeric suffix. */
kw_meter *kw_meter_add(GPtrArray *meters, kw_meter meter);

/* Returns a kw_meter with only the scope and priority of the Jetson rail `name`. */
kw_meter kw_classify_jetson_rail(const char *name);

/* Writes the mean power from start_ns to end_ns, which are equal for an instantaneous reading. */
void kw_meter_reader_write_power(kw_meter_reader *reader, int64_t start_ns, int64_t end_ns,
                                 double power_w);

/* Allows the program to start before this meter's first reading. */
void kw_meter_reader_set_ready(kw_meter_reader *reader);

typedef enum { KW_METER_WARNING, KW_METER_FATAL } kw_meter_severity;

/* Writes a note about a failure. After the first note, only fatal ones are written. */
void kw_meter_reader_write_note(kw_meter_reader *reader, kw_meter_severity severity,
                                const char *format, ...) G_GNUC_PRINTF(3, 4);
