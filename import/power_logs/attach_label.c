#include "import/power_logs/attach_label.h"

#include "import/capture/store_observations.h"
#include "import/power_logs/align.h"

#include <math.h>

/* Meters average over about 1 s, and a GPU overshoots its power limit for about as long. */
constexpr int64_t WARMUP_NS = KW_S;

static const char SEVERAL_GPUS[] = "the run used several GPUs";
static const char TOO_SHORT[] = "the work is too short for the 1 s warm-up and three readings";

static int64_t find_single_gpu(kw_db *db, int64_t run)
{
    return kw_db_query_integer(db, "SELECT max(id) * (count(*) = 1) FROM card WHERE run = ?",
                               KW_VALUES(KW_INT(run)));
}

static double sum_steady_power_w(const GPtrArray *sources, kw_span span)
{
    double power_w = 0;
    for (guint i = 0; i < sources->len; i++) {
        if (isnan(kw_get_mean_period_s(sources->pdata[i]))) /* the source has no interval */
            return NAN;
        const int64_t period_ns = kw_s_to_ns(kw_get_mean_period_s(sources->pdata[i]));
        power_w += kw_compute_steady_power_w(
            sources->pdata[i],
            (kw_span){span.start_ns + WARMUP_NS + period_ns, span.end_ns - period_ns});
    }
    return power_w;
}

static const char *find_rejection_reason(kw_db *db, const kw_attachment *attachment, int64_t gpu_id)
{
    const kw_value *gpu_key = KW_VALUES(KW_INT(gpu_id));
    if (kw_db_query_integer(
            db,
            "SELECT NOT complete OR exit_status FROM run JOIN card c ON c.run = run.id "
            "WHERE c.id = ?",
            gpu_key))
        return "the program failed, or the run is incomplete";
    if (kw_db_query_integer(db, "SELECT device IS NULL FROM card WHERE id = ?", gpu_key))
        return "the run has no device name; pass --device";
    if (kw_db_query_integer(
            db,
            "SELECT count(*) FROM observation WHERE card = ? AND attachment IS NULL "
            "AND busy IS NULL",
            gpu_key) ||
        kw_db_query_integer(db, "SELECT count(*) > 1 FROM benchmark_result WHERE card = ?",
                            gpu_key))
        return "the run has several workloads";
    if (kw_db_query_integer(db,
                            "SELECT count(*) FROM observation o JOIN card c ON c.id = o.card "
                            "WHERE c.id = ? AND c.scope = ? AND attachment IS NULL",
                            KW_VALUES(KW_INT(gpu_id), KW_TEXT(attachment->scope))))
        return "the run already has a label of that scope from the GPU's meter";
    return nullptr;
}

const char *kw_store_label(kw_db *db, const kw_attachment *attachment, const GArray *busy_spans,
                           kw_label_group group)
{
    const int64_t gpu_id = find_single_gpu(db, attachment->run);
    if (!gpu_id)
        return SEVERAL_GPUS;
    kw_span window = {g_array_index(busy_spans, kw_span, 0).start_ns, INT64_MIN};
    int64_t busy_ns = 0;
    for (guint i = 0; i < busy_spans->len; i++) {
        const kw_span *span = &g_array_index(busy_spans, kw_span, i);
        busy_ns += MAX(0, span->end_ns - MAX(span->start_ns, window.end_ns));
        window.end_ns = MAX(window.end_ns, span->end_ns);
    }
    const double time_s = kw_ns_to_s(window.end_ns - window.start_ns),
                 power_w = sum_steady_power_w(attachment->sources, window);
    const char *reason = find_rejection_reason(db, attachment, gpu_id);
    if (reason || !(power_w > 0))
        return reason ? reason : TOO_SHORT;

    /* Groups are stored only in observations, so the default is that of the latest observation with
     * the same workload name. */
    enum { WORKLOAD, GROUP, CORE_MHZ, MEM_MHZ, TEMPERATURE_C, IS_CAPPED };
    sqlite3_stmt *row = kw_db_query(
        db,
        "WITH label (name) AS (SELECT coalesce((SELECT benchmark FROM benchmark_result "
        "  WHERE card = ?1 AND origin <> 'capture'), name) FROM run WHERE id = ?2) "
        "SELECT (SELECT name FROM label), "
        "  coalesce(?3, (SELECT workload_group FROM observation, label "
        "    WHERE workload = label.name ORDER BY card = ?1 DESC, id DESC LIMIT 1), ?4), "
        "  sum(p.time_s * core_mhz) / sum(p.time_s), sum(p.time_s * mem_mhz) / sum(p.time_s), "
        "  sum(p.time_s * temperature_c) / sum(p.time_s), "
        "  sum(p.time_s * capped) > sum(p.time_s) / 2 "
        "FROM activity a JOIN part p ON p.activity = a.id WHERE a.card = ?1 AND a.kind = 'kernel'",
        KW_VALUES(KW_INT(gpu_id), KW_INT(attachment->run), KW_TEXT(group.group),
                  KW_TEXT(group.default_group)));
    while (kw_db_step(db, row)) {
        const kw_observation observation = {.workload = kw_get_column_text(row, WORKLOAD),
                                            .group = kw_get_column_text(row, GROUP),
                                            .core_mhz = kw_get_column_real(row, CORE_MHZ),
                                            .mem_mhz = kw_get_column_real(row, MEM_MHZ),
                                            .temperature_c = kw_get_column_real(row, TEMPERATURE_C),
                                            .capped = sqlite3_column_int(row, IS_CAPPED),
                                            .busy = kw_ns_to_s(busy_ns) / time_s,
                                            .time_s = time_s,
                                            .power_w = power_w};
        kw_store_observation(db, gpu_id, &observation, nullptr, 0);
    }
    kw_db_execute(db, "UPDATE observation SET attachment = ? WHERE id = last_insert_rowid()",
                  KW_VALUES(KW_INT(attachment->id)));
    return nullptr;
}

