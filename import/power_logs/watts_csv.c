/* Imports any meter's CSV log: a time column, power columns, and columns that name the source. */
#include "import/power_logs/column_names.h"
#include "import/power_logs/interleaving.h"
#include "import/power_logs/watts_header.h"

constexpr size_t MAX_SAMPLE_COLUMNS = 32; /* that are tested for being an unnamed id column */
constexpr double MAX_IRREGULAR_FRACTION = 0.25;
/* The years 2000 to 2100 as a spreadsheet's serial dates, which count days since 1900. */
constexpr double MIN_SERIAL_DATE = 36526;
constexpr double MAX_SERIAL_DATE = 73051;
constexpr double MAX_SERIAL_STEP = 1.1 / (24 * 60);

typedef struct {
    double t_s;
    const char *line;
} sample_row;

/* How the values of some columns vary over the first rows. */
typedef enum {
    IDS_CONSTANT,
    IDS_UNIQUE,      /* a row number */
    IDS_SEQUENTIAL,  /* no value recurs and time advances, so the rows are one series */
    IDS_GROUPED,     /* time restarts with each value */
    IDS_INTERLEAVED, /* the values rotate, or share timestamps */
    IDS_IRREGULAR,   /* possibly a measurement, such as a utilisation named "gpu" */
} id_pattern;

static bool is_candidate(const char *line)
{
    const kw_import_options no_options = {};
    g_autoptr(kw_csv_record) names = kw_parse_watts_header(line, &no_options);
    g_autoptr(kw_csv_record) row = names ? nullptr : kw_parse_headerless_row(line, &no_options);
    return names || row;
}

/* Returns a sample_row for each of `lines` that is a data row. */
static GArray *parse_sample(kw_watts_columns *columns, const GPtrArray *lines)
{
    kw_line_reader *text = columns->log->job->reader;
    g_autoptr(kw_log) scratch_log = kw_log_new(columns->log->job);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(sample_row));
    const size_t line_number = text->line_number;
    for (guint i = 0; i < lines->len; i++) {
        text->line_number = line_number + i; /* for error messages */
        const sample_row row = {kw_parse_row_time(columns, scratch_log, lines->pdata[i]),
                                lines->pdata[i]};
        if (!isnan(row.t_s))
            g_array_append_val(rows, row);
    }
    text->line_number = line_number;
    return rows;
}

static id_pattern classify_ids(kw_watts_columns *columns, const GArray *id_columns,
                               const GArray *sample)
{
    const sample_row *rows = (const sample_row *)(void *)sample->data;
    g_autoptr(GStringChunk) ids = g_string_chunk_new(256); /* equal ids have equal addresses */
    g_autoptr(GHashTable) successors = g_hash_table_new(nullptr, nullptr);
    guint irregular_count = 0, repeat_count = 0;
    bool has_restart = false, has_recurrence = false;
    char *previous_id = nullptr;
    for (guint i = 0; i < sample->len; i++) {
        kw_split_line(columns->row, rows[i].line);
        char *id = g_string_chunk_insert_const(ids, kw_format_row_id(columns, id_columns));
        if (id == previous_id) {
            /* Repeats before the first change and after the last are a source that runs alone. */
            repeat_count += g_hash_table_size(successors) > 1;
        } else if (previous_id) {
            const char *expected_id = g_hash_table_lookup(successors, previous_id);
            has_restart |= rows[i].t_s < rows[i - 1].t_s;
            has_recurrence |= g_hash_table_contains(successors, id) == TRUE;
            irregular_count += repeat_count;
            irregular_count += expected_id && expected_id != id && rows[i].t_s != rows[i - 1].t_s;
            repeat_count = 0;
            g_hash_table_insert(successors, previous_id, id);
        }
        if (!g_hash_table_contains(successors, id))
            g_hash_table_insert(successors, id, nullptr);
        previous_id = id;
    }
    if (g_hash_table_size(successors) <= 1)
        return IDS_CONSTANT;
    if (g_hash_table_size(successors) == sample->len)
        return IDS_UNIQUE;
    if (!has_recurrence)
        return has_restart ? IDS_GROUPED : IDS_SEQUENTIAL;
    return irregular_count > MAX_IRREGULAR_FRACTION * sample->len ? IDS_IRREGULAR : IDS_INTERLEAVED;
}

static id_pattern classify_column(kw_watts_columns *columns, size_t column, const GArray *sample)
{
    g_autoptr(GArray) id_columns = g_array_new(FALSE, FALSE, sizeof(size_t));
    return classify_ids(columns, g_array_append_val(id_columns, column), sample);
}

static bool is_unused_column(const kw_watts_columns *columns, size_t column)
{
    for (guint i = 0; i < columns->power_columns->len; i++)
        if (g_array_index(columns->power_columns, kw_watts_column, i).index == column)
            return false;
    return column != columns->time_column && column != columns->date_column;
}

