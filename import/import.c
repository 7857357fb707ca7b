#include "import/import.h"

#include "import/reader/importer.h"
#include "import/recording.h"
#include "import/workload_table.h"
#include "profiler/capture/file.h"

/* After one format is detected, this many more bytes are searched for others, since perf's report
 * follows the output of the program that it ran. */
constexpr int LOOKAHEAD_BYTES = 1 << 17;
constexpr int MAX_DETECTION_LINES = 250000;

extern const kw_importer kw_ncu_importer, kw_nvprof_importer, kw_dcgmi_importer,
    kw_smi_query_importer, kw_smi_dmon_importer, kw_tegrastats_importer, kw_perf_importer,
    kw_ptdaemon_importer, kw_wattsup_importer, kw_pmt_importer, kw_benchmark_importer,
    kw_watts_csv_importer;

/* A line belongs to the first importer that matches it. */
static const kw_importer *const importers[] = {
    &kw_table_importer,     &kw_ncu_importer,      &kw_nvprof_importer,     &kw_dcgmi_importer,
    &kw_smi_query_importer, &kw_smi_dmon_importer, &kw_tegrastats_importer, &kw_perf_importer,
    &kw_ptdaemon_importer,  &kw_wattsup_importer,  &kw_pmt_importer,        &kw_benchmark_importer,
    &kw_watts_csv_importer};
constexpr size_t NO_IMPORTER = KW_COUNT(importers);

typedef uint32_t importer_set; /* bit i selects importers[i] */
typedef enum { MATCH_SIGNATURE, MATCH_CANDIDATE } match_level;

char *kw_list_import_formats(void)
{
    GString *names = g_string_new("");
    for (size_t i = 0; i < KW_COUNT(importers); i++)
        g_string_append_printf(names, "%s%s", i ? "|" : "", importers[i]->name);
    return g_string_free(names, FALSE);
}

static size_t find_importer(const char *line, match_level level)
{
    for (size_t i = 0; i < KW_COUNT(importers); i++) {
        bool (*is_match)(const char *) =
            level == MATCH_SIGNATURE ? importers[i]->has_signature : importers[i]->is_candidate;
        if (is_match && is_match(line))
            return i;
    }
    return NO_IMPORTER;
}

/* The number of bytes that are not printable ASCII; 0 if `line` is valid UTF-8 or starts with a
 * digit. They are about 60% of compressed data, and a few percent of text that has stray bytes or a
 * legacy encoding. */
static size_t count_binary_bytes(const char *line)
{
    size_t count = 0;
    if (!g_ascii_isdigit(*line) && !g_utf8_validate(line, -1, nullptr))
        for (; *line; line++)
            count += !g_ascii_isprint(*line) && *line != '\t';
    return count;
}

/* Rejects the file if no format is detected. */
static importer_set detect_formats(kw_line_reader *reader, const kw_import_options *options)
{
    importer_set detected = 0;
    size_t candidate = NO_IMPORTER, lookahead_bytes = 0, total_bytes = 0, binary_bytes = 0;
    bool is_looking_ahead = false;
    for (const char *line; lookahead_bytes < LOOKAHEAD_BYTES &&
                           reader->line_number < MAX_DETECTION_LINES &&
                           (line = kw_read_head_line(reader));) {
        total_bytes += strlen(line) + 1;
        binary_bytes += count_binary_bytes(line);
        const size_t index = find_importer(line, MATCH_SIGNATURE);
        if (index != NO_IMPORTER) {
            detected |= 1U << index;
            if (importers[index] == &kw_table_importer)
                break;
            /* A benchmark can print far more than LOOKAHEAD_BYTES before perf's report. */
            is_looking_ahead |= importers[index] != &kw_benchmark_importer;
        }
        const size_t line_candidate = detected ? NO_IMPORTER : find_importer(line, MATCH_CANDIDATE);
        if (candidate == NO_IMPORTER)
            candidate = line_candidate;
        if (is_looking_ahead || line_candidate != NO_IMPORTER)
            lookahead_bytes += strlen(line) + 1;
    }
    const bool has_signature = detected != 0;
    if (!has_signature && candidate != NO_IMPORTER && 3 * binary_bytes <= total_bytes)
        detected = 1U << candidate;
    /* Column options apply to a file that has no signature. */
    for (size_t i = 0; (options->time_column || options->power_columns) && !has_signature &&
                       i < KW_COUNT(importers);
         i++)
        if (importers[i] == &kw_watts_csv_importer)
            detected = 1U << i;
    if (!reader->line_number)
        kw_reject_file(reader, "is empty; check that the tool ran, and where its output went");
    if (!detected) {
        kw_require_utf8(reader);
        kw_reject_file(reader,
                       "is in no format that kernwatt reads: none of its first %zu lines is a "
                       "table's header or a known tool's signature; see docs/import.md",
                       reader->line_number);
    }
    return detected;
}

static void run_importer(kw_import_job *job, const kw_importer *importer)
{
    const guint old_run_count = job->stored_runs->len;
    job->reader->separator = (kw_decimal_separator){};
    kw_db_execute(job->db, "SAVEPOINT file", nullptr);
    do {
        job->format = importer->name;
        importer->import_file(job);
        if (job->reader->failed) {
            kw_db_execute(job->db, "ROLLBACK TO file", nullptr);
            g_array_set_size(job->stored_runs, old_run_count);
        }
    } while (kw_start_second_pass(job->reader));
    kw_db_execute(job->db, "RELEASE file", nullptr);
}

/* A detected format with no results is an error only if no other format has results. */
static bool import_text_file(kw_import_job *job, kw_error *err)
{
    kw_line_reader *reader = job->reader;
    const char *requested = job->options->format;
    const importer_set detected = requested ? 0 : detect_formats(reader, job->options);
    const guint old_run_count = job->stored_runs->len;
    for (size_t i = 0; i < KW_COUNT(importers) && !reader->failed; i++) {
        const bool is_selected =
            g_strcmp0(requested, importers[i]->name) == 0 || detected & 1U << i;
        if (!is_selected || !kw_line_reader_rewind(reader))
            continue;
        run_importer(job, importers[i]);
        if (reader->has_no_results) {
            kw_line_reader_check(reader, err);
            reader->failed = reader->has_no_results = false;
        }
    }
    return kw_db_check(job->db, err) && kw_line_reader_check(reader, err) &&
           job->stored_runs->len > old_run_count;
}

bool kw_import_file(kw_db *db, const char *path, const kw_import_options *options, GArray *runs,
                    kw_error *err)
{
    if (kw_is_capture(path)) {
        g_array_set_size(runs, runs->len + 1);
        return kw_store_recording(db, path, &g_array_index(runs, kw_stored_run, runs->len - 1),
                                  err);
    }
    g_autoptr(kw_line_reader) reader = kw_line_reader_open(path);
    kw_import_job job = {.db = db, .reader = reader, .options = options, .stored_runs = runs};
    return import_text_file(&job, err);
}
