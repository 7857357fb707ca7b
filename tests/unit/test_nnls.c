#include "models/numeric/nnls.h"
#include "tests/unit/unit.h"

TEST(constrains_negative_solutions_to_zero)
{
    /* The line through (1, 3), (2, 2), (3, 1) has slope -1. With slope >= 0, the mean is optimal.
     */
    kw_normal_equations normal = {.size = 2};
    for (int t = 1; t <= 3; t++)
        kw_normal_add_row(&normal, (double[]){1, t}, 4 - t, 1);
    double x[2] = {};
    assert_true(kw_solve_nnls(&normal, 0, x));
    assert_near(x[0], 2, 1e-10);
    assert_near(x[1], 0, 0);
    assert_true(kw_solve_nnls(&normal, 2, x));
    assert_near(x[0], 4, 1e-10);
    assert_near(x[1], -1, 1e-10);
}

TEST(solves_an_ill_conditioned_polynomial)
{
    /* 1 + t + ... + t^5 at t = 0..20, whose coefficients are exactly 1. */
    kw_normal_equations normal = {.size = 6};
    for (int t = 0; t <= 20; t++) {
        double row[6], y = 0;
        for (int k = 0; k < 6; k++) {
            row[k] = pow(t / 20.0, k);
            y += pow(t, k);
        }
        kw_normal_add_row(&normal, row, y, 1);
    }
    double x[6] = {};
    assert_true(kw_solve_nnls(&normal, 0, x));
    for (int k = 0; k < 6; k++)
        assert_near(x[k] / pow(20, k), 1, 1e-2);
}

TEST(meets_the_optimality_conditions_from_any_start)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int trial = 0; trial < 300; trial++) {
        kw_normal_equations normal = {.size = (size_t)g_rand_int_range(random, 1, 40)};
        double x[KW_MAX_UNKNOWNS], row[KW_MAX_UNKNOWNS] = {};
        for (int r = g_rand_int_range(random, 1, 80); r; r--) {
            for (size_t i = 0; i < normal.size; i++) /* some columns repeat, and some are empty */
                row[i] = i % 7 == 6     ? row[i - 1]
                         : i % 11 == 10 ? 0
                                        : g_rand_double_range(random, -0.3, 1);
            kw_normal_add_row(&normal, row, g_rand_double_range(random, -1, 3), 1);
        }
        for (size_t i = 0; i < normal.size; i++)
            x[i] = trial % 2 * g_rand_double(random);
        assert_true(kw_solve_nnls(&normal, 0, x));
        for (size_t i = 0; i < normal.size; i++) {
            double slope = normal.rhs[i];
            for (size_t j = 0; j < normal.size; j++)
                slope -= normal.gram[MAX(i, j)][MIN(i, j)] * x[j];
            assert_true(x[i] >= 0);
            assert_near(x[i] > 0 ? slope : fmax(slope, 0), 0, 1e-6);
        }
    }
}

TEST(accumulates_rows_like_the_reference_product)
{
    enum { COUNT = 75 };
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    for (size_t size = 1; size <= KW_MAX_UNKNOWNS; size += 9) {
        g_autofree double *equations = g_new(double, COUNT *(size + 1));
        double weights[COUNT];
        for (size_t e = 0; e < COUNT; e++) {
            weights[e] = (double)(e % 4) - 1;
            for (size_t i = 0; i <= size; i++) /* the first rows end in zeros */
                equations[e * (size + 1) + i] = i < size && 2 * i > e ? 0 : g_rand_double(random);
        }
        kw_normal_equations added = {.size = size}, normal;
        kw_normal_add_rows(&added, equations, weights, COUNT);
        kw_normal_copy(&normal, &added);
        for (size_t i = 0; i <= size; i++) {
            for (size_t j = 0; j <= i && j < size; j++) {
                double sum = 0;
                for (size_t e = 0; e < COUNT; e++)
                    sum +=
                        weights[e] * equations[e * (size + 1) + i] * equations[e * (size + 1) + j];
                assert_near(i < size ? normal.gram[i][j] : normal.rhs[j], sum, 1e-11);
            }
        }
    }
}

TEST(removes_an_equation_like_a_new_solve)
{
    enum { SIZE = 11, EQUATION_COUNT = 25 };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    double equations[EQUATION_COUNT][SIZE + 1], x[SIZE] = {};
    kw_normal_equations normal = {.size = SIZE};
    for (size_t e = 0; e < EQUATION_COUNT; e++) {
        for (size_t i = 0; i <= SIZE; i++)
            equations[e][i] = g_rand_double_range(random, -1, 1);
        kw_normal_add_row(&normal, equations[e], equations[e][SIZE], 2);
    }
    assert_true(kw_solve_nnls(&normal, 0, x));
    kw_nnls_tableau tableau;
    kw_build_tableau(&normal, x, &tableau);
    size_t pivot_count = 0;
    for (size_t e = 0; e < EQUATION_COUNT; e++) {
        double actual[SIZE], expected[SIZE] = {};
        kw_normal_equations remainder = normal;
        kw_normal_add_row(&remainder, equations[e], equations[e][SIZE], -2);
        assert_true(kw_solve_nnls(&remainder, 0, expected));
        assert_true(kw_solve_without_equation(&tableau, equations[e], 2, actual));
        for (size_t i = 0; i < SIZE; i++) {
            assert_near(actual[i], expected[i], 1e-10);
            pivot_count += (actual[i] > 0) != (x[i] > 0);
        }
    }
    assert_true(pivot_count > 0);
}

TEST(refuses_to_remove_an_equation_from_a_singular_system)
{
    const double equation[] = {1, 1, 2};
    kw_normal_equations normal = {.size = 2};
    kw_normal_add_row(&normal, equation, equation[2], 3);
    kw_nnls_tableau tableau;
    double x[2];
    kw_build_tableau(&normal, (double[]){1, 1}, &tableau);
    assert_false(kw_solve_without_equation(&tableau, equation, 1, x));
    kw_build_tableau(&normal, (double[]){2, 0}, &tableau);
    assert_false(kw_solve_without_equation(&tableau, equation, 3, x));
}

TEST(rejects_non_finite_values)
{
    kw_normal_equations normal = {.size = 1};
    kw_normal_add_row(&normal, (double[]){1e200}, 1, 1);
    assert_false(kw_solve_nnls(&normal, 0, (double[]){}));
}

RUN_TESTS(CASE(constrains_negative_solutions_to_zero), CASE(solves_an_ill_conditioned_polynomial),
          CASE(meets_the_optimality_conditions_from_any_start),
          CASE(accumulates_rows_like_the_reference_product),
          CASE(removes_an_equation_like_a_new_solve),
          CASE(refuses_to_remove_an_equation_from_a_singular_system),
          CASE(rejects_non_finite_values))
