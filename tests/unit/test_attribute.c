#include "models/attribution/attribute.h"
#include "tests/unit/unit.h"

constexpr int64_t US = 1000;
constexpr int SLOTS = 3000;
constexpr int SHAPES = 64;

/* Launches with known counts, their samples, and the attribution's results. */
typedef struct {
    GArray *launches, *totals;
    kw_slot slots[SLOTS];
    float counts[SLOTS];
    double true_counts[SHAPES];
    double peak_rate; /* 0 for no bound */

    double attributed_counts[SHAPES], uncertainty[SHAPES], time_s[SHAPES], untraced, total_s;
} simulation;

static simulation *create_simulation(void)
{
    simulation *sim = g_new0(simulation, 1);
    sim->launches = g_array_new(FALSE, FALSE, sizeof(kw_launch));
    sim->totals = g_array_new(FALSE, FALSE, sizeof(kw_launch_total));
    for (int s = 0; s < SLOTS; s++)
        sim->slots[s] =
            (kw_slot){.start_ns = s * KW_MS, .end_ns = (s + 1) * KW_MS, .counts = &sim->counts[s]};
    return sim;
}

static void add_counts(simulation *sim, int64_t start_ns, int64_t end_ns, double count)
{
    for (int64_t s = start_ns / KW_MS; s * KW_MS < end_ns; s++)
        sim->counts[s] +=
            (float)(count * (double)(MIN(end_ns, (s + 1) * KW_MS) - MAX(start_ns, s * KW_MS)) /
                    (double)(end_ns - start_ns));
}

static int64_t add_launch(simulation *sim, uint32_t shape, int64_t start_ns, int64_t time_ns,
                          double count)
{
    const int64_t end_ns = start_ns + time_ns;
    if (end_ns > SLOTS * KW_MS)
        return end_ns;
    g_array_append_vals(
        sim->launches, (&(kw_launch){.start_ns = start_ns, .time_ns = time_ns, .shape = shape}), 1);
    sim->true_counts[shape] += count;
    add_counts(sim, start_ns, end_ns, count);
    return end_ns;
}

static void run_attribution(simulation *sim)
{
    const kw_launch_trace work = {.launches = (void *)sim->launches->data,
                                  .totals = (void *)sim->totals->data,
                                  .launch_count = sim->launches->len,
                                  .total_count = sim->totals->len,
                                  .shape_count = SHAPES};
    kw_overlap overlap = kw_overlap_build(work, sim->slots, SLOTS, 1);
    kw_attribution result = kw_attribute_counts(&overlap, &(kw_proxy_counter){0, 1}, 1);
    kw_set_max_rates(&result, &overlap, &sim->peak_rate);
    kw_estimate_untraced_rates(&result, &overlap);
    g_autofree double *counts = g_new(double, KW_MAX_ROW_ENTRIES(&overlap));
    for (size_t s = 0; s < SLOTS; s++) {
        const kw_slot_row row = kw_attribute_slot(&result, &overlap, s, counts);
        double sum = 0;
        for (size_t e = 0; e < row.count; e++) {
            const kw_overlap_entry entry = row.entries[e];
            const double count = counts[e];
            const uint32_t shape = overlap.classes[entry.class_id].shape;
            sum += count;
            sim->total_s += entry.time_s;
            if (entry.class_id <= overlap.untraced_class) {
                sim->untraced += entry.class_id == overlap.untraced_class ? count : 0;
                continue;
            }
            sim->attributed_counts[shape] += count;
            sim->time_s[shape] += entry.time_s;
            sim->uncertainty[shape] = result.uncertainty[entry.class_id];
        }
        if (sim->slots[s].counts)
            assert_near(sum, sim->counts[s], 1e-6 * sim->counts[s]);
    }
    assert_near(sim->total_s, SLOTS * 1e-3, 1e-5);
    kw_attribution_free(&result);
    kw_overlap_free(&overlap);
    g_array_unref(sim->launches);
    g_array_unref(sim->totals);
}

static double compute_misattributed_fraction(const simulation *sim)
{
    double misattributed = 0, total = 0;
    for (int k = 0; k < SHAPES; k++) {
        misattributed += fabs(sim->attributed_counts[k] - sim->true_counts[k]);
        total += sim->true_counts[k];
    }
    return misattributed / total;
}

/* Sixty kernels of 5 to 120 us in a fixed order, with jittered durations and constant counts. */
static void simulate_network(simulation *sim)
{
    g_autoptr(GRand) rng = g_rand_new_with_seed(2);
    double times_us[60], rates[60];
    for (int k = 0; k < 60; k++) {
        times_us[k] = g_rand_double_range(rng, 5, 120);
        rates[k] = pow(g_rand_double(rng), 2);
    }
    for (int64_t at_ns = 0, k = 0; at_ns < SLOTS * KW_MS; k = (k + 1) % 60)
        at_ns = US + add_launch(sim, (uint32_t)k, at_ns,
                                (int64_t)(times_us[k] * g_rand_double_range(rng, 950, 1050)),
                                1e6 * times_us[k] * rates[k]);
}

