#include "models/training/fit_clock_residuals.h"

#include "models/power/rates.h"

#include <glib.h>

constexpr int MIN_ROWS_PER_WORKLOAD = 3;
constexpr int MIN_ROWS_PER_PAIR = 8;
constexpr double MIN_ERROR_REDUCTION = 0.15;

/* Appends the log error of each uncapped row of one workload, less the mean of those errors. */
static void append_workload_residuals(const kw_model *model, const kw_training_row *rows,
                                      size_t row_count, GArray *residuals)
{
    const guint first_index = residuals->len;
    double sum = 0;
    for (const kw_training_row *row = rows; row < rows + row_count; row++) {
        const kw_estimate estimate = kw_predict_row(model, row);
        const kw_clock_residual residual = {
            .core_mhz = round(row->metered.core_mhz),
            .mem_mhz = fmax(0, round(kw_resolve_clock_mhz(row->metered.mem_mhz, model->mem_mhz))),
            .log_factor = log(row->power_w * estimate.time_s / estimate.energy_j)};
        if (row->metered.is_capped || !(residual.core_mhz > 0) || !isfinite(residual.log_factor))
            continue;
        g_array_append_val(residuals, residual);
        sum += residual.log_factor;
    }
    const guint count = residuals->len - first_index;
    if (count < MIN_ROWS_PER_WORKLOAD)
        g_array_set_size(residuals, first_index);
    for (guint i = first_index; i < residuals->len; i++)
        g_array_index(residuals, kw_clock_residual, i).log_factor -= sum / count;
}

static int compare_clocks(const void *left_pointer, const void *right_pointer)
{
    const kw_clock_residual *left = left_pointer, *right = right_pointer;
    const double difference = left->mem_mhz != right->mem_mhz ? left->mem_mhz - right->mem_mhz
                                                              : left->core_mhz - right->core_mhz;
    return (difference > 0) - (difference < 0);
}

void kw_fit_clock_residuals(kw_model *model, const kw_training_row *rows, size_t row_count)
{
    model->clock_residual_count = 0;
    g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(kw_clock_residual));
    for (size_t first_row = 0, end_row; first_row < row_count; first_row = end_row) {
        end_row = kw_find_workload_end(rows, row_count, first_row);
        if (rows[first_row].is_target && end_row - first_row >= MIN_ROWS_PER_WORKLOAD)
            append_workload_residuals(model, rows + first_row, end_row - first_row, array);
    }
    g_array_sort(array, compare_clocks);
    const kw_clock_residual *residuals = (const void *)array->data;
    size_t pair_count = 0;
    double uncorrected_error = 0, held_out_error = 0;
    for (guint first = 0, end = 0; first < array->len; first = end) {
        double sum = 0;
        while (end < array->len && compare_clocks(&residuals[first], &residuals[end]) == 0)
            sum += residuals[end++].log_factor;
        const guint count = end - first;
        if (count < MIN_ROWS_PER_PAIR)
            continue;
        if (pair_count == KW_MAX_CLOCK_RESIDUALS)
            return;
        model->clock_residuals[pair_count] = residuals[first];
        model->clock_residuals[pair_count++].log_factor =
            CLAMP(sum / count, -KW_MAX_LOG_RESIDUAL, KW_MAX_LOG_RESIDUAL);
        for (guint i = first; i < end; i++) {
            const double log_factor = residuals[i].log_factor;
            uncorrected_error += fabs(log_factor);
            held_out_error += fabs(log_factor - (sum - log_factor) / (count - 1));
        }
    }
    if (held_out_error < (1 - MIN_ERROR_REDUCTION) * uncorrected_error)
        model->clock_residual_count = pair_count;
}