static bool is_text_column(kw_watts_columns *columns, size_t column, const GArray *sample)
{
    kw_split_line(columns->row, g_array_index(sample, sample_row, 0).line);
    return g_ascii_isalpha(*kw_get_field(columns->row, column));
}

static bool has_power_cycle(kw_watts_columns *columns, const GArray *sample)
{
    g_autoptr(GArray) readings = g_array_new(FALSE, FALSE, sizeof(kw_reading));
    for (guint i = 0; columns->power_columns->len && i < sample->len; i++) {
        kw_split_line(columns->row, g_array_index(sample, sample_row, i).line);
        const size_t column = g_array_index(columns->power_columns, kw_watts_column, 0).index;
        const kw_reading reading = {.power_w =
                                        kw_parse_leading_number(columns->log->job->reader,
                                                                kw_get_field(columns->row, column),
                                                                &(const char *){nullptr})};
        g_array_append_val(readings, reading);
    }
    return kw_has_power_cycle(readings);
}

/* A column whose values rotate may be an id with an unknown name: if they are text, if rows share
 * timestamps, or if the power rotates too. Otherwise it is a counter, such as tenths of a second.
 */
static void reject_unnamed_ids(kw_watts_columns *columns, const GArray *sample)
{
    const sample_row *rows = (const sample_row *)(void *)sample->data;
    guint shared_count = 0;
    for (guint i = 1; i < sample->len; i++)
        shared_count += rows[i].t_s == rows[i - 1].t_s;
    const bool suggests_sources =
        3 * shared_count > sample->len || has_power_cycle(columns, sample);
    for (size_t c = 0; sample->len && c < MIN(columns->column_count, MAX_SAMPLE_COLUMNS); c++)
        if (is_unused_column(columns, c) &&
            (suggests_sources || is_text_column(columns, c, sample)) &&
            classify_column(columns, c, sample) == IDS_INTERLEAVED)
            kw_reject_file(columns->log->job->reader,
                           "has rows whose values in column %zu rotate as ids do; pass "
                           "--id-column %zu if it names their source, or else --id-column none",
                           c + 1, c + 1);
}

static void detect_id_columns(kw_watts_columns *columns, const kw_watts_header *header)
{
    g_autoptr(GPtrArray) lines = kw_log_peek_lines(columns->log, header->first_line);
    g_autoptr(GArray) sample = parse_sample(columns, lines);
    GArray *id_columns = columns->id_columns;
    for (size_t c = 0;
         header->names && c < columns->column_count && id_columns->len < MAX_SAMPLE_COLUMNS; c++)
        if (kw_is_id_name(kw_get_field(header->names, c)) && is_unused_column(columns, c) &&
            classify_column(columns, c, sample) != IDS_UNIQUE)
            g_array_append_val(id_columns, c);
    const id_pattern pattern = classify_ids(columns, id_columns, sample);
    if (pattern == IDS_IRREGULAR)
        kw_reject_file(
            columns->log->job->reader,
            "has the column \"%.60s\", whose values do not rotate as ids do; name it with "
            "--id-column if it identifies each row's source, or else pass --id-column none",
            kw_get_field(header->names, g_array_index(id_columns, size_t, 0)));
    if (pattern == IDS_UNIQUE || pattern == IDS_SEQUENTIAL)
        g_array_set_size(id_columns, 0);
    if (!id_columns->len || pattern == IDS_CONSTANT)
        reject_unnamed_ids(columns, sample);
}

static void map_id_columns(kw_watts_columns *columns, const kw_watts_header *header)
{
    const char *const *names = columns->log->job->options->id_columns;
    if (!names && columns->column_count > 2)
        detect_id_columns(columns, header);
    for (; names && *names; names++) {
        const size_t column = kw_log_find_column(
            columns->log, header->names ? header->names : header->first_row, "--id-column", *names);
        g_array_append_val(columns->id_columns, column);
    }
}

/* Logs that were concatenated must have the same columns and units. */
static void reject_changed_header(kw_log *log, const kw_csv_record *names, const char *line)
{
    g_autoptr(kw_csv_record) other = kw_parse_watts_header(line, log->job->options);
    if (!names || !other || *line == '#' || kw_get_delimiter(other) != kw_get_delimiter(names))
        return;
    for (size_t c = 0; c < MAX(kw_count_fields(names), kw_count_fields(other)); c++)
        if (strcmp(kw_get_field(names, c), kw_get_field(other, c)) != 0)
            kw_reject_line(log->job->reader,
                           " is a second header, with \"%.40s\" for \"%.40s\"; split the log there",
                           kw_get_field(other, c), kw_get_field(names, c));
}

