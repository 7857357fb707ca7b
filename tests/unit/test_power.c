/* Fitting, prediction and the model file, on a simulated GPU whose true model is known. */
#include "models/power/anchor.h"
#include "models/power/clock_residuals.h"
#include "models/power/model_file.h"
#include "models/power/predict.h"
#include "models/power/terms.h"
#include "models/training/cross_validation.h"
#include "models/training/fit.h"
#include "tests/unit/unit.h"

constexpr int ROWS = 300;

static const char *const keys[] = {"sm__inst_executed", "dram__bytes_read", "pcie__read_bytes",
                                   nullptr};
static double counts[ROWS][3];
static kw_training_row rows[ROWS];
static kw_model model;

static double compute_true_power_w(double instructions, double bytes, double core_mhz,
                                   double dram_j)
{
    const double voltage = fmax(0.6, pow(0.3 + 0.7 * core_mhz / 2000, 2));
    return 70 + voltage * (0.025 * core_mhz + 300e-12 * instructions) + dram_j * bytes;
}

static void make_rows(double noise, bool many_clocks, double dram_j)
{
    g_autoptr(GRand) rng = g_rand_new_with_seed(4);
    for (size_t r = 0; r < ROWS; r++) {
        counts[r][0] = 1e12 * g_rand_double(rng);
        counts[r][1] = 3e12 * g_rand_double(rng);
        counts[r][2] = g_rand_double_range(rng, 0.99e7, 1.01e7); /* background traffic */
        const kw_model_input input = {.time_s = 1,
                                      .core_mhz = many_clocks ? 800 + 200 * (double)(r % 7) : 2000,
                                      .mem_mhz = NAN,
                                      .counts = counts[r]};
        const double power_w =
            compute_true_power_w(counts[r][0], counts[r][1], input.core_mhz, dram_j);
        rows[r] =
            (kw_training_row){.power_w = power_w * (1 + noise * g_rand_double_range(rng, -1, 1)),
                              .limit_w = NAN,
                              .workload = r,
                              .metered = input,
                              .profiled = input,
                              .is_timed = true,
                              .is_target = true};
    }
}

static void choose_terms(void)
{
    model = (kw_model){.device = "gpu", .counter_source = "pm-sampling", .scope = "board"};
    kw_model_select_terms(&model, keys, nullptr);
}

static void fit_first_rows(size_t count, kw_fit_options options)
{
    kw_error err;
    if (!options.adapt)
        choose_terms();
    assert_true(kw_fit_model(&model, rows, count, options, nullptr, &err));
}

static double get_coefficient_pj(const char *name)
{
    for (size_t t = 0; t < model.term_count; t++)
        if (strcmp(model.terms[t].name, name) == 0)
            return 1e12 * model.terms[t].coefficient;
    return NAN;
}

static kw_estimate predict_one_second(double instructions, double bytes, double pcie_bytes,
                                      double core_mhz)
{
    kw_estimate estimate;
    kw_predict_energy(&model,
                      &(kw_model_input){.time_s = 1,
                                        .core_mhz = core_mhz,
                                        .mem_mhz = NAN,
                                        .counts = (double[]){instructions, bytes, pcie_bytes}},
                      1, NAN, &estimate);
    return estimate;
}

TEST(every_method_recovers_energy_per_event)
{
    make_rows(0, false, 100e-12);
    for (kw_fit_method method = KW_ROBUST; method <= KW_OLS; method++) {
        fit_first_rows(ROWS, (kw_fit_options){.method = method});
        const double tolerance = method == KW_RIDGE ? 0.05 : method == KW_ROBUST ? 0.006 : 1e-6;
        assert_near(get_coefficient_pj("instructions") / 300, 1, tolerance);
        assert_near(get_coefficient_pj("dram_read") / 100, 1, tolerance);
    }
}

TEST(learns_voltage_from_several_clocks)
{
    make_rows(0, true, 100e-12);
    fit_first_rows(ROWS, (kw_fit_options){});
    for (int mhz = 900; mhz < 2000; mhz += 200)
        assert_near(predict_one_second(8e11, 1e11, 1e7, mhz).energy_j /
                        compute_true_power_w(8e11, 1e11, mhz, 100e-12),
                    1, 0.03);
}

