#include "models/numeric/anova.h"
#include "models/numeric/confidence_interval.h"
#include "tests/unit/unit.h"

#include <gsl/gsl_randist.h>

/* Battery life by material and temperature, from Montgomery's Design and Analysis of Experiments.
 */
static const double hours[36] = {130, 155, 74,  180, 34,  40,  80,  75,  20, 70,  82, 58,
                                 150, 188, 159, 126, 136, 122, 106, 115, 25, 70,  58, 45,
                                 138, 110, 168, 160, 174, 120, 150, 139, 96, 104, 82, 60};
enum { MATERIAL, TEMPERATURE };

static GArray *analyse_batteries(bool (*is_included)(size_t row))
{
    double values[36];
    size_t levels[36][2], row_count = 0;
    for (size_t i = 0; i < 36; i++) {
        values[row_count] = hours[i];
        levels[row_count][MATERIAL] = i / 12;
        levels[row_count][TEMPERATURE] = i / 4 % 3;
        row_count += !is_included || is_included(i);
    }
    return kw_compute_anova(values, (const size_t *)levels, row_count, 2);
}

static kw_anova_effect assert_effect(const GArray *effects, guint index, size_t first,
                                     size_t second, double squares, double freedom)
{
    const kw_anova_effect effect = g_array_index(effects, kw_anova_effect, index);
    assert_true(effect.first_factor == first && effect.second_factor == second);
    assert_near(effect.squares, squares, 0.01);
    assert_near(effect.degrees_of_freedom, freedom, 0);
    return effect;
}

TEST(matches_the_textbook_table)
{
    g_autoptr(GArray) effects = analyse_batteries(nullptr);
    assert_int_equal(effects->len, 4);
    const kw_anova_effect temperature =
                              assert_effect(effects, 0, TEMPERATURE, KW_NO_FACTOR, 39118.72, 2),
                          material = assert_effect(effects, 1, MATERIAL, KW_NO_FACTOR, 10683.72, 2),
                          interaction =
                              assert_effect(effects, 2, MATERIAL, TEMPERATURE, 9613.78, 4);
    assert_effect(effects, 3, KW_NO_FACTOR, KW_NO_FACTOR, 18230.75, 27);
    assert_near(temperature.f, 28.97, 0.005);
    assert_near(temperature.fraction, 39118.72 / 77646.97, 1e-6);
    assert_near(material.f, 7.91, 0.005);
    assert_near(material.p, 0.0020, 5e-5);
    assert_near(interaction.f, 3.56, 0.005);
    assert_near(interaction.p, 0.0186, 5e-5);
}

static bool is_in_unbalanced_design(size_t row)
{
    return row >= 4 && row != 9 && row != 30;
}

/* The sums are differences between least-squares fits by numpy.linalg.lstsq. */
TEST(handles_missing_runs_and_scenarios)
{
    g_autoptr(GArray) effects = analyse_batteries(is_in_unbalanced_design);
    assert_effect(effects, 0, TEMPERATURE, KW_NO_FACTOR, 25448.89, 2);
    assert_effect(effects, 1, MATERIAL, KW_NO_FACTOR, 11228.47, 2);
    assert_effect(effects, 2, MATERIAL, TEMPERATURE, 6691.55, 3);
    assert_effect(effects, 3, KW_NO_FACTOR, KW_NO_FACTOR, 11827.58, 22);
}

static bool is_first_repeat(size_t row)
{
    return row % 4 == 0;
}

TEST(pools_interactions_into_the_residual_without_repeats)
{
    g_autoptr(GArray) effects = analyse_batteries(is_first_repeat);
    assert_int_equal(effects->len, 3);
    assert_near(g_array_index(effects, kw_anova_effect, 2).degrees_of_freedom, 4, 0);
    g_autoptr(GArray) saturated = kw_compute_anova((double[]){1, 5, 3}, (size_t[]){0, 1, 2}, 3, 1);
    const kw_anova_effect only = assert_effect(saturated, 0, 0, KW_NO_FACTOR, 8, 2);
    assert_true(isnan(only.f) && isnan(only.p));
}

TEST(gives_students_interval_and_none_for_one_value)
{
    /* The standard error is 1 / sqrt(3), and t is 2.920 for 2 degrees of freedom. */
    const kw_interval_bounds bounds =
        kw_compute_confidence_interval(kw_compute_mean((double[]){99, NAN, 100, 101}, 4), 0.9);
    assert_near(log(bounds.high / 100), 2.920 / sqrt(3) / 100, 1e-5);
    assert_near(bounds.low * bounds.high, 1e4, 1e-6);
    const kw_quantity single = kw_compute_mean((double[]){7}, 1),
                      mean = kw_compute_mean((double[]){1, 2}, 2);
    assert_near(single.value, 7, 0);
    assert_true(isnan(kw_compute_confidence_interval(single, 0.9).low));
    assert_true(isnan(kw_compute_confidence_interval(kw_divide_quantities(single, mean), 0.9).low));
    assert_true(isnan(kw_compute_geometric_mean((kw_quantity[]){single, mean}, 2).error));
}

static kw_quantity simulate_mean(gsl_rng *random, double true_value, double relative_sd,
                                 size_t repeats)
{
    double values[8];
    for (size_t i = 0; i < repeats; i++)
        values[i] = true_value * (1 + gsl_ran_gaussian(random, relative_sd));
    return kw_compute_mean(values, repeats);
}

static bool contains_value(kw_quantity quantity, double true_value)
{
    const kw_interval_bounds bounds = kw_compute_confidence_interval(quantity, KW_CONFIDENCE);
    return bounds.low <= true_value && true_value <= bounds.high;
}

TEST(intervals_have_90_percent_coverage)
{
    enum { TRIAL_COUNT = 10000 };
    gsl_rng *random = gsl_rng_alloc(gsl_rng_mt19937);
    double ratios = 0, means = 0;
    for (int trial = 0; trial < TRIAL_COUNT; trial++) {
        const kw_quantity samples[] = {kw_divide_quantities(simulate_mean(random, 20, 0.1, 3),
                                                            simulate_mean(random, 10, 0.02, 8)),
                                       kw_divide_quantities(simulate_mean(random, 8, 0.05, 5),
                                                            simulate_mean(random, 1, 0.05, 5))};
        ratios += contains_value(samples[0], 2);
        means += contains_value(kw_compute_geometric_mean(samples, 2), 4);
    }
    gsl_rng_free(random);
    assert_near(ratios / TRIAL_COUNT, 0.9, 0.02);
    assert_near(means / TRIAL_COUNT, 0.9, 0.02);
}

RUN_TESTS(CASE(matches_the_textbook_table), CASE(handles_missing_runs_and_scenarios),
          CASE(pools_interactions_into_the_residual_without_repeats),
          CASE(gives_students_interval_and_none_for_one_value),
          CASE(intervals_have_90_percent_coverage))
