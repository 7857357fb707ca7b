#include "report/trace.h"

#include "common/kernel_name.h"
#include "common/log.h"
#include "db/range_results.h"
#include "prediction/optional_inputs.h"
#include "report/bins.h"

#include <inttypes.h>
#include <math.h>

constexpr int POWER_PID = 1; /* the GPUs get higher process ids */
constexpr int MAX_POWER_BIN_COUNT = 200000;
constexpr double MIN_POWER_BIN_S = 1e-3;

/* The format lets events of one track nest, but not overlap, and launches of one stream can: in a
 * graph, or from two processes. So a stream has as many tracks as it needs. */
typedef struct {
    int tid;
    int64_t end_ns;
} track;

typedef struct {
    char *prefix;
    char *full_name; /* written with the first launch only, since it can be very long */
} shape_json;

typedef struct {
    int64_t start_ns, end_ns;
} time_span;

typedef struct {
    FILE *out;
    kw_db *db;
    int pid, last_id; /* processes and threads share one range of ids */
    GString *line;
    const char *range_path; /* of the selected range, or NULL */
    double from_s, until_s; /* power is written between these times */
} trace_writer;

static json_t *text_to_json(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : nullptr;
    return valid ? json_string(valid) : nullptr;
}

/* Returns NULL unless the column is an integer. */
static json_t *column_to_json(sqlite3_stmt *row, int column)
{
    return sqlite3_column_type(row, column) == SQLITE_INTEGER
               ? json_integer(sqlite3_column_int64(row, column))
               : nullptr;
}

static void write_event(const trace_writer *writer, json_t *event)
{
    g_autofree char *text = json_dumps(event, JSON_COMPACT);
    fprintf(writer->out, ",\n%s", text);
    json_decref(event);
}

static json_t *create_metadata_event(const char *event_name, int pid, int tid, const char *name)
{
    return json_pack("{ss ss si si s{so}}", "ph", "M", "name", event_name, "pid", pid, "tid", tid,
                     "args", "name", text_to_json(name));
}

/* Appends `key` and `ns` as microseconds with three decimals. printf would dominate the time of
 * a large trace. */
static void append_time(GString *line, const char *key, int64_t ns)
{
    char digits[24], *cursor = digits + sizeof digits;
    for (uint64_t remaining = (uint64_t)ABS(ns), digit_index = 0; remaining || digit_index < 4;
         remaining /= 10, digit_index++) {
        if (digit_index == 3)
            *--cursor = '.';
        *--cursor = (char)('0' + remaining % 10);
    }
    g_string_append(g_string_append(line, key), ns < 0 ? "-" : "");
    g_string_append_len(line, cursor, digits + sizeof digits - cursor);
}

/* Serialises `event` without its closing brace, and releases it. */
static char *format_event_prefix(json_t *event)
{
    char *text = json_dumps(event, JSON_COMPACT);
    text[strlen(text) - 1] = '\0';
    json_decref(event);
    return text;
}

static char *format_power_prefix(const char *name)
{
    return format_event_prefix(
        json_pack("{ss si so}", "ph", "C", "pid", POWER_PID, "name", text_to_json(name)));
}

static void write_power_event(const trace_writer *writer, const char *prefix, double t_s,
                              double time_s, double power_w)
{
    if (isfinite(power_w) && t_s + time_s >= writer->from_s && t_s <= writer->until_s)
        fprintf(writer->out, ",\n%s,\"ts\":%.3f,\"args\":{\"W\":%.6g}}", prefix, fmax(t_s, 0) * 1e6,
                power_w);
}

/* A counter event holds its value until the next one, so each is written at its interval's start.
 */
