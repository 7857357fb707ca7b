/* CUB's device-wide algorithms, under C names. */
#include "kernels/bench/gpu.h"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>

cudaError_t kw_cub_sum_values(void *workspace, size_t *bytes, const double *in, double *out,
                              int count)
{
    return cub::DeviceReduce::Sum(workspace, *bytes, in, out, count);
}

cudaError_t kw_cub_scan_words(void *workspace, size_t *bytes, const uint32_t *in, uint32_t *out,
                              int count)
{
    return cub::DeviceScan::InclusiveSum(workspace, *bytes, in, out, count);
}

cudaError_t kw_cub_sort_words(void *workspace, size_t *bytes, const uint32_t *in, uint32_t *out,
                              int count)
{
    return cub::DeviceRadixSort::SortKeys(workspace, *bytes, in, out, count);
}
