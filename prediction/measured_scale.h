/* Scales prediction inputs to the run's own measured power. No other prediction reads that power.
 */
#pragma once

#include "prediction/inputs.h"

/* Scales each GPU of a run, or each row of a table. Fails if a GPU has no measurement of its
 * model's scope, or if a table has none at all; a table's row without one is logged and removed.
 * Call it before kw_select_inputs. */
bool kw_scale_inputs_to_measured(kw_db *db, kw_prediction_inputs *inputs, kw_error *err);
