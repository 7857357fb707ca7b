/* Divides each slice of a GPU's run among PyTorch labels.
 *
 * A mix is the proportions of the labels in a launch cluster. Labelled launches count for
 * themselves, and the others get the proportions of the sample. A cluster with no labelled launch
 * has the mix of its kernel's sample, if there is one. */
#pragma once

#include "analysis/range_types.h"
#include "profiler/capture/read_labels.h"

/* The first mixes have no share. The first two are in the order of KW_IDLE and KW_UNTRACED. */
enum { KW_IDLE_MIX, KW_UNTRACED_MIX, KW_UNLABELLED_MIX, KW_FIRST_LABELLED_MIX };

typedef struct {
    uint32_t mix, label;
    double time_fraction, launch_fraction; /* each adds up to 1 in a mix */
} kw_mix_share;

typedef struct {
    uint32_t mix;
    double launch_count;
} kw_slice_mix;

/* The arrays are NULL if no launch on the GPU is labelled. */
typedef struct {
    uint32_t mix_count;
    GArray *shares; /* kw_mix_share */
    GArray *slices; /* kw_slice_mix, for each of the activities' slices */
} kw_label_mixes;

kw_label_mixes kw_estimate_label_mixes(const kw_capture_labels *labels,
                                       const kw_attributed_run *run);
void kw_label_mixes_clear(kw_label_mixes *mixes);