TEST(ignores_outliers_and_background_counts)
{
    make_rows(0.02, false, 100e-12);
    for (size_t r = 0; r < ROWS; r += 15)
        rows[r].power_w *= 0.55; /* as on all-zero input */
    fit_first_rows(ROWS, (kw_fit_options){});
    assert_near(predict_one_second(5e11, 1e12, 1e7, 2000).energy_j, 370, 7);
    assert_near(predict_one_second(5e11, 1e12, 1e9, 2000).energy_j, 370, 7);
}

TEST(intervals_cover_90_percent_of_held_out_rows)
{
    make_rows(0.08, false, 100e-12);
    fit_first_rows(ROWS / 2, (kw_fit_options){});
    kw_test_result results[ROWS / 2];
    for (size_t r = 0; r < ROWS / 2; r++)
        results[r] = kw_evaluate_row(&model, &rows[ROWS / 2 + r]);
    assert_near(kw_compute_accuracy(results, ROWS / 2).coverage, 0.9, 0.06);
}

TEST(flags_extrapolation_and_widens_its_intervals)
{
    make_rows(0.02, false, 100e-12);
    fit_first_rows(ROWS, (kw_fit_options){});
    const kw_estimate inside = predict_one_second(5e11, 1e12, 1e7, 2000),
                      fast = predict_one_second(3e12, 1e12, 1e7, 2000),
                      slow = predict_one_second(5e11, 1e12, 1e7, 1000);
    assert_false(kw_is_extrapolated(&inside));
    assert_true(kw_is_extrapolated(&fast) && kw_is_extrapolated(&slow));
    assert_true(kw_compute_half_width_j(&model, &fast, 0) / fast.energy_j >
                5 * kw_compute_half_width_j(&model, &inside, 0) / inside.energy_j);
    assert_true(kw_compute_half_width_j(&model, &inside, 0.7) >
                5 * kw_compute_half_width_j(&model, &inside, 0));
    assert_true(isnan(predict_one_second(NAN, 1e12, 1e7, 2000).energy_j));
}

TEST(leave_one_out_ignores_the_held_out_power)
{
    make_rows(0.02, false, 100e-12);
    choose_terms();
    bool tested[20] = {[7] = true};
    kw_test_result before[20], after[20];
    kw_error err;
    assert_true(kw_cross_validate(&model, rows, tested, 20, (kw_fit_options){}, before, &err));
    rows[7].power_w *= 2;
    assert_true(kw_cross_validate(&model, rows, tested, 20, (kw_fit_options){}, after, &err));
    assert_near(after[7].predicted_w, before[7].predicted_w, 0);
    assert_near(after[7].constant_guess_w, before[7].constant_guess_w, 0);
    assert_true(isnan(after[6].predicted_w));
}

TEST(k_fold_validation_ignores_the_held_out_power)
{
    enum { MANY = 4 * ROWS };
    static_assert(MANY > KW_MAX_LEAVE_ONE_OUT, "the test needs k-fold validation");
    make_rows(0, false, 100e-12);
    choose_terms();
    static kw_training_row many[MANY];
    static bool tested[MANY];
    static kw_test_result results[MANY];
    for (size_t r = 0; r < MANY; r++) {
        many[r] = rows[r % ROWS];
        many[r].workload = r;
        tested[r] = r > 0;
    }
    many[5].power_w /= 10;
    assert_true(kw_cross_validate(&model, many, tested, MANY, (kw_fit_options){.method = KW_NNLS},
                                  results, &(kw_error){}));
    assert_near(results[5].predicted_w, rows[5].power_w, 1e-4);
    assert_true(results[6].predicted_w < 0.99 * rows[6].power_w);
    for (size_t r = 0; r < MANY; r++)
        assert_true(isfinite(results[r].predicted_w) == tested[r]);
}

TEST(input_cache_does_not_change_predictions)
{
    make_rows(0.02, true, 100e-12);
    fit_first_rows(ROWS, (kw_fit_options){});
    for (size_t r = 0; r < 20; r++) {
        kw_model_input inputs[2] = {rows[r].profiled, rows[r].profiled};
        kw_input_cache cache;
        kw_precompute_input(&model, &inputs[1], &cache);
        kw_estimate estimates[2];
        for (size_t i = 0; i < 2; i++) { /* the second change of clocks has other bottlenecks */
            const kw_model_input moved =
                kw_scale_input_to_clocks(&model, &inputs[i], (kw_clocks){600, NAN});
            kw_predict_at_clocks(&model, &moved, 1, (kw_clocks){1500, NAN}, NAN, &estimates[i]);
        }
        assert_near(estimates[1].time_s, estimates[0].time_s, 1e-14);
        assert_near(estimates[1].energy_j, estimates[0].energy_j, 1e-11);
    }
}