static void write_measured_power(const trace_writer *writer, int64_t run)
{
    enum { SERIES_NAME, START_S, TIME_S, POWER_W };
    g_autofree char *name = nullptr, *prefix = nullptr;
    sqlite3_stmt *row =
        kw_db_query(writer->db,
                    "SELECT iif(counters_on, 'power with counters on', 'measured power') || "
                    "coalesce(' (' || scope || ')', '') || coalesce(' of ' || source, ''), "
                    "t_s - coalesce(time_s, 0) / 2, coalesce(time_s, 0), power_w "
                    "FROM power_samples WHERE run = ? AND t_s NOT NULL",
                    KW_VALUES(KW_INT(run)));
    while (kw_db_step(writer->db, row)) {
        if (g_strcmp0(name, kw_get_column_text(row, SERIES_NAME)) != 0) {
            g_free(name);
            g_free(prefix);
            name = g_strdup(kw_get_column_text(row, SERIES_NAME));
            prefix = format_power_prefix(name);
        }
        write_power_event(writer, prefix, kw_get_column_real(row, START_S),
                          kw_get_column_real(row, TIME_S), kw_get_column_real(row, POWER_W));
    }
}

static void write_predicted_power(const trace_writer *writer, const kw_prediction_input *input,
                                  const char *gpu_name)
{
    g_auto(kw_bins) bins =
        kw_bin_launches(writer->db, input->gpu_id, input, MAX_POWER_BIN_COUNT, MIN_POWER_BIN_S);
    g_autofree char *name = g_strdup_printf("predicted power (%s) of %s", input->gpu->model.scope,
                                            gpu_name),
                    *prefix = format_power_prefix(name);
    for (size_t b = 0; bins.power_w && b < bins.bin_count; b++)
        write_power_event(writer, prefix, (double)b * bins.bin_s, bins.bin_s, bins.power_w[b]);
}

static void free_shape(void *pointer)
{
    shape_json *shape = pointer;
    g_free(shape->prefix);
    g_free(shape->full_name);
    g_free(shape);
}

/* Returns each launch shape's JSON prefix by shape id. The prefix ends inside the "args" object. */
static GHashTable *read_shapes(const trace_writer *writer, int64_t gpu_id)
{
    enum { SHAPE_ID, KIND, NAME, GRID, BLOCK, ACTIVITY_ID, SHARED_BYTES, REGISTERS };
    GHashTable *shapes = g_hash_table_new_full(nullptr, nullptr, nullptr, free_shape);
    sqlite3_stmt *row = kw_db_query(
        writer->db,
        "SELECT s.id, a.kind, a.name, s.grid, s.block, a.id, s.shared_bytes, s.registers "
        "FROM shape s JOIN activity a ON a.id = s.activity WHERE a.card = ? AND "
        "a.name NOT NULL",
        KW_VALUES(KW_INT(gpu_id)));
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    while (kw_db_step(writer->db, row))
        g_ptr_array_add(names, g_strdup(kw_get_column_text(row, NAME)));
    g_autoptr(GHashTable) short_names = kw_shorten_kernel_names(names);
    while (kw_db_step(writer->db, row)) { /* the query starts again */
        const char *short_name = g_hash_table_lookup(short_names, kw_get_column_text(row, NAME));
        g_autofree char *event = format_event_prefix(
            json_pack("{ss si ss so}", "ph", "X", "pid", writer->pid, "cat",
                      kw_get_column_text(row, KIND), "name", text_to_json(short_name)));
        g_autofree char *arguments = format_event_prefix(json_pack(
            "{sI so* so* so* so*}", "id", (json_int_t)sqlite3_column_int64(row, ACTIVITY_ID),
            "grid", text_to_json(kw_get_column_text(row, GRID)), "block",
            text_to_json(kw_get_column_text(row, BLOCK)), "shared_bytes",
            column_to_json(row, SHARED_BYTES), "registers", column_to_json(row, REGISTERS)));
        json_auto_t *name = text_to_json(kw_get_column_text(row, NAME));
        const shape_json shape = {g_strconcat(event, ",\"args\":", arguments, nullptr),
                                  json_dumps(name, JSON_ENCODE_ANY)};
        g_hash_table_insert(shapes, GSIZE_TO_POINTER(sqlite3_column_int64(row, SHAPE_ID)),
                            g_memdup2(&shape, sizeof shape));
    }
    return shapes;
}

