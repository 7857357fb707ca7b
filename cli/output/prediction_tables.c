#include "cli/output/prediction_tables.h"

#include "cli/output/item_columns.h"

#include <math.h>

typedef struct {
    kw_table table;
    kw_prediction_view view;
    GPtrArray *units; /* the hardware units to print; empty without view.explain */
    bool shows_hits;
    double total_j;
    kw_grouping grouping;    /* KW_GROUP_BY_RANGE also if the rows are the totals of a range */
    GHashTable *short_names; /* for an aligned table of kernels */
} prediction_printer;

static GPtrArray *list_units(const GPtrArray *gpus)
{
    GPtrArray *units = g_ptr_array_new();
    for (guint c = 0; gpus && c < gpus->len; c++) {
        const char *names[KW_MAX_TERMS];
        const size_t name_count = kw_list_units(&((kw_modelled_gpu *)gpus->pdata[c])->model, names);
        for (size_t u = 0; u < name_count; u++)
            if (!g_ptr_array_find_with_equal_func(units, names[u], g_str_equal, nullptr))
                g_ptr_array_add(units, (void *)names[u]);
    }
    return units;
}

/* `plain_columns` replaces the columns of the hardware units when view.explain is off. */
static void open_table(prediction_printer *printer, const kw_invocation *invocation,
                       const char *columns, const char *plain_columns)
{
    printer->table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_column(&printer->table,
                        printer->view.by_workload && printer->grouping != KW_GROUP_BY_RANGE
                            ? "workload"
                            : kw_get_name_column(printer->grouping));
    kw_add_shape_columns(&printer->table, printer->grouping);
    kw_table_add_columns(&printer->table, columns);
    if (invocation->format != KW_FORMAT_TABLE)
        kw_table_add_columns(&printer->table,
                             printer->view.shows_clocks ? "time_lo_s time_hi_s" : "");
    else if (printer->view.shows_time_interval)
        kw_table_add_column(&printer->table, "time_+-%");
    kw_add_derived_columns(&printer->table, printer->grouping);
    for (guint u = 0; u < printer->units->len; u++) {
        g_autofree char *name = g_strconcat(printer->units->pdata[u], "_j", nullptr);
        kw_table_add_column(&printer->table, name);
    }
    kw_table_add_columns(&printer->table, printer->view.explain ? "bound_by" : plain_columns);
    kw_table_add_columns(&printer->table, !printer->shows_hits ? ""
                                          : invocation->format == KW_FORMAT_TABLE
                                              ? "l1_hit_% l2_hit_%"
                                              : "l1_hit_percent l2_hit_percent");
}

static void add_explanation(prediction_printer *printer, const kw_prediction *row)
{
    const kw_model *model = &row->input->gpu->model;
    for (guint u = 0; u < printer->units->len; u++) {
        const double energy_j =
            row->quality && row->input->is_timed
                ? kw_get_unit_energy_j(model, &row->estimate, printer->units->pdata[u])
                : NAN;
        /* An aligned table rounds to the third significant digit of the row's energy. */
        const double step_j = pow(10, floor(log10(row->estimate.energy_j)) - 2);
        kw_table_add_cell(&printer->table, KW_REAL(printer->table.format == KW_FORMAT_TABLE
                                                       ? round(energy_j / step_j) * step_j
                                                       : energy_j));
    }
    const kw_term *busiest = kw_find_bottleneck_term(model, &row->estimate);
    const bool is_kernel = row->quality && (strcmp(row->item.kind, "kernel") == 0 ||
                                            (kw_is_by_label(printer->grouping) &&
                                             row->item.details && row->item.details->label_detail));
    kw_table_add_cell(&printer->table, KW_TEXT(!is_kernel ? nullptr
                                               : busiest  ? busiest->unit
                                                          : "latency"));
    for (int level = 1; printer->shows_hits && level <= 2; level++) {
        const double percent =
            is_kernel ? kw_compute_item_hit_percent(row->input, &row->item, level) : NAN;
        kw_table_add_cell(
            &printer->table,
            KW_REAL(printer->table.format == KW_FORMAT_TABLE ? round(percent) : percent));
    }
}

static kw_value get_launch_count_value(const kw_prediction *row)
{
    return row->item.launch_count ? KW_INT(row->item.launch_count) : KW_NULL;
}