TEST(adapts_to_other_memory_from_a_few_rows)
{
    make_rows(0.01, false, 100e-12);
    fit_first_rows(ROWS, (kw_fit_options){});
    make_rows(0.01, false, 60e-12);
    fit_first_rows(6, (kw_fit_options){.adapt = true});
    assert_near(predict_one_second(2e11, 2.5e12, 1e7, 2000).energy_j /
                    compute_true_power_w(2e11, 2.5e12, 2000, 60e-12),
                1, 0.03);
}

static double predict_limited_power_w(double first_instructions, bool capped, double idle_s,
                                      double *ratio)
{
    const double high_load[] = {first_instructions, 3e12, 0},
                 low_load[] = {0.6 * first_instructions, 3e12, 0}, none[3] = {};
    const kw_model_input inputs[] = {
        {.time_s = 1, .core_mhz = 2000, .mem_mhz = NAN, .is_capped = capped, .counts = high_load},
        {.time_s = 1, .core_mhz = 2000, .mem_mhz = NAN, .is_capped = capped, .counts = low_load},
        {.time_s = idle_s,
         .core_mhz = 2000,
         .mem_mhz = NAN,
         .is_capped = capped,
         .is_idle = true,
         .counts = none}};
    kw_estimate estimates[3];
    kw_predict_energy(&model, inputs, 3, 700, estimates);
    assert_near(estimates[2].energy_j / idle_s, 120, 2);
    *ratio = estimates[0].energy_j / estimates[1].energy_j;
    return (estimates[0].energy_j + estimates[1].energy_j + estimates[2].energy_j) / (2 + idle_s);
}

TEST(power_limit_bounds_the_mean_and_not_each_kernel)
{
    make_rows(0, false, 100e-12);
    fit_first_rows(ROWS, (kw_fit_options){});
    double ratio;
    assert_near(predict_limited_power_w(2e12, false, 1e-6, &ratio), 700,
                0.01); /* uncapped: 1020 W and 780 W */
    assert_near(ratio, 1020.0 / 780, 0.01);
    assert_near(predict_limited_power_w(2e12, false, 2, &ratio), 510, 2);
    assert_near(predict_limited_power_w(1e12, false, 1e-6, &ratio), 660, 2);
    assert_near(predict_limited_power_w(1e12, true, 1e-6, &ratio), 700, 0.01);
    assert_near(predict_limited_power_w(1e11, true, 1e-6, &ratio), 444,
                2); /* a stale capped flag */
}

TEST(model_file_round_trip_preserves_predictions)
{
    make_rows(0.02, true, 100e-12);
    fit_first_rows(ROWS, (kw_fit_options){});
    const kw_estimate before = predict_one_second(4e11, 2e12, 1e7, 1300);
    const double half_width_j = kw_compute_half_width_j(&model, &before, 0);
    json_auto_t *written = kw_model_to_json(&model, &(kw_accuracy){}, json_array(), json_object());
    g_autofree char *text = json_dumps(written, KW_MODEL_PRECISION);
    kw_error err;
    json_auto_t *read = kw_model_parse(text, "text", &err);
    assert_true(read && kw_model_extract(read, "pm-sampling", &model, &err));
    const kw_estimate after = predict_one_second(4e11, 2e12, 1e7, 1300);
    assert_near(after.energy_j, before.energy_j, 1e-5);
    assert_near(kw_compute_half_width_j(&model, &after, 0), half_width_j, 1e-5);
}

static kw_fit_report fit_with_report(size_t row_count)
{
    static double fitted_w[ROWS], held_out_w[ROWS];
    kw_fit_report report = {.fitted_w = fitted_w, .held_out_w = held_out_w};
    choose_terms();
    assert_true(kw_fit_model(&model, rows, row_count, (kw_fit_options){}, &report, &(kw_error){}));
    return report;
}

