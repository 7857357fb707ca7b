/* Resolves a device and a counter source to a model. The first rule that applies decides:
 *   1. the named model, which must match the device unless any_device is set;
 *   2. with shares_models, the model that this resolver last returned for that device and source;
 *   3. with reuses_latest_model, the model of the run's latest prediction;
 *   4. the default model trained in the database;
 *   5. the bundled model. */
#pragma once

#include "db/db.h"
#include "models/power/model_file.h"
#include "models/power/reduction.h"

/* A zero-initialised resolver is valid. It owns `named` and `shared_documents`. */
typedef struct {
    kw_db *db;                /* may be NULL, and may be replaced between calls */
    json_t *named;            /* the model document that the user named, or NULL */
    const char *named_origin; /* its path or name */
    bool any_device;
    bool ignores_temperatures; /* predict from the counters alone */
    bool reuses_latest_model;
    bool shares_models;
    bool is_for_meter; /* a meter corrects the model, so any reduction is made, and not logged */
    bool is_for_sql;   /* error messages name what_if's arguments instead of options */

    const char *origin; /* output: describes where the last resolved model came from */
    GHashTable *shared_documents;
    guint logged_reduction; /* the hash of the missing counters that were logged last */
} kw_model_resolver;

/* Returns a new reference to a document that has a model for `counter_source`, or NULL. `device` is
 * NULL for an imported run that names none. `run` is used by rule 3 alone, and may be 0. */
json_t *kw_resolve_model(kw_model_resolver *resolver, int64_t run, const char *device,
                         const char *counter_source, kw_error *err);

/* Calls kw_reduce_model, and logs the missing counters unless they were the last to be logged. */
bool kw_reduce_resolved_model(kw_model_resolver *resolver, const json_t *document, kw_model *model,
                              const bool *is_present, kw_reduction *reduction, kw_error *err);

void kw_model_resolver_clear(kw_model_resolver *resolver);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_model_resolver, kw_model_resolver_clear)

/* Loads the file `file_or_name` if it exists, and otherwise the bundled model of that name. */
json_t *kw_open_model(const char *file_or_name, kw_error *err);
