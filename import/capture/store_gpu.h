/* Stores the analysis of one GPU of a capture. */
#pragma once

#include "analysis/analysis.h"
#include "db/db.h"

/* Launches are stored only for KW_PRIMARY_TRACK, since a secondary track has the same ones. */
void kw_store_gpu(kw_db *db, int64_t run, const kw_capture *capture, const kw_gpu_analysis *result,
                  kw_track_role role);
