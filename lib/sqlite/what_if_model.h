/* Builds a model resolver from what_if's arguments by_model and any_device. */
#pragma once

#include "prediction/inputs.h"

typedef struct {
    kw_model_resolver resolver;
    GHashTable *names; /* cached model names, by device and counter source */
} kw_requested_model;

/* `by_model` is NULL, a stored or bundled model's name, or a model file's contents. */
kw_requested_model *kw_requested_model_new(kw_db *db, const char *by_model, bool any_device,
                                           kw_error *err);
void kw_requested_model_free(kw_requested_model *requested);

/* Returns the name, as in the view `models`, of a model that `requested` has resolved. */
const char *kw_get_resolved_model_name(kw_requested_model *requested, const kw_model *model);
