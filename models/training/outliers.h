/* Finds training rows whose measured power is grossly wrong, such as one in another unit. */
#pragma once

#include "models/training/regression.h"

/* Sets is_outlier[r] for each row whose power differs by more than a factor of 3, in either
 * direction, from a fit that such rows cannot influence. The factor is larger if that fit is poor
 * for most rows. With a method other than KW_ROBUST, no row is an outlier. */
void kw_find_outliers(const kw_model *unfitted, const kw_training_row *rows, size_t row_count,
                      kw_fit_options options, bool *is_outlier);
