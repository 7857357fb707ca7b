/* Imports the energy events of perf stat: plain, -x or -j, with or without -I. Each invocation of
 * perf becomes a run. */
#include "import/power_logs/log.h"

#include <jansson.h>

#define HINT "add -a -e power/energy-pkg/, and let the command exit"
constexpr double MAX_ROUNDING_J = 0.005; /* perf prints two decimals */
constexpr double SUMMARY_TOLERANCE = 0.001;

typedef struct {
    kw_import_job *job;
    kw_log *log;
    kw_log *interval_log;   /* the previous run, if it had intervals and its summary may follow */
    double started_s;       /* since 1970; 0 if unknown */
    kw_time_range interval; /* the current one, relative to started_s */
    double elapsed_s;
} perf_parser;

typedef struct {
    const char *name;
    const char *unit_id; /* the socket, die or CPU; empty for the whole machine */
    double end_s;        /* of the interval; NAN without -I */
    double energy_j;     /* NAN if it was not counted */
} perf_event;

static bool is_title(const char *line)
{
    return kw_skip_prefix(line, "Performance counter stats for");
}

static const char *find_unit(const char *line)
{
    const char *unit = strcasestr(line, "Joules");
    return unit && unit > line && strstr(unit, "energy") ? unit : nullptr;
}

static bool has_signature(const char *line)
{
    return is_title(line) || find_unit(line);
}

static char find_delimiter(const char *line, const char *unit)
{
    while (unit > line && strchr(" \t\"", unit[-1]))
        unit--;
    return (char)(unit > line && strchr(",;|:", unit[-1]) ? unit[-1] : KW_WHITESPACE);
}

/* True if each total in `log` is the sum of that source's intervals, as --summary prints it. */
static bool is_summary(const kw_log *log, const kw_log *interval_log)
{
    for (guint s = 0; s < log->sources->len; s++) {
        const kw_source *total = log->sources->pdata[s];
        const kw_source *source = kw_log_find_source(interval_log, total->name);
        if (!source || total->readings->len)
            return false;
        double energy_j = 0;
        for (guint i = 0; i < source->readings->len; i++) {
            const kw_reading *reading = &g_array_index(source->readings, kw_reading, i);
            energy_j += isnan(reading->power_w) ? 0 : reading->power_w * reading->time_s;
        }
        if (fabs(energy_j - total->energy_j) >
            SUMMARY_TOLERANCE * energy_j + MAX_ROUNDING_J * (source->readings->len + 1))
            return false;
    }
    return true;
}

static void store_run(const perf_parser *parser)
{
    for (guint s = 0; parser->elapsed_s > 0 && s < parser->log->sources->len; s++) {
        kw_source *source = parser->log->sources->pdata[s];
        if (!source->readings->len)
            kw_log_add_reading(parser->log, source,
                               (kw_reading){.t_s = parser->started_s + parser->elapsed_s / 2,
                                            .time_s = parser->elapsed_s,
                                            .power_w = source->energy_j / parser->elapsed_s});
    }
    kw_log_store(parser->log, HINT);
}

static void finish_run(perf_parser *parser)
{
    if (parser->log->sources->len) {
        if (!parser->interval_log || !is_summary(parser->log, parser->interval_log))
            store_run(parser);
        g_clear_pointer(&parser->interval_log, kw_log_free);
        if (parser->interval.end_s > 0)
            parser->interval_log = parser->log;
        else
            kw_log_free(parser->log);
        parser->log = kw_log_new(parser->job);
        parser->started_s = 0;
    }
    parser->interval = (kw_time_range){};
    parser->elapsed_s = 0;
}

/* The package includes the cores and the graphics, and the platform includes the package. */
static kw_source *get_source(const perf_parser *parser, const perf_event *event)
{
    g_autofree char *name =
        g_strconcat(event->name, *event->unit_id ? " " : "", event->unit_id, nullptr);
    kw_source attributes = {.name = name, .scope = "rail", .rank = 2};
    if (strstr(event->name, "pkg"))
        attributes = (kw_source){.name = name, .scope = "package", .rank = 0};
    else if (strstr(event->name, "psys"))
        attributes = (kw_source){.name = name, .scope = "machine", .rank = 1};
    return kw_log_get_source(parser->log, attributes);
}

static void add_event(perf_parser *parser, const perf_event *event)
{
    /* A socket that was not counted is still a source, so that the others are not the total. */
    if (isnan(event->energy_j) && !*event->unit_id)
        return;
    if (isnan(event->end_s)) {
        if (parser->interval.end_s > 0 || !isnan(get_source(parser, event)->energy_j))
            finish_run(parser);
        get_source(parser, event)->energy_j = event->energy_j;
        return;
    }
    if (event->end_s < parser->interval.end_s)
        finish_run(parser);
    if (event->end_s > parser->interval.end_s)
        parser->interval = (kw_time_range){parser->interval.end_s, event->end_s};
    const double time_s = parser->interval.end_s - parser->interval.start_s;
    kw_log_add_reading(parser->log, get_source(parser, event),
                       (kw_reading){.t_s = parser->started_s + event->end_s - time_s / 2,
                                    .time_s = time_s,
                                    .power_w = event->energy_j / time_s});
}

