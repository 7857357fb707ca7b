#include "profiler/capture/directory.h"

#include "profiler/capture/file.h"
#include "profiler/capture/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define INFIX "-capture-"
#define UNIQUE "XXXXXX"
/* Locks are taken on a file, because NFS does not share directory locks between hosts. The file's
 * size stores the number of recovery attempts. */
#define LOCK_FILE "lock"
constexpr int MAX_CREATE_ATTEMPTS = 100;

static int open_directory_file(const char *directory, const char *name, int flags)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    return open(path, flags | O_RDWR | O_NOFOLLOW | O_CLOEXEC, 0600);
}

static void unlink_directory_file(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, nullptr);
    unlink(path);
}

/* Returns 0 or an errno. ENOENT means that another process has deleted the directory. */
static int try_lock_file(int fd)
{
    struct stat file;
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 || fstat(fd, &file) != 0)
        return errno;
    return file.st_nlink ? 0 : ENOENT;
}

/* Returns 0 or an errno. Before the lock is acquired, another process can delete the directory as
 * an orphan (ENOENT). On a file system without locks it stays unlocked and is never adopted. */
static int try_create_directory(kw_capture_directory *directory, const char *database)
{
    *directory = (kw_capture_directory){g_strconcat(database, INFIX UNIQUE, nullptr), -1};
    if (g_mkdtemp(directory->path))
        directory->lock_fd = open_directory_file(directory->path, LOCK_FILE, O_CREAT);
    if (directory->lock_fd < 0)
        return errno;
    const int error_number = try_lock_file(directory->lock_fd);
    if (error_number == EWOULDBLOCK || error_number == ENOENT)
        return ENOENT;
    const int intact = open_directory_file(directory->path, KW_INTACT_FILE, O_CREAT);
    return intact >= 0 && close(intact) == 0 ? 0 : errno;
}

bool kw_capture_directory_create(kw_capture_directory *directory, const char *database,
                                 kw_error *err)
{
    int error_number = ENOENT;
    for (int i = 0; error_number == ENOENT && i < MAX_CREATE_ATTEMPTS; i++) {
        error_number = try_create_directory(directory, database);
        if (error_number)
            kw_capture_directory_clear(directory);
    }
    return !error_number ||
           kw_fail(err,
                   "cannot create a capture directory beside %s: %s; pass --db with a "
                   "path in a writable directory",
                   database, g_strerror(error_number));
}

static int compare_modification_times(const void *left, const void *right)
{
    struct stat a = {}, b = {};
    stat(*(char *const *)left, &a);
    stat(*(char *const *)right, &b);
    return (a.st_mtime > b.st_mtime) - (a.st_mtime < b.st_mtime);
}

GPtrArray *kw_list_capture_directories(const char *database)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *parent = g_path_get_dirname(database),
                    *prefix = g_strconcat(strrchr(database, '/') + 1, INFIX, nullptr);
    g_autoptr(GDir) dir = g_dir_open(parent, 0, nullptr);
    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        if (!g_str_has_prefix(name, prefix) || strlen(name) != strlen(prefix) + strlen(UNIQUE))
            continue;
        g_autofree char *path = g_build_filename(parent, name, nullptr);
        struct stat file_status;
        if (lstat(path, &file_status) == 0 && S_ISDIR(file_status.st_mode) &&
            file_status.st_uid == geteuid())
            g_ptr_array_add(paths, g_steal_pointer(&path));
    }
    g_ptr_array_sort(paths, compare_modification_times);
    return paths;
}

static bool has_locked_file(const char *path, const char *suffix)
{
    g_autoptr(GDir) dir = g_dir_open(path, 0, nullptr);
    bool is_locked = false;
    for (const char *name; !is_locked && dir && (name = g_dir_read_name(dir));) {
        const int fd = g_str_has_suffix(name, suffix) ? open_directory_file(path, name, 0) : -1;
        if (fd < 0)
            continue;
        is_locked = try_lock_file(fd) == EWOULDBLOCK;
        close(fd);
    }
    return is_locked;
}

bool kw_capture_directory_adopt(kw_capture_directory *directory, const char *path)
{
    *directory = (kw_capture_directory){g_strdup(path), open_directory_file(path, LOCK_FILE, 0)};
    if (directory->lock_fd < 0)
        rmdir(path); /* succeeds only if it is empty */
    else if (try_lock_file(directory->lock_fd) == 0 && !has_locked_file(path, ".stream"))
        return true;
    kw_capture_directory_clear(directory);
    return false;
}

bool kw_capture_directory_is_in_use(const char *path)
{
    return has_locked_file(path, LOCK_FILE) || has_locked_file(path, ".stream");
}

bool kw_capture_directory_has_recorder(const kw_capture_directory *directory)
{
    g_autoptr(GDir) dir = g_dir_open(directory->path, 0, nullptr);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_prefix(name, "recorder"))
            return true;
    return !dir;
}

int64_t kw_capture_directory_get_attempt_count(const kw_capture_directory *directory)
{
    return lseek(directory->lock_fd, 0, SEEK_END);
}

bool kw_capture_directory_set_attempt_count(const kw_capture_directory *directory,
                                            int64_t attempt_count)
{
    return ftruncate(directory->lock_fd, attempt_count) == 0;
}

/* Removes the lock file last, so that another command can complete an interrupted deletion. */
void kw_capture_directory_delete(kw_capture_directory *directory)
{
    g_autofree char *path = g_strdup(directory->path);
    kw_capture_remove_streams(path, "recorder");
    kw_capture_remove(path);
    unlink_directory_file(path, KW_INTACT_FILE);
    unlink_directory_file(path, LOCK_FILE);
    kw_capture_directory_clear(directory);
    rmdir(path);
}

void kw_capture_directory_clear(kw_capture_directory *directory)
{
    if (directory->path && directory->lock_fd >= 0)
        close(directory->lock_fd);
    g_clear_pointer(&directory->path, g_free);
}
