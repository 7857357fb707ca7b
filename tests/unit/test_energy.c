#include "profiler/capture/energy_counter.h"
#include "tests/unit/unit.h"

constexpr int TICKS = 40;

/* A 100 ms counter at 200 W, and at 500 W from tick 20 on, each edge located within 7 ms. */
static void make_ticks(kw_rec_tick ticks[TICKS])
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    uint64_t energy_mj = 123456;
    for (int i = 0; i < TICKS; i++) {
        const int64_t after_ns =
            KW_S + 100 * KW_MS * i - g_rand_int_range(random, 500, 6500) * INT64_C(1000);
        ticks[i] = (kw_rec_tick){
            .after_ns = after_ns, .before_ns = after_ns + 7 * KW_MS, .energy_mj = energy_mj};
        energy_mj += i < 20 ? 20000 : 50000;
    }
}

static kw_span make_span_ms(int64_t from, int64_t to)
{
    return (kw_span){KW_S + from * KW_MS, KW_S + to * KW_MS};
}

TEST(measures_between_edges_at_any_phase)
{
    kw_rec_tick ticks[TICKS];
    make_ticks(ticks);
    g_autoptr(GArray) intervals = kw_compute_energy_intervals(ticks, TICKS);
    for (int phase = 5; phase < 100; phase += 10) {
        assert_near(kw_compute_steady_power_w(intervals, make_span_ms(1500 + phase, 2000 + phase)),
                    200, 0.4);
        assert_near(kw_compute_steady_power_w(intervals, make_span_ms(1905 + phase * 9 / 10, 2600)),
                    500, 1);
    }
    assert_near(kw_integrate_energy_j(intervals, make_span_ms(1050, 2950)), 0.95 * 200 + 0.95 * 500,
                3);
}

TEST(skips_an_imprecisely_located_edge)
{
    kw_rec_tick ticks[TICKS];
    make_ticks(ticks);
    ticks[5].before_ns += 80 * KW_MS;
    g_autoptr(GArray) intervals = kw_compute_energy_intervals(ticks, TICKS);
    assert_near(kw_compute_steady_power_w(intervals, make_span_ms(450, 1050)), 200, 0.4);
    assert_near(kw_integrate_energy_j(intervals, make_span_ms(100, 1100)), 200, 2);
}

TEST(returns_nan_for_an_undetermined_span)
{
    kw_rec_tick ticks[TICKS];
    make_ticks(ticks);
    for (int i = 30; i < TICKS; i++)
        ticks[i].energy_mj -= 1000000;
    g_autoptr(GArray) intervals = kw_compute_energy_intervals(ticks, TICKS),
                      none = kw_compute_energy_intervals(ticks, 1);
    assert_true(
        isnan(kw_integrate_energy_j(intervals, make_span_ms(110, 190)))); /* shorter than a tick */
    assert_true(isnan(kw_compute_steady_power_w(intervals, make_span_ms(50, 350)))); /* two ticks */
    assert_true(isnan(kw_integrate_energy_j(
        intervals, make_span_ms(-500, 1000)))); /* starts before the first tick */
    assert_true(isnan(
        kw_integrate_energy_j(intervals, make_span_ms(2500, 3500)))); /* the counter was reset */
    assert_near(kw_compute_steady_power_w(intervals, make_span_ms(2500, 3500)), 500, 1);
    assert_true(isnan(kw_integrate_energy_j(none, make_span_ms(0, 1000))));
}

static double compute_energy_j(const kw_rec_tick *ticks, size_t count, int64_t from_ms,
                               int64_t to_ms)
{
    g_autoptr(GArray) intervals = kw_compute_energy_intervals(ticks, count);
    return kw_integrate_energy_j(intervals, make_span_ms(from_ms, to_ms));
}

TEST(is_additive_over_adjacent_spans)
{
    kw_rec_tick ticks[TICKS];
    make_ticks(ticks);
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int trial = 0; trial < 300; trial++) {
        const int64_t from = g_rand_int_range(random, 10, 1000),
                      split = from + g_rand_int_range(random, 220, 1400),
                      to = split + g_rand_int_range(random, 220, 1400);
        assert_near(compute_energy_j(ticks, TICKS, from, split) +
                        compute_energy_j(ticks, TICKS, split, to),
                    compute_energy_j(ticks, TICKS, from, to), 1e-9);
    }
}

TEST(accepts_a_wraparound_and_rejects_a_jump)
{
    kw_rec_tick ticks[TICKS];
    make_ticks(ticks);
    for (int i = 0; i < TICKS; i++)
        ticks[i].energy_mj -= 300000;
    assert_near(compute_energy_j(ticks, TICKS, 100, 1900), 360, 2);
    for (int i = 12; i < TICKS; i++)
        ticks[i].energy_mj += UINT32_MAX;
    assert_true(isnan(compute_energy_j(ticks, TICKS, 100, 1900)));
}

TEST(accepts_a_stall_only_if_its_energy_arrives_within_the_span)
{
    kw_rec_tick ticks[TICKS];
    make_ticks(ticks);
    memmove(ticks + 16, ticks + 25, (TICKS - 25) * sizeof *ticks); /* no ticks from 1.5 to 2.5 s */
    const size_t count = TICKS - 9;
    assert_near(compute_energy_j(ticks, count, 1000, 3000), 700, 4);
    assert_true(isnan(compute_energy_j(ticks, count, 1000, 2000)));
    for (size_t i = 16; i < count; i++)
        ticks[i].energy_mj -= 300000;
    assert_true(isnan(compute_energy_j(ticks, count, 1000, 3000)));
    assert_near(compute_energy_j(ticks, count, 2600, 3600), 500, 4);
}

RUN_TESTS(CASE(is_additive_over_adjacent_spans), CASE(accepts_a_wraparound_and_rejects_a_jump),
          CASE(accepts_a_stall_only_if_its_energy_arrives_within_the_span),
          CASE(measures_between_edges_at_any_phase), CASE(skips_an_imprecisely_located_edge),
          CASE(returns_nan_for_an_undetermined_span))
