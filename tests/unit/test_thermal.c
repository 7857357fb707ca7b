/* The thermal filter, the Kalman smoother, and fusion on a simulated GPU of known power. */
#include "lib/kernwatt.h"
#include "models/thermal/fusion.h"
#include "tests/unit/unit.h"

constexpr double PERIOD_S = 0.25;
constexpr double IDLE_W = 100;

TEST(features_of_a_step_are_exponentials)
{
    const kw_temperature_sample samples[] = {
        {0.15, {40, NAN}, {}}, {2.15, {50, NAN}, {}}, {4.15, {50, NAN}, {}}};
    kw_thermal_features features[20];
    kw_compute_thermal_features(samples, KW_COUNT(samples), 1, KW_COUNT(features), features);
    assert_near(features[1].values[KW_CORE_SENSOR][0], 40, 1e-9);
    assert_near(features[1].values[KW_CORE_SENSOR][3], 0, 1e-9);
    assert_near(features[3].values[KW_CORE_SENSOR][0], 50, 1e-9);
    assert_near(features[3].values[KW_CORE_SENSOR][3], 10 * 5 * (exp(-1 / 5.0) - exp(-2 / 5.0)),
                1e-9);
    assert_true(isnan(features[3].values[KW_MEMORY_SENSOR][0]));
    assert_true(isnan(features[19].values[KW_CORE_SENSOR][0])); /* the last reading is too old */
}

/* A straight line is a constant state, so each smoothed state is the least-squares line. */
TEST(smoother_matches_least_squares)
{
    static const double measurements[] = {1, 3, NAN, 8, 9};
    kw_kalman_step steps[KW_COUNT(measurements)];
    kw_kalman_state state = {.covariance = {{1e6}, {0, 1e6}}};
    for (size_t i = 0; i < KW_COUNT(steps); i++) {
        steps[i] = (kw_kalman_step){.factors = {1, 1},
                                    .weights = {1, (double)i},
                                    .measurement = measurements[i],
                                    .noise_variance = 1};
        kw_kalman_predict(&state, &steps[i]);
        state = kw_kalman_update(&steps[i]);
    }
    kw_kalman_smooth(steps, KW_COUNT(steps));
    for (size_t i = 0; i < KW_COUNT(steps); i++) {
        assert_near(steps[i].state.mean[0], 1.05, 1e-3);
        assert_near(steps[i].state.mean[1], 2.1, 1e-3);
        assert_near(steps[i].state.covariance[1][1], 0.1, 1e-3);
    }
}

typedef struct {
    double idle_s, busy_s;
    double true_w;       /* while busy; the counters predict 500 W */
    double start_heat_c; /* in the heat sink */
    double drift_c;      /* of the inlet, over the whole run */
    double sink_factor;  /* the heat sink's resistance, relative to the model's */
    /* While busy, another GPU warms by this much, and the fan speeds up by this much. */
    double neighbour_rise_c, fan_rise_percent;
    bool hides_cooling; /* the samples have neither */
    double lab_idle_c;
} scenario;

/* The die is 0.03 K/W above a heat sink of 0.0075 K/W and 6.25 s. The exact inverse of that has the
 * time constant of 5 s. Returns the corrected mean power while busy, or NAN after a fallback. */
static double simulate_run(scenario run)
{
    const size_t count = (size_t)((run.idle_s + run.busy_s) / PERIOD_S);
    g_autofree kw_temperature_sample *samples = g_new(kw_temperature_sample, count);
    g_autofree kw_counted_period *periods = g_new(kw_counted_period, count);
    double sink_c =
        0.0075 * run.sink_factor * (run.idle_s > 0 ? IDLE_W : run.true_w) + run.start_heat_c;
    for (size_t p = 0; p < count; p++) {
        const bool is_busy = (double)p * PERIOD_S >= run.idle_s;
        const double power_w = is_busy ? run.true_w : IDLE_W, dynamic_w = is_busy ? 400 : 0;
        sink_c += (0.0075 * run.sink_factor * power_w - sink_c) * PERIOD_S / 6.25;
        const double busy_s = is_busy ? (double)p * PERIOD_S - run.idle_s : 0,
                     cooling_c = (0.3 * run.neighbour_rise_c - 0.1 * run.fan_rise_percent) *
                                 -expm1(-busy_s / 20),
                     inlet_c = 30 + run.drift_c * (double)p / (double)count + cooling_c,
                     shown = is_busy && !run.hides_cooling;
        samples[p] =
            (kw_temperature_sample){(double)p * PERIOD_S + 0.15,
                                    {round(inlet_c + sink_c + 0.03 * power_w), NAN},
                                    {[KW_FAN_PERCENT] = 30 + shown * run.fan_rise_percent,
                                     [KW_NEIGHBOUR_C] = 35 + shown * run.neighbour_rise_c}};
        periods[p] = (kw_counted_period){.time_s = PERIOD_S,
                                         .power_w = IDLE_W + dynamic_w,
                                         .half_width_w = 0.09 * (IDLE_W + dynamic_w),
                                         .limit_w = NAN,
                                         .dynamic_w = dynamic_w,
                                         .free_dynamic_w = dynamic_w,
                                         .data_dependent_w = dynamic_w,
                                         .term_w = {dynamic_w}};
    }
    const kw_thermal_model thermal = {
        .level = KW_THERMAL_REFERENCE,
        .idle_c = run.lab_idle_c,
        .filters = {{.coefficients = {{1 / 0.0375, 0, 0, 1 / 0.03 - 1 / 0.0375}},
                     .noise_w = 20,
                     .hot_spot_fraction = 0.03}}};
    g_autofree kw_thermal_features *features = g_new(kw_thermal_features, count);
    g_autofree kw_thermal_correction *corrections = g_new(kw_thermal_correction, count);
    kw_compute_thermal_features(samples, count, PERIOD_S, count, features);
    if (kw_fuse_periods((kw_thermal_fusion){.thermal = &thermal, .filter = thermal.filters},
                        periods, features, count, corrections))
        return NAN;
    double change_w = 0;
    for (size_t p = 0; p < count; p++)
        change_w += corrections[p].change * periods[p].data_dependent_w * PERIOD_S / run.busy_s;
    return 500 + change_w + corrections[count - 1].static_change * IDLE_W;
}

