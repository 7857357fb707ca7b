/* The calibration workloads' parameters on GPUs from a Jetson to a B200. */
#include "kernels/calibration/sizing.h"
#include "tests/unit/unit.h"

#define GPU(l2_mib, sms, free_mib, version)                                                        \
    {.l2_bytes = (l2_mib) * KW_MIB,                                                                \
     .free_bytes = (free_mib) * KW_MIB,                                                            \
     .sm_count = (sms),                                                                            \
     .capability = (version)}

enum { T4, A10, ORIN_NANO, ORIN_AGX, RTX_4090, A100, B200, H100, H200 };

static const struct {
    kw_device_limits limits;
    uint64_t cached_kib, dram_mib; /* the expected working sets */
    const char *skipped;
} gpus[] = {[T4] = {GPU(4, 40, 14800, 75), 512, 256,
                    "gemm_bf16 gemm_bf16_thin gemm_bf16_medium gemm_tf32 gemm_tf32_tall gemm_fp8 "
                    "gemm_bf16/integers limit_gemm_bf16 "},
            [A10] = {GPU(6, 72, 22200, 86), 1024, 512, "gemm_fp8 "},
            [ORIN_NANO] = {GPU(2, 8, 1000, 87), 512, 32, "gemm_fp8 "},
            [ORIN_AGX] = {GPU(4, 16, 26000, 87), 512, 64, "gemm_fp8 "},
            [RTX_4090] = {GPU(72, 128, 23600, 89), 8192, 512, ""},
            [A100] = {GPU(40, 108, 39900, 80), 4096, 512, "gemm_fp8 "},
            [B200] = {GPU(126, 148, 182000, 100), 16384, 1024, ""},
            [H100] = {GPU(50, 132, 80000, 90), 8192, 512, ""},
            [H200] = {GPU(60, 132, 142000, 90), 8192, 512, ""}};

static kw_sizing compute_sizing(kw_device_limits limits)
{
    kw_sizing sizing;
    kw_error err;
    if (!kw_compute_sizing(limits, &sizing, &err))
        fail_msg("%s", err.message);
    return sizing;
}

static kw_workload find_sized_workload(const kw_sizing *sizing, const char *name)
{
    for (size_t i = 0; i < kw_calibration_workload_count; i++)
        if (strcmp(kw_calibration_workloads[i].name, name) == 0)
            return kw_size_workload(sizing, kw_calibration_workloads[i]);
    g_error("no workload is named %s", name);
}

/* Lists every parameter that reaches the GPU. */
static char *describe_workloads(const kw_sizing *sizing)
{
    GString *text = g_string_new("");
    for (size_t i = 0; i < kw_calibration_workload_count; i++) {
        const kw_workload w = kw_size_workload(sizing, kw_calibration_workloads[i]);
        g_string_append_printf(text, "%s %s %d %g %u %" G_GUINT64_FORMAT " %u %u %d %d %d %d",
                               w.name, w.kernel ? w.kernel : "-", w.data, w.duty, w.blocks, w.bytes,
                               w.repeat, w.mode, w.m, w.n, w.k, w.batch);
        uint32_t rounds[sizeof w.rounds / sizeof(uint32_t)];
        memcpy(rounds, &w.rounds, sizeof rounds);
        for (size_t unit = 0; unit < KW_COUNT(rounds); unit++)
            g_string_append_printf(text, " %u", rounds[unit]);
        g_string_append_c(text, '\n');
    }
    return g_string_free(text, FALSE);
}

/* The SHA-1 of that list in version 0.5.0, whose workloads trained the bundled H100 model. */
#define RELEASED_CHECKSUM "7d2f01f0270d4fbd10d00c18c60ca091dafb352e"

TEST(hopper_keeps_the_released_parameters)
{
    for (int gpu = H100; gpu <= H200; gpu++) {
        const kw_sizing sizing = compute_sizing(gpus[gpu].limits);
        g_autofree char *description = describe_workloads(&sizing),
                        *checksum = g_compute_checksum_for_string(G_CHECKSUM_SHA1, description, -1);
        assert_string_equal(checksum, RELEASED_CHECKSUM);
        assert_int_equal(sizing.buffer_bytes, 512 * KW_MIB);
        assert_int_equal(kw_get_default_matmul_size(&sizing, 0), 512);
        assert_int_equal(kw_get_default_matmul_size(&sizing, 1), 2048);
        assert_int_equal(kw_get_default_matmul_size(&sizing, 2), 4096);
    }
}

