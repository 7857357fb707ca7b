#include "cli/output/compare/targets.h"

#include <math.h>

static void add_interval(kw_table *table, double value, double lower, double upper)
{
    kw_table_add_cells(table,
                       table->format == KW_FORMAT_TABLE
                           ? KW_VALUES(KW_REAL(value), KW_REAL(round(100 * (upper / value - 1))))
                           : KW_VALUES(KW_REAL(value), KW_REAL(lower), KW_REAL(upper)));
}

static void add_row(kw_table *table, const char *name, const kw_prediction *row,
                    const kw_prediction *baseline)
{
    const kw_bounded_estimate values = kw_bound_prediction(row),
                              base = kw_bound_prediction(baseline);
    const kw_modelled_gpu *gpu = row->input->gpu;
    kw_table_add_cell(table, KW_TEXT(name));
    if (table->format != KW_FORMAT_TABLE)
        kw_table_add_cells(table, KW_VALUES(KW_TEXT(gpu->uuid), KW_TEXT(gpu->model.scope)));
    kw_table_add_cells(table, KW_VALUES(KW_TEXT(gpu->model.device), KW_REAL(round(row->core_mhz))));
    add_interval(table, values.time_s, values.time_lo_s, values.time_hi_s);
    add_interval(table, values.power_w, values.power_lo_w, values.power_hi_w);
    add_interval(table, values.energy_j, values.energy_lo_j, values.energy_hi_j);
    kw_table_add_cells(table, KW_VALUES(KW_REAL(base.time_s / values.time_s),
                                        KW_REAL(values.energy_j / base.energy_j)));
}

/* Orders by descending energy; rows without one come last. */
static int compare_energies(const void *left, const void *right)
{
    const double a_j = fmax(-1, (*(const kw_prediction *const *)left)->estimate.energy_j),
                 b_j = fmax(-1, (*(const kw_prediction *const *)right)->estimate.energy_j);
    return (a_j < b_j) - (a_j > b_j);
}

static const kw_prediction *get_rows(const GArray *sets, guint set_index, bool by_item)
{
    const kw_prediction_set *set = &g_array_index(sets, kw_prediction_set, set_index);
    return (const kw_prediction *)(void *)(by_item ? set->rows : set->totals)->data;
}

void kw_print_targets(const kw_invocation *invocation, const GArray *sets, const char *item_column,
                      guint top_count)
{
    const bool is_aligned = invocation->format == KW_FORMAT_TABLE, by_item = item_column != nullptr;
    const kw_prediction_set *own = &g_array_index(sets, kw_prediction_set, 0);
    const kw_prediction *own_rows = get_rows(sets, 0, by_item);
    g_autoptr(GPtrArray) baselines = g_ptr_array_new();
    for (guint r = 0; r < (by_item ? own->rows : own->totals)->len; r++)
        g_ptr_array_add(baselines, (void *)&own_rows[r]);
    if (by_item)
        g_ptr_array_sort(baselines, compare_energies);
    const guint printed_count =
        is_aligned && by_item && top_count ? MIN(top_count, baselines->len) : baselines->len;
    g_autoptr(GHashTable) short_names = is_aligned && g_strcmp0(item_column, "kernel") == 0
                                            ? kw_shorten_input_names(own->inputs)
                                            : nullptr;
    kw_print_caption(invocation,
                     "Predicted %s energy of run %lld on its own GPU, and then on each candidate "
                     "(+-: 90%% interval)",
                     ((const kw_modelled_gpu *)own->inputs->gpus->pdata[0])->model.scope,
                     (long long)own->inputs->run);
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_column(&table, by_item ? item_column : "workload");
    kw_table_add_columns(
        &table, is_aligned ? "device core_mhz time_s +-% power_w +-% energy_j +-%"
                           : "gpu scope device core_mhz time_s time_lo_s time_hi_s power_w "
                             "power_lo_w power_hi_w energy_j energy_lo_j energy_hi_j");
    kw_table_add_columns(&table, "speedup energy_ratio");
    for (guint r = 0; r < printed_count; r++) {
        const kw_prediction *baseline = baselines->pdata[r];
        const char *name = !baseline->item.kernel ? baseline->item.kind
                           : short_names ? g_hash_table_lookup(short_names, baseline->item.kernel)
                                         : baseline->item.kernel;
        for (guint s = 0; s < sets->len; s++)
            add_row(&table, name, &get_rows(sets, s, by_item)[baseline - own_rows], baseline);
    }
    kw_table_close(&table);
    if (printed_count < baselines->len)
        kw_log_message("%u more are omitted; --top 0 shows all", baselines->len - printed_count);
}
