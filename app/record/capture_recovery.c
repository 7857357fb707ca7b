#include "app/record/capture_recovery.h"

#include "app/record/run_energies.h"
#include "app/record/run_notes.h"
#include "common/log.h"
#include "import/recording.h"
#include "profiler/capture/capture.h"

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#define RECOVERY_HINT                                                                              \
    "The capture is kept, and the next command that writes to the database stores it"

/* Limits how often one capture can crash later commands, for example by exhausting memory. */
constexpr int MAX_ATTEMPTS = 3;

/* Calls write(), because kw_log_message is not async-signal-safe. */
static void on_interrupt(int signal_number)
{
    static const char message[] = "kernwatt: interrupted. " RECOVERY_HINT "\n";
    (void)!write(STDERR_FILENO, message, sizeof message - 1);
    raise(signal_number);
}

bool kw_store_capture_directory(kw_db *db, const char *path, kw_stored_run *stored, kw_error *err)
{
    struct sigaction saved_sigint, saved_sigxfsz;
    sigaction(SIGINT, nullptr, &saved_sigint);
    if (saved_sigint.sa_handler == SIG_DFL)
        sigaction(SIGINT,
                  &(struct sigaction){.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND},
                  nullptr);
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = SIG_IGN}, &saved_sigxfsz);
    kw_db_begin(db);
    const bool ok =
        kw_db_check(db, err) && kw_store_recording(db, path, stored, err) && kw_db_commit(db, err);
    if (!ok)
        sqlite3_exec(db->handle, "ROLLBACK", nullptr, nullptr, nullptr);
    sigaction(SIGXFSZ, &saved_sigxfsz, nullptr);
    sigaction(SIGINT, &saved_sigint, nullptr);
    if (ok)
        return true;
    return db->failed ? kw_wrap_error(err, "%s. " RECOVERY_HINT ": %s", err->message, path)
                      : kw_wrap_error(err, "%s. The capture is %s", err->message, path);
}

void kw_disable_recovery(const kw_capture_directory *directory)
{
    kw_capture_directory_set_attempt_count(directory, MAX_ATTEMPTS + 1);
}

static void abandon_orphan(const kw_capture_directory *directory, const char *cause)
{
    kw_log_message("%s. Automatic recovery is disabled for it: import it, or delete it", cause);
    kw_disable_recovery(directory);
}

/* Opens a separate connection, because a kw_db stays failed after its first error. */
static void store_orphan(const char *db_path, kw_capture_directory *directory)
{
    const int64_t attempt_count = kw_capture_directory_get_attempt_count(directory);
    kw_error error;
    if (attempt_count == MAX_ATTEMPTS) {
        kw_error_set(&error, "kernwatt was terminated %d times while storing %s", MAX_ATTEMPTS,
                     directory->path);
        abandon_orphan(directory, error.message);
    }
    if (attempt_count >= MAX_ATTEMPTS ||
        !kw_capture_directory_set_attempt_count(directory, attempt_count + 1))
        return;
    kw_stored_run stored;
    g_autoptr(kw_db) db = kw_db_open(db_path, KW_DB_WRITE, &error);
    if (db && kw_store_capture_directory(db, directory->path, &stored, &error)) {
        if (stored.is_new) {
            kw_log_message("an earlier recording had not been stored; it is now run %" PRId64,
                           stored.run);
            kw_log_run_notes(db, stored.run);
            kw_split_metered_energy(db, nullptr, stored.run);
        }
        kw_capture_directory_delete(directory);
    } else if (!db || db->failed) {
        kw_log_message("an earlier recording is still not stored: %s", error.message);
        kw_capture_directory_set_attempt_count(directory, attempt_count);
    } else if (error.code == KW_ERROR_EMPTY_CAPTURE) {
        kw_capture_directory_delete(directory);
    } else {
        kw_error_set(&error, "an earlier recording cannot be stored: %s", error.message);
        abandon_orphan(directory, error.message);
    }
}

void kw_store_orphans(const kw_db *db)
{
    const char *db_path = sqlite3_db_filename(db->handle, "main");
    g_autoptr(GPtrArray) paths = kw_list_capture_directories(db_path);
    for (guint i = 0; i < paths->len; i++) {
        g_auto(kw_capture_directory) directory = {};
        if (!kw_capture_directory_adopt(&directory, paths->pdata[i]))
            continue;
        if (kw_capture_directory_has_recorder(&directory))
            store_orphan(db_path, &directory);
        else
            kw_capture_directory_delete(&directory);
    }
}

kw_db *kw_open_writable_db(const char *path, kw_db_mode mode, kw_error *err)
{
    kw_db *db = kw_db_open(path, mode, err);
    if (db)
        kw_store_orphans(db);
    return db;
}
