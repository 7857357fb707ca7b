#include "import/workload_table.h"

#include "common/counter_source.h"
#include "import/reader/csv_table.h"
#include "import/workload_ranges.h"
#include "import/workload_store.h"
#include "models/power/terms.h"
#include "profiler/meters/meter.h"

/* The columns after POWER_W are optional. Those from CORE_MHZ to BUSY_SHARE are numeric. */
typedef enum {
    DEVICE,
    GROUP,
    WORKLOAD,
    CORE_MHZ,
    MEM_MHZ,
    TIME_S,
    POWER_W,
    LIMIT_W,
    TEMPERATURE_C,
    CAPPED,
    BUSY_SHARE,
    SCOPE,
    SOURCE,
    FIXED_COLUMN_COUNT
} fixed_column;

static const char *const fixed_names[] = {"device",        "group",  "workload",   "core_mhz",
                                          "mem_mhz",       "time_s", "power_w",    "power_limit_w",
                                          "temperature_c", "capped", "busy_share", "scope",
                                          "counter_source"};
/* Either name identifies the header, so that the error for a missing column can name it. */
#define KEY_NAMES "workload|core_mhz"
constexpr double AT_LIMIT_FRACTION = 0.95;

typedef enum {
    ROLE_NONE,    /* a fixed column, or one that is not stored */
    ROLE_COUNTER, /* a hardware counter; an invalid value in it is an error */
    ROLE_EXTRA,   /* any other column; it is stored like a counter if all its values are numbers */
} column_role;

typedef struct {
    kw_line_reader *reader;
    const kw_csv_table *csv;
    size_t row_count;
    size_t columns[FIXED_COLUMN_COUNT]; /* the index of each fixed column in `csv` */
    column_role *roles;                 /* for each column of `csv` */
    double *numbers; /* row-major, for each field of `csv`; NAN if the value is missing */
    GPtrArray *skipped_names;
} workload_table;

/* True if the column has text, and no field that starts like a number. */
static bool is_text_column(const workload_table *table, size_t column)
{
    bool has_text = false;
    for (size_t row = 0; row < table->row_count; row++) {
        const char *field = kw_csv_table_get_field(table->csv, row, column);
        if (kw_is_numeric(field))
            return false;
        has_text |= *field != '\0';
    }
    return has_text;
}

bool kw_is_formula_escaped(const char *text)
{
    const size_t quote_count = strspn(text, "'");
    return quote_count && text[quote_count] && strchr("=+-@\t\r", text[quote_count]);
}

static const char *unescape_formula(const char *text)
{
    return text + kw_is_formula_escaped(text);
}

static char *dup_column_name(const workload_table *table, size_t column)
{
    return g_utf8_make_valid(unescape_formula(table->csv->header[column]), -1);
}

/* The names of the columns that have `role` or `other_role`. Free it with g_ptr_array_unref. */
static GPtrArray *list_column_names(const workload_table *table, column_role role,
                                    column_role other_role)
{
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);
    for (size_t c = 0; c < table->csv->column_count; c++)
        if (table->roles[c] == role || table->roles[c] == other_role)
            g_ptr_array_add(names, dup_column_name(table, c));
    return names;
}

static void skip_column(workload_table *table, size_t column)
{
    table->roles[column] = ROLE_NONE;
    g_ptr_array_add(table->skipped_names, dup_column_name(table, column));
    for (size_t row = 0; row < table->row_count; row++)
        table->numbers[row * table->csv->column_count + column] = 0;
}

/* A column is a counter if a model can use it, or if it is named like a metric: unit__name.sum. */
static void find_counter_columns(workload_table *table)
{
    const kw_csv_table *csv = table->csv;
    g_auto(GStrv) keys = g_new0(char *, csv->column_count + 1);
    for (size_t c = 0; c < csv->column_count; c++)
        keys[c] = kw_normalize_counter_name(table->roles[c] == ROLE_EXTRA ? csv->header[c] : "");
    g_autofree kw_model *model = g_new0(kw_model, 1);
    kw_model_select_terms(model, (const char *const *)keys, nullptr);
    for (size_t c = 0; c < csv->column_count; c++) {
        bool is_counter = g_pattern_match_simple("*__*.*", csv->header[c]);
        for (size_t i = 0; i < model->counter_count; i++)
            is_counter |= strcmp(model->counters[i], keys[c]) == 0;
        if (is_counter && table->roles[c] == ROLE_EXTRA)
            table->roles[c] = ROLE_COUNTER;
    }
}