TEST(recovers_kernels_shorter_than_a_sample)
{
    g_autofree simulation *sim = create_simulation();
    simulate_network(sim);
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.02);
}

TEST(imputes_unsampled_slots_and_ignores_outliers)
{
    g_autofree simulation *sim = create_simulation();
    simulate_network(sim);
    for (int s = 1000; s < 1500; s++)
        sim->slots[s].counts = nullptr;
    for (int s = 0; s < 1000; s += 100)
        sim->counts[s] *= 2;
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.03);
}

TEST(separates_one_shape_with_two_durations)
{
    g_autofree simulation *sim = create_simulation();
    for (int64_t at_ns = 0; at_ns < SLOTS * KW_MS;) {
        at_ns = add_launch(sim, 0, at_ns, 21 * US, 1e6);
        at_ns = add_launch(sim, 1, at_ns, 407 * US, 1e6);
        at_ns = add_launch(sim, 0, at_ns, 230 * US, 9e7);
        at_ns = add_launch(sim, 2, at_ns, 619 * US, 5e7);
    }
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.005);
}

TEST(separates_a_kernels_last_phase_from_adjacent_kernels)
{
    g_autofree simulation *sim = create_simulation();
    for (int64_t at_ns = 0; at_ns + 3 * KW_MS < SLOTS * KW_MS;) {
        const int64_t start_ns = at_ns;
        at_ns = add_launch(sim, 0, at_ns, 1310 * US, 8e8);
        add_counts(sim, start_ns, start_ns + 1000 * US, 1e8);
        add_counts(sim, start_ns + 1000 * US, at_ns, -1e8);
        at_ns = add_launch(sim, 1, at_ns, 375 * US, 2e8);
        at_ns = add_launch(sim, 2, at_ns, 197 * US, 1e8);
        at_ns = add_launch(sim, 3, at_ns, 549 * US, 1e8);
    }
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.01);
}

TEST(separates_overlapping_streams_and_splits_their_time)
{
    g_autofree simulation *sim = create_simulation();
    for (int64_t at_ns = 0; at_ns + 4 * KW_MS < SLOTS * KW_MS; at_ns += 3710 * US) {
        add_launch(sim, 0, at_ns, 2000 * US, 8e8);
        add_launch(sim, 1, at_ns + 1000 * US, 2000 * US, 1e8);
    }
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.005);
    assert_near(sim->time_s[0], 0.75 * 2e-3 * sim->true_counts[0] / 8e8, 0.01);
    assert_near(sim->time_s[1], sim->time_s[0], 0.01);
}

TEST(reports_high_uncertainty_for_collinear_kernels)
{
    g_autofree simulation *sim = create_simulation();
    for (int64_t s = 0; s < SLOTS; s += 2) {
        add_launch(sim, 1, add_launch(sim, 0, s * KW_MS + 100 * US, 200 * US, 9e6), 200 * US, 1e6);
        add_launch(sim, 2, (s + 1) * KW_MS + 100 * US, 200 * US, 3e6);
    }
    run_attribution(sim);
    assert_true(sim->uncertainty[0] > 0.4 && sim->uncertainty[1] > 0.4);
    assert_near(sim->attributed_counts[0] + sim->attributed_counts[1],
                sim->true_counts[0] + sim->true_counts[1], 0.01 * sim->true_counts[0]);
    assert_true(sim->uncertainty[2] < 0.3);
}

TEST(resolves_a_single_launch_and_flags_an_unsampled_one)
{
    g_autofree simulation *sim = create_simulation();
    add_launch(sim, 0, 5100 * US, 80 * US, 7e6);
    add_launch(sim, 1, 9100 * US, 80 * US, 7e6);
    sim->slots[9].counts = nullptr;
    run_attribution(sim);
    assert_near(sim->attributed_counts[0], 7e6, 7e4);
    assert_true(sim->uncertainty[0] < 0.2);
    assert_true(isnan(sim->uncertainty[1]));
}

static void simulate_untraced_work(simulation *sim)
{
    for (int64_t at_ns = 0; at_ns < SLOTS * KW_MS; at_ns += 730 * US)
        add_launch(sim, 0, at_ns, 100 * US, 1e6);
    for (int s = 500; s < 900; s++) {
        sim->counts[s] += 5e7f;
        sim->slots[s].min_busy_fraction = 0.8f;
    }
}

TEST(separates_untraced_work_from_kernels)
{
    g_autofree simulation *sim = create_simulation();
    simulate_untraced_work(sim);
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.005);
    assert_near(sim->untraced, 400 * 5e7, 1e7);
}

TEST(imputes_untraced_work_only_between_untraced_samples)
{
    g_autofree simulation *sim = create_simulation();
    simulate_untraced_work(sim);
    for (int s = 0; s < 100; s++)
        sim->slots[600 + s].counts = sim->slots[900 + s].counts = nullptr;
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.005);
    assert_near(sim->untraced, 400 * 5e7, 5e7);
}

/* Counter 0 is the proxy of counter 1, which the aggregate samples of the second half lack. Kernel
 * 2 runs only in that half. */
