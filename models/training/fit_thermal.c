/* Non-negative least squares on means over half a second. Each series also has two unknowns of its
 * own, which are eliminated: its inlet temperature, and the heat that it started with. */
#include "models/training/fit_thermal.h"

#include "models/numeric/nnls.h"

#include <glib.h>
#include <gsl/gsl_cdf.h>
#include <math.h>

enum {
    OFFSET = 0,
    PRIOR_SCALE = 1,
    FIRST_COEFFICIENT = 2,
    FIRST_UNIT = FIRST_COEFFICIENT + KW_SENSOR_COUNT * KW_SENSOR_FEATURES,
    WAKE = FIRST_UNIT + KW_REMOTE_UNIT_COUNT,
    SHARED_COUNT = WAKE + 1,
    SERIES_OFFSET = SHARED_COUNT,
    START_HEAT = SHARED_COUNT + 1,
    UNKNOWN_COUNT = SHARED_COUNT + 2
};

constexpr double BLOCK_S = 0.5;
/* These bring the columns to a similar scale. */
constexpr double CENTRE_C = 50;
constexpr double UNIT_SCALE_W = 50;
/* Ridge weights for each block. The second lets a series keep 98% of its own offset. */
constexpr double COEFFICIENT_RIDGE = 1e-3;
constexpr double SERIES_OFFSET_RIDGE = 0.0225;
constexpr double START_HEAT_RIDGE = 1e-6;
/* A prior coefficient has this deviation. Blocks are weighted as if their errors were independent,
 * with a deviation that is inflated because they are not. */
constexpr double PRIOR_RELATIVE_SD = 0.15;
constexpr double PRIOR_MIN_SD = 0.3;
constexpr double PRIOR_SLOW_SD = 0.4; /* the heat sink and the chassis decide the slow response */
constexpr double PRIOR_UNIT_SD = 0.05;
constexpr double BLOCK_SD_W = 60;

constexpr double MAX_RESTORED_SCALE = 1.25;
constexpr double MIN_BLOCK_COUNT = 20;
constexpr double MIN_POWER_RANGE_FRACTION = 0.3; /* of the maximum */
constexpr double MAX_RESIDUAL_FRACTION = 0.2;    /* of the range */
constexpr double RANGE_QUANTILE = 0.002;
constexpr size_t DRIFT_LAG_BLOCKS = 16; /* a correlation at this lag is drift, not a hot spot */
/* The residuals are in-sample, so they understate the errors on other workloads. */
constexpr double MIN_HOT_SPOT_FRACTION = 0.03;
constexpr double MIN_NOISE_W = 10;
constexpr double DEFAULT_LOG_HALF_WIDTH = 0.1; /* with no second log to test on */
constexpr size_t MAX_FOLD_COUNT = 20;

typedef struct {
    double factors[UNKNOWN_COUNT], power_w;
} block;

static void add_period(const kw_thermal_series *series, size_t p, const kw_thermal_filter *filter,
                       double weight, block *mean)
{
    for (int s = 0; s <= filter->uses_memory; s++)
        for (int f = 0; f < KW_SENSOR_FEATURES; f++)
            mean->factors[FIRST_COEFFICIENT + s * KW_SENSOR_FEATURES + f] +=
                weight * (series->features[p].values[s][f] - (f ? 0 : CENTRE_C));
    /* The memory's sensor sees DRAM. A weight for it too would replace that sensor by the counters,
     * which do not see the data. */
    for (int u = 0; filter->uses_units && u < KW_REMOTE_UNIT_COUNT; u++)
        if (u != KW_DRAM_UNIT || !filter->uses_memory)
            mean->factors[FIRST_UNIT + u] += weight * series->remote_unit_w[p][u] / UNIT_SCALE_W;
    mean->factors[WAKE] += series->wake_w ? weight * series->wake_w[p] / UNIT_SCALE_W : 0;
    mean->factors[START_HEAT] +=
        weight * exp(-((double)p + 0.5) * series->period_s / KW_START_TRANSIENT_S);
    mean->power_w += weight * series->power_w[p];
}

