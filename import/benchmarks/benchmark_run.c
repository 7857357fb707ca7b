/* Imports a file of benchmark output as one run, with a GPU for each device that it names. */
#include "import/benchmarks/benchmark_parser.h"
#include "import/reader/importer.h"

static void store_results(const kw_import_job *job, const GArray *results, int64_t run)
{
    for (guint i = 0; i < results->len; i++) {
        const kw_parsed_result *parsed = &g_array_index(results, kw_parsed_result, i);
        kw_store_benchmark(job->db, kw_find_or_insert_gpu(job->db, run, parsed->device, nullptr),
                           &parsed->result);
    }
}

/* Start times depend on --time-zone, so a second import of the file can correct them. */
static void store_times(kw_db *db, const GArray *results, int64_t run)
{
    const int64_t first_rowid = kw_db_query_integer(
        db, "SELECT min(b.rowid) FROM benchmark_result b JOIN card c ON c.id = card WHERE run = ?",
        KW_VALUES(KW_INT(run)));
    for (guint i = 0; i < results->len; i++)
        kw_db_execute(
            db, "UPDATE benchmark_result SET started_ns = nullif(?, 0) WHERE rowid = ?",
            KW_VALUES(KW_INT(g_array_index(results, kw_parsed_result, i).result.started_ns),
                      KW_INT(first_rowid + i)));
    kw_db_execute(db,
                  "UPDATE run SET (started_ns, time_s) = (SELECT min(b.started_ns), "
                  "  CASE count(*) WHEN 1 THEN max(b.time_s) WHEN count(b.started_ns) "
                  "  THEN max(b.started_ns / 1e9 + b.time_s) - min(b.started_ns) / 1e9 END "
                  "  FROM benchmark_result b JOIN card c ON c.id = b.card WHERE c.run = ?1) "
                  "WHERE id = ?1",
                  KW_VALUES(KW_INT(run)));
}

static void import_file(kw_import_job *job)
{
    g_auto(kw_benchmark_output) output = kw_parse_benchmarks(job->reader, job->options->time_zone);
    if (job->reader->failed)
        return;
    g_autoptr(GChecksum) identity = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < output.results->len; i++) {
        const kw_parsed_result *parsed = &g_array_index(output.results, kw_parsed_result, i);
        kw_hash_text(identity, parsed->device);
        kw_hash_text(identity, parsed->result.benchmark);
        kw_hash_text(identity, parsed->result.variant);
        kw_hash_number(identity, parsed->result.size);
        kw_hash_number(identity, parsed->result.time_s);
        kw_hash_number(identity, parsed->result.throughput);
        kw_hash_number(identity, parsed->wall_s);
    }
    job->format = output.format;
    const kw_stored_run stored = kw_find_or_insert_run(job, identity);
    if (stored.is_new)
        store_results(job, output.results, stored.run);
    if (stored.is_new || job->options->time_zone)
        store_times(job->db, output.results, stored.run);
    kw_apply_device_option(job, stored.run);
}

const kw_importer kw_benchmark_importer = {
    .name = "benchmark", .has_signature = kw_is_benchmark_line, .import_file = import_file};
