/* Corrects the prediction inputs of a recorded GPU by its temperatures. */
#pragma once

#include "prediction/input_types.h"

/* Sets the corrections of the model inputs of `whole`, and gpu->signals and gpu->thermal. */
void kw_apply_temperatures(kw_db *db, kw_modelled_gpu *gpu, const kw_prediction_input *whole);

/* The mean correction of all work between two times of the run; zeros if there is none. */
kw_thermal_correction kw_get_interval_correction(const kw_modelled_gpu *gpu, double start_s,
                                                 double end_s);

/* These three need gpu->thermal.periods. The first returns, for each period, whether it has a part
 * of the NVTX range; free it with g_free. The others take one of the run's model inputs. They
 * return its `change` in those periods less that over the whole run, and the fraction of its time
 * that is in other periods, or 0 if all is. */
bool *kw_find_range_periods(const kw_modelled_gpu *gpu, int64_t range_id);
double kw_compute_change_offset(const kw_modelled_gpu *gpu, guint part_index,
                                const bool *is_covered);
double kw_compute_outside_fraction(const kw_modelled_gpu *gpu, guint part_index,
                                   const bool *is_covered);
