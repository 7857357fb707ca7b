/* Runs every benchmark in every variant, with a copy of kw_host as the GPU: correct output passes
 * verification, and corrupted output fails. Also tests the harness with a benchmark that sleeps. */
#include "kernels/bench/harness.h"
#include "tests/unit/unit.h"

void kw_exit_with_error(const char *format, ...)
{
    g_error("fatal error: %s", format);
    abort();
}

/* Returns a small size that is not a multiple of a block, vector or panel size. */
static size_t choose_unaligned_size(const kw_suite_entry *entry)
{
    if (entry->needs_power_of_two)
        return 32;
    if (entry->level == 0)
        return (size_t)entry->min_size + 1;
    return (size_t)MAX(entry->min_size + 1, (int64_t)pow((double)entry->default_size, 0.6) | 1);
}

static void *compute_output(const kw_suite_entry *entry, kw_job *job)
{
    static kw_machine gpu;
    gpu = *kw_open_device();
    job->device = job->variant == KW_HOST ? &kw_host : &gpu;
    kw_get_benchmark(entry)->prepare(job);
    for (int i = 0; i < 2; i++) /* the second call must reset the state */
        kw_get_benchmark(entry)->run(job);
    assert_true(job->gflop > 0 || job->work > 0);
    return kw_fetch_output(job);
}

typedef enum { PASSES, FAILS } outcome;

static void assert_verification(outcome expected, const kw_suite_entry *entry, const kw_job *job,
                                const void *output, const char *description)
{
    const double error = kw_get_benchmark(entry)->verify(job, output);
    if ((error <= 1) != (expected == PASSES))
        fail_msg("%s %s %zu: %s has the error %g", entry->name, kw_variant_names[job->variant],
                 job->size, description, error);
}

static void assert_job_passes(const kw_suite_entry *entry, kw_job job)
{
    assert_verification(PASSES, entry, &job, compute_output(entry, &job), "the output");
    kw_release_resources();
}

TEST(every_variant_passes_at_minimum_and_unaligned_sizes)
{
    for (const kw_suite_entry *entry = kw_suite; entry < kw_suite + kw_suite_count; entry++) {
        for (kw_variant v = KW_HOST; v < KW_VARIANT_COUNT; v++) {
            const size_t sizes[] = {(size_t)entry->min_size, choose_unaligned_size(entry)};
            for (size_t i = 0; entry->variant_mask >> v & 1 && i < KW_COUNT(sizes); i++)
                assert_job_passes(entry,
                                  (kw_job){.variant = v, .size = sizes[i], .host_fraction = 0.3});
        }
    }
}

TEST(symmetric_variants_pass_at_any_host_fraction)
{
    static const double fractions[] = {0.0001, 0.05, 0.5, 0.9999};
    for (size_t i = 0; i < KW_COUNT(fractions); i++) {
        kw_job job = {.variant = KW_SYMMETRIC, .size = 1100, .host_fraction = fractions[i]};
        assert_job_passes(kw_suite_find("lu"), job);
        job.size = 14;
        assert_job_passes(kw_suite_find("cg"), job);
    }
}

static void flip_bits(uint8_t *bytes, size_t count, size_t first, size_t step, uint8_t bit)
{
    for (size_t i = first; i < count; i += step)
        bytes[i] ^= bit;
}

TEST(every_verifier_rejects_corrupted_output)
{
    for (const kw_suite_entry *entry = kw_suite; entry < kw_suite + kw_suite_count; entry++) {
        kw_job job = {.variant = KW_NATIVE, .size = choose_unaligned_size(entry)};
        uint8_t *output = compute_output(entry, &job);
        const size_t bytes = job.output_bytes;
        flip_bits(output, bytes, 2, 4,
                  1); /* changes a double by 1/32 to 1/16, and a float by 1/200 */
        assert_verification(FAILS, entry, &job, output, "a perturbed output");
        assert_verification(FAILS, entry, &job, memset(output, 0, bytes), "an output of zeros");
        assert_verification(FAILS, entry, &job, memset(output, UINT8_MAX, bytes),
                            "an output of NANs");
        kw_release_resources();
    }
}

TEST(exhaustive_verifiers_detect_one_wrong_element)
{
    static const char *const names[] = {"gemm", "gemm_fp32", "lu",    "triad",  "spmv",     "cg",
                                        "fft",  "fft3d",     "md",    "flux",   "stencil",  "scan",
                                        "sort", "bfs",       "flame", "kmeans", "peak_fp16"};
    for (size_t i = 0; i < KW_COUNT(names); i++) {
        const kw_suite_entry *entry = kw_suite_find(names[i]);
        kw_job job = {.variant = KW_NATIVE, .size = choose_unaligned_size(entry)};
        uint8_t *output = compute_output(entry, &job);
        output[job.output_bytes / 64 * 32 + 6] ^= 0x80;
        assert_verification(FAILS, entry, &job, output, "one wrong element");
        kw_release_resources();
    }
}

static int64_t call_count, limited_from_ns;

static void sleep_one_ms(kw_job *)
{
    call_count++;
    kw_sleep_ns(KW_MS);
}

static bool is_at_fake_limit(void)
{
    return kw_get_time_ns() >= limited_from_ns;
}

static kw_timing time_sleeping_job(int64_t limit_after_ns)
{
    kw_machine gpu = kw_host;
    gpu.is_at_power_limit = is_at_fake_limit;
    limited_from_ns = kw_get_time_ns() + limit_after_ns;
    call_count = 0;
    return kw_time_job(&(kw_benchmark){.run = sleep_one_ms}, &(kw_job){.device = &gpu}, 0.3);
}

TEST(window_follows_warmup_and_contains_whole_calls)
{
    const int64_t start_ns = kw_get_time_ns();
    const kw_timing timing = time_sleeping_job(1000 * KW_S);
    assert_true(timing.start_ns - start_ns >= 100 * KW_MS &&
                timing.end_ns - timing.start_ns >= 299 * KW_MS);
    assert_true(timing.repeat_count >= 3 && timing.call_count >= timing.repeat_count &&
                call_count > timing.call_count && timing.time_sd_s > 0);
    assert_near(timing.time_s * (double)timing.call_count,
                kw_ns_to_s(timing.end_ns - timing.start_ns), 1e-9);
}

TEST(reaching_the_power_limit_extends_warmup_and_window)
{
    const int64_t start_ns = kw_get_time_ns();
    const kw_timing timing = time_sleeping_job(250 * KW_MS);
    assert_true(timing.start_ns - start_ns >= 899 * KW_MS &&
                timing.end_ns - timing.start_ns >= 599 * KW_MS);
}

RUN_TESTS(CASE(every_variant_passes_at_minimum_and_unaligned_sizes),
          CASE(symmetric_variants_pass_at_any_host_fraction),
          CASE(every_verifier_rejects_corrupted_output),
          CASE(exhaustive_verifiers_detect_one_wrong_element),
          CASE(window_follows_warmup_and_contains_whole_calls),
          CASE(reaching_the_power_limit_extends_warmup_and_window))