/* Returns the blocks in which every input of `filter` is known. */
static GArray *build_blocks(const kw_thermal_series *series, const kw_thermal_filter *filter)
{
    GArray *blocks = g_array_new(FALSE, FALSE, sizeof(block));
    const size_t width = (size_t)fmax(1, round(BLOCK_S / series->period_s));
    for (size_t first = 0;
         (series->remote_unit_w || !filter->uses_units) && first + width <= series->period_count;
         first += width) {
        block mean = {.factors = {[OFFSET] = 1, [SERIES_OFFSET] = 1}};
        for (size_t p = first; p < first + width; p++)
            add_period(series, p, filter, 1 / (double)width, &mean);
        double sum = mean.power_w;
        for (int i = 0; i < UNKNOWN_COUNT; i++)
            sum += mean.factors[i];
        if (isfinite(sum))
            g_array_append_val(blocks, mean);
    }
    return blocks;
}

static void build_series_equations(const GArray *blocks, kw_normal_equations *normal)
{
    *normal = (kw_normal_equations){.size = UNKNOWN_COUNT};
    for (guint b = 0; b < blocks->len; b++)
        kw_normal_add_row(normal, g_array_index(blocks, block, b).factors,
                          g_array_index(blocks, block, b).power_w, 1);
    for (int i = FIRST_COEFFICIENT; i < SHARED_COUNT; i++)
        normal->gram[i][i] += COEFFICIENT_RIDGE * blocks->len;
    normal->gram[SERIES_OFFSET][SERIES_OFFSET] += SERIES_OFFSET_RIDGE * blocks->len;
    normal->gram[START_HEAT][START_HEAT] += START_HEAT_RIDGE * blocks->len;
    /* Gaussian elimination of the series' own unknowns. Their rows stay, for back-substitution. */
    for (int k = UNKNOWN_COUNT - 1; k >= SHARED_COUNT && blocks->len; k--) {
        for (int i = 0; i < k; i++) {
            const double factor = normal->gram[k][i] / normal->gram[k][k];
            normal->rhs[i] -= factor * normal->rhs[k];
            for (int j = 0; j <= i; j++)
                normal->gram[i][j] -= factor * normal->gram[k][j];
        }
    }
}

static void add_prior(const kw_thermal_filter *prior, const kw_thermal_filter *filter,
                      kw_normal_equations *normal)
{
    for (int s = 0; s <= filter->uses_memory && s <= prior->uses_memory; s++) {
        for (int f = 0; f < KW_SENSOR_FEATURES; f++) {
            double row[SHARED_COUNT] = {[PRIOR_SCALE] = -prior->coefficients[s][f]};
            row[FIRST_COEFFICIENT + s * KW_SENSOR_FEATURES + f] = 1;
            const bool is_slow = s == KW_CORE_SENSOR && (f == 0 || f >= KW_SENSOR_FEATURES - 2);
            const double sd = PRIOR_RELATIVE_SD * prior->coefficients[s][f] + PRIOR_MIN_SD +
                              is_slow * PRIOR_SLOW_SD * kw_get_degree_w(prior);
            kw_normal_add_row(normal, row, 0, pow(BLOCK_SD_W / sd, 2));
        }
    }
    kw_normal_add_row(normal, (double[SHARED_COUNT]){[WAKE] = 1 / UNIT_SCALE_W}, prior->wake_weight,
                      pow(BLOCK_SD_W / PRIOR_UNIT_SD, 2));
    for (int u = 0; filter->uses_units && prior->uses_units &&
                    prior->uses_memory == filter->uses_memory && u < KW_REMOTE_UNIT_COUNT;
         u++) {
        double row[SHARED_COUNT] = {};
        row[FIRST_UNIT + u] = 1 / UNIT_SCALE_W;
        kw_normal_add_row(normal, row, prior->unit_weights[u], pow(BLOCK_SD_W / PRIOR_UNIT_SD, 2));
    }
}

