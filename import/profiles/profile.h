/* Sums the launches in a profiler's file by kernel, and stores them in the tables of a recording.
 * Memory use depends on the numbers of kernels and metrics, not on the number of launches. */
#pragma once

#include "import/reader/importer.h"

/* One launch, or the mean of several. An unknown field is NAN or NULL. */
typedef struct {
    const char *name, *grid, *block;
    const char *gpu, *device; /* the GPU's index or other label in the file, and its model name */
    bool is_copy;
    double call_count; /* NAN for a single launch */
    double stream, start_s, time_s, core_mhz, mem_mhz;
    /* Identifies the table's layout. Only the first layout that lists a kernel adds launches. */
    const void *layout;
} kw_profile_launch;

typedef struct kw_profile kw_profile;

kw_profile *kw_profile_open(kw_import_job *job, const char *counter_source);

/* Stores the run, unless the file was rejected, and frees `profile`. A file with no launch is
 * rejected, with `hint` as the remedy. */
void kw_profile_close(kw_profile *profile, const char *hint);

/* A launch whose fields are all unknown. */
kw_profile_launch kw_profile_init_launch(void);

/* The index of the metric `name`, which is added if it is new. A kernel gets the sum over its
 * launches if `is_count`, and otherwise the mean. */
size_t kw_profile_intern_metric(kw_profile *profile, const char *name, bool is_count);

/* Sets a metric of the pending launch. `value` is per call, in base units. */
void kw_profile_set_value(kw_profile *profile, size_t metric_index, double value);

/* A metric of the pending launch, or NAN. `name` must be a string literal. */
double kw_profile_get_value(const kw_profile *profile, const char *name);

/* Adds the pending launch, with the values set since the previous call. */
void kw_profile_add_launch(kw_profile *profile, const kw_profile_launch *launch);

/* Splits `line` into `row`. True if it has at least `min_fields` fields. A shorter line that looks
 * like a data row is an error, unless it is the file's truncated last line. */
bool kw_profile_split_row(kw_profile *profile, kw_csv_record *row, const char *line,
                          size_t min_fields);

/* Rejects the line unless `field` is a positive integer. */
double kw_profile_parse_call_count(const kw_profile *profile, const char *field);

/* Adds `text`, such as a process id, to the hash that identifies the run. */
void kw_profile_hash_text(kw_profile *profile, const char *text);

/* Adds a note to the run, once. `text` must be a string literal. */
void kw_profile_add_note(kw_profile *profile, const char *text);