TEST(working_sets_stay_in_their_memory_level)
{
    for (size_t gpu = 0; gpu < KW_COUNT(gpus); gpu++) {
        const kw_sizing sizing = compute_sizing(gpus[gpu].limits);
        const uint64_t l2_bytes = sizing.limits.l2_bytes;
        assert_int_equal(find_sized_workload(&sizing, "l1_read").bytes, 64 * KW_KIB);
        assert_int_equal(find_sized_workload(&sizing, "l2_read").bytes,
                         gpus[gpu].cached_kib * KW_KIB);
        assert_int_equal(find_sized_workload(&sizing, "dram_read").bytes,
                         gpus[gpu].dram_mib * KW_MIB);
        for (size_t i = 0; i < kw_calibration_workload_count; i++) {
            const kw_workload w = kw_size_workload(&sizing, kw_calibration_workloads[i]);
            const uint64_t bytes =
                w.type == KW_WORKLOAD_FFT ? 8ul * (uint64_t)(w.n * w.batch) : w.bytes;
            if (strstr(w.name, "l2") || strstr(w.name, "cached"))
                assert_in_range(3 * bytes, 1536 * KW_KIB, l2_bytes);
            /* gather_dram has 128 MiB on any GPU that fits it, so a large L2 serves a part. */
            if (strstr(w.name, "dram") && strcmp(w.name, "gather_dram") != 0)
                assert_true(bytes >= 7 * l2_bytes);
        }
        /* Each load of this kernel accesses one 32-byte sector. */
        const kw_workload chase = find_sized_workload(&sizing, "chase_dram");
        assert_true(32ul * chase.blocks * KW_BLOCK * chase.repeat > 2 * l2_bytes);
    }
}

/* Follows block 0's loads in run_mix, in which the whole block reads 4 KiB at a time. */
TEST(loads_from_l2_exceed_l1)
{
    for (size_t gpu = 0; gpu < KW_COUNT(gpus); gpu++) {
        const kw_sizing sizing = compute_sizing(gpus[gpu].limits);
        const kw_workload w = find_sized_workload(&sizing, "l2_read");
        uint64_t load_count = 1;
        while (load_count * w.blocks % (w.bytes / (4 * KW_KIB)))
            load_count++;
        assert_true(load_count * 4 * KW_KIB >= 512 * KW_KIB);
    }
}

/* The extents are written from run_kernels.c, run_libraries.c and the kernels, not from sizing.c.
 */
static void assert_within_buffers(const kw_workload *w, uint64_t buffer_bytes)
{
    static const uint64_t gemm_bytes[][2] = {[KW_DATA_FP32] = {4, 4}, [KW_DATA_FP16] = {2, 2},
                                             [KW_DATA_BF16] = {2, 2}, [KW_DATA_FP64] = {8, 8},
                                             [KW_DATA_FP8] = {1, 2},  [KW_DATA_BITS] = {1, 4},
                                             [KW_DATA_INT8] = {1, 4}};
    const uint64_t m = (uint64_t)w->m, n = (uint64_t)w->n, k = (uint64_t)w->k,
                   batch = w->batch ? (uint64_t)w->batch : 1,
                   real_bytes = w->data == KW_DATA_FP64 ? 8 : 4;
    switch (w->type) {
    case KW_WORKLOAD_KERNEL:
        assert_in_range(w->bytes, 16, buffer_bytes);
        assert_int_equal(w->bytes & (w->bytes - 1), 0);
        assert_in_range(w->blocks, 1, UINT32_MAX / KW_BLOCK);
        break;
    case KW_WORKLOAD_MATMUL:
        assert_in_range(4ul * w->repeat * w->repeat, 1, buffer_bytes);
        assert_int_equal(w->repeat % KW_MATMUL_STEP, 0);
        break;
    case KW_WORKLOAD_COPY:
        assert_in_range(w->bytes, 1, buffer_bytes);
        break;
    case KW_WORKLOAD_GEMM:
        assert_in_range(batch * k * m * gemm_bytes[w->data][0], 1, buffer_bytes);
        assert_in_range(batch * k * n * gemm_bytes[w->data][0], 1, buffer_bytes);
        assert_in_range(batch * m * n * gemm_bytes[w->data][1], 1, buffer_bytes - 32 * KW_MIB);
        assert_int_equal((m | n | k) % 16, 0);
        break;
    case KW_WORKLOAD_FFT:
        assert_in_range(2 * real_bytes * n * (uint64_t)w->batch, 1, buffer_bytes);
        break;
    case KW_WORKLOAD_SPMV:
        assert_in_range(real_bytes * m * k, 1, buffer_bytes);      /* the values */
        assert_in_range(real_bytes * m, 1, buffer_bytes / 2);      /* y */
        assert_in_range(4 * (2 * m + m * k), 1, buffer_bytes / 2); /* offsets and columns */
        assert_in_range(n, k, m);
        assert_int_equal(m % KW_BLOCK, 0);
        break;
    case KW_WORKLOAD_IDLE:
        break;
    }
}

/* Checks the footprint of each workload that would run, and returns the names of the others. */
static char *list_skipped_workloads(const kw_sizing *sizing)
{
    GString *names = g_string_new("");
    for (size_t i = 0; i < kw_calibration_workload_count; i++) {
        const kw_workload workload = kw_size_workload(sizing, kw_calibration_workloads[i]);
        if (kw_check_workload(sizing, &workload, &(kw_error){}))
            assert_within_buffers(&workload, sizing->buffer_bytes);
        else
            g_string_append_printf(names, "%s ", workload.name);
    }
    return g_string_free(names, FALSE);
}

