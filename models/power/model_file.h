/* The model file: versioned JSON. docs/formats.md describes it. */
#pragma once

#include "common/error.h"
#include "models/power/timing.h"

#include <jansson.h>

constexpr int KW_MODEL_VERSION = 1;
/* Flags for every json_dumps of a document, so that a file and its copy in a database are equal. */
#define KW_MODEL_PRECISION JSON_REAL_PRECISION(9)

/* Returns the document of a file with this one model. It steals the references to clock_pairs, an
 * array of [core, memory] MHz, and to origin, the model's provenance. */
json_t *kw_model_to_json(const kw_model *model, const kw_accuracy *held_out, json_t *clock_pairs,
                         json_t *origin);

/* Reads a file and validates every model in it. Returns NULL on failure. */
json_t *kw_model_load(const char *path, kw_error *err);

/* Like kw_model_load, for JSON text. `name` identifies it in error messages. */
json_t *kw_model_parse(const char *text, const char *name, kw_error *err);

/* Returns a borrowed reference to the model for counter_source (NULL: the first), or NULL. */
json_t *kw_model_find_entry(const json_t *document, const char *counter_source);

/* Copies the model for counter_source (NULL: the first) out of a validated document. */
bool kw_model_extract(const json_t *document, const char *counter_source, kw_model *model,
                      kw_error *err);

bool kw_model_has_source(const json_t *document, const char *counter_source);

/* True if the document has a sweep and no model with counters. */
bool kw_is_sweep_document(const json_t *document);

/* Appends the models of `other`, which must be for the same device, to `document`. */
void kw_model_append_entries(json_t *document, const json_t *other);

constexpr int KW_MAX_CLOCK_PAIRS = 4096;

/* Writes the document's clock pairs and returns their count. A memory clock may be NAN. */
size_t kw_model_get_clock_pairs(const json_t *document, kw_clocks pairs[KW_MAX_CLOCK_PAIRS]);

/* True if `workload` is in the training set of the document's model for counter_source. */
bool kw_model_was_trained_on(const json_t *document, const char *counter_source,
                             const char *workload);

/* The factor that converts a coefficient to the unit of files and tables: W, or pJ per event. */
double kw_term_get_display_scale(const kw_term *term);
const char *kw_term_get_display_unit(const kw_term *term);