/* Sums the sources over the intervals of the first source, and adds start_ns to each span. The
 * energy of an interval is NAN unless every source covers it. */
static GArray *sum_power_intervals(const GPtrArray *sources, int64_t start_ns)
{
    GArray *sum = g_array_copy(sources->pdata[0]);
    g_autofree guint *cursors = g_new0(guint, sources->len);
    for (guint i = 0; i < sum->len; i++) {
        kw_interval *interval = &g_array_index(sum, kw_interval, i);
        for (guint s = 1; s < sources->len; s++) {
            const GArray *other = sources->pdata[s];
            const kw_interval *intervals = (const kw_interval *)(void *)other->data;
            while (cursors[s] < other->len &&
                   intervals[cursors[s]].span.end_ns <= interval->span.start_ns)
                cursors[s]++;
            int64_t missing_ns = interval->span.end_ns - interval->span.start_ns;
            for (guint j = cursors[s];
                 j < other->len && intervals[j].span.start_ns < interval->span.end_ns; j++) {
                const int64_t overlap_ns = MIN(intervals[j].span.end_ns, interval->span.end_ns) -
                                           MAX(intervals[j].span.start_ns, interval->span.start_ns);
                interval->energy_j +=
                    intervals[j].energy_j * kw_ns_to_s(overlap_ns) / intervals[j].time_s;
                missing_ns -= overlap_ns;
            }
            interval->energy_j = missing_ns ? NAN : interval->energy_j;
        }
        interval->span =
            (kw_span){interval->span.start_ns + start_ns, interval->span.end_ns + start_ns};
    }
    return sum;
}

const char *kw_store_window_labels(kw_db *db, const kw_attachment *attachment, kw_capture *capture)
{
    const int64_t gpu_id = find_single_gpu(db, attachment->run),
                  previous_id = kw_db_query_integer(db, "SELECT max(id) FROM observation", nullptr);
    if (!gpu_id)
        return SEVERAL_GPUS;
    g_autoptr(GArray) power = sum_power_intervals(attachment->sources, capture->span.start_ns);
    for (guint i = 0; i < capture->gpus->len; i++) {
        kw_capture_gpu *gpu = capture->gpus->pdata[i];
        if (!kw_db_query_integer(db, "SELECT gpu = ? FROM card WHERE id = ?",
                                 KW_VALUES(KW_TEXT(gpu->uuid), KW_INT(gpu_id))))
            continue;
        g_autoptr(GArray) observations = kw_observe_window_power(capture, gpu, power);
        for (guint j = 0; j < observations->len; j++)
            kw_store_observation(db, gpu_id, &g_array_index(observations, kw_observation, j),
                                 nullptr, 0);
    }
    kw_db_execute(db, "UPDATE observation SET attachment = ? WHERE id > ?",
                  KW_VALUES(KW_INT(attachment->id), KW_INT(previous_id)));
    return sqlite3_changes(db->handle) || !capture->gpus->len ? nullptr : TOO_SHORT;
}
