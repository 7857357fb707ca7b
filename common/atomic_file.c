#include "common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

static bool report_write_error(const char *path, kw_error *err)
{
    return kw_fail(err, "cannot write %s: %s; %schoose another path", path, g_strerror(errno),
                   errno == ENOSPC || errno == EDQUOT ? "free some disk space, or " : "");
}

/* Like realpath(), but the last component need not exist, and may be a dangling symbolic link. */
static char *resolve_path(const char *path)
{
    g_autofree char *current = g_strdup(path);
    for (int depth = 0;; depth++) {
        g_autofree char *directory = g_path_get_dirname(current),
                        *name = g_path_get_basename(current);
        g_autofree char *target =
            depth < MAXSYMLINKS ? g_file_read_link(current, nullptr) : nullptr;
        if (!target) {
            g_autofree char *real_directory = realpath(directory, nullptr);
            return g_build_filename(real_directory ? real_directory : directory, name, nullptr);
        }
        g_free(current);
        current = g_build_filename(g_path_is_absolute(target) ? "" : directory, target, nullptr);
    }
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

bool kw_is_same_file(const char *path, const char *other_path)
{
    struct stat status, other_status;
    if (stat(path, &status) == 0)
        return S_ISREG(status.st_mode) && stat(other_path, &other_status) == 0 &&
               is_same_inode(&status, &other_status);
    g_autofree char *resolved = resolve_path(path), *other_resolved = resolve_path(other_path);
    return strcmp(resolved, other_resolved) == 0;
}

static bool is_database(const char *path, const char *db_path)
{
    char signature[16] = "";
    FILE *file = g_file_test(path, G_FILE_TEST_IS_REGULAR) ? fopen(path, "re") : nullptr;
    const bool is_sqlite = file && fread(signature, sizeof signature, 1, file) &&
                           memcmp(signature, "SQLite format 3", sizeof signature) == 0;
    if (file)
        fclose(file);
    g_autofree char *journal_path = g_strconcat(db_path, "-journal", nullptr);
    return is_sqlite || kw_is_same_file(path, db_path) || kw_is_same_file(path, journal_path);
}

bool kw_check_output_path(const char *path, const char *db_path, kw_error *err)
{
    if (!path)
        return true;
    if (is_database(path, db_path) || g_file_test(path, G_FILE_TEST_IS_DIR))
        return kw_fail(
            err,
            "%s is a database or a directory, and is left as it is; choose another output path",
            path);
    g_autofree char *directory = g_path_get_dirname(path);
    return access(g_file_test(path, G_FILE_TEST_EXISTS) ? path : directory, W_OK) == 0 ||
           report_write_error(path, err);
}

/* Closes `fd`, which is -1 if opening it failed. */
static bool write_and_close(int fd, const char *path, kw_writer *writer, void *context,
                            kw_error *err)
{
    FILE *out = fd < 0 ? nullptr : fdopen(fd, "w");
    if (!out) {
        report_write_error(path, err);
        if (fd >= 0)
            close(fd);
        return false;
    }
    const bool ok = writer(out, context, err), is_complete = !ferror(out);
    const int write_errno = errno;
    if (fclose(out) == 0) {
        if (is_complete)
            return ok;
        errno = write_errno;
    }
    return ok && report_write_error(path, err);
}

/* Opens a file with no name in the directory of `target`. */
static int open_unnamed_file(const char *target, int mode)
{
    g_autofree char *directory = g_path_get_dirname(target);
    int fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd < 0) { /* NFS, for example, has no O_TMPFILE */
        g_autofree char *temp_path = g_build_filename(directory, ".kernwatt-XXXXXX", nullptr);
        fd = g_mkstemp_full(temp_path, O_RDWR | O_CLOEXEC, mode);
        if (fd >= 0)
            unlink(temp_path);
    }
    return fd;
}

static bool copy_to_new_file(int fd, const char *path, int mode)
{
    const int copy_fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (copy_fd < 0)
        return false;
    ssize_t size = 1;
    for (off_t offset = 0; size > 0;)
        size = sendfile(copy_fd, fd, &offset, 1 << 30);
    return close(copy_fd) == 0 && size == 0;
}

/* Gives the unnamed file `fd` the name `target`. linkat() cannot replace a file, so this goes
 * through a temporary name, with signals blocked. Only an O_TMPFILE file can be linked. */
static bool commit_file(int fd, const char *target, int mode)
{
    g_autofree char *directory = g_path_get_dirname(target), *uuid = g_uuid_string_random(),
                    *temp_path = g_strdup_printf("%s/.kernwatt-%s", directory, uuid),
                    *fd_path = g_strdup_printf("/proc/self/fd/%d", fd);
    sigset_t all_signals, saved_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_BLOCK, &all_signals, &saved_mask);
    const bool ok = (linkat(AT_FDCWD, fd_path, AT_FDCWD, temp_path, AT_SYMLINK_FOLLOW) == 0 ||
                     copy_to_new_file(fd, temp_path, mode)) &&
                    rename(temp_path, target) == 0;
    const int saved_errno = errno;
    if (!ok)
        unlink(temp_path);
    pthread_sigmask(SIG_SETMASK, &saved_mask, nullptr);
    errno = saved_errno;
    return ok;
}

bool kw_write_file(const char *path, kw_writer *writer, void *context, kw_error *err)
{
    struct stat existing, stream;
    const bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode))
        return write_and_close(open(path, O_WRONLY | O_CLOEXEC), path, writer, context, err);
    for (int fd = STDOUT_FILENO; exists && fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &stream) == 0 && is_same_inode(&stream, &existing))
            return write_and_close(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, writer, context, err);

    g_autofree char *target = resolve_path(path);
    const int mode = exists ? (int)existing.st_mode & 0777 : 0666;
    const int fd = open_unnamed_file(target, mode);
    if (fd < 0)
        return report_write_error(path, err);
    const bool ok = write_and_close(fcntl(fd, F_DUPFD_CLOEXEC, 0), path, writer, context, err) &&
                    (((!exists || fdatasync(fd) == 0) && commit_file(fd, target, mode)) ||
                     report_write_error(path, err));
    close(fd);
    return ok;
}
