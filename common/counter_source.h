/* The table of counter sources. Everything that differs between sources is a column of it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The sources that kernwatt records. Captures, databases and model files store these names. */
#define KW_SOURCE_PM "pm-sampling"
#define KW_SOURCE_REPLAY "range-profiler"
#define KW_SOURCE_GPM "gpm"
#define KW_SOURCE_UTILISATION "utilisation"

/* How a capture's counts are attributed to kernels. */
typedef enum {
    KW_ATTRIBUTION_REGRESSION, /* samples of about 1 ms are regressed on the launches in them */
    KW_ATTRIBUTION_BY_TIME,    /* samples are far longer than kernels, and are split by duration */
    KW_ATTRIBUTION_REPLAY,     /* each count belongs to one replayed launch */
} kw_attribution_method;

typedef struct {
    const char *name;
    kw_attribution_method attribution;
    bool draws_power; /* power measured while this source counts is not the program's own */
    int64_t lag_ns;   /* a sample can describe work that ended this long before it */

    /* A table's source is inferred from its column names: of the substrings that occur in them,
     * the one with the lowest rank decides. Rank 0 marks an unused entry. */
    struct {
        const char *substring;
        int rank;
    } signatures[2];
} kw_counter_source;

extern const kw_counter_source kw_counter_sources[];
extern const size_t kw_counter_source_count;

/* NULL if `name` is NULL. A name that is not in the table gets the row of "other". */
const kw_counter_source *kw_find_counter_source(const char *name);

/* The name of the source of a table with these counter columns. NULL if column_count is 0. */
const char *kw_infer_counter_source(char *const *column_names, size_t column_count);

/* The predicates take a source's name, and are false for NULL. The first counter of a coarse
 * source is the number of core cycles in which the GPU was busy. */
bool kw_is_coarse(const char *source);
bool kw_is_replay(const char *source);
bool kw_draws_power(const char *source);
