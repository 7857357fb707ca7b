/* Estimates a GPU's idle power at its working clock, as between the launches of a program. Without
 * a CUDA context it draws less. */
#pragma once

#include "profiler/capture/capture.h"

/* Returns the median power of the `intervals` (kw_interval) at the highest recorded clock in which
 * none of `processes` (kw_gpu_process) was present. NAN if those are too few, or if NVML saw no
 * process at all. */
double kw_measure_idle_w(const kw_capture_gpu *gpu, const GArray *intervals,
                         const GArray *processes);

/* Returns the static power of the GPU's bundled model, or else of the nearest one. */
double kw_predict_idle_w(const kw_capture_gpu *gpu);
