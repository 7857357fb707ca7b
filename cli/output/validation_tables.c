#include "cli/output/validation_tables.h"

#include <math.h>

static kw_table open_table(const kw_invocation *invocation, const char *columns)
{
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_columns(&table, columns);
    kw_table_add_column(&table, "shares_calibration");
    table.significant_digits = 3;
    return table;
}

/* Summarises the rows for which kw_shares_calibration returns `shares_calibration`. */
static void add_summary(kw_table *table, const kw_training_set *set, const kw_test_result *outcomes,
                        bool shares_calibration)
{
    g_autofree kw_test_result *selected = g_new(kw_test_result, set->rows->len + 1);
    size_t selected_count = 0;
    for (guint r = 0; r < set->rows->len; r++)
        if (kw_shares_calibration(set, r) == shares_calibration)
            selected[selected_count++] = outcomes[r];
    const kw_accuracy accuracy = kw_compute_accuracy(selected, selected_count);
    if (accuracy.row_count)
        kw_table_add_cells(
            table,
            KW_VALUES(KW_TEXT(set->model.device), KW_TEXT(set->model.counter_source),
                      KW_TEXT(set->model.scope), KW_INT(accuracy.row_count),
                      KW_REAL(100 * accuracy.mean_error), KW_REAL(100 * accuracy.p90_error),
                      KW_REAL(100 * accuracy.bias), KW_REAL(100 * accuracy.coverage),
                      KW_REAL(100 * accuracy.half_width),
                      KW_REAL(100 * accuracy.constant_guess_error),
                      KW_REAL(100 * accuracy.time_error), KW_REAL(100 * accuracy.energy_error),
                      KW_REAL(100 * accuracy.energy_coverage), KW_INT(shares_calibration)));
}

void kw_print_validation_summary(const kw_invocation *invocation, const kw_validation *validation)
{
    kw_table table = open_table(
        invocation, "device counter_source scope rows error_percent p90_percent bias_percent "
                    "coverage_percent half_width_percent constant_guess_percent "
                    "time_error_percent energy_error_percent energy_coverage_percent");
    for (guint i = 0; i < validation->sets->len; i++) {
        add_summary(&table, validation->sets->pdata[i], validation->outcomes->pdata[i], false);
        add_summary(&table, validation->sets->pdata[i], validation->outcomes->pdata[i], true);
    }
    kw_table_close(&table);
}

static void add_outcomes(kw_table *table, const kw_training_set *set,
                         const kw_test_result *outcomes)
{
    for (guint r = 0; r < set->rows->len; r++) {
        const kw_test_result *outcome = &outcomes[r];
        const kw_model_input *metered = &g_array_index(set->rows, kw_training_row, r).metered;
        if (!isnan(outcome->predicted_w))
            kw_table_add_cells(
                table, KW_VALUES(KW_TEXT(set->model.device),
                                 KW_TEXT(g_array_index(set->origins, kw_row_origin, r).workload),
                                 KW_REAL(metered->core_mhz), KW_REAL(metered->mem_mhz),
                                 KW_REAL(outcome->measured_w), KW_REAL(outcome->predicted_w),
                                 KW_REAL(outcome->power_lo_w), KW_REAL(outcome->power_hi_w),
                                 KW_REAL(100 * (outcome->predicted_w / outcome->measured_w - 1)),
                                 KW_REAL(outcome->measured_s),
                                 KW_REAL(isnan(outcome->measured_s) ? NAN : outcome->predicted_s),
                                 KW_TEXT(set->model.counter_source),
                                 KW_INT(kw_shares_calibration(set, r))));
    }
}

void kw_print_validated_rows(const kw_invocation *invocation, const kw_validation *validation)
{
    kw_table table =
        open_table(invocation, "device workload core_mhz mem_mhz measured_w power_w power_lo_w "
                               "power_hi_w error_percent measured_s time_s counter_source");
    for (guint i = 0; i < validation->sets->len; i++)
        add_outcomes(&table, validation->sets->pdata[i], validation->outcomes->pdata[i]);
    kw_table_close(&table);
}
