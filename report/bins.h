/* Aggregates a GPU's launches into equal time bins, so that the output size is bounded. */
#pragma once

#include "prediction/predict_run.h"

typedef struct {
    double *busy;   /* for each bin, the summed launch time divided by bin_s */
    double power_w; /* the predicted mean while it runs, or NAN */
} kw_lane;

typedef struct {
    size_t bin_count; /* 0 if no launch has a start time and a duration */
    double bin_s;
    bool is_complete; /* every launch that was counted is in the bins */
    GArray *lanes;    /* kw_lane: one for each requested name, and one for all other launches */
    kw_lane gaps;     /* the time in which no launch ran */
    /* Launches contribute their kernel's mean predicted power, and gaps the mean power of idle and
     * unattributed time. NULL unless those cover the run; NAN where a kernel has no prediction. */
    double *power_w;
} kw_bins;

/* `input` is the GPU's prediction input, or NULL. There are at most `max_bin_count` bins, each at
 * least `min_bin_s` long. */
kw_bins kw_bin_launches(kw_db *db, int64_t gpu_id, const kw_prediction_input *input,
                        size_t max_bin_count, double min_bin_s);

/* As kw_bin_launches, with a lane for each kernel or copy in `lane_names`, which may hold NULLs. */
kw_bins kw_bin_launches_by_name(kw_db *db, int64_t gpu_id, const kw_prediction_input *input,
                                size_t max_bin_count, double min_bin_s,
                                const GPtrArray *lane_names);

/* Returns a table from each name of `names` that is not NULL to its index. It copies no name. */
GHashTable *kw_index_names(const GPtrArray *names);

void kw_bins_clear(kw_bins *bins);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_bins, kw_bins_clear)