TEST(outliers_in_either_direction_are_reported_and_do_not_change_the_fit)
{
    const double factors[] = {1e-3, 0.1, 0.25, 4, 10, 1e3};
    for (size_t row_count = 8; row_count <= 32; row_count *= 2) {
        make_rows(0.03, false, 100e-12);
        const double expected_error = fit_with_report(row_count).held_out.mean_error,
                     expected_pj = get_coefficient_pj("dram_read"),
                     expected_scale = model.interval_scale;
        for (size_t f = 0; f < KW_COUNT(factors); f++) {
            make_rows(0.03, false, 100e-12);
            rows[row_count].power_w *= factors[f];
            rows[row_count + 1].power_w /= factors[f];
            const kw_fit_report report = fit_with_report(row_count + 2);
            assert_int_equal(report.outlier_count, 2);
            for (size_t r = 0; r < row_count + 2; r++)
                assert_true(isnan(report.held_out_w[r]) ? r >= row_count : r < row_count);
            assert_near(report.fitted_w[row_count] * factors[f] / rows[row_count].power_w, 1, 0.15);
            assert_near(report.held_out.mean_error, expected_error, 0);
            assert_near(get_coefficient_pj("dram_read"), expected_pj, 0);
            assert_near(model.interval_scale, expected_scale, 0);
        }
    }
}

TEST(fit_report_equals_cross_validation_of_any_subset)
{
    for (size_t row_count = 20; row_count <= ROWS;
         row_count *= 10) { /* leave-one-out, then k-fold */
        make_rows(0.05, true, 100e-12);
        const kw_fit_report report = fit_with_report(row_count);
        choose_terms();
        const bool tested[ROWS] = {[3] = true, [17] = true};
        static kw_test_result results[ROWS];
        assert_true(kw_cross_validate(&model, rows, tested, row_count, (kw_fit_options){}, results,
                                      &(kw_error){}));
        assert_near(results[3].predicted_w, report.held_out_w[3], 0);
        assert_near(results[17].predicted_w, report.held_out_w[17], 0);
    }
}

TEST(few_targets_among_many_micro_benchmarks_are_held_out_singly)
{
    make_rows(0.05, false, 100e-12);
    choose_terms();
    bool tested[ROWS];
    for (size_t r = 0; r < ROWS; r++) {
        tested[r] = r < 20;
        rows[r].is_target = tested[r];
    }
    assert_true(kw_uses_grouped_folds(rows, nullptr, ROWS));
    assert_false(kw_uses_grouped_folds(rows, tested, ROWS));
    static kw_test_result before[ROWS], after[ROWS];
    const kw_fit_options options = {.method = KW_NNLS};
    assert_true(kw_cross_validate(&model, rows, tested, ROWS, options, before, &(kw_error){}));
    rows[0].power_w /= 2;
    assert_true(kw_cross_validate(&model, rows, tested, ROWS, options, after, &(kw_error){}));
    for (size_t r = 0; r < 20; r++)
        assert_true((after[r].predicted_w == before[r].predicted_w) == (r == 0));
}

TEST(an_unknown_clock_has_the_intervals_of_the_maximum_clock)
{
    make_rows(0.02, false, 100e-12);
    fit_first_rows(20, (kw_fit_options){});
    kw_model_input input = rows[0].profiled;
    kw_estimate expected, actual;
    kw_predict_at_clocks(&model, &input, 1, (kw_clocks){1500, NAN}, NAN, &expected);
    input.core_mhz = NAN;
    kw_predict_at_clocks(&model, &input, 1, (kw_clocks){1500, NAN}, NAN, &actual);
    assert_true(expected.time_half_width_s > 0 && kw_is_extrapolated(&actual));
    assert_near(actual.time_half_width_s, expected.time_half_width_s, 0);
    assert_near(actual.saving_half_width_j, expected.saving_half_width_j, 0);
}

