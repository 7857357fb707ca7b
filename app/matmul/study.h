/* Measures and predicts the energy of naive, tiled and cuBLAS matrix products. */
#pragma once

#include "prediction/model_resolver.h"

typedef struct {
    const char *db_path;
    const char *sizes;          /* comma-separated row counts; NULL selects the default */
    const char *capture_prefix; /* NULL deletes the captures */
    bool uses_stored_runs;      /* record nothing, and load the latest study */
    kw_model_resolver *resolver;
} kw_matmul_options;

/* One product of one kernel at one size. Unknown values are NAN. */
typedef struct {
    int64_t size;
    const char *kernel;
    double time_s, gflops, l1_hit_percent, l2_hit_percent, measured_j, predicted_j, gflops_per_w;

    /* The core clock with the minimum energy, and the fractional changes at that clock. */
    double best_core_mhz, saving, saving_half_width, slowdown;
} kw_matmul_row;

/* The strings are interned. */
typedef struct {
    GArray *rows; /* kw_matmul_row; the caller frees it */
    const char *device, *scope;
    bool extrapolates_clocks; /* the model was trained at a single core clock */
} kw_matmul_study;

bool kw_run_matmul_study(const kw_matmul_options *options, kw_matmul_study *study, kw_error *err);
