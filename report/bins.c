#include "report/bins.h"

#include <math.h>

/* Power is binned only if the predicted rows cover this fraction of the run. In a run with kernel
 * replay they do not. */
constexpr double MIN_COVERED_FRACTION = 0.99;

typedef struct {
    size_t lane;
    double power_w; /* predicted energy divided by the summed duration of its launches */
} binned_activity;

typedef struct {
    GHashTable *energies; /* double, by the name of a kernel or copy */
    double gap_w, time_s;
} activity_energies;

static activity_energies predict_energies(const kw_prediction_input *input)
{
    activity_energies predicted = {
        .energies = g_hash_table_new_full(g_str_hash, g_str_equal, nullptr, g_free), .gap_w = NAN};
    if (!input)
        return predicted;
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    predicted.time_s =
        kw_predict_items(input, (kw_operating_point){.as_run = true}, rows).estimate.time_s;
    kw_estimate gaps = {};
    for (guint r = 0; r < rows->len; r++) {
        const kw_prediction *row = &g_array_index(rows, kw_prediction, r);
        if (row->item.kernel)
            g_hash_table_insert(predicted.energies, (char *)row->item.kernel,
                                g_memdup2(&row->estimate.energy_j, sizeof(double)));
        else
            kw_estimate_add(&gaps, &row->estimate);
    }
    predicted.gap_w = gaps.time_s > 0 ? gaps.energy_j / gaps.time_s : 0;
    return predicted;
}

GHashTable *kw_index_names(const GPtrArray *names)
{
    GHashTable *index_by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < names->len; i++)
        if (names->pdata[i])
            g_hash_table_insert(index_by_name, names->pdata[i], GUINT_TO_POINTER(i));
    return index_by_name;
}

/* Returns the binned_activity entries by id, sets the power of the named `lanes`, and adds the
 * launches to `launch_count`. */
static GHashTable *read_activities(kw_db *db, int64_t gpu_id, const activity_energies *predicted,
                                   const GPtrArray *lane_names, GArray *lanes,
                                   int64_t *launch_count)
{
    enum { ACTIVITY_ID, NAME, TIME_S, LAUNCHES };
    g_autoptr(GHashTable) lane_by_name = kw_index_names(lane_names);
    GHashTable *by_id = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT id, name, time_s, launches FROM activity "
                                    "WHERE card = ? AND name NOT NULL",
                                    KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, row)) {
        const double *energy_j =
            g_hash_table_lookup(predicted->energies, kw_get_column_text(row, NAME));
        void *lane = nullptr;
        const bool is_named = g_hash_table_lookup_extended(
            lane_by_name, kw_get_column_text(row, NAME), nullptr, &lane);
        const binned_activity activity = {is_named ? GPOINTER_TO_UINT(lane) : lane_names->len,
                                          energy_j ? *energy_j / kw_get_column_real(row, TIME_S)
                                                   : NAN};
        g_hash_table_insert(by_id, GSIZE_TO_POINTER(sqlite3_column_int64(row, ACTIVITY_ID)),
                            g_memdup2(&activity, sizeof activity));
        if (is_named)
            g_array_index(lanes, kw_lane, activity.lane).power_w = activity.power_w;
        *launch_count += sqlite3_column_int64(row, LAUNCHES);
    }
    return by_id;
}

/* Adds `weight` times each bin's overlap with [start, end) to `sums`. Positions are in bins. */
static void add_interval(const kw_bins *bins, double *sums, double start, double end, double weight)
{
    start = CLAMP(start, 0, (double)bins->bin_count);
    end = CLAMP(end, start, (double)bins->bin_count);
    for (size_t b = (size_t)start; start < end && (double)b < end; b++)
        sums[b] += weight * (MIN(end, (double)b + 1) - MAX(start, (double)b));
}

/* Older versions stored the sum of a trace's durations as its time, and its launches end later. */
static double read_duration_s(kw_db *db, int64_t gpu_id)
{
    return kw_ns_to_s(kw_db_query_integer(
        db,
        "SELECT max(coalesce(r.time_s * 1e9, 0), iif(r.origin = 'capture' AND r.time_s > 0, 0,"
        "  (SELECT coalesce(max(start_ns + time_ns), 0) FROM launch "
        "   WHERE id BETWEEN c.first_launch AND c.last_launch))) "
        "FROM card c JOIN run r ON r.id = c.run WHERE c.id = ?",
        KW_VALUES(KW_INT(gpu_id))));
}

typedef struct {
    kw_bins *bins;
    GHashTable *activities;
    double *covered; /* the fraction of each bin in which any launch ran */
    int64_t launch_count;
} binning_context;

static double read_column_in_bins(const kw_bins *bins, sqlite3_stmt *row, int column)
{
    return kw_ns_to_s(sqlite3_column_int64(row, column)) / bins->bin_s;
}

/* Returns false if `activity_id` is not a kernel or a copy of this GPU. */
static bool add_work(const binning_context *context, int64_t activity_id, double start, double end,
                     double fraction)
{
    const binned_activity *activity =
        g_hash_table_lookup(context->activities, GSIZE_TO_POINTER(activity_id));
    if (activity) {
        add_interval(context->bins,
                     g_array_index(context->bins->lanes, kw_lane, activity->lane).busy, start, end,
                     fraction);
        add_interval(context->bins, context->bins->power_w, start, end,
                     fraction * activity->power_w);
    }
    return activity != nullptr;
}

