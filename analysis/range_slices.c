#include "analysis/range_slices.h"

/* The total weight of a range's open instances changes by `weight` after `edge`. */
typedef struct {
    uint32_t range_index;
    size_t edge;
    int64_t weight;
} weight_change;

static int compare_changes(const void *left, const void *right)
{
    const weight_change *a = left, *b = right;
    return a->range_index != b->range_index ? (a->range_index > b->range_index ? 1 : -1)
                                            : (a->edge > b->edge) - (a->edge < b->edge);
}

static GArray *list_weight_changes(const GArray *instances)
{
    GArray *changes = g_array_sized_new(FALSE, FALSE, sizeof(weight_change), 2 * instances->len);
    for (guint i = 0; i < instances->len; i++) {
        const kw_weighted_instance *instance = &g_array_index(instances, kw_weighted_instance, i);
        const weight_change pair[] = {
            {instance->range_index, instance->edges.start, instance->weight},
            {instance->range_index, instance->edges.end, -(int64_t)instance->weight}};
        g_array_append_vals(changes, pair, 2);
    }
    g_array_sort(changes, compare_changes);
    return changes;
}

void kw_append_range_slices(GArray *range_slices, kw_edge_shares *shares, const GArray *instances)
{
    g_autoptr(GArray) changes = list_weight_changes(instances),
                      sums = g_array_new(FALSE, FALSE, sizeof(kw_slice_share));
    int64_t weight = 0;
    for (guint i = 0; i < changes->len; i++) {
        const weight_change *change = &g_array_index(changes, weight_change, i), *next = change + 1;
        weight += change->weight;
        if (i + 1 < changes->len && next->range_index == change->range_index) {
            if (weight > 0)
                kw_accumulate_shares(shares, (kw_edge_pair){change->edge, next->edge},
                                     (double)weight);
            continue;
        }
        kw_flush_shares(shares, g_array_set_size(sums, 0));
        for (guint s = 0; s < sums->len; s++) {
            const kw_range_slice slice = {change->range_index,
                                          g_array_index(sums, kw_slice_share, s)};
            g_array_append_val(range_slices, slice);
        }
    }
}