TEST(only_unsupported_types_are_skipped)
{
    for (size_t gpu = 0; gpu < KW_COUNT(gpus); gpu++) {
        const kw_sizing sizing = compute_sizing(gpus[gpu].limits);
        g_autofree char *skipped = list_skipped_workloads(&sizing);
        assert_string_equal(skipped, gpus[gpu].skipped);
    }
}

/* The passes of one calibration see different amounts of free memory. */
TEST(free_memory_changes_only_the_buffers)
{
    for (size_t gpu = 0; gpu < KW_COUNT(gpus); gpu++) {
        kw_device_limits limits = gpus[gpu].limits;
        kw_sizing sizing = compute_sizing(limits);
        g_autofree char *expected = describe_workloads(&sizing);
        kw_error err;
        for (; kw_compute_sizing(limits, &sizing, &err);
             limits.free_bytes -= limits.free_bytes / 8) {
            assert_true(3 * sizing.buffer_bytes < limits.free_bytes);
            g_autofree char *actual = describe_workloads(&sizing),
                            *skipped = list_skipped_workloads(&sizing);
            assert_string_equal(actual, expected);
            assert_string_equal(skipped, gpus[gpu].skipped);
        }
        assert_non_null(strstr(err.message, "MiB of free GPU memory"));
        assert_true(limits.free_bytes < (3 * gpus[gpu].dram_mib + 512) * KW_MIB);
    }
}

TEST(no_gpu_indexes_outside_its_buffers)
{
    for (uint64_t l2_bytes = 512 * KW_KIB; l2_bytes < 1024 * KW_MIB; l2_bytes += l2_bytes / 2) {
        for (int sm_count = 1; sm_count < 400; sm_count += 1 + sm_count / 4) {
            kw_device_limits limits = {.l2_bytes = l2_bytes,
                                       .free_bytes = 8192 * KW_MIB,
                                       .sm_count = sm_count,
                                       .capability = 120};
            for (kw_sizing sizing = compute_sizing(limits);
                 kw_compute_sizing(limits, &sizing, &(kw_error){}); limits.free_bytes /= 2) {
                g_autofree char *skipped = list_skipped_workloads(&sizing);
                assert_string_equal(skipped, "");
            }
        }
    }
    assert_false(
        kw_compute_sizing((kw_device_limits)GPU(0, 8, 8000, 87), &(kw_sizing){}, &(kw_error){}));
}

/* Checks the footprint of each variant that would run, and returns their count. */
static int count_matmul_variants(const kw_sizing *sizing, uint32_t size)
{
    int variant_count = 0;
    for (size_t variant = 0; variant < KW_MATMUL_VARIANTS; variant++) {
        char name[KW_MATMUL_NAME_BYTES];
        const kw_workload workload = kw_make_matmul_workload(variant, size, name);
        if (kw_check_workload(sizing, &workload, &(kw_error){})) {
            assert_within_buffers(&workload, sizing->buffer_bytes);
            variant_count++;
        }
    }
    return variant_count;
}

TEST(the_matmul_study_fits_each_gpu)
{
    for (size_t gpu = 0; gpu < KW_COUNT(gpus); gpu++) {
        const kw_sizing sizing = compute_sizing(gpus[gpu].limits);
        const int variant_count = gpu == T4 ? 7 : 8; /* Turing has no TF32 */
        uint64_t sizes[KW_DEFAULT_MATMUL_SIZE_COUNT];
        for (int i = 0; i < KW_DEFAULT_MATMUL_SIZE_COUNT; i++) {
            sizes[i] = kw_get_default_matmul_size(&sizing, i);
            assert_int_equal(count_matmul_variants(&sizing, (uint32_t)sizes[i]), variant_count);
        }
        assert_in_range(sizes[1], sizes[0] + 1, sizes[2] - 1);
        assert_true(3ul * 4 * sizes[0] * sizes[0] < sizing.limits.l2_bytes);
        assert_true(3ul * 4 * sizes[2] * sizes[2] > sizing.limits.l2_bytes);
        for (uint32_t size = KW_MATMUL_STEP; size < KW_MATMUL_MAX_SIZE; size += KW_MATMUL_STEP)
            assert_true(count_matmul_variants(&sizing, size) || gpu == ORIN_NANO);
        assert_int_equal(count_matmul_variants(&sizing, KW_MATMUL_MAX_SIZE),
                         gpu == ORIN_NANO ? 0 : variant_count);
    }
}

RUN_TESTS(CASE(hopper_keeps_the_released_parameters), CASE(working_sets_stay_in_their_memory_level),
          CASE(loads_from_l2_exceed_l1), CASE(only_unsupported_types_are_skipped),
          CASE(free_memory_changes_only_the_buffers), CASE(no_gpu_indexes_outside_its_buffers),
          CASE(the_matmul_study_fits_each_gpu))
