/* The rows that train one model, and their origins in the database. */
#pragma once

#include "db/counter_values.h"
#include "models/training/fit.h"

typedef struct {
    int64_t observation, gpu_id;
    int64_t counted_run; /* the run of the row's counts */
    const char *workload, *group;
} kw_row_origin;

/* The rows of one device, counter source and scope, which train one model. */
typedef struct {
    kw_model model;             /* its terms are set by kw_choose_training_terms */
    GArray *rows;               /* kw_training_row */
    GArray *origins;            /* kw_row_origin, for each row */
    GArray *pairs;              /* private */
    GString *skip_messages;     /* a line for each skipped measurement, with the cause */
    bool keeps_incomplete_rows; /* if set, a row that lacks a counter is not skipped */
    bool is_sweep; /* its rows have no counts, and kw_find_training_sets has read them */
    GStringChunk *strings;
    kw_count_reader counts;
} kw_training_set;

/* Selects measurements. A NULL field matches all, and the lists are NULL-terminated. */
typedef struct {
    const char *device, *scope;
    const char *const *groups;
    const char *const *runs; /* ids or names. Counts come from these runs too, if they have any. */
} kw_training_filter;

/* Returns an empty array of kw_training_set, which owns its elements. */
GPtrArray *kw_create_training_sets(void);

/* Appends an empty set to an array from kw_create_training_sets. */
kw_training_set *kw_add_training_set(GPtrArray *sets, const char *device,
                                     const char *counter_source, const char *scope);
