#include "app/record/record_run.h"

#include "app/record/capture_recovery.h"
#include "app/record/run_notes.h"
#include "common/log.h"
#include "profiler/capture/capture.h"
#include "profiler/capture/file.h"
#include "profiler/meters/readers.h"

static bool reads_meters(const kw_recording *recording)
{
    return recording->meter && !recording->exact;
}

static bool record_with_meters(const kw_record_config *config, const char *directory,
                               int *exit_status, kw_error *err)
{
    kw_recording recording = config->recording;
    if (!reads_meters(&recording))
        return kw_record_program(&recording, directory, exit_status, err);
    g_autoptr(GPtrArray) meters = kw_open_meters(config->meters, err);
    if (!meters)
        return false;
    recording.meter = !kw_replaces_gpu_meters(meters);
    for (guint i = 0; config->is_standalone && i < meters->len; i++)
        recording.allow_missing_sources |= kw_meter_is_selected(meters, meters->pdata[i]);
    if (config->is_standalone && meters->len && !kw_is_first_local_rank()) {
        kw_log_message("the host's meters are read only by its first rank, so that their energy "
                       "is counted once");
        g_ptr_array_set_size(meters, 0);
    }
    kw_meter_readers *readers =
        kw_meter_readers_start(meters, directory, recording.duration_s == 0, err);
    if (!readers)
        return false;
    const bool ok = kw_record_program(&recording, directory, exit_status, err);
    kw_meter_readers_stop(readers);
    return ok;
}

static void log_host_meters(kw_db *db, int64_t run)
{
    enum { SOURCE, SCOPE, ENERGY_J };
    const kw_value *run_id = KW_VALUES(KW_INT(run));
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT source, scope, energy_j FROM log_sources WHERE run = ? AND energy_j NOT NULL",
        run_id);
    while (kw_db_step(db, row))
        kw_log_message("the meter %s (%s) measured %.6g J", kw_get_column_text(row, SOURCE),
                       kw_get_column_text(row, SCOPE), kw_get_column_real(row, ENERGY_J));
    if (kw_db_query_integer(db, "SELECT count(*) FROM log_source WHERE run = ? AND counters_on",
                            run_id))
        kw_log_message(
            "counting draws power, so the meters give only readings; --no-counters gives energy");
    if (!kw_db_query_integer(db, "SELECT count(gpu) FROM card WHERE run = ?", run_id))
        kw_log_message("only the host is recorded; if it has a GPU, run kernwatt doctor");
}

bool kw_record_run(kw_db *db, const kw_record_config *config, kw_record_result *result,
                   kw_error *err)
{
    *result = (kw_record_result){};
    if (config->is_standalone && kw_has_meter_request(config->meters) &&
        !reads_meters(&config->recording))
        return kw_fail_usage(err, "--meter and --meter-command cannot be combined with predict, "
                                  "--exact or --no-meter, which read no meter");
    kw_store_orphans(db);
    /* The directory is beside the database, so that kw_store_orphans finds it after a crash. */
    g_auto(kw_capture_directory) directory = {};
    if (!kw_capture_directory_create(&directory, sqlite3_db_filename(db->handle, "main"), err))
        return false;
    int exit_status = -1;
    kw_clock_restart();
    const bool is_recorded = record_with_meters(config, directory.path, &exit_status, err);
    result->exit_status = MAX(exit_status, 0);
    if (!is_recorded) {
        kw_capture_directory_delete(&directory);
        return false;
    }
    kw_stored_run stored;
    if (!kw_store_capture_directory(db, directory.path, &stored, err))
        return false;
    if (config->capture_path && !kw_capture_pack(directory.path, config->capture_path, err)) {
        kw_disable_recovery(&directory);
        return kw_wrap_error(err, "%s. The run is stored, and its capture is kept in %s",
                             err->message, directory.path);
    }
    kw_capture_directory_delete(&directory);
    result->run = stored.run;
    kw_log_run_notes(db, stored.run);
    if (config->is_standalone && config->recording.meter)
        log_host_meters(db, stored.run);
    return true;
}