TEST(rejects_clocks_outside_the_models_range)
{
    make_rows(0, true, 100e-12);
    fit_first_rows(20, (kw_fit_options){});
    kw_error err;
    assert_true(kw_check_model_clocks(&model, (kw_clocks){100, NAN}, &err));
    assert_true(kw_check_model_clocks(&model, (kw_clocks){2500, 9000}, &err));
    assert_true(kw_check_model_clocks(&model, (kw_clocks){NAN, NAN}, &err));
    assert_false(kw_check_model_clocks(&model, (kw_clocks){99, NAN}, &err));
    assert_false(kw_check_model_clocks(&model, (kw_clocks){50000, NAN}, &err));
    assert_int_equal(err.code, KW_ERROR_USAGE);
    assert_non_null(strstr(err.message, "100 to 2500 MHz"));
    model.mem_mhz[1] = 1000;
    assert_false(kw_check_model_clocks(&model, (kw_clocks){2000, 1300}, &err));
    assert_non_null(strstr(err.message, "memory clock of 1300"));
}

TEST(a_locked_clock_has_a_higher_voltage_than_a_throttled_one)
{
    make_rows(0, true, 100e-12);
    fit_first_rows(20, (kw_fit_options){});
    const kw_model_input input = {.core_mhz = 1600},
                         throttled = {.core_mhz = 1600, .is_capped = true};
    const double at_1600 = kw_compute_voltage_factor(&model, &input),
                 at_1760 = kw_compute_voltage_factor(&model, &(kw_model_input){.core_mhz = 1760});
    model.locked_clock_ratio = 1.1;
    assert_true(at_1760 > 1.05 * at_1600);
    assert_near(kw_compute_voltage_factor(&model, &input), at_1760, 1e-9);
    assert_near(kw_compute_voltage_factor(&model, &throttled), at_1600, 0);
    assert_near(kw_compute_voltage_factor(&model, &(kw_model_input){.core_mhz = 1950}), 1, 1e-9);
}

TEST(heavy_load_changes_only_high_power_below_the_maximum_clock)
{
    make_rows(0, true, 100e-12);
    fit_first_rows(20, (kw_fit_options){});
    const double light_j = predict_one_second(1e11, 0, 0, 1400).energy_j,
                 heavy_j = predict_one_second(2e12, 0, 0, 1400).energy_j,
                 top_j = predict_one_second(2e12, 0, 0, 2000).energy_j;
    model.heavy_load = (kw_heavy_load){.power_w = {200, 300}, .lost_fraction = 0.5};
    assert_near(predict_one_second(1e11, 0, 0, 1400).energy_j, light_j, 0);
    assert_near(predict_one_second(2e12, 0, 0, 2000).energy_j, top_j, 1e-9);
    assert_true(predict_one_second(2e12, 0, 0, 1400).energy_j > 1.15 * heavy_j);
}

static double predict_at_clock_w(const kw_model_input *input, double core_mhz)
{
    kw_estimate estimate;
    kw_predict_at_clocks(&model, input, 1, (kw_clocks){core_mhz, NAN}, NAN, &estimate);
    return estimate.energy_j / estimate.time_s;
}

TEST(throttled_rows_without_a_limit_do_not_change_the_saving_of_a_lower_clock)
{
    constexpr size_t ROW_COUNT = 40;
    constexpr size_t THROTTLED_COUNT = 8;
    make_rows(0, false, 100e-12);
    for (size_t r = 0; r < ROW_COUNT; r++) {
        if (r < THROTTLED_COUNT) {
            counts[r][0] = 1.8e12;
            rows[r].metered.core_mhz = 1400;
            rows[r].power_w = 70 + 0.9 * 300e-12 * counts[r][0] + 100e-12 * counts[r][1];
        }
        rows[r].metered.is_throttled = true; /* as in a table */
        rows[r].profiled = rows[r].metered;
    }
    choose_terms();
    strcpy(model.device, "NVIDIA H200");
    assert_true(kw_fit_model(&model, rows, ROW_COUNT, (kw_fit_options){}, nullptr, &(kw_error){}));
    json_auto_t *document = kw_model_to_json(&model, &(kw_accuracy){}, json_array(), json_object());
    assert_true(kw_model_extract(document, "pm-sampling", &model, &(kw_error){}));
    assert_near(model.heavy_load.lost_fraction, 0.4, 1e-9);
    assert_near(model.clock_fraction, 0.35, 1e-9);

    const kw_model_input *throttled = &rows[0].profiled,
                         light = {.time_s = 1,
                                  .core_mhz = 1400,
                                  .mem_mhz = NAN,
                                  .is_throttled = true,
                                  .counts = (double[]){1e11, 0, 1e7}},
                         heavy = {.time_s = 1,
                                  .core_mhz = 2000,
                                  .mem_mhz = NAN,
                                  .is_throttled = true,
                                  .counts = (double[]){1.8e12, 0, 1e7}};
    const double throttled_w = predict_at_clock_w(throttled, 1400),
                 raised_w = predict_at_clock_w(throttled, 2000),
                 light_w = predict_at_clock_w(&light, 1400),
                 heavy_w = predict_at_clock_w(&heavy, 1400);
    assert_near(throttled_w, rows[0].power_w, 0.02 * rows[0].power_w);
    model.heavy_load.throttled_fraction = 0;
    assert_true(predict_at_clock_w(throttled, 1400) < 0.95 * throttled_w);
    assert_true(predict_at_clock_w(throttled, 2000) < 0.95 * raised_w);
    assert_near(predict_at_clock_w(&light, 1400), light_w, 0);
    assert_near(predict_at_clock_w(&heavy, 1400), heavy_w, 0);
}

