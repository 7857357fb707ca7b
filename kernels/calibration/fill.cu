/* The kernel that fills the input buffers. */
#include "kernels/calibration/device_common.cuh"

#include <cuda_bf16.h>
#include <cuda_fp8.h>

/* Even indices are those of buffer a, and odd ones of b. */
__device__ double sample_value(uint32_t distribution, uint32_t index)
{
    const double normal = sample_normal(index) + 0x1p-24 * sample_normal(~index) / 3;
    switch (distribution) {
    case KW_VALUES_RELU:
        return fmax(normal, 0.0);
    case KW_VALUES_SPARSE:
        return hash_u32(~index) % 5 ? 0 : normal;
    case KW_VALUES_INTEGERS:
        return hash_u32(index) % 5;
    case KW_VALUES_SMOOTH:
        return 0.9 + 0.5 * sin(1e-4 * index + index % 2);
    default:
        return normal;
    }
}

template <typename T, typename F> __device__ void fill_with(const kw_arguments &args, F value)
{
    for (uint32_t i = get_thread_index(); i < args.bytes / sizeof(T); i += get_thread_count()) {
        get_element<T>(args.a, args, i) = static_cast<T>(value(2 * i));
        get_element<T>(args.b, args, i) = static_cast<T>(value(2 * i + 1));
    }
}

/* mode: a kw_data_type. repeat: a kw_distribution. */
KERNEL(fill)
{
    const auto sample_fp64 = [&](uint32_t i) { return sample_value(args.repeat, i); };
    const auto sample_fp32 = [&](uint32_t i) { return static_cast<float>(sample_fp64(i)); };
    switch (args.mode) {
    case KW_DATA_FP32:
        return fill_with<float>(args, sample_fp32);
    case KW_DATA_FP16:
        return fill_with<__half>(args, sample_fp32);
    case KW_DATA_BF16:
        return fill_with<__nv_bfloat16>(args, sample_fp32);
    case KW_DATA_FP64:
        return fill_with<double>(args, sample_fp64);
    case KW_DATA_FP8:
        return fill_with<__nv_fp8_e4m3>(args, sample_fp32);
    case KW_DATA_INT8:
        return fill_with<int8_t>(args, [&](uint32_t i) { return 24 * sample_fp32(i); });
    case KW_DATA_BITS:
        return fill_with<uint32_t>(args, hash_u32);
    case KW_DATA_SMALL:
        return fill_with<uint32_t>(args, [](uint32_t i) { return hash_u32(i) >> 12; });
    }
}
