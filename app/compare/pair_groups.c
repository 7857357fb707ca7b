#include "app/compare/pair_groups.h"

#include "app/compare/multimap.h"

#include <math.h>

static kw_pair_group average_group(GPtrArray *pairs)
{
    enum { SPEEDUP, EFFICIENCY, ENERGY, EDP, GFLOPS_PER_W, METRIC_COUNT };
    kw_pair_group group = {.pairs = g_ptr_array_ref(pairs)};
    kw_quantity *means[METRIC_COUNT] = {&group.ratios.speedup, &group.ratios.efficiency,
                                        &group.ratios.energy, &group.ratios.edp,
                                        &group.gflops_per_w};
    const guint count = pairs->len;
    g_autofree kw_quantity *values = g_new(kw_quantity, (size_t)METRIC_COUNT * count);
    for (guint i = 0; i < count; i++) {
        const kw_pair *pair = pairs->pdata[i];
        const kw_ratios ratios = kw_compute_ratios(pair);
        const kw_quantity metrics[METRIC_COUNT] = {
            ratios.speedup, ratios.efficiency, ratios.energy, ratios.edp,
            kw_add_model_error(pair->candidate, pair->candidate->gflops_per_w)};
        for (size_t m = 0; m < METRIC_COUNT; m++)
            values[m * count + i] = metrics[m];
        group.energy_count += isnan(ratios.energy.value) ? 0 : 1;
    }
    for (size_t m = 0; m < METRIC_COUNT; m++)
        *means[m] = kw_compute_geometric_mean(values + m * count, count);
    return group;
}

static void clear_group(void *group)
{
    g_ptr_array_unref(((kw_pair_group *)group)->pairs);
}

static int compare_groups(const void *a, const void *b, void *by)
{
    const kw_pair *first = ((const kw_pair_group *)a)->pairs->pdata[0],
                  *second = ((const kw_pair_group *)b)->pairs->pdata[0];
    const kw_result *x = &first->candidate->representative, *y = &second->candidate->representative;
    return *(kw_compare_by *)by == KW_BY_LEVEL ? (x->level > y->level) - (x->level < y->level)
                                               : strcmp(x->dwarf, y->dwarf);
}

GArray *kw_group_pairs(const GArray *pairs, kw_compare_by by)
{
    const kw_pair *first = (const kw_pair *)(void *)pairs->data, *end = first + pairs->len;
    g_autoptr(GHashTable) used_baselines = g_hash_table_new(nullptr, nullptr);
    g_auto(kw_multimap) members = kw_multimap_create();
    for (const kw_pair *pair = first; pair < end; pair++)
        if (pair->baseline && pair->baseline != pair->candidate)
            g_hash_table_add(used_baselines, (void *)pair->baseline);
    for (const kw_pair *pair = first; pair < end; pair++) {
        const kw_side *side = pair->candidate->side;
        const kw_result *result = &pair->candidate->representative;
        if (!g_hash_table_contains(used_baselines, pair->baseline) ||
            (by == KW_BY_LEVEL ? isnan(result->level) : !result->dwarf))
            continue;
        /* The strings are interned, so the key uses their addresses. */
        g_autofree char *key = g_strdup_printf(
            "%p %p %p %p %p %p %g", (const void *)side,
            side->selector == KW_SELECT_SWEEP ? (const void *)result->parameters : nullptr,
            (const void *)result->device, (const void *)g_intern_string(result->scope),
            (const void *)g_intern_string(result->energy_from),
            by == KW_BY_DWARF ? (const void *)result->dwarf : nullptr,
            by == KW_BY_LEVEL ? result->level : 0);
        kw_multimap_add(&members, key, pair);
    }
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(kw_pair_group));
    g_array_set_clear_func(groups, clear_group);
    for (guint g = 0; g < members.lists->len; g++) {
        const kw_pair_group group = average_group(members.lists->pdata[g]);
        g_array_append_val(groups, group);
    }
    g_array_sort_with_data(groups, compare_groups, &by);
    return groups;
}
