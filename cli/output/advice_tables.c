#include "cli/output/advice_tables.h"

#include "cli/output/item_columns.h"

#include <math.h>

constexpr int FRONT_POINT_COUNT = 10; /* the approximate number of Pareto points printed */

/* Returns the nvidia-smi command that sets the clocks or the power limit of `best`. */
static char *format_advice(const kw_prediction_input *input, const kw_clock_candidate *current,
                           const kw_clock_candidate *best)
{
    if (best == current)
        return g_strdup(isnan(current->energy_j) ? "cannot be predicted" : "change nothing");
    /* The UUID comes from a file and the command is pasted into a shell, so validate it. */
    const char *uuid = input->gpu->uuid;
    const bool is_safe = uuid && !uuid[strspn(uuid, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-")];
    g_autofree char *tool =
        g_strconcat("nvidia-smi", is_safe ? " -i " : "", is_safe ? uuid : "", nullptr);
    if (best->limit_w > 0)
        return g_strdup_printf("%s -pl %.0f", tool, best->limit_w);
    GString *line = g_string_new("");
    g_string_printf(line, "%s -lgc %.0f,%.0f", tool, best->clocks.core_mhz, best->clocks.core_mhz);
    if (fabs(best->clocks.mem_mhz - current->clocks.mem_mhz) >= 1)
        g_string_append_printf(line, " && %s -lmc %.0f,%.0f", tool, best->clocks.mem_mhz,
                               best->clocks.mem_mhz);
    return g_string_free(line, FALSE);
}

/* Adding 0 turns a rounded -0 into 0. */
static void add_percentage(kw_table *table, double fraction, double half_width)
{
    const double percent = 100 * fraction, margin = 100 * half_width;
    kw_table_add_cells(
        table,
        table->format == KW_FORMAT_TABLE
            ? KW_VALUES(KW_REAL(round(10 * percent) / 10 + 0), KW_REAL(round(10 * margin) / 10))
            : KW_VALUES(KW_REAL(percent), KW_REAL(percent - margin), KW_REAL(percent + margin)));
}

static void add_change(kw_table *table, const kw_clock_candidate *current,
                       const kw_clock_candidate *candidate, kw_objective objective)
{
    const kw_relative_change change = kw_compute_relative_change(current, candidate, objective);
    kw_table_add_cells(table, KW_VALUES(KW_REAL(round(candidate->clocks.core_mhz)),
                                        KW_REAL(round(candidate->clocks.mem_mhz))));
    add_percentage(table, change.saving, change.saving_half_width);
    add_percentage(table, change.slowdown, change.slowdown_half_width);
}

static void add_change_columns(kw_table *table)
{
    kw_table_add_columns(table, "core_mhz mem_mhz");
    kw_table_add_columns(
        table, table->format == KW_FORMAT_TABLE
                   ? "saving_% +- slowdown_% +-"
                   : "energy_saving_percent energy_saving_lo_percent energy_saving_hi_percent "
                     "slowdown_percent slowdown_lo_percent slowdown_hi_percent");
}

typedef struct {
    kw_table table;
    kw_objective objective;
    kw_grouping grouping;
    GHashTable *short_names; /* NULL unless the rows are kernels in an aligned table */
} advice_printer;

static const kw_clock_candidate *choose_best(const kw_clock_predictions *predictions,
                                             kw_objective objective)
{
    return kw_choose_best_candidate(predictions->candidates, predictions->candidates + 1,
                                    predictions->pair_count, objective,
                                    predictions->input->gpu->model.timing.median_error_fraction);
}

static void add_limit_columns(kw_table *table)
{
    kw_table_add_columns(
        table,
        table->format == KW_FORMAT_TABLE
            ? "workload power_limit_w saving_% +- slowdown_% +- advice"
            : "power_limit_w limit_saving_percent limit_saving_lo_percent limit_saving_hi_percent "
              "limit_slowdown_percent limit_slowdown_lo_percent limit_slowdown_hi_percent "
              "limit_advice");
}

static void add_best_limit(kw_table *table, const kw_prediction_input *input,
                           kw_objective objective)
{
    const kw_clock_predictions predictions = kw_predict_power_limits(input);
    const kw_clock_candidate *current = predictions.candidates,
                             *best = choose_best(&predictions, objective);
    const kw_relative_change change = kw_compute_relative_change(current, best, objective);
    g_autofree char *advice = format_advice(input, current, best);
    kw_table_add_cell(table, KW_REAL(best == current ? input->limit_w : best->limit_w));
    add_percentage(table, change.saving, change.saving_half_width);
    add_percentage(table, change.slowdown, change.slowdown_half_width);
    kw_table_add_cell(table, KW_TEXT(advice));
    g_free(predictions.candidates);
}

static void print_best_limits(const kw_invocation *invocation, const kw_prediction_inputs *inputs,
                              kw_objective objective)
{
    kw_print_caption(invocation, "%s", "");
    kw_print_caption(invocation, "With a power limit instead of locked clocks:");
    kw_table table = kw_table_open(invocation->out, invocation->format);
    table.disables_truncation = true;
    add_limit_columns(&table);
    for (guint i = 0; i < inputs->entries->len; i++) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        kw_table_add_cell(&table, KW_TEXT(input->name));
        add_best_limit(&table, input, objective);
    }
    kw_table_close(&table);
}

/* Adds the columns after the row's name. */
static void add_best_clocks(advice_printer *printer, const kw_clock_predictions *predictions,
                            const kw_prediction_item *kernel)
{
    const kw_prediction_input *input = predictions->input;
    const kw_clock_candidate *current = predictions->candidates,
                             *best = choose_best(predictions, printer->objective);
    /* A kernel's row gets no command, since clocks are set for the whole GPU. */
    g_autofree char *advice =
        kernel && best != current ? nullptr : format_advice(input, current, best);
    add_change(&printer->table, current, best, printer->objective);
    kw_table_add_cell(&printer->table, KW_TEXT(advice));
}

static void add_kernel_row(void *context, const kw_prediction_item *item,
                           const kw_clock_predictions *predictions)
{
    advice_printer *printer = context;
    if (strcmp(item->kind, "kernel") != 0 && printer->grouping != KW_GROUP_BY_RANGE)
        return;
    if (printer->table.format != KW_FORMAT_TABLE)
        kw_table_add_cell(&printer->table, KW_TEXT(predictions->input->name));
    kw_table_add_cell(&printer->table,
                      KW_TEXT(printer->short_names
                                  ? g_hash_table_lookup(printer->short_names, item->kernel)
                                  : item->kernel));
    kw_add_shape_cells(&printer->table, printer->grouping, item);
    add_best_clocks(printer, predictions, item);
}

static int compare_times(const void *left, const void *right)
{
    const kw_clock_candidate *a = *(const kw_clock_candidate *const *)left,
                             *b = *(const kw_clock_candidate *const *)right;
    return (a->time_s > b->time_s) - (a->time_s < b->time_s);
}

static void print_pareto_front(const kw_invocation *invocation,
                               const kw_clock_predictions *predictions, kw_objective objective)
{
    kw_clock_candidate *current = predictions->candidates;
    g_autoptr(GPtrArray) front = g_ptr_array_new();
    for (kw_clock_candidate *candidate = current + 1;
         candidate <= current + predictions->pair_count; candidate++)
        if (kw_is_pareto_optimal(candidate, current + 1, predictions->pair_count, objective))
            g_ptr_array_add(front, candidate);
    g_ptr_array_sort(front, compare_times);
    kw_print_caption(invocation, "%s", "");
    kw_print_caption(invocation, "The time-energy Pareto front of %s:", predictions->input->name);
    kw_table table = kw_table_open(invocation->out, invocation->format);
    add_change_columns(&table);
    for (guint i = 0; i < front->len; i++)
        if (i % (front->len / FRONT_POINT_COUNT + 1) == 0 || i + 1 == front->len)
            add_change(&table, current, front->pdata[i], objective);
    kw_table_close(&table);
}

void kw_print_advice(const kw_invocation *invocation, const kw_prediction_inputs *inputs,
                     kw_objective objective, bool by_item, kw_grouping grouping)
{
    const bool is_aligned = invocation->format == KW_FORMAT_TABLE;
    const bool is_by_range = grouping == KW_GROUP_BY_RANGE;
    g_autoptr(GHashTable) short_names =
        is_aligned && by_item && !is_by_range ? kw_shorten_input_names(inputs) : nullptr;
    advice_printer printer = {kw_table_open(invocation->out, invocation->format), objective,
                              grouping, short_names};
    printer.table.disables_truncation = true;
    kw_table_add_columns(&printer.table, by_item && is_aligned ? "" : "workload");
    kw_table_add_columns(&printer.table, !by_item ? "" : is_by_range ? "range" : "kernel");
    kw_add_shape_columns(&printer.table, grouping);
    add_change_columns(&printer.table);
    kw_table_add_column(&printer.table, "advice");
    const bool has_limits = !by_item && !inputs->selected_data;
    if (has_limits && !is_aligned)
        add_limit_columns(&printer.table);
    kw_clock_predictions predictions = {};
    for (guint i = 0; i < inputs->entries->len; i++) {
        const kw_prediction_input *input = &g_array_index(inputs->entries, kw_prediction_input, i);
        if (by_item) {
            kw_predict_item_clock_pairs(input, add_kernel_row, &printer);
            continue;
        }
        g_free(predictions.candidates);
        predictions = kw_predict_clock_pairs(input);
        kw_table_add_cell(&printer.table, KW_TEXT(input->name));
        add_best_clocks(&printer, &predictions, nullptr);
        if (has_limits && !is_aligned)
            add_best_limit(&printer.table, input, objective);
    }
    kw_table_close(&printer.table);
    if (has_limits && is_aligned)
        print_best_limits(invocation, inputs, objective);
    if (is_aligned && inputs->entries->len == 1 && !by_item)
        print_pareto_front(invocation, &predictions, objective);
    g_free(predictions.candidates);
}
