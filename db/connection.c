#include "db/connection.h"

#include "db/schema.h"
#include "db/schema_check.h"

#include <sys/stat.h>

#define APPLICATION_ID 0x4b574154 /* "KWAT" */

/* Another process can hold the write lock for minutes while it attributes a capture. */
constexpr int64_t BUSY_TIMEOUT_MS = 600000;
constexpr int MAX_BUSY_SLEEP_MS = 50;

static int64_t get_version(kw_db *db)
{
    return kw_db_query_integer(db, "PRAGMA user_version", nullptr);
}

static bool is_empty_database(kw_db *db)
{
    return !kw_db_query_integer(db, "SELECT count(*) FROM sqlite_schema", nullptr) &&
           !kw_db_query_integer(db, "PRAGMA application_id", nullptr) && !get_version(db);
}

static bool migrate_database(kw_db *db, kw_error *err)
{
    kw_db_begin(db);
    const int64_t version = get_version(db); /* read under the write lock */
    if (version <= kw_get_schema_version()) {
        if (!kw_migrate_schema(db, version, err))
            return false;
        kw_db_execute_script(db, "PRAGMA application_id = " G_STRINGIFY(APPLICATION_ID));
    }
    return kw_db_commit(db, err);
}

static bool check_version(kw_db *db, kw_error *err)
{
    const int64_t application_id = kw_db_query_integer(db, "PRAGMA application_id", nullptr);
    const int64_t version = get_version(db);
    if (!kw_db_check(db, err))
        return false;
    if (application_id != APPLICATION_ID || version < 1)
        return kw_fail(err, "%s is not a kernwatt database; %s", db->path,
                       db->is_borrowed ? "open one as the main database"
                                       : "name one, or a new file, with --db");
    if (version > kw_get_schema_version())
        return kw_fail(
            err, "%s is from a newer kernwatt (format %d; this one reads %d); upgrade to open it",
            db->path, (int)version, (int)kw_get_schema_version());
    return true;
}

/* Any number of writers may be queued, so the timeout restarts when the file's mtime changes. */
static int wait_for_lock(void *context, int attempt_count)
{
    kw_db *db = context;
    struct stat file = {};
    stat(db->path, &file);
    const int64_t mtime_ns = file.st_mtim.tv_sec * KW_S + file.st_mtim.tv_nsec;
    if (!attempt_count || mtime_ns != db->mtime_ns)
        db->lock_wait_ms = 0;
    db->mtime_ns = mtime_ns;
    const int sleep_ms = MIN(attempt_count + 1, MAX_BUSY_SLEEP_MS);
    kw_sleep_ns(sleep_ms * KW_MS);
    db->lock_wait_ms += sleep_ms;
    return db->lock_wait_ms < BUSY_TIMEOUT_MS;
}

/* Readers open with SQLITE_OPEN_READWRITE too, which is needed to roll back a hot journal. */
static void open_handle(kw_db *db, const char *path, int flags)
{
    if (sqlite3_open_v2(path, &db->handle, flags | SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        nullptr) != SQLITE_OK) {
        kw_db_record_failure(db);
        return;
    }
    sqlite3_busy_handler(db->handle, wait_for_lock, db);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_DEFENSIVE, 1, nullptr);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, nullptr);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
}

static void switch_to_copy(kw_db *db)
{
    g_hash_table_remove_all(db->statements);
    sqlite3 *original = db->handle;
    open_handle(db, "", SQLITE_OPEN_CREATE); /* SQLite's name for a private temporary file */
    sqlite3_backup *backup =
        db->failed ? nullptr : sqlite3_backup_init(db->handle, "main", original, "main");
    const bool is_copied = backup && sqlite3_backup_step(backup, -1) == SQLITE_DONE;
    if (sqlite3_backup_finish(backup) != SQLITE_OK || !is_copied)
        kw_db_record_failure(db);
    sqlite3_close(original);
}

kw_db *kw_db_borrow(sqlite3 *handle, kw_error *err)
{
    const char *path = sqlite3_db_filename(handle, "main");
    g_autoptr(kw_db) db = kw_db_new(path && *path ? path : "the open database");
    db->handle = handle;
    db->is_borrowed = true;
    db->is_read_only = true;
    return check_version(db, err) && kw_check_schema(db, &(bool){false}, err) ? g_steal_pointer(&db)
                                                                              : nullptr;
}

kw_db *kw_db_open(const char *path, kw_db_mode mode, kw_error *err)
{
    if (mode != KW_DB_CREATE && !g_file_test(path, G_FILE_TEST_EXISTS)) {
        kw_error_set(err,
                     "there is no database %s; create one with kernwatt record, calibrate or "
                     "import, or name one with --db",
                     path);
        return nullptr;
    }
    g_autoptr(kw_db) db = kw_db_new(path);
    db->is_read_only = mode == KW_DB_READ;
    /* SQLite interprets the relative paths ":memory:" and "file:...", so pass an absolute one. */
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *absolute_path =
        g_build_filename(g_path_is_absolute(path) ? "" : directory, path, nullptr);
    open_handle(db, absolute_path, mode == KW_DB_CREATE ? SQLITE_OPEN_CREATE : 0);
    bool has_stale_views;
    if ((mode == KW_DB_CREATE && is_empty_database(db) && !migrate_database(db, err)) ||
        !check_version(db, err) || !kw_check_schema(db, &has_stale_views, err))
        return nullptr;
    const bool needs_migration = has_stale_views || get_version(db) < kw_get_schema_version();
    if (mode == KW_DB_COPY || (mode == KW_DB_READ && needs_migration))
        switch_to_copy(db);
    if (needs_migration && !migrate_database(db, err))
        return nullptr;
    kw_db_execute_script(db, mode == KW_DB_READ ? "PRAGMA query_only = ON"
                                                : "PRAGMA foreign_keys = ON");
    return g_steal_pointer(&db);
}
