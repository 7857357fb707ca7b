/* Stores the PyTorch labels of one GPU's slices. */
#pragma once

#include "analysis/label_mixes.h"
#include "db/db.h"

/* `slice_ids` has the row id of each of mixes->slices. */
void kw_store_labels(kw_db *db, int64_t gpu_id, const kw_capture_labels *labels,
                     const kw_label_mixes *mixes, const int64_t *slice_ids);
