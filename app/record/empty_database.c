#include "app/record/empty_database.h"

#include "db/db.h"
#include "profiler/capture/directory.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

static bool is_database_empty(const char *path)
{
    kw_error error;
    g_autoptr(kw_db) db = kw_db_open(path, KW_DB_READ, &error);
    return db &&
           kw_db_query_integer(db,
                               "SELECT NOT EXISTS (SELECT 1 FROM run UNION ALL SELECT 1 FROM model "
                               "UNION ALL SELECT 1 FROM sweep)",
                               nullptr);
}

/* A write lease is refused with EAGAIN if any other descriptor refers to the file. */
static bool is_open_elsewhere(const char *path)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return true;
    fcntl(fd, F_SETSIG, SIGURG); /* a lease break otherwise raises SIGIO, which terminates */
    const bool is_open = fcntl(fd, F_SETLEASE, F_WRLCK) != 0 && errno == EAGAIN;
    close(fd);
    return is_open;
}

void kw_remove_empty_database(const char *path)
{
    g_autofree char *resolved_path = realpath(path, nullptr);
    /* Checking for other users first avoids waiting for a writer's lock. */
    if (!resolved_path || is_open_elsewhere(resolved_path) || !is_database_empty(resolved_path))
        return;
    g_autoptr(GPtrArray) captures = kw_list_capture_directories(resolved_path);
    if (!captures->len && !is_open_elsewhere(resolved_path))
        unlink(resolved_path);
}