/* Coverage assumes launches sorted by start time. That holds for recordings, and only they get
 * predicted power. */
static void add_launches(kw_db *db, int64_t gpu_id, binning_context *context)
{
    enum { ACTIVITY_ID, START_NS, TIME_NS };
    double busy_until = 0;
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT s.activity, l.start_ns, l.time_ns FROM card c CROSS JOIN launch l "
        "ON l.id BETWEEN c.first_launch AND c.last_launch CROSS JOIN shape s ON s.id = l.shape "
        "WHERE c.id = ? AND l.start_ns NOT NULL AND l.time_ns NOT NULL",
        KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, row)) {
        const double start = read_column_in_bins(context->bins, row, START_NS),
                     end = start + read_column_in_bins(context->bins, row, TIME_NS);
        if (!add_work(context, sqlite3_column_int64(row, ACTIVITY_ID), start, end, 1))
            continue;
        add_interval(context->bins, context->covered, MAX(start, busy_until), end, 1);
        busy_until = MAX(busy_until, end);
        context->launch_count++;
    }
}

/* Distributes each aggregated launch total evenly over its period, clipped to the end of the run.
 */
static void add_totals(kw_db *db, int64_t gpu_id, binning_context *context)
{
    enum { ACTIVITY_ID, START_NS, PERIOD_NS, TIME_NS, LAUNCHES };
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT a.id, t.start_ns, t.period_ns, t.time_ns, t.launches FROM activity a "
                    "JOIN launch_total t ON t.activity = a.id WHERE a.card = ?",
                    KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, row)) {
        const double start = read_column_in_bins(context->bins, row, START_NS),
                     end = MIN(start + read_column_in_bins(context->bins, row, PERIOD_NS),
                               (double)context->bins->bin_count),
                     fraction = read_column_in_bins(context->bins, row, TIME_NS) / (end - start);
        if (!add_work(context, sqlite3_column_int64(row, ACTIVITY_ID), start, end, fraction))
            continue;
        add_interval(context->bins, context->covered, start, end, fraction);
        context->launch_count += sqlite3_column_int64(row, LAUNCHES);
    }
}

kw_bins kw_bin_launches(kw_db *db, int64_t gpu_id, const kw_prediction_input *input,
                        size_t max_bin_count, double min_bin_s)
{
    g_autoptr(GPtrArray) no_names = g_ptr_array_new();
    return kw_bin_launches_by_name(db, gpu_id, input, max_bin_count, min_bin_s, no_names);
}

kw_bins kw_bin_launches_by_name(kw_db *db, int64_t gpu_id, const kw_prediction_input *input,
                                size_t max_bin_count, double min_bin_s, const GPtrArray *lane_names)
{
    kw_bins bins = {.lanes = g_array_new(FALSE, FALSE, sizeof(kw_lane))};
    const double time_s = read_duration_s(db, gpu_id);
    if (time_s <= 0)
        return bins;
    bins.bin_count = (size_t)CLAMP(time_s / min_bin_s, 1, (double)max_bin_count);
    bins.bin_s = time_s / (double)bins.bin_count;
    bins.power_w = g_new0(double, bins.bin_count);
    for (guint i = 0; i <= lane_names->len; i++) {
        const kw_lane lane = {.busy = g_new0(double, bins.bin_count), .power_w = NAN};
        g_array_append_val(bins.lanes, lane);
    }

    const activity_energies predicted = predict_energies(input);
    int64_t counted_launches = 0;
    g_autoptr(GHashTable) activities =
        read_activities(db, gpu_id, &predicted, lane_names, bins.lanes, &counted_launches);
    g_hash_table_unref(predicted.energies);
    g_autofree double *covered = g_new0(double, bins.bin_count);
    binning_context context = {.bins = &bins, .activities = activities, .covered = covered};
    add_launches(db, gpu_id, &context);
    add_totals(db, gpu_id, &context);
    bins.gaps = (kw_lane){.busy = g_new(double, bins.bin_count), .power_w = predicted.gap_w};
    for (size_t b = 0; b < bins.bin_count; b++) {
        bins.gaps.busy[b] = fmax(0, 1 - covered[b]);
        bins.power_w[b] += covered[b] < 1 ? bins.gaps.busy[b] * predicted.gap_w : 0;
    }
    const int64_t binned_launches = context.launch_count;
    bins.is_complete = binned_launches >= counted_launches;
    if (!binned_launches)
        bins.bin_count = 0;
    if (!binned_launches || !bins.is_complete ||
        !(predicted.time_s >= MIN_COVERED_FRACTION * time_s))
        g_clear_pointer(&bins.power_w, g_free);
    return bins;
}

void kw_bins_clear(kw_bins *bins)
{
    for (guint i = 0; i < bins->lanes->len; i++)
        g_free(g_array_index(bins->lanes, kw_lane, i).busy);
    g_array_unref(bins->lanes);
    g_free(bins->gaps.busy);
    g_free(bins->power_w);
}