static GHashTable *create_track_table(void)
{
    return g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free,
                                 (GDestroyNotify)g_array_unref);
}

/* A new track is named `label` and `stream`, or "launches" if `stream` is negative. */
static track *find_free_track(trace_writer *writer, GHashTable *streams, const char *label,
                              int64_t stream, int64_t start_ns)
{
    GArray *tracks = g_hash_table_lookup(streams, &stream);
    if (!tracks) {
        tracks = g_array_new(FALSE, FALSE, sizeof(track));
        g_hash_table_insert(streams, g_memdup2(&stream, sizeof stream), tracks);
    }
    for (guint t = 0; t < tracks->len; t++)
        if (g_array_index(tracks, track, t).end_ns <= start_ns)
            return &g_array_index(tracks, track, t);
    g_autoptr(GString) name = g_string_new("launches");
    if (stream >= 0)
        g_string_printf(name, "%s %" PRId64, label, stream);
    g_string_append(name, tracks->len ? ", overlapping" : "");
    writer->last_id++;
    write_event(writer,
                create_metadata_event("thread_name", writer->pid, writer->last_id, name->str));
    g_array_append_vals(tracks, &(track){.tid = writer->last_id}, 1);
    return &g_array_index(tracks, track, tracks->len - 1);
}

/* The prefix ends inside the "args" object. */
static char *format_range_prefix(const trace_writer *writer, const char *name, const char *path)
{
    char *prefix = format_event_prefix(
        json_pack("{ss si ss so s{so}}", "ph", "X", "pid", writer->pid, "cat", "range", "name",
                  text_to_json(name), "args", "path", text_to_json(path)));
    prefix[strlen(prefix) - 1] = '\0';
    return prefix;
}

static void append_number(GString *line, const char *key, double value)
{
    if (isfinite(value))
        g_string_append_printf(line, ",\"%s\":%.15g", key, value);
}

/* Writes the stored instances of the selected ranges, with tracks for each depth. Returns the
 * disjoint time_span that they cover, in order. */
static GArray *write_ranges(trace_writer *writer, int64_t gpu_id)
{
    enum { NAME, PATH, DEPTH, START_NS, END_NS, LAUNCHES, WORK, WEIGHT, RANGE_ID };
    GArray *spans = g_array_new(FALSE, FALSE, sizeof(time_span));
    g_autoptr(GHashTable) depths = create_track_table(),
                          prefixes = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    sqlite3_stmt *row = kw_db_query(
        writer->db,
        "SELECT r.name, r.path, r.depth, round(1e9 * i.start_s), "
        "  round(1e9 * coalesce(i.end_s, i.start_s + i.time_s)), "
        "  CAST(round(i.launches) AS INTEGER), i.work, nullif(i.weight, 1), r.id "
        "FROM nvtx_range r JOIN instance i ON i.nvtx_range = r.id WHERE r.card = ?1 "
        "AND (?2 IS NULL OR " KW_IS_WITHIN_SQL(
            "r.path",
            "?2") ") "
                  "AND 0 <= i.start_s AND i.start_s <= coalesce(i.end_s, i.start_s + i.time_s) "
                  "ORDER BY i.start_s, r.depth, i.id",
        KW_VALUES(KW_INT(gpu_id), KW_TEXT(writer->range_path)));
    while (kw_db_step(writer->db, row)) {
        const time_span span = {sqlite3_column_int64(row, START_NS),
                                sqlite3_column_int64(row, END_NS)};
        track *range_track = find_free_track(writer, depths, "ranges at depth",
                                             sqlite3_column_int64(row, DEPTH), span.start_ns);
        range_track->end_ns = span.end_ns;
        void *key = GSIZE_TO_POINTER(sqlite3_column_int64(row, RANGE_ID));
        if (!g_hash_table_contains(prefixes, key))
            g_hash_table_insert(prefixes, key,
                                format_range_prefix(writer, kw_get_column_text(row, NAME),
                                                    kw_get_column_text(row, PATH)));
        g_string_assign(writer->line, g_hash_table_lookup(prefixes, key));
        append_number(writer->line, "launches", kw_get_column_real(row, LAUNCHES));
        append_number(writer->line, "work", kw_get_column_real(row, WORK));
        append_number(writer->line, "represents", kw_get_column_real(row, WEIGHT));
        append_time(writer->line, "},\"ts\":", span.start_ns);
        append_time(writer->line, ",\"dur\":", span.end_ns - span.start_ns);
        fprintf(writer->out, ",\n%s,\"tid\":%d}", writer->line->str, range_track->tid);
        time_span *last = spans->len ? &g_array_index(spans, time_span, spans->len - 1) : nullptr;
        if (last && span.start_ns <= last->end_ns)
            last->end_ns = MAX(last->end_ns, span.end_ns);
        else
            g_array_append_val(spans, span);
    }
    return spans;
}

