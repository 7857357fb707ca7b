/* The bundled models. They are embedded in the binaries, which therefore need no data directory. */
#pragma once

#include "models/power/model_file.h"

/* Returns the document with this name (the file name without .json) or device, or NULL. */
json_t *kw_load_bundled_model(const char *name_or_device);

/* Returns the device's document if it has a model for counter_source, or NULL. */
json_t *kw_find_bundled_model(const char *device, const char *counter_source);

/* Iterates over the names: `name` is NULL or the previous result. Returns NULL after the last. */
const char *kw_get_next_bundled_name(const char *name);