static void classify_columns(workload_table *table)
{
    const kw_csv_table *csv = table->csv;
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (size_t c = 0; c < csv->column_count; c++) {
        if (!*csv->header[c]) /* the row index that pandas and R write */
            continue;
        table->roles[c] = ROLE_EXTRA;
        if (!g_hash_table_add(names, g_ascii_strdown(csv->header[c], -1)))
            kw_reject_file(table->reader, "has two columns named %s; remove one", csv->header[c]);
    }
    for (fixed_column i = 0; i < FIXED_COLUMN_COUNT; i++) {
        table->columns[i] = kw_csv_table_find_column(csv, fixed_names[i]);
        if (table->columns[i] < csv->column_count)
            table->roles[table->columns[i]] = ROLE_NONE;
        else if (i <= POWER_W)
            kw_reject_file(table->reader,
                           "has no %s column; its header must have device, group, workload, "
                           "core_mhz, mem_mhz, time_s and power_w",
                           fixed_names[i]);
    }
    for (size_t c = 0; c < csv->column_count; c++)
        if (table->roles[c] == ROLE_EXTRA && is_text_column(table, c))
            skip_column(table, c);
    find_counter_columns(table);
    if (!table->row_count)
        kw_reject_file(table->reader, "has a header but no rows, so there are no results");
}

static const char *get_text(const workload_table *table, size_t row, fixed_column column)
{
    return unescape_formula(kw_csv_table_get_field(table->csv, row, table->columns[column]));
}

static double get_number(const workload_table *table, size_t row, fixed_column column)
{
    const size_t column_count = table->csv->column_count, index = table->columns[column];
    return index < column_count ? table->numbers[row * column_count + index] : NAN;
}

/* An element of kw_scopes, the first if the field is empty; NULL if the field is invalid. */
static const char *get_scope(const workload_table *table, size_t row)
{
    const char *text = get_text(table, row, SCOPE);
    for (const char *const *scope = kw_scopes; *text && *scope; scope++)
        if (g_ascii_strcasecmp(text, *scope) == 0)
            return *scope;
    return *text ? nullptr : kw_scopes[0];
}

static void check_text_fields(const workload_table *table, size_t row)
{
    kw_line_reader *reader = table->reader;
    for (fixed_column i = 0; i < FIXED_COLUMN_COUNT; i++)
        if (!g_utf8_validate(get_text(table, row, i), -1, nullptr))
            kw_reject_line(reader, ": %s is not UTF-8 text; save the file as CSV UTF-8",
                           fixed_names[i]);
    for (fixed_column i = DEVICE; i <= WORKLOAD; i++)
        if (!*get_text(table, row, i))
            kw_reject_line(reader, " has no %s; fill it in, or remove the line", fixed_names[i]);
    if (strlen(get_text(table, row, DEVICE)) >= KW_NAME_BYTES ||
        strlen(get_text(table, row, SOURCE)) >= KW_NAME_BYTES)
        kw_reject_line(reader, ": device and counter_source must be under %d bytes", KW_NAME_BYTES);
    if (!get_scope(table, row))
        kw_reject_line(reader,
                       ": invalid scope \"%.40s\"; expected board, rail, package or machine",
                       get_text(table, row, SCOPE));
}

static double parse_field(const workload_table *table, size_t row, size_t column)
{
    const kw_csv_table *csv = table->csv;
    const double value = kw_require_number(table->reader, kw_csv_table_get_field(csv, row, column),
                                           csv->header[column]);
    table->numbers[row * csv->column_count + column] = value;
    return value;
}

/* True if the row has a value in a column that has `role`. */
static bool has_value(const workload_table *table, size_t row, column_role role)
{
    const size_t column_count = table->csv->column_count;
    for (size_t c = 0; c < column_count; c++)
        if (table->roles[c] == role && !isnan(table->numbers[row * column_count + c]))
            return true;
    return false;
}

