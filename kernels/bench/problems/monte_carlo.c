/* The embarrassingly parallel problem of the NAS benchmark EP: Gaussian pairs, counted in square
 * rings. The random numbers are a function of their index. */
#include "kernels/bench/benchmark.h"

#include "kernels/bench/problems/monte_carlo.h"

constexpr int MAX_Z_SCORE = 6;
constexpr double TOLERANCE = 1e-9;

static draw_arguments arguments;
static size_t tally_count;

static void prepare_monte_carlo(kw_job *job)
{
    tally_count = (job->size + DRAWS_PER_TALLY - 1) / DRAWS_PER_TALLY;
    arguments.tallies = kw_allocate_output(job, tally_count * sizeof(tally));
    job->work = (double)(tally_count * DRAWS_PER_TALLY) / KW_GIGA;
}

static void run_monte_carlo(kw_job *job)
{
    draw_gaussians(job->device, KW_GRID_1D(tally_count), &arguments);
}

/* Returns the z-score of the count of `ring` under the normal distribution. The variance is
 * increased by 1 for the outer rings, whose expected count is near 0. */
static double compute_z_score(const tally *tallies, size_t ring)
{
    const double inner = erf((double)ring / M_SQRT2), outer = erf((double)(ring + 1) / M_SQRT2),
                 expected = M_PI / 4 * (outer * outer - inner * inner) *
                            (double)(tally_count * DRAWS_PER_TALLY);
    uint64_t actual = 0;
    for (size_t i = 0; i < tally_count; i++)
        actual += tallies[i].rings >> 8 * ring & UINT8_MAX;
    return ((double)actual - expected) / sqrt(expected + 1);
}

static double verify_monte_carlo(const kw_job *, const void *output)
{
    const tally *tallies = output;
    double max_error = 0;
    for (size_t ring = 0; ring < TALLY_RINGS; ring++)
        max_error = kw_fold_error(max_error, compute_z_score(tallies, ring) / MAX_Z_SCORE);
    for (size_t s = 0; s < KW_SAMPLE_COUNT; s++) {
        const tally actual = tallies[kw_pick_sample_index(s, tally_count)],
                    expected = draw_pairs(kw_pick_sample_index(s, tally_count));
        max_error = kw_fold_error(
            max_error,
            hypot(actual.sum_x - expected.sum_x, actual.sum_y - expected.sum_y) / TOLERANCE +
                kw_match_to_error(actual.rings == expected.rings));
    }
    return max_error;
}

const kw_benchmark kw_bench_monte_carlo = {
    .prepare = prepare_monte_carlo, .run = run_monte_carlo, .verify = verify_monte_carlo};