/* Returns, for each of `names`, whether it is part of the total. Free the result with g_free. */
static bool *select_summands(const kw_log *log, const GPtrArray *names, bool may_reject)
{
    bool *is_summand = g_new(bool, names->len);
    guint overlap[2];
    if (!kw_select_summands(names, is_summand, overlap) && may_reject)
        kw_reject_file(log->job->reader,
                       "has power readings of \"%.60s\" and \"%.60s\", and one may include the "
                       "other; name the sources that add up with --source",
                       (const char *)names->pdata[overlap[0]],
                       (const char *)names->pdata[overlap[1]]);
    return is_summand;
}

/* Ranks the sources, and names each by its id, its column or both, whichever differ. A numeric id
 * follows the name of its column, as in "gpu 0". */
static void rank_sources(const kw_watts_columns *columns, const kw_csv_record *header_names)
{
    kw_log *log = columns->log;
    const kw_import_options *options = log->job->options;
    const guint column_count = columns->power_columns->len;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < column_count; i++)
        g_ptr_array_add(
            names,
            (void *)g_array_index(columns->power_columns, kw_watts_column, i).attributes.name);
    g_autofree bool *is_column_summand =
        select_summands(log, names, !options->sources && !options->power_columns);
    g_autofree bool *is_id_summand = select_summands(log, columns->ids, !options->sources);
    g_autofree char *id_prefix =
        header_names && columns->id_columns->len == 1 && kw_is_numeric(columns->ids->pdata[0])
            ? g_strconcat(kw_get_field(header_names, g_array_index(columns->id_columns, size_t, 0)),
                          " ", nullptr)
            : g_strdup("");
    for (guint i = 0; column_count && i < log->sources->len; i++) {
        kw_source *source = log->sources->pdata[i];
        const char *id = columns->ids->pdata[i / column_count];
        source->rank = !is_column_summand[i % column_count] + !is_id_summand[i / column_count];
        const char *column_name = names->pdata[i % column_count];
        g_autofree char *name = columns->ids->len == 1 || !*id
                                    ? g_strdup(column_name)
                                    : g_strconcat(id_prefix, id, column_count > 1 ? " " : nullptr,
                                                  column_name, nullptr);
        kw_log_rename_source(log, source, name);
    }
}

static void check_timestamps(const kw_log *log, const GArray *readings)
{
    const double first_s = g_array_index(readings, kw_reading, 0).t_s;
    const double period_s = first_s < MAX_SERIAL_DATE ? kw_get_median_period_s(readings) : NAN;
    if (first_s > MIN_SERIAL_DATE && period_s < MAX_SERIAL_STEP && !log->job->options->time_scale)
        kw_reject_file(log->job->reader,
                       "has times like %.5f, which may be a spreadsheet's days; format that column "
                       "as date and time, or pass --time-unit",
                       first_s);
    if (readings->len > 2 && first_s == g_array_index(readings, kw_reading, readings->len - 1).t_s)
        kw_reject_file(
            log->job->reader,
            "has the time %g in every row; name the column of timestamps with --time-column",
            first_s);
    /* A logger that prints whole seconds writes bursts of equal timestamps from one source too. */
    bool has_fraction = false;
    for (guint i = 0; i < MIN(readings->len, KW_MAX_INSPECTED_ROWS); i++)
        has_fraction |= fmod(g_array_index(readings, kw_reading, i).t_s, 1) != 0;
    const guint burst_size = kw_detect_bursts(readings).source_count;
    if (burst_size > 1 && !log->job->options->id_columns &&
        (has_fraction || kw_has_power_cycle(readings)))
        kw_reject_file(log->job->reader,
                       "has %u rows in each sampling period, as from %u sources; name the column "
                       "that identifies them with --id-column, or pass --id-column none",
                       burst_size, burst_size);
}

static void read_rows(kw_log *log, const kw_watts_header *header)
{
    kw_line_reader *text = log->job->reader;
    g_autoptr(kw_watts_columns) columns = kw_map_watts_columns(log, header);
    map_id_columns(columns, header);
    for (const char *line = header->first_line; line && !text->failed; line = kw_read_line(text))
        if (!kw_read_watts_row(columns, line))
            reject_changed_header(log, header->names, line);
    if (log->skipped_count > log->value_count)
        kw_reject_file(text,
                       "is in no format that kernwatt reads: most of its lines are not a time "
                       "and watts; see docs/import.md");
    if (text->failed || !log->sources->len)
        return;
    check_timestamps(log, ((const kw_source *)log->sources->pdata[0])->readings);
    rank_sources(columns, header->names);
    kw_check_decimal_separator(text, kw_get_delimiter(columns->row) != ';' ? "." : "");
}

static void import_log(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    g_auto(kw_watts_header) header = kw_read_watts_header(job);
    if (header.first_row)
        read_rows(log, &header);
    kw_log_store(log, "it needs rows of a time and watts");
}

const kw_importer kw_watts_csv_importer = {
    .name = "watts", .import_file = import_log, .is_candidate = is_candidate};
