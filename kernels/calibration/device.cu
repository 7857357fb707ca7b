/* All device code as one module, which the workloads program embeds. */
#include "kernels/calibration/fill.cu"
#include "kernels/calibration/matmul.cu"
#include "kernels/calibration/patterns.cu"
#include "kernels/calibration/units.cu"