static int compare_time_with_span(const void *t_ns, const void *element)
{
    const time_span *span = element;
    return (*(const int64_t *)t_ns >= span->end_ns) - (*(const int64_t *)t_ns < span->start_ns);
}

/* With a selected range, writes only the launches whose midpoints are in `spans`. */
static void write_launches(trace_writer *writer, int64_t gpu_id, const GArray *spans)
{
    enum { SHAPE_ID, START_NS, END_NS, STREAM };
    g_autoptr(GHashTable) shapes = read_shapes(writer, gpu_id), streams = create_track_table();
    /* A launch that started before the recording is clipped: Perfetto drops negative times. */
    sqlite3_stmt *row = kw_db_query(
        writer->db,
        "SELECT l.shape, max(l.start_ns, 0), l.start_ns + l.time_ns, coalesce(l.stream, -1) "
        "FROM card c CROSS JOIN launch l ON l.id BETWEEN c.first_launch AND c.last_launch "
        "WHERE c.id = ? AND l.time_ns >= 0 AND l.start_ns + l.time_ns >= 0",
        KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(writer->db, row)) {
        shape_json *shape =
            g_hash_table_lookup(shapes, GSIZE_TO_POINTER(sqlite3_column_int64(row, SHAPE_ID)));
        const int64_t start_ns = sqlite3_column_int64(row, START_NS),
                      middle_ns = start_ns + (sqlite3_column_int64(row, END_NS) - start_ns) / 2;
        if (!shape || (writer->range_path &&
                       !(spans->len && bsearch(&middle_ns, spans->data, spans->len,
                                               sizeof(time_span), compare_time_with_span))))
            continue;
        track *launch_track =
            find_free_track(writer, streams, "stream", sqlite3_column_int64(row, STREAM), start_ns);
        launch_track->end_ns = sqlite3_column_int64(row, END_NS);
        append_time(g_string_truncate(writer->line, 0), ",\"ts\":", start_ns);
        append_time(writer->line, ",\"dur\":", launch_track->end_ns - start_ns);
        fprintf(writer->out, ",\n%s%s%s},\"tid\":%d%s}", shape->prefix,
                shape->full_name ? ",\"full_name\":" : "", shape->full_name ? shape->full_name : "",
                launch_track->tid, writer->line->str);
        g_clear_pointer(&shape->full_name, g_free);
    }
}

static void write_gpus(trace_writer *writer, int64_t run, const kw_optional_inputs *optional)
{
    enum { GPU_ID, PROCESS_NAME, GPU_NAME };
    sqlite3_stmt *row = kw_db_query(
        writer->db,
        "SELECT id, coalesce(device || ' ' || gpu, device, gpu, 'GPU'), coalesce(gpu, device, "
        "'GPU') FROM card WHERE run = ? AND last_launch >= first_launch ORDER BY id",
        KW_VALUES(KW_INT(run)));
    while (kw_db_step(writer->db, row)) {
        const int64_t gpu_id = sqlite3_column_int64(row, GPU_ID);
        writer->last_id++;
        writer->pid = writer->last_id;
        write_event(writer, create_metadata_event("process_name", writer->pid, writer->pid,
                                                  kw_get_column_text(row, PROCESS_NAME)));
        g_autoptr(GPtrArray) inputs = kw_select_gpu_inputs(optional, gpu_id);
        if (inputs->len)
            write_predicted_power(writer, inputs->pdata[0], kw_get_column_text(row, GPU_NAME));
        g_autoptr(GArray) spans = write_ranges(writer, gpu_id);
        write_launches(writer, gpu_id, spans);
    }
}

