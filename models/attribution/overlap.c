#include "models/attribution/overlap.h"

#include "common/base.h"

#include <glib.h>
#include <math.h>

/* Tolerances for busy time outside each launch's timestamps, and for skew between the clocks. */
constexpr int LAUNCH_SLACK_NS = 3000;
constexpr double BUSY_SLACK = 0.05;

typedef struct {
    size_t launch_index, total_index; /* the first that can overlap the slot */
    bool is_bridged; /* it has no sample, and the samples on both sides have untraced work */
} slot_cursor;

typedef struct {
    const kw_launch *launch;
    const kw_launch_cluster *cluster;
} running_launch;

typedef struct kw_overlap_sweep {
    kw_launch_trace trace;
    slot_cursor *cursors;  /* for each slot */
    size_t next_slot;      /* the slot that sequential access reads next */
    size_t next_launch;    /* the first launch not yet added to `running` */
    GArray *running;       /* running_launch: those that have not ended, in order of start */
    size_t *entry_indices; /* per class; valid only if that entry has the class's id */
    kw_overlap_entry *entries;
    size_t entry_count;
    double launch_count; /* in the current row */
    bool dropped_launches;
} sweep;

/* Adds to the class's entry at or after first_entry, which is created if missing. */
static void add_time(sweep *state, uint32_t class_id, size_t first_entry, double time_s,
                     double work_s)
{
    size_t *entry_index = &state->entry_indices[class_id];
    if (*entry_index < first_entry || *entry_index >= state->entry_count ||
        state->entries[*entry_index].class_id != class_id) {
        *entry_index = state->entry_count++;
        state->entries[*entry_index] = (kw_overlap_entry){.class_id = class_id};
    }
    state->entries[*entry_index].time_s += (float)time_s;
    state->entries[*entry_index].work_s += (float)work_s;
}

/* Adds the part of a launch between the offsets from_ns and to_ns from its start. */
static void add_phases(sweep *state, running_launch running, double from_ns, double to_ns)
{
    const kw_launch_cluster *cluster = running.cluster;
    const double time_ns = (double)running.launch->time_ns,
                 duration_ratio = cluster->total_ns / cluster->launch_count / time_ns;
    double start_ns = 0;
    for (uint32_t p = 0; p < cluster->phase_count; p++) {
        const double end_ns = time_ns * kw_get_phase_start(cluster, p + 1),
                     overlap_s = 1e-9 * (MIN(to_ns, end_ns) - MAX(from_ns, start_ns));
        if (overlap_s > 0)
            add_time(state, cluster->first_class + p, 0, overlap_s, overlap_s * duration_ratio);
        start_ns = end_ns;
    }
}

static void scale_times(sweep *state, size_t first_entry, double factor)
{
    for (size_t e = first_entry; factor < 1 && e < state->entry_count; e++)
        state->entries[e].time_s *= (float)factor;
}

/* Returns the time within the slot during which at least one launch ran. */
static int64_t add_launches(sweep *state, const kw_slot *slot)
{
    int64_t busy_ns = 0, summed_ns = 0, covered_ns = slot->start_ns;
    guint retained_count = 0;
    state->launch_count = state->running->len;
    for (guint r = 0; r < state->running->len; r++) {
        const running_launch running = g_array_index(state->running, running_launch, r);
        const int64_t start_ns = running.launch->start_ns,
                      end_ns = start_ns + running.launch->time_ns,
                      from_ns = MAX(start_ns, slot->start_ns), to_ns = MIN(end_ns, slot->end_ns);
        if (end_ns > slot->end_ns)
            g_array_index(state->running, running_launch, retained_count++) = running;
        if (to_ns <= from_ns)
            continue;
        summed_ns += to_ns - from_ns;
        busy_ns += MAX(0, to_ns - MAX(from_ns, covered_ns));
        covered_ns = MAX(covered_ns, to_ns);
        add_phases(state, running, (double)(from_ns - start_ns), (double)(to_ns - start_ns));
    }
    g_array_set_size(state->running, retained_count);
    scale_times(state, 0, summed_ns ? (double)busy_ns / (double)summed_ns : 1);
    return busy_ns;
}