static bool is_digits(const char *field)
{
    return *field && !field[strspn(field, G_CSET_DIGITS)];
}

/* Parses "[time] [id [CPU count]] value Joules event". The value is several fields where the locale
 * groups digits with spaces, or where -x, meets a decimal comma. */
static void read_text_event(perf_parser *parser, const char *line, char delimiter)
{
    g_autoptr(kw_csv_record) row = kw_csv_record_new(delimiter);
    kw_split_line(row, line);
    const size_t unit_column = kw_find_column(row, "Joules");
    if (unit_column == KW_NO_COLUMN || !unit_column || kw_skip_prefix(line, "summary"))
        return;
    perf_event event = {.name = kw_get_field(row, unit_column + 1), .unit_id = "", .end_s = NAN};
    size_t column = 0;
    if (unit_column > 1 && kw_is_numeric(kw_get_field(row, 0)) &&
        !is_digits(kw_get_field(row, 0))) {
        g_autofree char *time = g_strdelimit(g_strdup(kw_get_field(row, column++)), ",", '.');
        event.end_s = g_ascii_strtod(time, nullptr);
    }
    if (column + 1 < unit_column && g_ascii_isalpha(*kw_get_field(row, column))) {
        event.unit_id = kw_get_field(row, column++);
        column += column + 1 < unit_column && !g_str_has_prefix(event.unit_id, "CPU") &&
                  is_digits(kw_get_field(row, column));
    }
    g_autoptr(GString) value = g_string_new(kw_get_field(row, column));
    while (++column < unit_column)
        g_string_append_printf(value, "%c%s", delimiter == ',' ? '.' : ' ',
                               kw_get_field(row, column));
    if (!kw_is_missing(value->str) && !kw_is_numeric(kw_get_field(row, unit_column - 1)))
        return;
    event.energy_j = kw_require_number(parser->job->reader, value->str, event.name);
    add_event(parser, &event);
}

static const char *get_json_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static void read_json_event(perf_parser *parser, const char *line)
{
    static const char *const id_keys[] = {"socket", "die", "cluster", "core", "node", "cpu"};
    kw_line_reader *text = parser->job->reader;
    json_auto_t *object = json_loads(line, 0, nullptr);
    if (!object) {
        kw_reject_line(text, " is not valid JSON; run perf stat -j with %s", "LC_ALL=C");
        return;
    }
    const json_t *interval = json_object_get(object, "interval");
    perf_event event = {.name = get_json_text(object, "event"),
                        .unit_id = "",
                        .end_s = json_is_number(interval) ? json_number_value(interval) : NAN};
    for (size_t i = 0; i < KW_COUNT(id_keys) && !*event.unit_id; i++)
        event.unit_id = get_json_text(object, id_keys[i]);
    const double value =
        kw_require_number(text, get_json_text(object, "counter-value"), event.name);
    if (strcmp(event.name, "duration_time") == 0) {
        parser->elapsed_s = value / 1e9;
    } else {
        event.energy_j = value;
        add_event(parser, &event);
    }
}

static void read_line(perf_parser *parser, const char *line)
{
    const char *rest = kw_skip_prefix(line, "# started on"), *unit = find_unit(line);
    if (rest || is_title(line))
        finish_run(parser);
    if (rest) {
        g_clear_pointer(&parser->interval_log, kw_log_free);
        parser->started_s = fmax(0, kw_log_parse_timestamp(parser->log, rest, &rest));
    } else if (strstr(line, "\"counter-value\"")) {
        if (unit || strstr(line, "\"duration_time\""))
            read_json_event(parser, line);
    } else if (unit) {
        read_text_event(parser, line, find_delimiter(line, unit));
    } else if (strstr(line, "seconds time elapsed")) {
        parser->elapsed_s =
            kw_parse_leading_number(parser->job->reader, kw_skip_prefix(line, ""), &rest);
    } else if (strstr(line, ",ns,duration_time") || strstr(line, ";ns;duration_time")) {
        parser->elapsed_s = g_ascii_strtod(line, nullptr) / 1e9;
    }
}

static void import_log(kw_import_job *job)
{
    const guint initial_run_count = job->stored_runs->len;
    perf_parser parser = {.job = job, .log = kw_log_new(job)};
    for (const char *line; (line = kw_read_line(job->reader));)
        read_line(&parser, line);
    finish_run(&parser);
    if (job->stored_runs->len == initial_run_count)
        kw_log_store(parser.log, "it has no energy event; " HINT);
    g_clear_pointer(&parser.interval_log, kw_log_free);
    kw_log_free(parser.log);
}

const kw_importer kw_perf_importer = {
    .name = "perf", .has_signature = has_signature, .import_file = import_log};
