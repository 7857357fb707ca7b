/* Stores an excerpt of a recording as a run, with its energies. */
#pragma once

#include "prediction/model_resolver.h"
#include "profiler/recorder/excerpt.h"

/* Writes to resolver->db, and to `capture_path` unless that is NULL. `run` is set once the run is
 * stored, so also if it cannot be predicted.
 */
bool kw_store_excerpt(kw_model_resolver *resolver, const kw_excerpt *excerpt,
                      const char *capture_path, int64_t *run, kw_error *err);
