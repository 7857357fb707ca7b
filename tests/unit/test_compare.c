/* The pairing of cases and the propagation of their errors, on synthetic cases. */
#include "app/compare/pairs.h"
#include "tests/unit/unit.h"

static const kw_model model = {
    .term_count = 2,
    .terms = {{.basis = KW_BASIS_COUNTERS}, {.basis = KW_BASIS_COUNTERS}},
    .interval_scale = 0.1};

static kw_quantity make_quantity(double value, double error)
{
    return (kw_quantity){.value = value, .error = error, .degrees_of_freedom = INFINITY};
}

/* One second and 100 J, each with a 1% error. With a `unit`, the work equals `size`. */
static kw_case make_case(const char *benchmark, double size, const char *variant, const char *unit)
{
    static GArray no_parameters;
    return (kw_case){.representative = {.benchmark = benchmark,
                                        .size = size,
                                        .variant = variant,
                                        .time_s = 1,
                                        .throughput = size,
                                        .throughput_unit = unit},
                     .parameters = &no_parameters,
                     .time = make_quantity(1, 0.01),
                     .energy = make_quantity(100, 0.01),
                     .edp = make_quantity(100, 0.02)};
}

/* The first `baseline_count` of `cases` form the first side, and the rest the second. */
static GArray *pair_cases(kw_case *cases, size_t count, size_t baseline_count, kw_scaling scaling)
{
    g_autoptr(GPtrArray) before = g_ptr_array_new(), after = g_ptr_array_new(),
                         sides = g_ptr_array_new();
    for (size_t i = 0; i < count; i++)
        g_ptr_array_add(i < baseline_count ? before : after, &cases[i]);
    kw_side first = {.cases = before}, second = {.cases = after};
    g_ptr_array_add(sides, &first);
    g_ptr_array_add(sides, &second);
    return kw_pair_sides(&(kw_comparison){.sides = sides}, (double[]){1, 4}, scaling);
}

static const kw_pair *find_pair(const GArray *pairs, const kw_case *candidate)
{
    guint index = 0;
    while (index < pairs->len && g_array_index(pairs, kw_pair, index).candidate != candidate)
        index++;
    assert_true(index < pairs->len);
    return &g_array_index(pairs, kw_pair, index);
}

TEST(pairing_prefers_equal_size_and_then_equal_variant)
{
    const char *gemm = "gemm", *host = "host", *native = "native", *rate = "GFLOP/s";
    kw_case cases[] = {make_case(gemm, 100, host, rate),   make_case(gemm, 200, host, rate),
                       make_case(gemm, 200, native, rate), make_case(gemm, 100, native, rate),
                       make_case(gemm, 200, native, rate), make_case(gemm, 800, native, rate),
                       make_case("fft", 100, host, rate),  make_case(gemm, 800, native, nullptr)};
    g_autoptr(GArray) pairs = pair_cases(cases, KW_COUNT(cases), 3, KW_NO_SCALING);
    assert_int_equal(pairs->len, KW_COUNT(cases));
    assert_ptr_equal(find_pair(pairs, &cases[1])->baseline, &cases[1]);
    assert_ptr_equal(find_pair(pairs, &cases[3])->baseline, &cases[0]);
    assert_ptr_equal(find_pair(pairs, &cases[4])->baseline, &cases[2]);
    assert_ptr_equal(find_pair(pairs, &cases[5])->baseline, &cases[2]);
    assert_near(find_pair(pairs, &cases[5])->work_ratio, 4, 0);
    assert_null(find_pair(pairs, &cases[6])->baseline); /* another job */
    assert_null(find_pair(pairs, &cases[7])->baseline); /* another size, and no work to scale by */
    for (guint i = 1; i < pairs->len; i++)
        assert_true(g_array_index(pairs, kw_pair, i - 1).job_index <=
                    g_array_index(pairs, kw_pair, i).job_index);
}

TEST(single_cases_are_paired_and_weak_scaling_divides_by_the_workers)
{
    kw_case cases[] = {make_case("old", 1, nullptr, nullptr),
                       make_case("new", 1, nullptr, nullptr)};
    g_autoptr(GArray) pairs = pair_cases(cases, 2, 1, KW_WEAK_SCALING);
    const kw_ratios ratios = kw_compute_ratios(find_pair(pairs, &cases[1]));
    assert_near(ratios.speedup.value, 4, 1e-12);
    assert_near(ratios.efficiency.value, 1, 1e-12);
    assert_near(ratios.energy.value, 1.0 / 4, 1e-12);
    assert_near(ratios.edp.value, 1.0 / 16, 1e-12);
    assert_near(ratios.energy.error, 0.01 * M_SQRT2, 1e-12);
    assert_true(isnan(kw_compute_ratios(find_pair(pairs, &cases[0])).energy.error));
}

static kw_predicted_energy make_prediction(double first_term_j, double second_term_j)
{
    kw_predicted_energy energy = {.model = &model,
                                  .estimate = {.time_s = 1,
                                               .energy_j = first_term_j + second_term_j,
                                               .term_j = {first_term_j, second_term_j}}};
    energy.half_width_j = kw_compute_half_width_j(&model, &energy.estimate, 0);
    assert_true(energy.half_width_j > 0);
    return energy;
}

TEST(model_error_cancels_only_for_one_model_and_one_mix_of_terms)
{
    const kw_predicted_energy a = make_prediction(100, 0), doubled = make_prediction(200, 0),
                              other_term = make_prediction(0, 100);
    const double width_j = a.half_width_j;
    assert_near(kw_compute_difference_half_width_j(&a, &doubled, 0.5), 0.2 * width_j, 1e-6);
    assert_true(kw_compute_difference_half_width_j(&a, &other_term, 1) >= width_j);
    assert_near(kw_compute_difference_half_width_j(&a, &(kw_predicted_energy){}, 1), width_j, 0);

    const kw_model other_model = model;
    kw_predicted_energy b = a;
    b.model = &other_model;
    assert_near(kw_compute_difference_half_width_j(&a, &b, 1), M_SQRT2 * width_j, 1e-9);
}

TEST(attribution_error_does_not_cancel)
{
    const kw_predicted_energy exact = make_prediction(100, 0);
    kw_predicted_energy attributed = exact;
    attributed.half_width_j = hypot(exact.half_width_j, 3);
    assert_near(kw_compute_difference_half_width_j(&exact, &attributed, 1),
                hypot(3, 0.2 * exact.half_width_j), 1e-6);
}

TEST(a_single_prediction_has_the_models_error)
{
    kw_case job_case = make_case("gemm", 1, nullptr, nullptr);
    job_case.energy.error = NAN;
    assert_true(isnan(kw_add_model_error(&job_case, job_case.energy).error));
    job_case.prediction.half_width_j = 10;
    assert_near(kw_add_model_error(&job_case, job_case.energy).error, 0.1 / KW_NORMAL_QUANTILE,
                1e-12);
}

RUN_TESTS(CASE(pairing_prefers_equal_size_and_then_equal_variant),
          CASE(single_cases_are_paired_and_weak_scaling_divides_by_the_workers),
          CASE(model_error_cancels_only_for_one_model_and_one_mix_of_terms),
          CASE(attribution_error_does_not_cancel), CASE(a_single_prediction_has_the_models_error))
