#include "profiler/meters/line_grouper.h"

#include "common/base.h"

#include <math.h>

constexpr double MAX_POWER_W = 1e7;
constexpr guint MAX_READING_LINES = 64;
constexpr guint MAX_BUFFERED_LINES = 4096;
constexpr guint MAX_SILENT_MISMATCHES = 2; /* a scheduling delay can split or merge readings */

/* A command that keeps running is observed for long enough to see a pause of one second. */
constexpr int64_t MIN_OBSERVATION_NS = 1200 * KW_MS;
constexpr int64_t LAYOUT_RETRY_NS = 100 * KW_MS;
constexpr int64_t MAX_PAUSE_NS = 2 * KW_S;

/* The lines of a command that exits are one reading if they are at most MAX_BURST_GAP_NS apart.
 * With longer gaps, up to MAX_AMBIGUOUS_READINGS lines could be either sources or samples. */
constexpr int64_t MAX_BURST_GAP_NS = 15 * KW_MS;
constexpr guint MAX_AMBIGUOUS_READINGS = 16;

#define AMBIGUOUS_RUN_MESSAGE                                                                      \
    "printed several lines with pauses and exited, so they could be sources or samples; print "    \
    "them at once, start each with a source such as \"GPU 0\", or pass a --meter-command for each"

static kw_power_line *get_line(const GArray *lines, guint index)
{
    return &g_array_index(lines, kw_power_line, index);
}

static guint get_line_count(const kw_line_grouper *grouper)
{
    return grouper->lines ? grouper->lines->len : 0;
}

static int64_t get_gap_ns(const GArray *lines, guint index)
{
    return get_line(lines, index)->t_ns - get_line(lines, index - 1)->t_ns;
}

/* Emits the sum of grouper->lines if they have the expected layout, and empties the array. */
static void end_reading(kw_line_grouper *grouper)
{
    const guint line_count = get_line_count(grouper);
    if (!line_count)
        return;
    double power_w = 0;
    guint nonzero_count = 0;
    for (guint i = 0; i < line_count; i++) {
        power_w += get_line(grouper->lines, i)->power_w;
        nonzero_count += get_line(grouper->lines, i)->power_w > 0;
    }
    g_autofree char *warning = nullptr;
    if (isnan(power_w)) {
        warning = g_strdup("printed a placeholder instead of watts, so that reading is missing");
    } else if (power_w <= 0 || power_w >= MAX_POWER_W) { /* a sensor that is not ready gives 0 */
        warning = g_strdup_printf("printed %g W, which is treated as no reading", power_w);
    } else if (line_count != grouper->line_count ||
               (grouper->nonzero_count && nonzero_count != grouper->nonzero_count)) {
        if (++grouper->mismatch_count > MAX_SILENT_MISMATCHES)
            warning = g_strdup_printf("printed %u lines above 0 W instead of %u, so those "
                                      "readings are missing",
                                      nonzero_count, grouper->nonzero_count);
    } else {
        grouper->nonzero_count = nonzero_count;
        grouper->mismatch_count = 0;
        grouper->on_reading(grouper->context, get_line(grouper->lines, line_count - 1)->t_ns,
                            power_w);
    }
    if (warning)
        grouper->on_warning(grouper->context, warning);
    grouper->reading_count++;
    g_array_set_size(grouper->lines, 0);
}

/* Returns the lines of the highest kind. Fails if they have several labels, since such lines can
 * be either disjoint or overlapping, as a supply's input and output are. */
static GArray *select_lines(const GArray *lines, kw_error *err)
{
    const kw_power_line *best = nullptr;
    for (guint i = 0; i < lines->len; i++) {
        const kw_power_line *line = get_line(lines, i);
        if (!isnan(line->power_w) && (!best || line->kind > best->kind))
            best = line;
    }
    g_autoptr(GArray) selected = g_array_new(FALSE, FALSE, sizeof(kw_power_line));
    for (guint i = 0; best && i < lines->len; i++) {
        const kw_power_line *line = get_line(lines, i);
        if (strcmp(line->label, best->label) == 0) {
            g_array_append_vals(selected, line, 1);
        } else if (line->kind == best->kind && !isnan(line->power_w)) {
            kw_error_set(err,
                         "printed lines with several labels (\"%s\" and \"%s\"); select one with "
                         "grep, or pass a --meter-command for each",
                         best->label, line->label);
            return nullptr;
        }
    }
    return g_steal_pointer(&selected);
}

