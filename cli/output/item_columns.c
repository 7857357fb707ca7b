#include "cli/output/item_columns.h"

#include "cli/cost_options.h"

#include <math.h>

static const struct {
    const char *name, *details, *derived;
} grouping_columns[] = {
    [KW_GROUP_BY_KERNEL] = {"kernel", "", ""},
    [KW_GROUP_BY_SHAPE] = {"kernel", "grid block shared_bytes registers", "energy_per_launch_j"},
    [KW_GROUP_BY_RANGE] = {"range", "", "count energy_per_instance_j work energy_per_unit_j"},
    [KW_GROUP_BY_OPERATOR] = {"operator", "pass", ""},
    [KW_GROUP_BY_MODULE] = {"module", "root", ""}};

const char *kw_get_name_column(kw_grouping grouping)
{
    return grouping_columns[grouping].name;
}

static kw_value count_to_value(double count)
{
    return fabs(count) < 1e15 && count == floor(count) ? KW_INT(count) : KW_REAL(count);
}

void kw_add_shape_columns(kw_table *table, kw_grouping grouping)
{
    kw_table_add_columns(table, grouping_columns[grouping].details);
}

void kw_add_shape_cells(kw_table *table, kw_grouping grouping, const kw_prediction_item *item)
{
    const kw_item_details *shape = item->details;
    if (kw_is_by_label(grouping))
        kw_table_add_cell(table, KW_TEXT(shape ? shape->label_detail : nullptr));
    if (grouping == KW_GROUP_BY_SHAPE)
        kw_table_add_cells(table, shape ? KW_VALUES(KW_TEXT(shape->grid), KW_TEXT(shape->block),
                                                    count_to_value(shape->shared_bytes),
                                                    count_to_value(shape->register_count))
                                        : KW_VALUES(KW_NULL, KW_NULL, KW_NULL, KW_NULL));
}

void kw_add_derived_columns(kw_table *table, kw_grouping grouping)
{
    kw_table_add_columns(table, grouping_columns[grouping].derived);
    kw_cost_column costs[KW_MAX_COST_COLUMNS];
    for (size_t c = 0, count = kw_list_cost_columns(kw_get_cost_rates(), costs); c < count; c++)
        kw_table_add_column(table, costs[c].name);
}

void kw_add_derived_cells(kw_table *table, kw_grouping grouping, const kw_prediction_item *item,
                          double energy_j)
{
    const kw_item_details *details = item->details;
    if (grouping == KW_GROUP_BY_SHAPE) {
        const bool is_shape = details && item->launch_count && strcmp(item->kind, "total") != 0;
        kw_table_add_cell(table, KW_REAL(is_shape ? energy_j / (double)item->launch_count : NAN));
    } else if (grouping == KW_GROUP_BY_RANGE) {
        kw_table_add_cells(table, KW_VALUES(count_to_value(details->instance_count),
                                            KW_REAL(energy_j / details->instance_count),
                                            count_to_value(details->work),
                                            KW_REAL(energy_j / details->measured_work)));
    }
    kw_cost_column costs[KW_MAX_COST_COLUMNS];
    for (size_t c = 0, count = kw_list_cost_columns(kw_get_cost_rates(), costs); c < count; c++)
        kw_table_add_cell(table, KW_REAL(energy_j * costs[c].per_joule));
}

void kw_print_range_caption(const kw_invocation *invocation, const kw_prediction *total)
{
    const kw_item_details *range = total->input->details;
    const double energy_j = total->estimate.energy_j;
    if (!range || isnan(energy_j))
        return;
    g_autofree char *per_unit = range->measured_work > 0
                                    ? g_strdup_printf("; work %.15g, %.4g J per unit", range->work,
                                                      energy_j / range->measured_work)
                                    : g_strdup("");
    kw_print_caption(invocation, "Range %s: count %.0f, %.4g J per instance%s", total->input->name,
                     range->instance_count, energy_j / range->instance_count, per_unit);
}
