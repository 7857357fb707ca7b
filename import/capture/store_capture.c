#include "import/capture/store_capture.h"

#include "db/jobs.h"
#include "import/capture/store_gpu.h"

#include <inttypes.h>

static int64_t store_run(kw_db *db, kw_capture *capture, const char *identity, kw_track_role role)
{
    const int64_t run = kw_db_execute(
        db,
        "INSERT INTO run (identity, origin, name, command, host, started_ns, time_s, "
        "exit_status, complete) VALUES (?, 'capture', ?, ?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_TEXT(identity), KW_TEXT(capture->name), KW_TEXT(capture->command),
                  KW_TEXT(capture->host), KW_INT(capture->span.start_ns),
                  KW_REAL(kw_ns_to_s(capture->span.end_ns - capture->span.start_ns)),
                  capture->has_exit_status ? KW_INT(capture->exit_status) : KW_NULL,
                  KW_INT(capture->complete)));
    kw_store_job(db, run, &capture->rank);
    g_auto(kw_analysis) analysis = kw_analyze_capture(capture, role);
    for (guint i = 0; i < analysis.notes->len; i++)
        kw_add_note(db, run, "%s", (const char *)analysis.notes->pdata[i]);
    for (guint i = 0; i < analysis.gpus->len; i++)
        kw_store_gpu(db, run, capture, &g_array_index(analysis.gpus, kw_gpu_analysis, i), role);
    if (!analysis.gpus->len) /* the host's processor is then the run's device */
        kw_db_execute(db, "INSERT INTO card (run, device) VALUES (?, ?)",
                      KW_VALUES(KW_INT(run), KW_TEXT(capture->processor)));
    return run;
}

/* A secondary track is stored as another counted run of the same name, outside any job. */
static bool store_secondary_track(kw_db *db, const char *path, const kw_capture *primary,
                                  const char *identity, uint32_t track, kw_error *err)
{
    if (!(primary->secondary_tracks & 1u << track))
        return true;
    g_autoptr(kw_capture) capture = kw_capture_read_track(path, track, err);
    g_autofree char *track_identity = g_strdup_printf("%s track %u", identity, track);
    if (capture) {
        capture->rank.job = nullptr;
        store_run(db, capture, track_identity, KW_SECONDARY_TRACK);
    }
    return capture != nullptr;
}

bool kw_store_capture(kw_db *db, const char *path, kw_stored_run *stored, kw_error *err)
{
    g_autoptr(kw_capture) capture = kw_capture_read(path, err);
    if (!capture)
        return false;
    g_autofree char *identity =
        g_strdup_printf("%s %" PRId64, capture->host, capture->span.start_ns);
    *stored = kw_find_stored_run(db, identity);
    if (!stored->is_new)
        return true;
    /* Training pairs by the nearest run id, so the secondary runs are adjacent to the primary. */
    if (!store_secondary_track(db, path, capture, identity, KW_TRACK_UTILISATION, err))
        return false;
    stored->run = store_run(db, capture, identity, KW_PRIMARY_TRACK);
    return store_secondary_track(db, path, capture, identity, KW_TRACK_GPM, err) &&
           kw_db_check(db, err);
}