TEST(imputes_counters_missing_from_aggregate_samples)
{
    enum { COUNT = 400, HALF = COUNT / 2 };
    const float proxy_counts[] = {9e6f, 1e6f, 4e6f}, ratios[] = {0.1f, 2};
    static float counts[COUNT][2];
    static kw_slot slots[COUNT];
    static kw_launch launches[COUNT];
    for (uint32_t s = 0; s < COUNT; s++) {
        const uint32_t k = s < HALF ? s % 2 : s % 3;
        launches[s] = (kw_launch){.start_ns = s * KW_MS, .time_ns = KW_MS, .shape = k};
        counts[s][0] = proxy_counts[k] * (s < HALF ? 1 : 1.1f);
        counts[s][1] = s < HALF ? proxy_counts[k] * ratios[k] : NAN;
        slots[s] = (kw_slot){.start_ns = s * KW_MS,
                             .end_ns = (s + 1) * KW_MS,
                             .counts = counts[s],
                             .is_aggregate = s >= HALF};
    }
    kw_overlap overlap = kw_overlap_build(
        (kw_launch_trace){.launches = launches, .launch_count = COUNT, .shape_count = 3}, slots,
        COUNT, 1);
    kw_attribution result =
        kw_attribute_counts(&overlap, (kw_proxy_counter[]){{0, 1}, {0, 0.7}}, 2);
    /* The run's ratio, 0.29, comes from 0.2 s of samples, so the prior of 0.7 dominates. */
    for (uint32_t s = HALF; s < COUNT; s++)
        assert_near(counts[s][1] / counts[s][0], s % 3 < 2 ? ratios[s % 3] : 0.69, 0.005);
    kw_attribution_free(&result);
    kw_overlap_free(&overlap);
}

/* In the second half, each slot is a period of totals. Kernels 2 and 3 run only there. */
TEST(assigns_aggregate_residuals_to_unfitted_kernels)
{
    g_autofree simulation *sim = create_simulation();
    for (int64_t at_ns = 0; at_ns + KW_MS < SLOTS / 2 * KW_MS;)
        at_ns = add_launch(sim, 1, add_launch(sim, 0, at_ns, 210 * US, 9e6), 370 * US, 1e6);
    const int64_t times_us[] = {210, 370, 400, 2};
    const float counts[] = {9e6f, 1e6f, 4e7f, 1e3f};
    for (int64_t s = SLOTS / 2; s < SLOTS; s++) {
        sim->slots[s].is_aggregate = true;
        for (uint32_t k = 0; k < 4; k++) {
            if (k == (s % 2 ? 2 : 3))
                continue;
            g_array_append_vals(sim->totals,
                                (&(kw_launch_total){.start_ns = s * KW_MS,
                                                    .end_ns = (s + 1) * KW_MS,
                                                    .time_ns = times_us[k] * US,
                                                    .shape = k,
                                                    .launch_count = 1}),
                                1);
            sim->counts[s] += counts[k];
            sim->true_counts[k] += counts[k];
        }
    }
    run_attribution(sim);
    assert_near(compute_misattributed_fraction(sim), 0, 0.005);
    assert_true(sim->uncertainty[2] < 0.1 && sim->uncertainty[3] > 0.9);
}

/* run_attribution asserts that each slot's counts still sum to its sample. */
TEST(bounds_a_short_launch_that_shares_a_sample_with_untraced_events)
{
    g_autofree simulation *sim = create_simulation();
    sim->peak_rate = 1e12;
    add_launch(sim, 0, 5100 * US, 2 * US, 1e3);
    sim->counts[5] += 3e8f;
    add_launch(sim, 1, 9100 * US, 80 * US, 7e7);
    run_attribution(sim);
    assert_near(sim->attributed_counts[0], 2e6, 1);
    assert_near(sim->attributed_counts[1], 7e7, 7e5);
}

TEST(does_not_bound_a_rate_that_a_whole_sample_reaches)
{
    g_autofree simulation *sim = create_simulation();
    sim->peak_rate = 1e9;
    add_launch(sim, 0, 5100 * US, 3000 * US, 3e9);
    run_attribution(sim);
    assert_near(sim->attributed_counts[0], 3e9, 3e6);
}

RUN_TESTS(CASE(bounds_a_short_launch_that_shares_a_sample_with_untraced_events),
          CASE(does_not_bound_a_rate_that_a_whole_sample_reaches),
          CASE(resolves_a_single_launch_and_flags_an_unsampled_one),
          CASE(assigns_aggregate_residuals_to_unfitted_kernels),
          CASE(imputes_untraced_work_only_between_untraced_samples),
          CASE(imputes_counters_missing_from_aggregate_samples),
          CASE(recovers_kernels_shorter_than_a_sample),
          CASE(imputes_unsampled_slots_and_ignores_outliers),
          CASE(separates_one_shape_with_two_durations),
          CASE(separates_a_kernels_last_phase_from_adjacent_kernels),
          CASE(separates_overlapping_streams_and_splits_their_time),
          CASE(reports_high_uncertainty_for_collinear_kernels),
          CASE(resolves_a_single_launch_and_flags_an_unsampled_one),
          CASE(separates_untraced_work_from_kernels))
