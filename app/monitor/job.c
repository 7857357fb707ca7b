#include "app/monitor/job.h"

#include "app/record/capture_recovery.h"
#include "db/jobs.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <unistd.h>

constexpr int64_t STOP_TIMEOUT_NS = 30 * KW_S;
constexpr double MIN_COVERED_FRACTION = 0.999; /* of a run's time, for it to have measured energy */

/* The monitor holds an fcntl lock on this file. Unlike a PID file, the lock cannot become stale. */
static char *get_lock_path(const char *db_path, const char *job)
{
    g_autofree char *name = g_uri_escape_string(job, nullptr, FALSE);
    return g_strconcat(db_path, "-monitor-", name, nullptr);
}

bool kw_job_lock(const char *db_path, const char *job, kw_error *err)
{
    g_autofree char *lock_path = get_lock_path(db_path, job);
    const int fd = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    if (fd < 0)
        return kw_fail(err, "cannot write %s: %s; pass a --db in a writable directory", lock_path,
                       g_strerror(errno));
    return fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           kw_fail(err, "job %s already has a monitor in %s; stop it with --stop", job, db_path);
}

void kw_job_remove_lock_file(const char *db_path, const char *job)
{
    g_autofree char *lock_path = get_lock_path(db_path, job);
    unlink(lock_path);
}

static int64_t insert_run(kw_db *db, const char *job, const kw_live_energy *live)
{
    g_autofree char *identity = g_strdup_printf("%s %" PRId64 " monitor", g_get_host_name(),
                                                live->span.start_ns),
                    *name = g_strconcat("job ", job, nullptr);
    const int64_t run =
        kw_db_execute(db,
                      "INSERT INTO run (identity, origin, name, host, started_ns, complete) "
                      "VALUES (?, 'monitor', ?, ?, ?, 0)",
                      KW_VALUES(KW_TEXT(identity), KW_TEXT(name), KW_TEXT(g_get_host_name()),
                                KW_INT(live->span.start_ns)));
    const kw_rank rank = kw_detect_rank();
    kw_store_job(db, run,
                 &(kw_rank){.cluster = rank.cluster,
                            .job = job,
                            .user = rank.user,
                            .account = rank.account,
                            .rank = -1});
    for (guint i = 0; i < live->gpus->len; i++) {
        kw_monitored_gpu *gpu = live->gpus->pdata[i];
        gpu->job_log = kw_job_log_create(job, gpu->device, gpu->attributes, live->span.start_ns);
        const int64_t gpu_id =
            kw_db_execute(db, "INSERT INTO card (run, gpu, device, scope) VALUES (?, ?, ?, ?)",
                          KW_VALUES(KW_INT(run), KW_TEXT(gpu->uuid), KW_TEXT(gpu->device),
                                    KW_TEXT(gpu->has_meter ? gpu->scope : nullptr)));
        kw_db_execute(
            db,
            "INSERT INTO monitored_card (card, covered_s, energy_from, scope) VALUES (?, 0, ?, ?)",
            KW_VALUES(KW_INT(gpu_id), KW_TEXT(gpu->energy_from), KW_TEXT(gpu->scope)));
    }
    return run;
}

bool kw_job_store(kw_db *db, const char *job, const kw_live_energy *live, kw_job_state state,
                  int64_t *run, kw_error *err)
{
    const bool is_complete = state == KW_JOB_COMPLETE;
    const double time_s = kw_live_energy_get_time_s(live);
    kw_db_begin(db);
    if (!*run)
        *run = insert_run(db, job, live);
    kw_db_execute(db, "UPDATE run SET time_s = ?, complete = ? WHERE id = ?",
                  KW_VALUES(KW_REAL(time_s), KW_INT(is_complete), KW_INT(*run)));
    for (guint i = 0; i < live->gpus->len; i++) {
        const kw_monitored_gpu *gpu = live->gpus->pdata[i];
        const int64_t gpu_id =
            kw_db_query_integer(db, "SELECT id FROM card WHERE run = ? AND gpu = ?",
                                KW_VALUES(KW_INT(*run), KW_TEXT(gpu->uuid)));
        const bool is_covered =
            is_complete && gpu->has_meter && gpu->covered_s > MIN_COVERED_FRACTION * time_s;
        kw_db_execute(db, "UPDATE monitored_card SET covered_s = ?, energy_j = ? WHERE card = ?",
                      KW_VALUES(KW_REAL(gpu->covered_s), KW_REAL(gpu->energy_j), KW_INT(gpu_id)));
        kw_db_execute(db, "UPDATE card SET measured_energy_j = ? WHERE id = ?",
                      KW_VALUES(KW_REAL(is_covered ? gpu->energy_j : NAN), KW_INT(gpu_id)));
        kw_job_log_store(gpu->job_log, db, gpu_id, live->span.end_ns);
    }
    return kw_db_commit(db, err);
}

/* Returns the PID that holds the lock, or 0 if there is none in this PID namespace. */
static pid_t get_lock_owner(int fd)
{
    struct flock lock = {.l_type = F_WRLCK};
    return fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK ? MAX(lock.l_pid, 0) : 0;
}

bool kw_job_stop(const char *db_path, const char *job, kw_error *err)
{
    const int64_t end_ns = kw_get_time_ns();
    g_autofree char *lock_path = get_lock_path(db_path, job);
    const int fd = open(lock_path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return kw_fail(err,
                       "job %s has no monitor in %s (%s); pass the --db that it was started with",
                       job, db_path, g_strerror(errno));
    pid_t monitor = get_lock_owner(fd);
    if (monitor)
        kill(monitor, SIGTERM);
    while (monitor && kw_get_time_ns() - end_ns < STOP_TIMEOUT_NS) {
        kw_sleep_ns(10 * KW_MS);
        monitor = get_lock_owner(fd);
    }
    close(fd);
    if (monitor)
        return kw_fail(err,
                       "the monitor of job %s did not exit on SIGTERM; kill process %d, and retry",
                       job, (int)monitor);
    g_autoptr(kw_db) db = kw_open_writable_db(db_path, KW_DB_WRITE, err);
    if (!db)
        return false;
    kw_db_begin(db);
    kw_db_execute(
        db,
        "UPDATE run SET time_s = (?1 - started_ns) / 1e9, complete = 0 "
        "WHERE time_s < (?1 - started_ns) / 1e9 AND id = (SELECT max(r.id) FROM run r JOIN "
        "job_run j ON j.run = r.id WHERE origin = 'monitor' AND job = ?2 AND host = ?3)",
        KW_VALUES(KW_INT(end_ns), KW_TEXT(job), KW_TEXT(g_get_host_name())));
    if (!kw_db_commit(db, err))
        return false;
    unlink(lock_path);
    return true;
}