static void print_all_columns(prediction_printer *printer, const kw_invocation *invocation,
                              const GArray *rows)
{
    open_table(printer, invocation,
               "kind quality gpu launches core_mhz mem_mhz time_s power_w power_lo_w power_hi_w "
               "energy_j energy_lo_j energy_hi_j scope",
               "");
    for (guint r = 0; r < rows->len; r++) {
        const kw_prediction *row = &g_array_index(rows, kw_prediction, r);
        const kw_bounded_estimate values = kw_bound_prediction(row);
        kw_table_add_cell(&printer->table, KW_TEXT(row->item.kernel));
        kw_add_shape_cells(&printer->table, printer->grouping, &row->item);
        kw_table_add_cells(
            &printer->table,
            KW_VALUES(
                KW_TEXT(row->item.kind), KW_TEXT(row->quality), KW_TEXT(row->input->gpu->uuid),
                get_launch_count_value(row), KW_REAL(row->core_mhz), KW_REAL(row->mem_mhz),
                KW_REAL(values.time_s), KW_REAL(values.power_w), KW_REAL(values.power_lo_w),
                KW_REAL(values.power_hi_w), KW_REAL(values.energy_j), KW_REAL(values.energy_lo_j),
                KW_REAL(values.energy_hi_j), KW_TEXT(row->input->gpu->model.scope)));
        if (printer->view.shows_clocks)
            kw_table_add_cells(&printer->table,
                               KW_VALUES(KW_REAL(values.time_lo_s), KW_REAL(values.time_hi_s)));
        kw_add_derived_cells(&printer->table, printer->grouping, &row->item, values.energy_j);
        if (printer->view.explain)
            add_explanation(printer, row);
    }
    kw_table_close(&printer->table);
}

static void add_summary_row(prediction_printer *printer, const char *label,
                            const kw_prediction *row)
{
    const kw_bounded_estimate values = kw_bound_prediction(row);
    const bool is_workload = printer->view.by_workload;
    const double half_width = row->input->is_timed ? values.energy_hi_j / values.energy_j - 1
                                                   : values.power_hi_w / values.power_w - 1;
    kw_table_add_cell(&printer->table, KW_TEXT(label));
    kw_add_shape_cells(&printer->table, printer->grouping, &row->item);
    kw_table_add_cells(&printer->table,
                       is_workload ? KW_VALUES(KW_REAL(row->core_mhz), KW_REAL(row->mem_mhz))
                                   : KW_VALUES(get_launch_count_value(row)));
    kw_table_add_cells(&printer->table,
                       KW_VALUES(KW_REAL(values.time_s), KW_REAL(values.power_w),
                                 KW_REAL(values.energy_j), KW_REAL(round(100 * half_width))));
    if (printer->view.shows_time_interval)
        kw_table_add_cell(&printer->table,
                          KW_REAL(round(100 * (values.time_hi_s / values.time_s - 1))));
    kw_add_derived_cells(&printer->table, printer->grouping, &row->item, values.energy_j);
    if (printer->view.explain) {
        add_explanation(printer, row);
        return;
    }
    if (!is_workload)
        kw_table_add_cell(&printer->table,
                          KW_REAL(round(1000 * values.energy_j / printer->total_j) / 10));
    kw_table_add_cell(
        &printer->table,
        KW_TEXT(!row->quality ? "not counted"
                : g_strv_contains((const char *[]){"resolved", "replayed", nullptr}, row->quality)
                    ? nullptr
                    : row->quality));
}

static void print_workloads(prediction_printer *printer, const kw_invocation *invocation,
                            const GArray *rows)
{
    open_table(printer, invocation, "core_mhz mem_mhz time_s power_w energy_j +-%", "note");
    printer->view.by_workload = true; /* a table's rows are workloads under either heading */
    for (guint r = 0; r < rows->len; r++)
        add_summary_row(printer, g_array_index(rows, kw_prediction, r).item.kernel,
                        &g_array_index(rows, kw_prediction, r));
    kw_table_close(&printer->table);
}

/* Prints the top kernels and copies, one row for the others, unattributed and idle time, and the
 * total. `rows` is sorted by compare_rows. */
static void print_gpu_summary(prediction_printer *printer, const kw_invocation *invocation,
                              const kw_prediction *rows, const kw_prediction *total)
{
    kw_print_range_caption(invocation, total);
    printer->total_j = total->estimate.energy_j;
    open_table(printer, invocation, "launches time_s power_w energy_j +-%", "share_% note");
    kw_prediction remainder = {.input = total->input, .item.kind = "rest"};
    const kw_prediction *row = rows, *end = rows + total->input->items->len;
    int remainder_count = 0;
    for (; row < end && row->item.kernel; row++) {
        if (!printer->view.top_count || row - rows < printer->view.top_count || !row->quality) {
            add_summary_row(printer,
                            printer->short_names
                                ? g_hash_table_lookup(printer->short_names, row->item.kernel)
                                : row->item.kernel,
                            row);
        } else {
            remainder_count++;
            remainder.item.launch_count += row->item.launch_count;
            kw_estimate_add(&remainder.estimate, &row->estimate);
        }
    }
    g_autofree char *label = g_strdup_printf("%d more", remainder_count);
    remainder.quality = kw_classify_quality(&remainder);
    if (remainder_count)
        add_summary_row(printer, label, &remainder);
    for (; row < end; row++)
        add_summary_row(printer, row->item.kind, row);
    add_summary_row(printer, "total", total);
    kw_table_close(&printer->table);
}

