/* Computes what a GPU's meter says about a recording: its energy, and each process's part. */
#pragma once

#include "analysis/metered_total.h"
#include "analysis/process_energies.h"

typedef struct {
    kw_metered_total total;
    kw_process_split split; /* its arrays are empty unless NVML named the processes */
} kw_measurement;

/* Uses the first tick_count ticks of the GPU, and may append a string to `notes`. tracer_delay_s is
 * the idle time that tracing added to `run`. */
kw_measurement kw_measure_gpu(const kw_capture_gpu *gpu, size_t tick_count, kw_span run,
                              double tracer_delay_s, GPtrArray *notes);

void kw_measurement_clear(kw_measurement *measurement);
