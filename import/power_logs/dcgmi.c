/* Imports dcgmi dmon: a row of fields for each entity, such as "GPU 0" or the MIG instance
 * "GPU-I 1". */
#include "import/power_logs/dcgm_activities.h"
#include "import/power_logs/dcgm_fields.h"

constexpr int ENTITY_FIELD_COUNT = 2;

typedef struct {
    kw_log *log;
    kw_csv_record *header, *row;
    GArray *fields; /* kw_dcgm_field, for each column of `header` */
    size_t power_column;
    bool counters_on;
} dmon_parser;

/* The text after "#Entity" in a header line; NULL for any other line. */
static const char *find_headings(const char *line)
{
    const char *hash_sign = strchr(line, '#');
    const char *headings = hash_sign ? kw_skip_prefix(hash_sign, "# Entity") : nullptr;
    return headings && g_ascii_isalnum(*headings) && !strchr(headings, ':') ? headings : nullptr;
}

static bool has_signature(const char *line)
{
    return find_headings(line) != nullptr;
}

static void read_header(dmon_parser *parser, const char *headings)
{
    kw_split_line(parser->header, headings);
    g_array_set_size(parser->fields, 0);
    parser->counters_on = false;
    parser->power_column = KW_NO_COLUMN;
    int power_id = INT_MAX;
    for (size_t c = 0; c < kw_count_fields(parser->header); c++) {
        const kw_dcgm_field field = kw_find_dcgm_field(kw_get_field(parser->header, c));
        g_array_append_val(parser->fields, field);
        parser->counters_on |= field.role == KW_DCGM_PROFILING;
        if (field.role == KW_DCGM_POWER && field.id < power_id) { /* POWER, or else POWINST */
            parser->power_column = c;
            power_id = field.id;
        }
    }
}

static void read_row(const dmon_parser *parser, double t_s)
{
    kw_log *log = parser->log;
    const kw_csv_record *row = parser->row;
    const size_t field_count = ENTITY_FIELD_COUNT + parser->fields->len;
    if (!g_ascii_isalpha(*kw_get_field(row, 0)) || !g_ascii_isdigit(*kw_get_field(row, 1)) ||
        kw_count_fields(row) < field_count)
        return;
    const bool is_gpu = g_ascii_strcasecmp(kw_get_field(row, 0), "GPU") == 0;
    if (kw_count_fields(row) > field_count) {
        if (is_gpu)
            kw_reject_line(log->job->reader, " has %zu values for %u fields; omit the text fields",
                           kw_count_fields(row) - ENTITY_FIELD_COUNT, parser->fields->len);
        return;
    }
    g_autofree char *name = g_strjoin(" ", kw_get_field(row, 0), kw_get_field(row, 1), nullptr);
    kw_source *source = kw_log_get_source(
        log, (kw_source){.name = name, .scope = is_gpu ? "board" : nullptr, .rank = !is_gpu});
    source->counters_on |= parser->counters_on;
    double power_w = NAN, limit_w = NAN, core_c = NAN, memory_c = NAN;
    for (guint c = 0; c < parser->fields->len; c++) {
        const kw_dcgm_field *field = &g_array_index(parser->fields, kw_dcgm_field, c);
        const char *text = kw_get_field(row, ENTITY_FIELD_COUNT + c);
        if (c == parser->power_column) {
            /* A MIG instance reports the power of the whole board. */
            power_w = is_gpu ? kw_log_parse_power(log, text, 1) : NAN;
            continue;
        }
        const double value = kw_parse_field_number(log->job->reader, text);
        kw_log_add_counter_value(log, source, field->short_name, value);
        if (field->role == KW_DCGM_POWER_LIMIT)
            limit_w = value;
        if (field->role == KW_DCGM_CORE_TEMPERATURE)
            core_c = value;
        if (field->role == KW_DCGM_MEMORY_TEMPERATURE)
            memory_c = value;
    }
    kw_log_add_power(log, source, t_s, kw_log_check_limit(source, power_w, limit_w));
    if (is_gpu)
        kw_log_set_temperatures(source, core_c, memory_c);
}

static void import_log(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    g_autoptr(kw_csv_record) header = kw_csv_record_new(KW_WHITESPACE),
                             row = kw_csv_record_new(KW_WHITESPACE);
    g_autoptr(GArray) fields = g_array_new(FALSE, FALSE, sizeof(kw_dcgm_field));
    dmon_parser parser = {.log = log, .header = header, .row = row, .fields = fields};
    for (const char *line; (line = kw_read_line(job->reader));) {
        if (find_headings(line)) {
            read_header(&parser, find_headings(line));
        } else if (fields->len) {
            const double t_s = kw_log_parse_timestamp(log, line, &line);
            kw_split_line(row, line);
            read_row(&parser, t_s);
        }
    }
    const kw_stored_run stored =
        kw_log_store(log, "run dmon for longer, with fields that the GPU supports");
    if (stored.run)
        kw_store_dcgm_activities(log, stored);
}

const kw_importer kw_dcgmi_importer = {
    .name = "dcgmi", .has_signature = has_signature, .import_file = import_log};
