/* Reads stored counts into model inputs, in the order of the model's counters. */
#pragma once

#include "db/db.h"
#include "models/power/model_input.h"
#include "models/power/reduction.h"

/* Counters that are read after the model's own, for cache hit rates. */
enum { KW_L1_LOOKUPS, KW_L1_HITS, KW_L2_LOOKUPS, KW_L2_HITS, KW_CACHE_COUNTERS };

typedef struct {
    kw_db *db;
    const kw_model *model;
    const kw_reduction *reduction; /* if set, its missing counters are imputed in each input */
    /* A counter's id -> its index in the model, plus one; negated if its name is an equivalent. */
    GHashTable *model_indexes;
    GHashTable *cache_indexes; /* a counter's id -> its index as a cache counter, plus one */
    GPtrArray *vectors;        /* owns the count arrays that were returned */
} kw_count_reader;

kw_count_reader kw_count_reader_open(kw_db *db, const kw_model *model);

typedef enum {
    KW_PART_COUNTS,
    KW_OBSERVATION_COUNTS,
    KW_INSTANCE_COUNTS,
    KW_PERIOD_COUNTS,
    KW_SLICE_COUNTS
} kw_count_table;

/* Builds the model input of the row `id`. A count that is not stored is NAN. The counts are valid
 * until `reader` is closed. */
kw_model_input kw_read_model_input(kw_count_reader *reader, kw_count_table table, int64_t id,
                                   kw_input_conditions conditions);

/* Imputes the missing counters of an input that was read without a reduction. */
void kw_impute_input(const kw_model *model, const kw_reduction *reduction,
                     const kw_model_input *input);

/* Reads the columns time_s, core_mhz, mem_mhz and capped, starting at first_column. */
kw_input_conditions kw_read_input_conditions(sqlite3_stmt *row, int first_column);

/* The hit rate in percent of cache `level` (1 or 2), over inputs from a kw_count_reader. NAN if it
 * was not counted. */
double kw_compute_hit_percent(const kw_model *model, const kw_model_input *inputs,
                              size_t input_count, int level);

/* Returns the name of the first of the model's counters that is NAN in `vector`, or NULL. */
const char *kw_find_nan_counter(const kw_model *model, const double *vector);

/* True if a counter is a count per call, which needs time_s to become a rate. */
bool kw_model_needs_time(const kw_model *model);

void kw_count_reader_close(kw_count_reader *reader);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_count_reader, kw_count_reader_close)
