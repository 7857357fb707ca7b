#include "models/training/training_rows.h"

constexpr int MIN_TARGET_WORKLOADS = 8;

bool kw_row_changes_clocks(const kw_training_row *row)
{
    return !row->metered.is_capped &&
           (row->profiled.core_mhz != row->metered.core_mhz ||
            row->profiled.mem_mhz != row->metered.mem_mhz) &&
           kw_compute_clock_distance(&row->profiled, &row->metered) > KW_CLOCK_TOLERANCE;
}

size_t kw_find_workload_end(const kw_training_row *rows, size_t row_count, size_t first_row)
{
    size_t end_row = first_row;
    while (end_row < row_count && rows[end_row].workload == rows[first_row].workload)
        end_row++;
    return end_row;
}

size_t kw_count_workloads(const kw_training_row *rows, size_t row_count)
{
    size_t workload_count = 0;
    for (size_t r = 0; r < row_count; r = kw_find_workload_end(rows, row_count, r))
        workload_count++;
    return workload_count;
}

size_t kw_count_targets(const kw_training_row *rows, size_t row_count)
{
    size_t target_count = 0;
    for (size_t r = 0; r < row_count; r = kw_find_workload_end(rows, row_count, r))
        target_count += rows[r].is_target;
    return target_count;
}

bool kw_separates_micro(const kw_training_row *rows, size_t row_count)
{
    const size_t target_count = kw_count_targets(rows, row_count);
    return target_count >= MIN_TARGET_WORKLOADS &&
           target_count < kw_count_workloads(rows, row_count);
}

kw_estimate kw_predict_row(const kw_model *model, const kw_training_row *row)
{
    kw_estimate estimate;
    if (kw_row_changes_clocks(row))
        kw_predict_at_clocks(model, &row->profiled, 1,
                             (kw_clocks){row->metered.core_mhz, row->metered.mem_mhz}, row->limit_w,
                             &estimate);
    else
        kw_predict_energy(model, &row->profiled, 1, row->limit_w, &estimate);
    return estimate;
}

kw_test_result kw_evaluate_row(const kw_model *model, const kw_training_row *row)
{
    const kw_estimate estimate = kw_predict_row(model, row);
    const kw_bounded_estimate bounded = kw_bound_estimate(model, &estimate, 0);
    return (kw_test_result){.measured_w = row->power_w,
                            .predicted_w = bounded.power_w,
                            .half_width_w = bounded.power_hi_w - bounded.power_w,
                            .constant_guess_w = model->mean_power_w,
                            .measured_s = row->is_timed ? row->metered.time_s : NAN,
                            .predicted_s = bounded.time_s,
                            .half_width_j = bounded.energy_hi_j - bounded.energy_j,
                            .power_lo_w = bounded.power_lo_w,
                            .power_hi_w = bounded.power_hi_w};
}