/* Distributes each total uniformly over its period. Returns the part of free_ns that they use. */
static int64_t add_totals(sweep *state, const kw_launch_clusters *clusters, const kw_slot *slot,
                          size_t first_total, int64_t free_ns)
{
    const size_t first_entry = state->entry_count;
    double summed_ns = 0;
    for (size_t t = first_total;
         t < state->trace.total_count && state->trace.totals[t].start_ns < slot->end_ns; t++) {
        const kw_launch_total *total = &state->trace.totals[t];
        const double fraction =
            (double)(MIN(total->end_ns, slot->end_ns) - MAX(total->start_ns, slot->start_ns)) /
            (double)(total->end_ns - total->start_ns);
        if (fraction <= 0 || !total->time_ns)
            continue;
        const kw_launch_cluster *cluster =
            kw_find_cluster(clusters, total->shape, total->time_ns / total->launch_count);
        /* No sample corrects an estimate, so a launch that a lower clock slows must keep its work.
         */
        const double work_ratio = slot->is_estimated
                                      ? cluster->total_ns / cluster->launch_count *
                                            total->launch_count / (double)total->time_ns
                                      : 1;
        for (uint32_t p = 0; p < cluster->phase_count; p++) {
            const double time_s =
                fraction * kw_ns_to_s(total->time_ns) *
                (kw_get_phase_start(cluster, p + 1) - kw_get_phase_start(cluster, p));
            add_time(state, cluster->first_class + p, first_entry, time_s, work_ratio * time_s);
        }
        summed_ns += fraction * (double)total->time_ns;
        state->launch_count += fraction * total->launch_count;
    }
    scale_times(state, first_entry, summed_ns > 0 ? (double)free_ns / summed_ns : 1);
    return summed_ns < (double)free_ns ? (int64_t)ceil(summed_ns) : free_ns;
}

kw_slot_row kw_overlap_get_row(const kw_overlap *overlap, size_t s)
{
    sweep *state = overlap->sweep;
    const kw_slot *slot = &overlap->slots[s];
    if (s != state->next_slot) {
        g_array_set_size(state->running, 0);
        state->next_launch = state->cursors[s].launch_index;
    }
    state->next_slot = s + 1;
    for (; state->next_launch < state->trace.launch_count &&
           state->trace.launches[state->next_launch].start_ns < slot->end_ns;
         state->next_launch++) {
        const kw_launch *launch = &state->trace.launches[state->next_launch];
        if (launch->start_ns + launch->time_ns < slot->start_ns)
            continue;
        const running_launch running = {
            launch, kw_find_cluster(&overlap->clusters, launch->shape, launch->time_ns)};
        g_array_append_val(state->running, running);
    }

    state->entry_count = 0;
    const int64_t length_ns = slot->end_ns - slot->start_ns;
    int64_t busy_ns = add_launches(state, slot);
    kw_slot_row row = {.entries = state->entries, .individual_count = state->entry_count};
    busy_ns += add_totals(state, &overlap->clusters, slot, state->cursors[s].total_index,
                          length_ns - busy_ns);
    state->dropped_launches = slot->is_shared && state->entry_count;
    if (state->dropped_launches) {
        busy_ns = 0;
        row.individual_count = 0;
        state->entry_count = 0;
    }
    row.traced_count = state->entry_count;
    if (busy_ns < length_ns) {
        const double explained =
            ((double)busy_ns + LAUNCH_SLACK_NS * state->launch_count) / (double)length_ns;
        const bool is_untraced = slot->is_shared || state->cursors[s].is_bridged ||
                                 slot->min_busy_fraction > explained + BUSY_SLACK;
        const float remaining_s = (float)kw_ns_to_s(length_ns - busy_ns);
        state->entries[state->entry_count++] =
            (kw_overlap_entry){.class_id = is_untraced ? overlap->untraced_class : slot->idle_class,
                               .time_s = remaining_s,
                               .work_s = remaining_s};
    }
    row.count = state->entry_count;
    return row;
}

static slot_cursor *build_slot_cursors(const kw_launch_trace *trace, const kw_slot *slots,
                                       size_t slot_count)
{
    slot_cursor *cursors = g_new(slot_cursor, slot_count), cursor = {};
    for (size_t s = 0; s < slot_count; s++) {
        while (cursor.launch_index < trace->launch_count &&
               trace->launches[cursor.launch_index].start_ns +
                       trace->launches[cursor.launch_index].time_ns <
                   slots[s].start_ns)
            cursor.launch_index++;
        while (cursor.total_index < trace->total_count &&
               trace->totals[cursor.total_index].end_ns <= slots[s].start_ns)
            cursor.total_index++;
        cursors[s] = cursor;
    }
    return cursors;
}