TEST(any_measured_power_is_reproduced_with_no_negative_term)
{
    make_rows(0, true, 100e-12);
    fit_first_rows(40, (kw_fit_options){});
    const double measured_w[] = {10, 300, 3000};
    for (size_t i = 0; i < G_N_ELEMENTS(measured_w); i++) {
        kw_model_input input = rows[6].profiled;
        kw_anchor_to_measurement(&model, &input, 1, NAN, measured_w[i]);
        kw_estimate estimate;
        kw_predict_energy(&model, &input, 1, NAN, &estimate);
        assert_near(estimate.energy_j, measured_w[i], 1e-9);
        for (size_t t = 0; t < model.term_count; t++)
            assert_true(estimate.term_j[t] >= 0);
        assert_near(predict_at_clock_w(&input, input.core_mhz), measured_w[i], 1e-9);
        assert_true(predict_at_clock_w(&input, 1000) < measured_w[i]);
    }
}

static double interpolate_residual(double core_mhz, double mem_mhz)
{
    return kw_interpolate_clock_residual(
        &model, &(kw_model_input){.core_mhz = core_mhz, .mem_mhz = mem_mhz});
}

TEST(clock_residuals_are_interpolated_at_the_nearest_memory_clock)
{
    model =
        (kw_model){.core_mhz = {1000, 2000},
                   .mem_mhz = {800, 3000},
                   .clock_residual_count = 3,
                   .clock_residuals = {{2000, 3000, 0.3}, {1500, 800, -0.2}, {1000, 3000, 0.1}}};
    assert_near(interpolate_residual(1250, 2900), 0.15, 1e-9);
    assert_near(interpolate_residual(500, 3000), 0.1, 0);
    assert_near(interpolate_residual(NAN, NAN), 0.3, 0);
    assert_true(interpolate_residual(2000, 900) == -0.2);
}

RUN_TESTS(CASE(throttled_rows_without_a_limit_do_not_change_the_saving_of_a_lower_clock),
          CASE(any_measured_power_is_reproduced_with_no_negative_term),
          CASE(clock_residuals_are_interpolated_at_the_nearest_memory_clock),
          CASE(a_locked_clock_has_a_higher_voltage_than_a_throttled_one),
          CASE(heavy_load_changes_only_high_power_below_the_maximum_clock),
          CASE(an_unknown_clock_has_the_intervals_of_the_maximum_clock),
          CASE(few_targets_among_many_micro_benchmarks_are_held_out_singly),
          CASE(outliers_in_either_direction_are_reported_and_do_not_change_the_fit),
          CASE(fit_report_equals_cross_validation_of_any_subset),
          CASE(rejects_clocks_outside_the_models_range),
          CASE(every_method_recovers_energy_per_event), CASE(learns_voltage_from_several_clocks),
          CASE(ignores_outliers_and_background_counts),
          CASE(intervals_cover_90_percent_of_held_out_rows),
          CASE(flags_extrapolation_and_widens_its_intervals),
          CASE(leave_one_out_ignores_the_held_out_power),
          CASE(k_fold_validation_ignores_the_held_out_power),
          CASE(input_cache_does_not_change_predictions),
          CASE(adapts_to_other_memory_from_a_few_rows),
          CASE(power_limit_bounds_the_mean_and_not_each_kernel),
          CASE(model_file_round_trip_preserves_predictions))