/* Orders named items by descending energy, then unattributed time, then idle time. */
static int compare_rows(const void *left, const void *right)
{
    const kw_prediction *a = left, *b = right;
    const double a_j = a->quality ? a->estimate.energy_j : -1,
                 b_j = b->quality ? b->estimate.energy_j : -1;
    const int idle = (strcmp(a->item.kind, "idle") == 0) - (strcmp(b->item.kind, "idle") == 0),
              unnamed = !a->item.kernel - !b->item.kernel;
    return idle ? idle : unnamed ? unnamed : (a_j < b_j) - (a_j > b_j);
}

/* Prints the top ranges of one input, in the order of `rows`. Ranges overlap, so there is no total.
 */
static void print_gpu_ranges(prediction_printer *printer, const kw_invocation *invocation,
                             const kw_prediction *rows, guint row_count)
{
    g_autoptr(GArray) top =
        g_array_append_vals(g_array_new(FALSE, FALSE, sizeof *rows), rows, row_count);
    const guint top_count =
        printer->view.top_count ? MIN((guint)printer->view.top_count, row_count) : row_count;
    g_array_sort(top, compare_rows);
    const kw_prediction last = g_array_index(top, kw_prediction, top_count - 1);
    g_array_set_size(top, 0);
    for (guint r = 0; r < row_count; r++)
        if (compare_rows(&rows[r], &last) <= 0)
            g_array_append_val(top, rows[r]);
    print_workloads(printer, invocation, top);
    if (top->len < row_count)
        kw_log_message("%u more ranges are omitted; --top 0 shows all", row_count - top->len);
}

static bool has_hit_rates(const GArray *rows)
{
    for (guint r = 0; r < rows->len; r++) {
        const kw_prediction *row = &g_array_index(rows, kw_prediction, r);
        for (int level = 1; level <= 2; level++)
            if (!isnan(kw_compute_item_hit_percent(row->input, &row->item, level)))
                return true;
    }
    return false;
}

void kw_print_predictions(const kw_invocation *invocation, kw_prediction_set *predicted,
                          kw_prediction_view view)
{
    const bool is_table = predicted->inputs->is_table,
               is_aligned = invocation->format == KW_FORMAT_TABLE;
    g_autoptr(GPtrArray) units = list_units(view.explain ? predicted->inputs->gpus : nullptr);
    const bool is_by_range = view.selection.grouping == KW_GROUP_BY_RANGE;
    g_autoptr(GHashTable) short_names = is_aligned && !view.by_workload && !is_table &&
                                                !is_by_range &&
                                                !kw_is_by_label(view.selection.grouping)
                                            ? kw_shorten_input_names(predicted->inputs)
                                            : nullptr;
    prediction_printer printer = {
        .view = view,
        .units = units,
        .shows_hits = view.explain && (!is_aligned || has_hit_rates(predicted->rows)),
        .grouping =
            view.by_workload && view.selection.range ? KW_GROUP_BY_RANGE : view.selection.grouping,
        .short_names = short_names};
    kw_prediction *rows = (kw_prediction *)(void *)predicted->rows->data;
    for (guint i = 0; !view.by_workload && !is_table && i < predicted->totals->len; i++) {
        const kw_prediction *total = &g_array_index(predicted->totals, kw_prediction, i);
        if (!is_by_range)
            qsort(rows, total->input->items->len, sizeof *rows, compare_rows);
        if (is_aligned && (predicted->totals->len > 1 || view.shows_clocks))
            kw_print_caption(invocation, "%s, core %.0f MHz, memory %.0f MHz",
                             total->input->gpu->uuid, total->core_mhz, total->mem_mhz);
        if (is_aligned && is_by_range)
            print_gpu_ranges(&printer, invocation, rows, total->input->items->len);
        else if (is_aligned)
            print_gpu_summary(&printer, invocation, rows, total);
        rows += total->input->items->len;
    }
    const GArray *printed_rows =
        view.by_workload && !is_table ? predicted->totals : predicted->rows;
    if (!is_aligned)
        print_all_columns(&printer, invocation, printed_rows);
    else if (view.by_workload || is_table)
        print_workloads(&printer, invocation, printed_rows);
}