/* Returns the number of lines before the first repeated source, or 0 if a line names none. */
static guint count_distinct_sources(const GArray *lines)
{
    for (guint i = 0; i < lines->len; i++) {
        if (!*get_line(lines, i)->source)
            return 0;
        for (guint j = 0; j < i; j++)
            if (strcmp(get_line(lines, i)->source, get_line(lines, j)->source) == 0)
                return i;
    }
    return lines->len;
}

static int compare_durations(const void *left, const void *right)
{
    const int64_t *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

/* Returns the length from which a gap is a pause between readings. That is 40% of the gap length in
 * which the command spends most of its time, so a single delay does not determine it. */
static int64_t estimate_pause_ns(const GArray *lines, int64_t now_ns)
{
    g_autofree int64_t *gaps_ns = g_new(int64_t, lines->len);
    gaps_ns[0] = now_ns - get_line(lines, lines->len - 1)->t_ns;
    for (guint i = 1; i < lines->len; i++)
        gaps_ns[i] = get_gap_ns(lines, i);
    qsort(gaps_ns, lines->len, sizeof *gaps_ns, compare_durations);
    guint median = 0;
    for (int64_t sum_ns = gaps_ns[0]; 2 * sum_ns < now_ns - get_line(lines, 0)->t_ns;
         sum_ns += gaps_ns[median])
        median++;
    return CLAMP(gaps_ns[median] * 2 / 5, 1, MAX_PAUSE_NS);
}

/* Returns the number of lines that at least two, and two thirds, of the bursts have; or 0. */
static guint find_burst_size(const GArray *lines, int64_t pause_ns, int64_t now_ns)
{
    guint counts_by_size[MAX_READING_LINES + 2] = {}, burst_count = 0;
    for (guint i = 1, start = 0; i <= lines->len; i++) {
        const int64_t next_ns = i < lines->len ? get_line(lines, i)->t_ns : now_ns;
        if (next_ns - get_line(lines, i - 1)->t_ns < pause_ns)
            continue;
        counts_by_size[MIN(i - start, MAX_READING_LINES + 1)]++;
        burst_count++;
        start = i;
    }
    for (guint size = 1; size <= MAX_READING_LINES; size++)
        if (counts_by_size[size] >= 2 && 3 * counts_by_size[size] >= 2 * burst_count)
            return size;
    return 0;
}

static bool is_single_burst(const GArray *lines)
{
    for (guint i = 1; i < lines->len; i++)
        if (get_gap_ns(lines, i) > MAX_BURST_GAP_NS)
            return false;
    return true;
}

static void add_to_reading(kw_line_grouper *grouper, const kw_power_line *line)
{
    const bool has_sources = !grouper->pause_ns && *line->source;
    for (guint i = 0; has_sources && i < grouper->lines->len; i++)
        if (strcmp(get_line(grouper->lines, i)->source, line->source) == 0)
            end_reading(grouper);
    g_array_append_vals(grouper->lines, line, 1);
    if (grouper->lines->len > MAX_READING_LINES) {
        end_reading(grouper);
        g_array_append_vals(grouper->lines, line, 1);
        get_line(grouper->lines, 0)->power_w = NAN; /* invalidates the rest of the burst */
    }
}

static void end_reading_after_pause(kw_line_grouper *grouper, int64_t now_ns)
{
    if (now_ns >= kw_line_grouper_get_deadline_ns(grouper))
        end_reading(grouper);
}

/* Groups the buffered `lines` with the layout that was just determined. */
static void replay_lines(kw_line_grouper *grouper, const GArray *lines)
{
    grouper->first_line = *get_line(lines, 0);
    g_array_set_size(grouper->lines, 0);
    for (guint i = 0; i < lines->len; i++) {
        end_reading_after_pause(grouper, get_line(lines, i)->t_ns);
        add_to_reading(grouper, get_line(lines, i));
    }
}

/* Sets line_count and pause_ns for a command that prints reading after reading, if `lines`
 * determine them. A repeated source is better evidence than the timing. */
static void find_stream_layout(kw_line_grouper *grouper, const GArray *lines, int64_t now_ns)
{
    const guint source_count = count_distinct_sources(lines);
    if (source_count > 1) {
        grouper->line_count = source_count < lines->len ? source_count : 0;
        return;
    }
    const int64_t pause_ns = estimate_pause_ns(lines, now_ns);
    grouper->line_count = find_burst_size(lines, pause_ns, now_ns);
    grouper->pause_ns = grouper->line_count ? pause_ns : 0;
}

bool kw_line_grouper_advance(kw_line_grouper *grouper, int64_t now_ns, kw_error *err)
{
    if (!grouper->line_count && now_ns >= kw_line_grouper_get_deadline_ns(grouper)) {
        g_autoptr(GArray) lines = select_lines(grouper->lines, err);
        if (!lines)
            return false;
        grouper->next_layout_ns = now_ns + LAYOUT_RETRY_NS;
        if (lines->len)
            find_stream_layout(grouper, lines, now_ns);
        if (grouper->line_count)
            replay_lines(grouper, lines);
    }
    if (grouper->line_count)
        end_reading_after_pause(grouper, now_ns);
    return true;
}

bool kw_line_grouper_add(kw_line_grouper *grouper, const kw_power_line *line, kw_error *err)
{
    if (!grouper->lines)
        grouper->lines = g_array_new(FALSE, FALSE, sizeof(kw_power_line));
    if (!kw_line_grouper_advance(grouper, line->t_ns, err))
        return false;
    if (grouper->line_count) {
        if (strcmp(line->label, grouper->first_line.label) == 0)
            add_to_reading(grouper, line);
    } else if (line->kind != KW_LINE_STATISTIC) {
        if (!grouper->lines->len)
            grouper->next_layout_ns = line->t_ns + MIN_OBSERVATION_NS;
        g_array_append_vals(grouper->lines, line, 1);
    }
    return grouper->lines->len <= MAX_BUFFERED_LINES ||
           kw_fail(err, "printed %u lines without regular pauses; sleep after each reading",
                   MAX_BUFFERED_LINES);
}

bool kw_line_grouper_finish_run(kw_line_grouper *grouper, kw_error *err)
{
    if (!grouper->line_count && get_line_count(grouper)) {
        g_autoptr(GArray) lines = select_lines(grouper->lines, err);
        if (!lines || !lines->len)
            return lines && kw_fail(err, "printed a placeholder instead of watts");
        const guint source_count = count_distinct_sources(lines);
        if (source_count == lines->len || (source_count < 2 && is_single_burst(lines)))
            grouper->line_count = lines->len;
        else
            find_stream_layout(grouper, lines, get_line(lines, lines->len - 1)->t_ns);
        if (!grouper->line_count || (grouper->pause_ns && !source_count &&
                                     lines->len <= MAX_AMBIGUOUS_READINGS * grouper->line_count))
            return kw_fail(err, AMBIGUOUS_RUN_MESSAGE);
        replay_lines(grouper, lines);
    }
    end_reading(grouper);
    const guint reading_count = grouper->reading_count;
    grouper->reading_count = 0;
    return !grouper->pause_ns || *grouper->first_line.source ||
           reading_count > MAX_AMBIGUOUS_READINGS || kw_fail(err, AMBIGUOUS_RUN_MESSAGE);
}

int64_t kw_line_grouper_get_deadline_ns(const kw_line_grouper *grouper)
{
    const guint line_count = get_line_count(grouper);
    if (line_count && !grouper->line_count)
        return grouper->next_layout_ns;
    return line_count && grouper->pause_ns
               ? get_line(grouper->lines, line_count - 1)->t_ns + grouper->pause_ns
               : INT64_MAX;
}

void kw_line_grouper_clear(kw_line_grouper *grouper)
{
    g_clear_pointer(&grouper->lines, g_array_unref);
}
