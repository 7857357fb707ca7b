#include "analysis/edge_shares.h"

/* Consecutive slots in one clock state. It lasts until the next period starts. */
typedef struct {
    int64_t start_ns;
    uint32_t clock_state;
} state_period;

/* A slot of launch totals has a share of every kernel, and can contain many edges. So it is stored
 * once, as a bundle of shares. An item whose slice_index is slice_count + B is the fraction time_s
 * of bundle B. */
struct kw_edge_shares {
    const kw_attributed_run *run;
    guint slice_count;
    GArray *periods;         /* state_period */
    GArray *items;           /* kw_slice_share */
    guint *latest_positions; /* for each slice, the index of its latest item, plus one */
    GPtrArray *bundles;      /* GArray of kw_slice_share */
    size_t bundled_slot;     /* the slot of the last bundle */

    guint *order;     /* the indexes of `items`, by edge */
    guint *edge_ends; /* for each edge, the number of items up to and including its own */
    kw_slice_share *running_sums; /* for each slice and bundle */
    GArray *summed_indexes;       /* uint32_t: the elements of running_sums that are not empty */
};

kw_edge_shares *kw_edge_shares_new(const kw_attributed_run *run)
{
    kw_edge_shares *shares = g_new(kw_edge_shares, 1);
    *shares =
        (kw_edge_shares){.run = run,
                         .slice_count = run->activities->slices->len,
                         .periods = g_array_new(FALSE, FALSE, sizeof(state_period)),
                         .items = g_array_sized_new(FALSE, FALSE, sizeof(kw_slice_share),
                                                    (guint)run->timeline->work.launch_count + 1),
                         .latest_positions = g_new0(guint, run->activities->slices->len),
                         .bundles = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                         .summed_indexes = g_array_new(FALSE, FALSE, sizeof(uint32_t))};
    const kw_slot *slots = run->overlap->slots;
    for (size_t s = 0; s < run->overlap->slot_count; s++) {
        const state_period period = {s ? slots[s].start_ns : INT64_MIN, slots[s].idle_class};
        if (!s || slots[s].idle_class != slots[s - 1].idle_class)
            g_array_append_val(shares->periods, period);
    }
    return shares;
}

/* Sets share->slice_index. If the cluster has no slice in `clock_state`, as in a slot that another
 * process shared, it takes its slice in another state. Returns false if there is none. */
static bool find_slice(const kw_activities *activities, const kw_phase_class *class,
                       uint32_t clock_state, kw_slice_share *share)
{
    uint32_t position = *kw_get_slice_position(activities, class, clock_state);
    for (uint32_t s = 0; !position && s < activities->clock_state_count; s++)
        position = *kw_get_slice_position(activities, class, s);
    share->slice_index = position - 1;
    return position != 0;
}

static void add_item(kw_edge_shares *shares, size_t edge, const kw_slice_share *share,
                     double factor)
{
    guint *position = &shares->latest_positions[share->slice_index];
    if (!*position || g_array_index(shares->items, kw_slice_share, *position - 1).edge != edge)
        *position =
            g_array_append_vals(shares->items, &(kw_slice_share){.edge = (uint32_t)edge}, 1)->len;
    kw_slice_share_add(&g_array_index(shares->items, kw_slice_share, *position - 1), share, factor);
}

/* `periods` is not empty. */
static guint find_period(const GArray *periods, int64_t t_ns)
{
    guint low = 0;
    for (guint high = periods->len; high - low > 1;) {
        const guint middle = low + (high - low) / 2;
        if (g_array_index(periods, state_period, middle).start_ns <= t_ns)
            low = middle;
        else
            high = middle;
    }
    return low;
}

void kw_add_launch_share(kw_edge_shares *shares, size_t edge, const kw_launch_cluster *cluster,
                         kw_span span, double time_s)
{
    const kw_phase_class *class = &shares->run->overlap->classes[cluster->first_class];
    kw_slice_share share = {.time_s = time_s, .work_s = class->launch_s, .launch_count = 1};
    const GArray *periods = shares->periods;
    if (!periods->len)
        return;
    span.end_ns = MAX(span.end_ns, span.start_ns + 1);
    int64_t from_ns = span.start_ns;
    for (guint p = find_period(periods, from_ns); from_ns < span.end_ns; p++) {
        const state_period *period = &g_array_index(periods, state_period, p);
        const int64_t to_ns =
            p + 1 < periods->len ? MIN(period[1].start_ns, span.end_ns) : span.end_ns;
        if (find_slice(shares->run->activities, class, period->clock_state, &share))
            add_item(shares, edge, &share,
                     (double)(to_ns - from_ns) / (double)(span.end_ns - span.start_ns));
        from_ns = to_ns;
    }
}