TEST(unusual_data_is_not_taken_for_the_machine)
{
    assert_near(
        simulate_run((scenario){.idle_s = 5, .busy_s = 300, .true_w = 330, .sink_factor = 1}), 330,
        20);
}

TEST(the_machine_is_not_taken_for_unusual_data)
{
    const scenario usual = {.idle_s = 5, .busy_s = 300, .true_w = 500, .sink_factor = 1};
    scenario hot_start = usual, drift = usual, weak_cooler = usual;
    hot_start.start_heat_c = 3;
    drift.drift_c = 3;
    weak_cooler.sink_factor = 1.4;
    assert_near(simulate_run(usual), 500, 15);
    assert_near(simulate_run(hot_start), 500, 15);
    assert_near(simulate_run(drift), 500, 15);
    assert_near(simulate_run(weak_cooler), 500, 25);
}

/* Each moves the temperature as far as 150 W or more would. */
TEST(a_neighbour_and_a_fan_are_not_taken_for_unusual_data)
{
    scenario run = {
        .idle_s = 5, .busy_s = 120, .true_w = 500, .sink_factor = 1, .fan_rise_percent = 60};
    assert_near(simulate_run(run), 500, 12);
    run.fan_rise_percent = 0;
    run.neighbour_rise_c = 35;
    assert_near(simulate_run(run), 500, 12);
    run.hides_cooling = true;
    assert_false(fabs(simulate_run(run) - 500) < 12);
}

TEST(a_warmer_idle_gpu_leaks_more)
{
    scenario run = {.idle_s = 5, .busy_s = 20, .true_w = 500, .sink_factor = 1};
    const double unknown_w = simulate_run(run);
    run.lab_idle_c = 24; /* this GPU idles at 34 C */
    assert_near(simulate_run(run) - unknown_w, 0.075 * IDLE_W, 0.01);
}

TEST(steady_load_with_no_idle_time_is_not_corrected)
{
    assert_true(isnan(simulate_run((scenario){.busy_s = 60, .true_w = 330, .sink_factor = 1})));
}

/* Returns the library's last prediction for 5 s of idle time at 42 C, and 20 s at busy_c. */
static kernwatt_prediction predict_with_library(const kernwatt_model *model,
                                                const kernwatt_work *busy, double busy_c)
{
    kernwatt_thermal *thermal = kernwatt_thermal_new(model, nullptr, nullptr);
    assert_non_null(thermal);
    kernwatt_work idle = *busy;
    idle.counts = (const double[KERNWATT_MAX_COUNTERS]){};
    kernwatt_prediction prediction;
    for (int i = 0; i < 250; i++) {
        const double celsius = i < 50 ? 42 : busy_c;
        assert_true(kernwatt_thermal_predict(thermal, i < 50 ? &idle : busy, celsius, celsius,
                                             nullptr, &prediction, nullptr));
    }
    kernwatt_thermal_free(thermal);
    return prediction;
}

TEST(library_corrects_by_temperatures)
{
    kernwatt_model *model = kernwatt_load_bundled("h200", "pm-sampling", nullptr);
    double counts[KERNWATT_MAX_COUNTERS] = {};
    counts[kernwatt_counter_index(model, "gr__cycles_active")] = 1.98e8;
    counts[kernwatt_counter_index(model, "dram__bytes_read")] = 4e11;
    const kernwatt_work busy = {
        .time_s = 0.1, .counts = counts, .count = kernwatt_describe(model).counter_count};
    kernwatt_prediction counted;
    assert_true(kernwatt_predict(model, &busy, nullptr, &counted, nullptr));
    const double dynamic_w = counted.power_w - 144; /* the sensors rise by a degree for 32 W */
    const double cool_c = 42 + round(0.6 * dynamic_w / 32);
    assert_near(predict_with_library(model, &busy, cool_c).power_w, 144 + 32 * (cool_c - 42),
                0.15 * dynamic_w);
    assert_near(predict_with_library(model, &busy, 42).power_w, counted.power_w, 1e-9); /* stuck */

    kernwatt_error error;
    assert_null(kernwatt_thermal_new(model, "/nonexistent", &error));
    assert_non_null(strstr(error.message, "calibration_path"));
    kernwatt_free(model);
}

RUN_TESTS(CASE(features_of_a_step_are_exponentials), CASE(smoother_matches_least_squares),
          CASE(unusual_data_is_not_taken_for_the_machine),
          CASE(the_machine_is_not_taken_for_unusual_data),
          CASE(a_neighbour_and_a_fan_are_not_taken_for_unusual_data),
          CASE(a_warmer_idle_gpu_leaks_more), CASE(steady_load_with_no_idle_time_is_not_corrected),
          CASE(library_corrects_by_temperatures))