static bool has_timestamps(kw_db *db, int64_t run)
{
    return kw_db_query_integer(
        db,
        "SELECT EXISTS (SELECT 1 FROM card c CROSS JOIN launch l ON l.id BETWEEN c.first_launch "
        "AND c.last_launch WHERE c.run = ?1 AND l.start_ns + l.time_ns >= 0) "
        "OR EXISTS (SELECT 1 FROM power_samples WHERE run = ?1 AND t_s + power_w NOT NULL)",
        KW_VALUES(KW_INT(run)));
}

/* Sets from_s and until_s to the extent of the selected range's instances. */
static bool find_range_extent(trace_writer *writer, int64_t run, kw_error *err)
{
    enum { FROM_S, UNTIL_S };
    sqlite3_stmt *row = kw_db_query(
        writer->db,
        "SELECT min(i.start_s), max(coalesce(i.end_s, i.start_s + i.time_s)) FROM card c "
        "JOIN nvtx_range r ON r.card = c.id JOIN instance i ON i.nvtx_range = r.id "
        "WHERE c.run = ? AND r.path = ?",
        KW_VALUES(KW_INT(run), KW_TEXT(writer->range_path)));
    while (kw_db_step(writer->db, row)) {
        writer->from_s = kw_get_column_real(row, FROM_S);
        writer->until_s = kw_get_column_real(row, UNTIL_S);
    }
    return kw_db_check(writer->db, err) &&
           (!isnan(writer->from_s) || kw_fail(err,
                                              "no instance of the range %s of run %" PRId64
                                              " has a measured GPU time; omit --range",
                                              writer->range_path, run));
}

static bool write_events(FILE *out, kw_model_resolver *resolver, int64_t run, const char *range,
                         kw_error *err)
{
    kw_db *db = resolver->db;
    g_auto(kw_optional_inputs) optional = {};
    if (!kw_read_optional_inputs(resolver, run, true, &optional, err))
        return false;
    if (!has_timestamps(db, run))
        return kw_db_check(db, err) &&
               kw_fail(err,
                       "run %" PRId64 " has no launch and no power reading with a time, so it "
                       "makes no trace; choose another with --run, or export --as table",
                       run);
    g_autofree char *path = range ? kw_find_range_path(db, run, range, err) : nullptr;
    g_autoptr(GString) line = g_string_new("");
    trace_writer writer = {.out = out,
                           .db = db,
                           .pid = POWER_PID,
                           .last_id = POWER_PID,
                           .line = line,
                           .range_path = path,
                           .from_s = -INFINITY,
                           .until_s = INFINITY};
    if (range && (!path || !find_range_extent(&writer, run, err)))
        return false;
    g_autofree char *first =
        format_event_prefix(create_metadata_event("process_name", POWER_PID, POWER_PID, "Power"));
    fprintf(out, "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n%s}", first);
    write_measured_power(&writer, run);
    write_gpus(&writer, run, &optional);
    fputs("\n]}\n", out);
    if (optional.error_message)
        kw_log_message("the trace has no predicted power: %s", optional.error_message);
    return kw_db_check(db, err);
}

bool kw_write_trace(FILE *out, kw_model_resolver *resolver, int64_t run, const char *range,
                    kw_error *err)
{
    /* All queries read one snapshot, although a recorder may store a run concurrently. */
    kw_db_execute(resolver->db, "SAVEPOINT trace", nullptr);
    const bool ok = write_events(out, resolver, run, range, err);
    kw_db_execute(resolver->db, "RELEASE trace", nullptr);
    return ok;
}