static int compare_doubles(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Returns the number of blocks. */
static guint find_power_range(const GPtrArray *block_lists, kw_thermal_filter *filter)
{
    g_autoptr(GArray) powers_w = g_array_new(FALSE, FALSE, sizeof(double));
    for (guint s = 0; s < block_lists->len; s++) {
        const GArray *blocks = block_lists->pdata[s];
        for (guint b = 0; b < blocks->len; b++)
            g_array_append_val(powers_w, g_array_index(blocks, block, b).power_w);
    }
    g_array_sort(powers_w, compare_doubles);
    const guint outlier_count = (guint)(RANGE_QUANTILE * powers_w->len);
    if (powers_w->len) {
        filter->idle_w = g_array_index(powers_w, double, outlier_count);
        filter->max_w = g_array_index(powers_w, double, powers_w->len - 1 - outlier_count);
    }
    return powers_w->len;
}

/* Sums over all blocks: of squares, of the products of residuals at two lags, and of the squared
 * power above idle. The last three are of the power that the sensors see: its sum, its squared
 * deviation from each series' mean, and that deviation's product with the residual. */
typedef struct {
    double squares, adjacent_products, distant_products, load_squares;
    double seen_w, seen_squares, seen_products;
} residual_sums;

static double compute_seen_w(const block *mean, const double *x)
{
    double power_w = mean->power_w;
    for (int i = FIRST_UNIT; i < SHARED_COUNT; i++)
        power_w -= mean->factors[i] * x[i];
    return power_w;
}

/* Solves for the series' own unknowns in `x`, given the shared ones. */
static void add_residuals(const GArray *blocks, double idle_w, double *x,
                          kw_normal_equations *workspace, residual_sums *sums)
{
    build_series_equations(blocks, workspace);
    for (int k = SHARED_COUNT; k < UNKNOWN_COUNT && blocks->len; k++) {
        double rest = workspace->rhs[k];
        for (int j = 0; j < k; j++)
            rest -= workspace->gram[k][j] * x[j];
        x[k] = rest / workspace->gram[k][k];
    }
    g_autofree double *residuals_w = g_new(double, blocks->len);
    double mean_seen_w = 0;
    for (guint b = 0; b < blocks->len; b++)
        mean_seen_w += compute_seen_w(&g_array_index(blocks, block, b), x) / blocks->len;
    sums->seen_w += mean_seen_w * blocks->len;
    for (guint b = 0; b < blocks->len; b++) {
        const block *mean = &g_array_index(blocks, block, b);
        residuals_w[b] = -mean->power_w;
        for (int i = 0; i < UNKNOWN_COUNT; i++)
            residuals_w[b] += mean->factors[i] * x[i];
        sums->squares += residuals_w[b] * residuals_w[b];
        sums->adjacent_products += b ? residuals_w[b] * residuals_w[b - 1] : 0;
        sums->distant_products +=
            b >= DRIFT_LAG_BLOCKS ? residuals_w[b] * residuals_w[b - DRIFT_LAG_BLOCKS] : 0;
        sums->load_squares += pow(mean->power_w - idle_w, 2);
        const double deviation_w = compute_seen_w(mean, x) - mean_seen_w;
        sums->seen_squares += deviation_w * deviation_w;
        sums->seen_products += deviation_w * residuals_w[b];
    }
}

static void copy_solution(const double *x, kw_thermal_filter *filter)
{
    filter->offset_w = x[OFFSET];
    for (int s = 0; s < KW_SENSOR_COUNT; s++) {
        for (int f = 0; f < KW_SENSOR_FEATURES; f++)
            filter->coefficients[s][f] = x[FIRST_COEFFICIENT + s * KW_SENSOR_FEATURES + f];
        filter->offset_w -= CENTRE_C * filter->coefficients[s][0];
    }
    for (int u = 0; u < KW_REMOTE_UNIT_COUNT; u++)
        filter->unit_weights[u] = fmin(x[FIRST_UNIT + u] / UNIT_SCALE_W, 1);
    filter->wake_weight = fmin(x[WAKE] / UNIT_SCALE_W, KW_MAX_WAKE_WEIGHT);
}

/* The sensors' noise shrinks a regression towards the mean power, so it would overstate idle power
 * and understate every change. This restores a slope of 1 against the true power. */
static void remove_attenuation(const residual_sums *sums, double block_count, double *x)
{
    const double scale =
        CLAMP(1 / (1 + sums->seen_products / sums->seen_squares), 1, MAX_RESTORED_SCALE);
    for (int i = FIRST_COEFFICIENT; i < FIRST_UNIT; i++)
        x[i] *= scale;
    x[OFFSET] = scale * x[OFFSET] + (1 - scale) * sums->seen_w / block_count;
}

/* Series i is left out if i % fold_count is `fold`. */
static bool fit_fold(const GPtrArray *all_lists, size_t fold, size_t fold_count,
                     const kw_thermal_filter *prior, kw_thermal_filter *filter, kw_error *err)
{
    g_autoptr(GPtrArray) block_lists = g_ptr_array_new();
    for (guint s = 0; s < all_lists->len; s++)
        if (s % fold_count != fold)
            g_ptr_array_add(block_lists, all_lists->pdata[s]);
    const double block_count = find_power_range(block_lists, filter),
                 range_w = filter->max_w - filter->idle_w;
    if (block_count < MIN_BLOCK_COUNT || range_w < MIN_POWER_RANGE_FRACTION * filter->max_w)
        return kw_fail(err,
                       "a thermal fit needs %.0f s of temperatures and power, with both idle time "
                       "and load",
                       MIN_BLOCK_COUNT * BLOCK_S);
    g_autofree kw_normal_equations *normal = g_new0(kw_normal_equations, 1),
                                   *addend = g_new(kw_normal_equations, 1);
    normal->size = SHARED_COUNT;
    normal->gram[PRIOR_SCALE][PRIOR_SCALE] = !prior;
    for (guint s = 0; s < block_lists->len; s++) {
        build_series_equations(block_lists->pdata[s], addend);
        for (int i = 0; i < SHARED_COUNT; i++) {
            normal->rhs[i] += addend->rhs[i];
            for (int j = 0; j <= i; j++)
                normal->gram[i][j] += addend->gram[i][j];
        }
    }
    if (prior)
        add_prior(prior, filter, normal);
    double x[KW_MAX_UNKNOWNS] = {};
    const bool is_solved = kw_solve_nnls(normal, 1, x);
    residual_sums sums = {};
    for (guint s = 0; s < block_lists->len; s++)
        add_residuals(block_lists->pdata[s], filter->idle_w, x, addend, &sums);
    remove_attenuation(&sums, block_count, x);
    copy_solution(x, filter);
    filter->noise_w =
        fmax(MIN_NOISE_W, sqrt((sums.squares - sums.adjacent_products) / block_count));
    filter->hot_spot_fraction =
        fmax(MIN_HOT_SPOT_FRACTION,
             sqrt((sums.adjacent_products - fmax(0, sums.distant_products)) / sums.load_squares));
    filter->log_half_width = DEFAULT_LOG_HALF_WIDTH;
    const double rms_w = sqrt(sums.squares / block_count);
    return (is_solved && rms_w < MAX_RESIDUAL_FRACTION * range_w && kw_get_degree_w(filter) > 0) ||
           kw_fail(err,
                   "the temperatures do not follow the power (the error is %.0f W, in a range of "
                   "%.0f W); check the sensors",
                   rms_w, range_w);
}

static GPtrArray *build_block_lists(const kw_thermal_series *series, size_t series_count,
                                    const kw_thermal_filter *filter)
{
    GPtrArray *block_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    for (size_t s = 0; s < series_count; s++)
        g_ptr_array_add(block_lists, build_blocks(&series[s], filter));
    return block_lists;
}

bool kw_fit_thermal_filter(const kw_thermal_series *series, size_t series_count,
                           const kw_thermal_filter *prior, kw_thermal_filter *filter, kw_error *err)
{
    g_autoptr(GPtrArray) block_lists = build_block_lists(series, series_count, filter);
    return fit_fold(block_lists, 1, 1, prior, filter, err);
}

static double compute_mean_power_w(const kw_thermal_series *series)
{
    double sum_w = 0, known_count = 0;
    for (size_t p = 0; p < series->period_count; p++) {
        sum_w += isnan(series->power_w[p]) ? 0 : series->power_w[p];
        known_count += !isnan(series->power_w[p]);
    }
    return sum_w / known_count;
}

void kw_cross_validate_thermal_filter(const kw_thermal_series *series, size_t series_count,
                                      kw_thermal_filter *filter, double *errors)
{
    g_autoptr(GPtrArray) block_lists = build_block_lists(series, series_count, filter);
    const size_t fold_count = MIN(series_count, MAX_FOLD_COUNT);
    double squares = 0, error_count = 0;
    for (size_t fold = 0; fold < fold_count; fold++) {
        kw_thermal_filter fitted = *filter;
        const bool is_fitted =
            fit_fold(block_lists, fold, fold_count, nullptr, &fitted, &(kw_error){});
        for (size_t s = fold; s < series_count; s += fold_count) {
            const kw_thermal_estimate estimate = kw_estimate_log_power(
                &fitted, series[s].features, series[s].period_count, series[s].period_s);
            errors[s] = is_fitted ? estimate.power_w / compute_mean_power_w(&series[s]) - 1 : NAN;
            squares += isnan(errors[s]) ? 0 : errors[s] * errors[s];
            error_count += !isnan(errors[s]);
        }
    }
    if (error_count > 1)
        filter->log_half_width =
            gsl_cdf_tdist_Pinv(0.95, error_count) * sqrt(squares / error_count);
}