/* Every entry of a slot's row has a slice. */
static kw_slice_share entry_to_share(const kw_attributed_run *run, size_t slot_index,
                                     const kw_overlap_entry *entry)
{
    const kw_phase_class *class = &run->overlap->classes[entry->class_id];
    kw_slice_share share = {.time_s = entry->time_s,
                            .work_s = entry->work_s,
                            .launch_count =
                                class->launch_s > 0 ? entry->work_s / class->launch_s : 0};
    find_slice(run->activities, class, run->overlap->slots[slot_index].idle_class, &share);
    return share;
}

void kw_add_remainder_shares(kw_edge_shares *shares, size_t edge, size_t slot_index,
                             kw_slot_row row, double fraction)
{
    if (!(fraction > 0))
        return;
    if (row.count == row.individual_count + 1) {
        const kw_slice_share share =
            entry_to_share(shares->run, slot_index, &row.entries[row.individual_count]);
        add_item(shares, edge, &share, fraction);
        return;
    }
    if (!shares->bundles->len || shares->bundled_slot != slot_index) {
        GArray *bundle = g_array_new(FALSE, FALSE, sizeof(kw_slice_share));
        for (size_t e = row.individual_count; e < row.count; e++) {
            const kw_slice_share share = entry_to_share(shares->run, slot_index, &row.entries[e]);
            kw_slice_share *last =
                bundle->len ? &g_array_index(bundle, kw_slice_share, bundle->len - 1) : nullptr;
            if (last && last->slice_index == share.slice_index) /* another phase of its cluster */
                kw_slice_share_add(last, &share, 1);
            else
                g_array_append_val(bundle, share);
        }
        g_ptr_array_add(shares->bundles, bundle);
        shares->bundled_slot = slot_index;
    }
    const kw_slice_share item = {.slice_index = shares->slice_count + shares->bundles->len - 1,
                                 .edge = (uint32_t)edge,
                                 .time_s = fraction};
    g_array_append_val(shares->items, item);
}

/* A counting sort. */
void kw_edge_shares_sort(kw_edge_shares *shares, size_t edge_count)
{
    const kw_slice_share *items = (const kw_slice_share *)(void *)shares->items->data;
    guint *cursors = g_new0(guint, edge_count + 2);
    for (guint i = 0; i < shares->items->len; i++)
        cursors[items[i].edge + 1]++;
    for (size_t e = 1; e <= edge_count; e++)
        cursors[e] += cursors[e - 1];
    shares->order = g_new(guint, shares->items->len);
    for (guint i = 0; i < shares->items->len; i++)
        shares->order[cursors[items[i].edge]++] = i;
    shares->edge_ends = cursors;
    shares->running_sums =
        g_new0(kw_slice_share, (size_t)shares->slice_count + shares->bundles->len);
}

static bool is_empty_share(const kw_slice_share *share)
{
    return share->time_s == 0 && share->launch_count == 0;
}

static void add_to_running_sum(kw_edge_shares *shares, const kw_slice_share *share, double weight)
{
    kw_slice_share *sum = &shares->running_sums[share->slice_index];
    if (is_empty_share(share))
        return;
    if (is_empty_share(sum))
        g_array_append_val(shares->summed_indexes, share->slice_index);
    kw_slice_share_add(sum, share, weight);
}

void kw_accumulate_shares(kw_edge_shares *shares, kw_edge_pair edges, double weight)
{
    for (guint i = shares->edge_ends[edges.start]; i < shares->edge_ends[edges.end]; i++)
        add_to_running_sum(shares, &g_array_index(shares->items, kw_slice_share, shares->order[i]),
                           weight);
}

void kw_flush_shares(kw_edge_shares *shares, GArray *sums)
{
    GArray *indexes = shares->summed_indexes;
    for (guint i = 0; i < indexes->len; i++) {
        const uint32_t index = g_array_index(indexes, uint32_t, i);
        const GArray *bundle = index >= shares->slice_count
                                   ? shares->bundles->pdata[index - shares->slice_count]
                                   : nullptr;
        for (guint b = 0; bundle && b < bundle->len; b++)
            add_to_running_sum(shares, &g_array_index(bundle, kw_slice_share, b),
                               shares->running_sums[index].time_s);
    }
    for (guint i = 0; i < indexes->len; i++) {
        const uint32_t index = g_array_index(indexes, uint32_t, i);
        if (index < shares->slice_count)
            g_array_append_val(sums, shares->running_sums[index]);
        shares->running_sums[index] = (kw_slice_share){};
    }
    g_array_set_size(indexes, 0);
}

void kw_edge_shares_free(kw_edge_shares *shares)
{
    g_array_unref(shares->periods);
    g_array_unref(shares->items);
    g_free(shares->latest_positions);
    g_ptr_array_unref(shares->bundles);
    g_free(shares->order);
    g_free(shares->edge_ends);
    g_free(shares->running_sums);
    g_array_unref(shares->summed_indexes);
    g_free(shares);
}
