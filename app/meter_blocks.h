/* Reads a stored GPU's meter as blocks of time, and the shares of its parts in them. */
#pragma once

#include "db/db.h"
#include "models/attribution/meter_fit.h"
#include "prediction/counted_periods.h"

typedef struct {
    GArray *blocks; /* kw_meter_block; their measured_j add up to the GPU's corrected total */
    GArray *shares; /* kw_block_share */
} kw_meter_blocks;

/* A run without periods is one block. */
kw_meter_blocks kw_read_meter_blocks(kw_db *db, const kw_counted_run *run, double total_j);

void kw_meter_blocks_clear(kw_meter_blocks *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_meter_blocks, kw_meter_blocks_clear)