static void parse_row(const workload_table *table, size_t row)
{
    kw_line_reader *reader = table->reader;
    const kw_csv_table *csv = table->csv;
    reader->line_number = g_array_index(csv->line_numbers, size_t, row);
    if (row == 0 && !kw_is_numeric(get_text(table, row, CORE_MHZ)) &&
        !kw_is_numeric(get_text(table, row, TIME_S)) &&
        !kw_is_numeric(get_text(table, row, POWER_W)))
        kw_reject_line(reader,
                       " is a row of units or other text, with no number in core_mhz, time_s "
                       "or power_w; remove it, "
                       "and give those columns in MHz, seconds and watts");
    check_text_fields(table, row);
    for (fixed_column i = CORE_MHZ; i <= BUSY_SHARE; i++) {
        if (table->columns[i] == csv->column_count)
            continue;
        const double value = parse_field(table, row, table->columns[i]);
        if (i <= LIMIT_W && value <= 0)
            kw_reject_line(reader, ": %s must be above 0%s", fixed_names[i],
                           i == CORE_MHZ ? "" : "; leave it empty if it was not measured");
    }
    for (size_t c = 0; c < csv->column_count; c++)
        if (table->roles[c] == ROLE_COUNTER && parse_field(table, row, c) < 0)
            kw_reject_line(reader, ": %s is negative; leave it empty if it was not measured",
                           csv->header[c]);
    if (isnan(get_number(table, row, CORE_MHZ)) &&
        (isnan(get_number(table, row, LIMIT_W)) || has_value(table, row, ROLE_COUNTER)))
        kw_reject_line(reader, ": core_mhz must be above 0; only a row with power_limit_w and no "
                               "counts may leave it empty");
}

/* An extra column is skipped unless its values are unambiguous numbers. It is parsed with a copy of
 * the reader, so that it can neither reject the file nor change its decimal separator. */
static void parse_extra_column(workload_table *table, size_t column, const char *trusted_separators)
{
    kw_line_reader reader = *table->reader;
    workload_table copy = *table;
    copy.reader = &reader;
    for (size_t row = 0; row < table->row_count && !reader.failed; row++)
        parse_field(&copy, row, column);
    kw_check_decimal_separator(&reader, trusted_separators);
    if (reader.failed)
        skip_column(table, column);
}

static void parse_table(workload_table *table)
{
    kw_line_reader *reader = table->reader;
    classify_columns(table);
    for (size_t row = 0; !reader->failed && row < table->row_count; row++)
        parse_row(table, row);
    /* If the delimiter is a comma, a point is the decimal separator. */
    const char *trusted_separators = table->csv->delimiter == ',' ? "." : "";
    kw_check_decimal_separator(reader, trusted_separators);
    for (size_t c = 0; !reader->failed && c < table->csv->column_count; c++)
        if (table->roles[c] == ROLE_EXTRA)
            parse_extra_column(table, c, trusted_separators);
}

static void hash_table_contents(const workload_table *table, const GPtrArray *stored_names,
                                GChecksum *identity)
{
    for (guint c = 0; c < stored_names->len; c++)
        kw_hash_text(identity, stored_names->pdata[c]);
    for (size_t row = 0; row < table->row_count; row++) {
        for (fixed_column i = DEVICE; i <= WORKLOAD; i++)
            kw_hash_text(identity, get_text(table, row, i));
        kw_hash_text(identity, get_scope(table, row));
        if (*get_text(table, row, SOURCE))
            kw_hash_text(identity, get_text(table, row, SOURCE));
    }
    g_checksum_update(identity, (const guchar *)table->numbers,
                      (gssize)(table->row_count * table->csv->column_count * sizeof(double)));
}

static char *format_source_key(const workload_table *table, size_t row)
{
    return g_strconcat(get_text(table, row, DEVICE), "\n", get_text(table, row, SOURCE), nullptr);
}

/* Sets counter_source in each row that was profiled, which is one that has a counter's value. Extra
 * columns decide that, and the source, only if the device's rows have no counter at all. */
static void assign_counter_sources(const workload_table *table, kw_workload_row *rows)
{
    g_autoptr(GPtrArray) counters = list_column_names(table, ROLE_COUNTER, ROLE_COUNTER),
                         extras = list_column_names(table, ROLE_EXTRA, ROLE_EXTRA);
    const char *counter_source =
                   kw_infer_counter_source((char *const *)counters->pdata, counters->len),
               *extra_source = kw_infer_counter_source((char *const *)extras->pdata, extras->len);
    g_autoptr(GHashTable) profiled =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (size_t row = 0; row < table->row_count; row++)
        if (has_value(table, row, ROLE_COUNTER)) {
            rows[row].counter_source = counter_source;
            g_hash_table_add(profiled, format_source_key(table, row));
        }
    for (size_t row = 0; row < table->row_count; row++) {
        g_autofree char *key = format_source_key(table, row);
        if (!g_hash_table_contains(profiled, key) && has_value(table, row, ROLE_EXTRA))
            rows[row].counter_source = extra_source;
        if (rows[row].counter_source && *get_text(table, row, SOURCE))
            rows[row].counter_source = get_text(table, row, SOURCE);
    }
}

