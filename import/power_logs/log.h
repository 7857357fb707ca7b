/* Collects the readings of a power log by source, and stores them as a run. */
#pragma once

#include "import/power_logs/coverage.h"
#include "import/reader/importer.h"

constexpr int KW_MAX_READINGS = 20'000'000;
constexpr int KW_MAX_SOURCES = 1024;
constexpr double KW_MIN_EPOCH_S = 1e9; /* a smaller time is relative, not since 1970 */

typedef struct {
    guint reading_index;
    const char *counter;
    double value;
} kw_counter_sample;

/* A meter, a GPU or a rail. An importer sets the fields up to `counters_on`. */
typedef struct {
    const char *name, *scope, *device;
    int rank;         /* the sources of the lowest rank do not overlap, and add up to the total */
    bool counters_on; /* counters were collected, which draws power */
    double energy_j;  /* NAN unless the log states a total */
    GArray *readings; /* kw_reading */
    GArray *counter_samples; /* kw_counter_sample */
    guint implausible_count; /* readings that were replaced by NAN */
} kw_source;

typedef struct {
    kw_import_job *job;
    GPtrArray *sources;
    /* "mdy" or "dmy"; NULL until the tool, the user or a date determines it. */
    const char *date_order;
    kw_time_range range; /* of all readings; set by kw_log_store */

    /* Private. */
    GStringChunk *strings;
    size_t value_count, skipped_count, first_skipped_line;
    double first_wall_s, latest_s, midnight_s;
} kw_log;

kw_log *kw_log_new(kw_import_job *job);
void kw_log_free(kw_log *log);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_log, kw_log_free)

/* NULL if there is no source named `name`. */
kw_source *kw_log_find_source(const kw_log *log, const char *name);

/* Returns the source named attributes.name, and adds it with `attributes` if it is new. */
kw_source *kw_log_get_source(kw_log *log, kw_source attributes);

/* `name` must be unique in the log. */
void kw_log_rename_source(kw_log *log, kw_source *source, const char *name);

/* Returns `power_w`, or NAN if it is too far above the power limit `limit_w`, which may be NAN. */
double kw_log_check_limit(kw_source *source, double power_w, double limit_w);

/* A negative or infinite power is stored as missing. */
void kw_log_add_reading(kw_log *log, kw_source *source, kw_reading reading);
void kw_log_add_power(kw_log *log, kw_source *source, double t_s, double power_w);

/* Sets the temperatures of the latest reading of `source`. NAN means none. */
void kw_log_set_temperatures(kw_source *source, double core_c, double memory_c);

/* Returns copies of `line`, which is the current one, and of up to some thousand lines after it.
 * The reader's position is unchanged, but `line` may be overwritten. */
GPtrArray *kw_log_peek_lines(const kw_log *log, const char *line);

/* Counts the current line as an incomplete row, for a note on the run. */
void kw_log_skip_line(kw_log *log);

/* Adds a counter value to the next reading of `source`. A NAN value is ignored. */
void kw_log_add_counter_value(kw_log *log, kw_source *source, const char *counter, double value);

/* Parses the date and time, Unix time or time of day at the start of `line`, and sets `rest` to
 * what follows. Returns seconds, or NAN if there is none. A time of day is relative to the first in
 * the log. */
double kw_log_parse_timestamp(kw_log *log, const char *line, const char **rest);

/* Parses a field that is a timestamp, or a number in units of `scale` seconds. Otherwise it rejects
 * the file. */
double kw_log_parse_time(kw_log *log, const char *field, double scale);

/* Returns watts. A number that has no unit after it is in units of `scale` watts. */
double kw_log_parse_power(kw_log *log, const char *field, double scale);

/* The factor to watts for the column named `column_name`: that of --power-unit, or else of the unit
 * in the name. Rejects the file if there is neither. */
double kw_log_get_power_scale(kw_log *log, const char *column_name);

/* The index in `header` of `column`, which is a name or a number from 1; KW_NO_COLUMN if absent. */
size_t kw_find_option_column(const kw_csv_record *header, const char *column);

/* The same, but rejects the file if it lacks the column that `option` names. */
size_t kw_log_find_column(kw_log *log, const kw_csv_record *header, const char *option,
                          const char *column);

/* Stores a run, and makes the times of the readings relative to it. A log with no reading is
 * rejected with `hint`. The result's `run` is 0 if the file was rejected. */
kw_stored_run kw_log_store(kw_log *log, const char *hint);
