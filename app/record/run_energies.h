/* Gives a recording that has just been stored its rows in the view kernel_energies. */
#pragma once

#include "prediction/model_resolver.h"

/* Splits the run's metered energy. `resolver` may be NULL for the default models; its `db` is
 * ignored. A failure is only logged. */
void kw_split_metered_energy(kw_db *db, const kw_model_resolver *resolver, int64_t run);

/* The same, but a run with counters and no metered energy gets a stored prediction. */
void kw_store_run_energies(kw_db *db, const kw_model_resolver *resolver, int64_t run);