static void bridge_gaps(const kw_overlap *overlap)
{
    for (size_t first_slot = 1, end; first_slot < overlap->slot_count; first_slot = end + 1) {
        for (end = first_slot; end < overlap->slot_count && !overlap->slots[end].counts;)
            end++;
        const bool is_bridged =
            first_slot < end && end < overlap->slot_count &&
            overlap->slots[first_slot - 1].counts &&
            kw_has_untraced(overlap, kw_overlap_get_row(overlap, first_slot - 1)) &&
            kw_has_untraced(overlap, kw_overlap_get_row(overlap, end));
        for (size_t s = first_slot; s < end; s++)
            overlap->sweep->cursors[s].is_bridged = is_bridged;
    }
}

static kw_phase_class *build_classes(const kw_launch_clusters *clusters)
{
    kw_phase_class *classes = g_new(kw_phase_class, clusters->class_count);
    for (uint32_t c = 0; c < clusters->class_count; c++)
        classes[c] = (kw_phase_class){.fraction = 1, .first_phase = c};
    for (const kw_launch_cluster *cluster = clusters->items;
         cluster < clusters->items + clusters->count; cluster++)
        for (uint32_t p = 0; p < cluster->phase_count; p++)
            classes[cluster->first_class + p] = (kw_phase_class){
                .shape = cluster->shape,
                .launch_s = 1e-9 * cluster->total_ns / cluster->launch_count,
                .fraction = kw_get_phase_start(cluster, p + 1) - kw_get_phase_start(cluster, p),
                .first_phase = cluster->first_class};
    return classes;
}

static double compute_mean_sample_ns(const kw_slot *slots, size_t slot_count)
{
    double sampled_ns = 0, sample_count = 0;
    for (const kw_slot *slot = slots; slot < slots + slot_count; slot++) {
        if (slot->counts && !slot->is_aggregate) {
            sampled_ns += (double)(slot->end_ns - slot->start_ns);
            sample_count++;
        }
    }
    return sample_count ? sampled_ns / sample_count : 0;
}

kw_overlap kw_overlap_build(kw_launch_trace trace, const kw_slot *slots, size_t slot_count,
                            uint32_t idle_class_count)
{
    const double sample_ns = compute_mean_sample_ns(slots, slot_count);
    const kw_launch_clusters clusters =
        kw_cluster_launches(&trace, sample_ns, idle_class_count + 1);
    kw_overlap overlap = {.slots = slots,
                          .slot_count = slot_count,
                          .class_count = clusters.class_count,
                          .untraced_class = idle_class_count,
                          .classes = build_classes(&clusters),
                          .clusters = clusters,
                          .sample_s = 1e-9 * sample_ns,
                          .sweep = g_new(sweep, 1)};
    *overlap.sweep = (sweep){.trace = trace,
                             .cursors = build_slot_cursors(&trace, slots, slot_count),
                             .running = g_array_new(FALSE, FALSE, sizeof(running_launch)),
                             .entry_indices = g_new0(size_t, clusters.class_count),
                             .entries = g_new(kw_overlap_entry, KW_MAX_ROW_ENTRIES(&overlap))};
    bridge_gaps(&overlap);
    for (size_t s = 0; s < slot_count; s++) {
        const kw_slot_row row = kw_overlap_get_row(&overlap, s);
        KW_EACH_ENTRY (entry, row) {
            overlap.classes[entry->class_id].time_s += entry->time_s;
            overlap.classes[entry->class_id].work_s += entry->work_s;
        }
        overlap.shared_s += overlap.sweep->dropped_launches ? row.entries->time_s : 0;
    }
    return overlap;
}

void kw_overlap_free(kw_overlap *overlap)
{
    g_free(overlap->sweep->cursors);
    g_array_unref(overlap->sweep->running);
    g_free(overlap->sweep->entry_indices);
    g_free(overlap->sweep->entries);
    g_free(overlap->sweep);
    g_free(overlap->classes);
    kw_launch_clusters_free(&overlap->clusters);
}
