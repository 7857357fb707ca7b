/* Stores benchmark results: kernwatt's own, and those imported from other programs' output. */
#pragma once

#include "db/db.h"

/* Times and energies are per call, and a repeat is one timing of a call. Unknown values are NAN or
 * NULL. */
typedef struct {
    const char *benchmark, *variant, *dwarf;
    double level, size, repeats;
    double host_share;        /* the host's fraction of the work, if it was split with a GPU */
    double time_s, time_sd_s; /* the mean, and the standard deviation between repeats */
    double gflops, throughput;
    const char *throughput_unit;  /* such as "GFLOP/s" or "GB/s" */
    double energy_j, energy_sd_j; /* energy_sd_j is the standard error of energy_j */
    const char *energy_from;      /* "measured", "predicted", "stated", or two joined by + */
    const char *scope;            /* what the energy covers */
    double passed;                /* 1 if the benchmark's output check passed, else 0 */
    int64_t started_ns;           /* 0 if unknown */
} kw_benchmark_result;

/* Returns a result in which every field except `benchmark` is unknown. */
kw_benchmark_result kw_make_benchmark_result(const char *benchmark);

void kw_store_benchmark(kw_db *db, int64_t gpu_id, const kw_benchmark_result *result);
