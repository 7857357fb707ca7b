/* Reads the PyTorch labels of a GPU's slices, and stores their predicted energy. */
#pragma once

#include "prediction/slices.h"

/* A row of the table `label`. The strings are interned with g_intern_string, or NULL. */
typedef struct {
    int64_t id;
    const char *kind, *operator_name, *pass, *root, *module, *range_path;
} kw_stored_label;

typedef struct {
    const kw_stored_label *label;
    double time_fraction, launch_fraction; /* of a slice, or of its share in a range */
} kw_label_share;

typedef struct kw_labels kw_labels;

/* Fails, with a hint, if no launch of the run is labelled. */
bool kw_check_has_labels(kw_db *db, int64_t run, kw_error *err);

bool kw_has_labels(const kw_prediction_input *input);

/* A slice of a GPU without labels gets one label: unlabelled, idle or unattributed. */
kw_labels *kw_read_labels(const kw_slices *slices);

/* Slices with equal results have the same labels, in the same proportions. */
guint kw_get_slice_mix(const kw_labels *labels, guint slice_index);

double kw_get_slice_launch_count(const kw_labels *labels, guint slice_index);

/* Returns the kw_label_share array of a slice within the range `path`, which is valid until the
 * next call. Each fraction adds up to 1. A NULL `path` is the top level. Without includes_nested,
 * labels in nested ranges are omitted. If the slice has no label there, all its labels are used. */
const GArray *kw_split_slice(kw_labels *labels, guint slice_index, const char *path,
                             bool includes_nested);

void kw_labels_free(kw_labels *labels);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_labels, kw_labels_free)

/* Call it inside the transaction that stored the rows of `input` in `forecast`. */
void kw_store_label_predictions(kw_db *db, int64_t forecast, const kw_prediction_input *input);
