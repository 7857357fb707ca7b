#include "cli/output/training_tables.h"

#include "app/log_training.h"
#include "models/power/model_file.h"
#include "models/training/cross_validation.h"

#include <math.h>

static void add_terms(kw_table *table, const kw_trained_model *trained)
{
    const kw_model *model = &trained->set->model;
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        const double scale = kw_term_get_display_scale(term);
        if (table->format != KW_FORMAT_TABLE)
            kw_table_add_cells(table,
                               KW_VALUES(KW_TEXT(model->device), KW_TEXT(model->counter_source),
                                         KW_TEXT(model->scope)));
        kw_table_add_cells(table, KW_VALUES(KW_TEXT(term->name), KW_REAL(scale * term->coefficient),
                                            KW_REAL(scale * term->coefficient_lo),
                                            KW_REAL(scale * term->coefficient_hi),
                                            KW_TEXT(kw_term_get_display_unit(term)),
                                            KW_REAL(trained->report.inflation[t])));
    }
}

static void print_fit_statistics(const kw_invocation *invocation, const kw_trained_model *trained)
{
    const kw_model *model = &trained->set->model;
    const kw_fit_report *report = &trained->report;
    const GArray *rows = trained->set->rows;
    const bool is_grouped =
        kw_uses_grouped_folds((const kw_training_row *)(void *)rows->data, nullptr, rows->len);
    kw_print_caption(invocation, "%s: %s counters, %s power, %u rows", model->device,
                     model->counter_source, model->scope, trained->set->rows->len);
    kw_print_caption(invocation, "R squared %.4f, RMSE %.1f W, condition number %.3g",
                     report->r_squared, report->rmse_w, report->condition);
    kw_print_caption(invocation,
                     "Error with each %s left out: %.1f%% mean, %.1f%% at the 90th percentile (a "
                     "constant guess: %.1f%%)",
                     is_grouped ? "group of workloads" : "workload",
                     100 * report->held_out.mean_error, 100 * report->held_out.p90_error,
                     100 * report->held_out.constant_guess_error);
}

static void print_sweep_fit(const kw_invocation *invocation, const kw_trained_model *trained)
{
    const kw_model *model = &trained->set->model;
    const kw_accuracy *held_out = &trained->report.held_out;
    kw_print_caption(invocation, "%s: a sweep without counters, %s power, %u rows", model->device,
                     model->scope, trained->set->rows->len);
    kw_print_caption(invocation,
                     "Error at other clocks with each workload left out, given its power at the "
                     "highest: %.1f%% mean, %.1f%% at the 90th percentile (a "
                     "constant guess: %.1f%%)",
                     100 * held_out->mean_error, 100 * held_out->p90_error,
                     100 * held_out->constant_guess_error);
    g_autoptr(GString) curve = g_string_new("");
    for (size_t i = 0; i <= KW_VOLTAGE_STEPS; i++)
        g_string_append_printf(curve, " %.3f", model->voltage_squared[i]);
    kw_print_caption(invocation, "Voltage squared at 0, 10, ... 100%% of %.0f MHz:%s",
                     model->core_mhz[1], curve->str);
    if (model->locked_clock_ratio > 1)
        kw_print_caption(invocation, "A locked clock gets the voltage of %.3f times that clock.",
                         model->locked_clock_ratio);
    kw_print_caption(invocation, "Models of this device that are trained in this database, or with "
                                 "--from, start from this curve.");
}

static void print_default_choice(const kw_invocation *invocation, const kw_trained_model *trained)
{
    static const char remedy[] = "To use it, write it with -o and pass that file to --model.";
    if (trained->best == KW_BEST_TRAINED)
        kw_print_caption(invocation,
                         "This model is now the default for its device and counter source.");
    else if (trained->best == KW_BEST_BUNDLED)
        kw_print_caption(
            invocation,
            "This model does not become the default: on the same rows, the bundled model's "
            "error is %.1f%% and this one's %.1f%%. %s",
            100 * trained->bundled_error, 100 * trained->trained_error, remedy);
    else
        kw_print_caption(invocation,
                         "This model does not become the default: a constant has a lower error. %s",
                         remedy);
}

static void print_log_model(const kw_invocation *invocation, const kw_log_model *trained)
{
    kw_print_caption(invocation, "%s: board power from the %s, %u logs", trained->model.device,
                     trained->filter.uses_memory ? "core and memory temperatures"
                                                 : "core temperature",
                     trained->series_count);
    if (trained->position_count)
        kw_print_caption(invocation,
                         "Each of %zu GPUs has coefficients of its own, by its name in the log.",
                         trained->position_count);
    if (!isnan(trained->mean_error))
        kw_print_caption(invocation,
                         "Error of the energy with each log left out: %.1f%% mean, %.1f%% worst",
                         100 * trained->mean_error, 100 * trained->max_error);
    kw_print_caption(invocation, "This model is now the default for that device's logs. It holds "
                                 "only for the same GPU, chassis and inlet temperature.");
}

void kw_print_trained_models(const kw_invocation *invocation, const kw_trained_models *result)
{
    const bool is_table_per_model = invocation->format == KW_FORMAT_TABLE;
    kw_table table;
    for (guint i = 0; i < result->log_models->len; i++)
        print_log_model(invocation, &g_array_index(result->log_models, kw_log_model, i));
    for (guint i = 0; i < result->models->len; i++) {
        const kw_trained_model *trained = &g_array_index(result->models, kw_trained_model, i);
        if (trained->set->is_sweep) {
            print_sweep_fit(invocation, trained);
        } else {
            print_fit_statistics(invocation, trained);
            print_default_choice(invocation, trained);
        }
        if (is_table_per_model || i == 0) {
            table = kw_table_open(invocation->out, invocation->format);
            kw_table_add_columns(&table, is_table_per_model ? "" : "device counter_source scope");
            kw_table_add_columns(&table, "term value value_lo value_hi unit variance_inflation");
        }
        add_terms(&table, trained);
        if (is_table_per_model || i + 1 == result->models->len)
            kw_table_close(&table);
    }
}
