/* The JSON form of a thermal model: the key "thermal" of a model file, or of one GPU's calibration.
 * docs/formats.md describes it. */
#pragma once

#include "common/error.h"
#include "models/thermal/filter.h"

#include <jansson.h>

/* Sets the key "thermal" of `document`. */
void kw_write_thermal_model(json_t *document, const kw_thermal_model *thermal);

/* Reads the key "thermal". A document that lacks it gives a model with no filter. */
bool kw_read_thermal_model(const json_t *document, kw_thermal_model *thermal, kw_error *err);

/* Gives the thermal model for one GPU: from the text of its calibration, or if that is NULL from
 * `document`, a model file of its kind, which may be NULL too. Fails if there is none, or if the
 * calibration is invalid or was stale at the Unix time now_s. */
bool kw_choose_thermal_model(const char *calibration, int64_t now_s, const json_t *document,
                             kw_thermal_model *thermal, kw_error *err);

/* Describes the source of the coefficients, such as "this GPU's meter". */
const char *kw_describe_thermal_level(kw_thermal_level level);
