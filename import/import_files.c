#include "import/import_files.h"

#include "profiler/capture/directory.h"

/* A sampler process does not exit at the same instant as its recorder. */
constexpr int64_t WRITER_TIMEOUT_NS = 3 * KW_S;
constexpr int64_t POLL_PERIOD_NS = 10 * KW_MS;

bool kw_wait_for_capture_writers(char *const *paths, kw_error *err)
{
    const int64_t deadline_ns = kw_get_time_ns() + WRITER_TIMEOUT_NS;
    for (; *paths; paths++)
        for (; kw_capture_directory_is_in_use(*paths); kw_sleep_ns(POLL_PERIOD_NS))
            if (kw_get_time_ns() > deadline_ns)
                return kw_fail(err, "%s is still being recorded; wait for its program to exit",
                               *paths);
    return true;
}

/* Among runs of one name, one without counters is preferred, since only it can get a label. */
static bool attach_to_run(kw_db *db, const kw_import_request *request, const GArray *stored,
                          GString *report, kw_error *err)
{
    kw_attach_options options = request->attach_options;
    options.run = kw_db_query_integer(
        db,
        "SELECT id FROM run WHERE CAST(id AS TEXT) = ?1 OR name = ?1 "
        "ORDER BY CAST(id AS TEXT) = ?1 DESC, "
        "  EXISTS (SELECT 1 FROM card WHERE run = run.id AND counter_source NOT NULL), id DESC "
        "LIMIT 1",
        KW_VALUES(KW_TEXT(request->attach_run)));
    if (!kw_db_check(db, err))
        return false;
    if (!options.run)
        return kw_fail(
            err, "%s has no run %s; list them with: kernwatt sql \"select run, name from runs\"",
            db->path, request->attach_run);
    return kw_attach_logs(db, &options, stored, report, err);
}

static void count_rows(kw_db *db, kw_imported_run *run)
{
    enum { ORIGIN, WORKLOADS, LAUNCHES, READINGS, RESULTS };
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT origin, (SELECT count(DISTINCT workload) FROM observation o JOIN card c "
        "    ON c.id = o.card WHERE run = ?1),"
        "  (SELECT sum(launches) FROM kernels WHERE run = ?1),"
        "  (SELECT count(*) FROM log_source s JOIN log_power ON source = s.id WHERE run = ?1),"
        "  (SELECT count(*) FROM benchmark_result b JOIN card c ON c.id = b.card WHERE run = ?1) "
        "FROM run WHERE id = ?1",
        KW_VALUES(KW_INT(run->stored.run)));
    while (kw_db_step(db, row)) {
        run->format = g_intern_string(kw_get_column_text(row, ORIGIN));
        run->workload_count = sqlite3_column_int64(row, WORKLOADS);
        run->launch_count = sqlite3_column_int64(row, LAUNCHES);
        run->reading_count = sqlite3_column_int64(row, READINGS);
        run->result_count = sqlite3_column_int64(row, RESULTS);
    }
}

GArray *kw_import_files(kw_db *db, const kw_import_request *request, GString *report, kw_error *err)
{
    g_autoptr(GArray) stored = g_array_new(FALSE, FALSE, sizeof(kw_stored_run));
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(kw_imported_run));
    bool ok = true;
    kw_db_begin(db);
    for (char *const *path = request->paths; ok && *path; path++) {
        ok = kw_import_file(db, *path, &request->options, stored, err);
        while (runs->len < stored->len) {
            const kw_imported_run run = {.path = *path,
                                         .stored = g_array_index(stored, kw_stored_run, runs->len)};
            g_array_append_val(runs, run);
        }
    }
    if (!ok || (request->attach_run && !attach_to_run(db, request, stored, report, err))) {
        kw_error_set_code(err, err->code, "%s. Nothing was imported.", err->message);
        return nullptr;
    }
    if (!kw_db_commit(db, err))
        return nullptr;
    for (guint i = 0; i < runs->len; i++)
        count_rows(db, &g_array_index(runs, kw_imported_run, i));
    return kw_db_check(db, err) ? g_steal_pointer(&runs) : nullptr;
}
