/* Two workloads with the same counts differ in power only through their data. That difference is
 * regressed on the units' power, with a prior that one factor scales all default dependences. */
#include "models/training/data_variation.h"

#include "common/counter_source.h"
#include "models/numeric/nnls.h"

#include <glib.h>
#include <math.h>

constexpr size_t MAX_ROW_COUNT = 256; /* the search for pairs is quadratic */
constexpr int MIN_PAIR_COUNT = 8;
constexpr double MAX_PAIR_DISTANCE = 0.04; /* over all terms, as a fraction of the dynamic power */
constexpr double MIN_DYNAMIC_FRACTION = 0.3;
/* The deviations of a pair's difference, as a fraction of its dynamic power, and of a unit from the
 * common factor. The first is large because distributions differ in how much they save. */
constexpr double PAIR_SD = 0.1;
constexpr double UNIT_SD = 0.08;
constexpr double MIN_VARIATION = 0.02;

typedef struct {
    double term_w[KW_MAX_TERMS], dynamic_w, measured_w;
} row_power;

static GArray *predict_micro_rows(const kw_model *model, const kw_training_row *rows,
                                  size_t row_count)
{
    GArray *powers = g_array_new(FALSE, FALSE, sizeof(row_power));
    for (size_t r = 0; r < row_count && powers->len < MAX_ROW_COUNT; r++) {
        if (!rows[r].is_micro || rows[r].metered.is_capped || kw_row_changes_clocks(&rows[r]) ||
            (r && rows[r - 1].workload == rows[r].workload))
            continue;
        kw_estimate estimate;
        kw_predict_energy(model, &rows[r].metered, 1, NAN, &estimate);
        row_power power = {.dynamic_w = kw_get_dynamic_energy_j(model, &estimate) / estimate.time_s,
                           .measured_w = rows[r].power_w};
        for (size_t t = 0; t < model->term_count; t++)
            power.term_w[t] = estimate.term_j[t] / estimate.time_s;
        if (power.dynamic_w > MIN_DYNAMIC_FRACTION * power.measured_w)
            g_array_append_val(powers, power);
    }
    return powers;
}

static bool have_same_counts(const kw_model *model, const row_power *a, const row_power *b)
{
    double remaining_w = MAX_PAIR_DISTANCE * a->dynamic_w;
    for (size_t t = 0; t < model->term_count && remaining_w > 0; t++)
        remaining_w -= fabs(a->term_w[t] - b->term_w[t]);
    return remaining_w > 0;
}

void kw_fit_data_variation(kw_model *model, const kw_training_row *rows, size_t row_count)
{
    if (kw_is_coarse(model->counter_source)) /* unlike workloads have the same counts there */
        return;
    /* The unknowns are a factor for each unit, and then the common one. */
    const char *units[KW_MAX_TERMS];
    const size_t unit_count = kw_list_units(model, units);
    size_t unit_indices[KW_MAX_TERMS] = {};
    double dependences[KW_MAX_TERMS];
    for (size_t t = 0; t < model->term_count; t++) {
        while (strcmp(units[unit_indices[t]], model->terms[t].unit) != 0)
            unit_indices[t]++;
        dependences[t] = kw_get_default_data_dependence(model, &model->terms[t]);
    }
    g_autofree kw_normal_equations *normal = g_new0(kw_normal_equations, 1);
    normal->size = unit_count + 1;
    g_autoptr(GArray) powers = predict_micro_rows(model, rows, row_count);
    int pair_count = 0;
    for (guint i = 0; i < powers->len; i++) {
        for (guint j = 0; j < i; j++) {
            const row_power *a = &g_array_index(powers, row_power, i),
                            *b = &g_array_index(powers, row_power, j);
            if (!have_same_counts(model, a, b))
                continue;
            double factors[KW_MAX_UNKNOWNS] = {};
            for (size_t t = 0; t < model->term_count; t++)
                factors[unit_indices[t]] += dependences[t] * a->term_w[t];
            kw_normal_add_row(normal, factors, fabs(a->measured_w - b->measured_w),
                              pow(PAIR_SD * a->dynamic_w, -2));
            pair_count++;
        }
    }
    for (size_t u = 0; u < unit_count; u++) {
        double factors[KW_MAX_UNKNOWNS] = {};
        factors[u] = 1;
        factors[unit_count] = -1;
        kw_normal_add_row(normal, factors, 0, pow(UNIT_SD, -2));
    }
    double x[KW_MAX_UNKNOWNS] = {};
    if (pair_count < MIN_PAIR_COUNT || !kw_solve_nnls(normal, 0, x))
        return;
    for (size_t t = 0; t < model->term_count; t++)
        model->terms[t].data_variation =
            dependences[t] * CLAMP(x[unit_indices[t]], MIN_VARIATION, 1);
}