/* A row of a power-limit sweep has no clock, and its power shows whether the limit held it down. */
static bool is_capped(const workload_table *table, size_t row)
{
    if (!isnan(get_number(table, row, CAPPED)) || !isnan(get_number(table, row, CORE_MHZ)))
        return get_number(table, row, CAPPED) > 0;
    return get_number(table, row, POWER_W) > AT_LIMIT_FRACTION * get_number(table, row, LIMIT_W);
}

/* The rows' counts point into `counts`, which has an element for each row and stored column. */
static kw_workload_row *build_rows(const workload_table *table, double *counts)
{
    const kw_csv_table *csv = table->csv;
    kw_workload_row *rows = g_new(kw_workload_row, table->row_count);
    for (size_t row = 0; row < table->row_count; row++)
        rows[row] = (kw_workload_row){
            .source_line = g_array_index(csv->line_numbers, size_t, row),
            .device = get_text(table, row, DEVICE),
            .scope = get_scope(table, row),
            .limit_w = get_number(table, row, LIMIT_W),
            .observation = {.group = get_text(table, row, GROUP),
                            .workload = get_text(table, row, WORKLOAD),
                            .core_mhz = get_number(table, row, CORE_MHZ),
                            .mem_mhz = get_number(table, row, MEM_MHZ),
                            .time_s = get_number(table, row, TIME_S),
                            .power_w = get_number(table, row, POWER_W),
                            .temperature_c = get_number(table, row, TEMPERATURE_C),
                            .busy = get_number(table, row, BUSY_SHARE),
                            .capped = is_capped(table, row)}};
    assign_counter_sources(table, rows);
    for (size_t row = 0; row < table->row_count; row++) {
        if (!rows[row].counter_source)
            continue;
        rows[row].observation.counts = counts;
        for (size_t c = 0; c < csv->column_count; c++)
            if (table->roles[c] != ROLE_NONE)
                *counts++ = table->numbers[row * csv->column_count + c];
    }
    return rows;
}

static void store_table(kw_import_job *job, const workload_table *table)
{
    g_autoptr(GPtrArray) stored_names = list_column_names(table, ROLE_COUNTER, ROLE_EXTRA);
    g_autofree double *counts = g_new(double, table->row_count * stored_names->len);
    g_autofree kw_workload_row *rows = build_rows(table, counts);
    kw_check_workload_ranges(job->reader, rows, table->row_count);
    if (job->reader->failed)
        return;
    g_autoptr(GChecksum) identity = g_checksum_new(G_CHECKSUM_SHA256);
    hash_table_contents(table, stored_names, identity);
    const kw_stored_run stored = kw_find_or_insert_run(job, identity);
    if (!stored.is_new)
        return;
    kw_store_workload_rows(job->db, stored.run, rows, table->row_count, stored_names);
    for (guint i = 0; i < table->skipped_names->len; i++)
        kw_add_note(job->db, stored.run, "the column %s is not numeric, and is not stored",
                    (const char *)table->skipped_names->pdata[i]);
}

static void import_table(kw_import_job *job)
{
    g_autoptr(kw_csv_table) csv = kw_csv_table_read(job->reader, KEY_NAMES);
    if (!csv)
        return;
    g_autoptr(GPtrArray) skipped_names = g_ptr_array_new_with_free_func(g_free);
    g_autofree double *numbers = g_new0(double, csv->line_numbers->len * csv->column_count);
    g_autofree column_role *roles = g_new0(column_role, csv->column_count);
    workload_table table = {.reader = job->reader,
                            .csv = csv,
                            .row_count = csv->line_numbers->len,
                            .roles = roles,
                            .numbers = numbers,
                            .skipped_names = skipped_names};
    parse_table(&table);
    if (!job->reader->failed)
        store_table(job, &table);
}

static bool is_table_header(const char *line)
{
    return kw_is_header(line, KEY_NAMES, "group|mem_mhz|time_s|power_w");
}

const kw_importer kw_table_importer = {
    .name = "table", .has_signature = is_table_header, .import_file = import_table};
