/* Stores and loads the models of a database. */
#pragma once

#include "db/training_sets.h"
#include "models/power/timing.h"

#include <jansson.h>

/* Returns the database name of the document's model for counter_source. Free it with g_free. */
char *kw_compute_model_name(const json_t *document, const char *counter_source);

/* Stores one of the document's models with its coefficients, unless it exists. Returns its id. */
int64_t kw_store_model(kw_db *db, const json_t *document, const kw_model *model);

/* Stores a model that was fitted to `set` with its residuals, not as the default. Returns its id.
 */
int64_t kw_store_trained_model(kw_db *db, const json_t *document, const kw_training_set *set,
                               const kw_fit_report *report);

/* Replaces a stored model's document, and returns the new name. Free it with g_free. */
char *kw_replace_model_document(kw_db *db, int64_t model_id, const json_t *document,
                                const char *counter_source);

/* Makes a stored model the default for its device and counter source. */
void kw_set_default_model(kw_db *db, int64_t model_id);

/* Returns the document of the default model for `device` and counter_source, or NULL. */
json_t *kw_find_default_model(kw_db *db, const char *device, const char *counter_source);

/* Returns an array of the kw_clocks that a recorded GPU supports. */
GArray *kw_read_supported_clocks(kw_db *db, int64_t gpu_id);

/* Returns the model file of set->model, with its clock pairs and training workloads. */
json_t *kw_build_model_document(kw_db *db, const kw_training_set *set, const kw_fit_report *report,
                                const char *method);
