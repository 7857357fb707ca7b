#include "app/compare/prediction_error.h"

#include <math.h>

/* The fraction of a prediction's error that never cancels in a difference: at equal event counts,
 * power still depends on the data values. */
constexpr double INDEPENDENT_ERROR_FRACTION = 0.2;

static const kw_model *intern_model(GHashTable *models, const kw_model *model)
{
    g_autofree char *key = g_strconcat(model->device, "\n", model->counter_source, nullptr);
    if (!g_hash_table_contains(models, key))
        g_hash_table_insert(models, g_strdup(key), g_memdup2(model, sizeof *model));
    return g_hash_table_lookup(models, key);
}

void kw_predicted_energy_add(kw_predicted_energy *sum, const kw_predicted_energy *addend,
                             double weight)
{
    if (addend->estimate.time_s == 0)
        return;
    sum->model = sum->estimate.time_s == 0 || sum->model == addend->model ? addend->model : nullptr;
    kw_estimate_add_scaled(&sum->estimate, &addend->estimate, weight);
    sum->half_width_j += weight * addend->half_width_j;
}

void kw_add_predicted_energy(GHashTable *models, kw_predicted_energy *sum, const kw_prediction *row,
                             double weight)
{
    const kw_model *model = intern_model(models, &row->input->gpu->model);
    const kw_predicted_energy addend = {
        .model = model,
        .estimate = row->estimate,
        .half_width_j =
            kw_compute_half_width_j(model, &row->estimate, row->item.attribution_uncertainty)};
    kw_predicted_energy_add(sum, &addend, weight);
}

/* Returns the attribution's contribution to half_width_j, which is independent between runs. */
static double compute_attribution_half_width_j(const kw_predicted_energy *energy)
{
    const double model_j = kw_compute_half_width_j(energy->model, &energy->estimate, 0);
    return sqrt(fmax(0, energy->half_width_j * energy->half_width_j - model_j * model_j));
}

/* With one model, a coefficient's error applies only to the difference of `a` and `b` in its term.
 */
double kw_compute_difference_half_width_j(const kw_predicted_energy *a,
                                          const kw_predicted_energy *b, double scale)
{
    const double independent_j = hypot(a->half_width_j, scale * b->half_width_j);
    if (!a->model || a->model != b->model)
        return independent_j;
    kw_estimate difference = a->estimate;
    kw_estimate_add_scaled(&difference, &b->estimate, -scale);
    difference.time_s = 1;
    difference.extrapolated_j = fabs(difference.extrapolated_j);
    const double model_j = kw_compute_half_width_j(a->model, &difference, 0),
                 attribution_j = hypot(compute_attribution_half_width_j(a),
                                       scale * compute_attribution_half_width_j(b));
    return fmin(independent_j,
                hypot(hypot(model_j, attribution_j), INDEPENDENT_ERROR_FRACTION * a->half_width_j));
}
