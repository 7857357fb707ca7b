/* Reads the view kernel_energies for a summary. */
#pragma once

#include "db/statement.h"

typedef struct {
    const char *kind, *kernel; /* kernel is NULL for idle and unattributed time */
    int64_t launch_count;
    double time_s, energy_j, half_width_j;
} kw_kernel_energy;

typedef struct {
    const char *uuid, *device;
    const char *model_device; /* of the model that gave the rows; NULL if they are one total */
    bool is_measured;
    double half_width_j, counting_w; /* of a measured total; the latter is NAN with counters off */
    GArray *rows; /* kw_kernel_energy: the named ones by descending energy, and then the others */
} kw_gpu_energies;

/* Returns a kw_gpu_energies for each GPU of `run` that has rows. The text is in `strings`. */
GArray *kw_read_kernel_energies(kw_db *db, int64_t run, GStringChunk *strings);
