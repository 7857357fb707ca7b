#include "profiler/recorder/gpu_locks.h"

#include "profiler/capture/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Each lock is one byte of the lock file, at an offset hashed from the step, this role and a UUID.
 */
enum { STARTUP, OWNER, SECONDARY };

static off_t get_lock_offset(const kw_gpu_locks *gpu_locks, int role, const char *uuid)
{
    g_autofree char *key = g_strdup_printf("%s\n%d\n%s", gpu_locks->step, role, uuid),
                    *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, key, -1);
    hash[15] = '\0';
    return (off_t)g_ascii_strtoll(hash, nullptr, 16);
}

/* Returns false on failure, and for F_OFD_GETLK if another process holds the lock. */
static bool apply_lock(const kw_gpu_locks *gpu_locks, int command, short type, int role,
                       const char *uuid)
{
    struct flock range = {.l_type = type,
                          .l_whence = SEEK_SET,
                          .l_start = get_lock_offset(gpu_locks, role, uuid),
                          .l_len = 1};
    return fcntl(gpu_locks->fd, command, &range) == 0 &&
           (command != F_OFD_GETLK || range.l_type == F_UNLCK);
}

/* Returns the path of the symbolic link to the capture directory of the GPU's owner. */
static char *get_owner_link_path(const kw_gpu_locks *gpu_locks, const char *uuid)
{
    return g_strdup_printf("%s/%llx", gpu_locks->directory,
                           (long long)get_lock_offset(gpu_locks, OWNER, uuid));
}

static bool fail_gpu_sharing(const kw_gpu_locks *gpu_locks, const char *cause, kw_error *err)
{
    return kw_fail(err,
                   "the ranks cannot share their GPUs through %s: %s; set TMPDIR to a writable "
                   "local directory",
                   gpu_locks->directory, cause);
}

bool kw_gpu_locks_open(kw_gpu_locks *gpu_locks, const kw_rank *rank, kw_error *err)
{
    *gpu_locks = (kw_gpu_locks){
        .fd = -1,
        .directory = g_strdup_printf("%s/kernwatt-ranks-%u", g_get_tmp_dir(), geteuid()),
        .step = g_strjoin("\n", g_get_host_name(), rank->job, rank->step, nullptr),
        .owned = g_ptr_array_new_with_free_func(g_free),
        .secondary = g_ptr_array_new_with_free_func(g_free)};
    struct stat file_status;
    if ((mkdir(gpu_locks->directory, 0700) != 0 && errno != EEXIST) ||
        lstat(gpu_locks->directory, &file_status) != 0)
        return fail_gpu_sharing(gpu_locks, g_strerror(errno), err);
    if (!S_ISDIR(file_status.st_mode) || file_status.st_uid != geteuid() ||
        (file_status.st_mode & 077))
        return fail_gpu_sharing(gpu_locks, "it is not a private directory of this user", err);
    g_autofree char *path = g_build_filename(gpu_locks->directory, "locks", nullptr);
    gpu_locks->fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    return (gpu_locks->fd >= 0 && apply_lock(gpu_locks, F_OFD_SETLKW, F_WRLCK, STARTUP, "")) ||
           fail_gpu_sharing(gpu_locks, g_strerror(errno), err);
}

bool kw_gpu_locks_acquire(kw_gpu_locks *gpu_locks, const char *uuid, const char *capture,
                          kw_error *err)
{
    const bool owns = apply_lock(gpu_locks, F_OFD_SETLK, F_WRLCK, OWNER, uuid);
    g_ptr_array_add(owns ? gpu_locks->owned : gpu_locks->secondary, g_strdup(uuid));
    g_autofree char *link = get_owner_link_path(gpu_locks, uuid);
    if (owns)
        unlink(link); /* a stale link of a killed rank */
    return (owns ? symlink(capture, link) == 0
                 : apply_lock(gpu_locks, F_OFD_SETLK, F_RDLCK, SECONDARY, uuid)) ||
           fail_gpu_sharing(gpu_locks, g_strerror(errno), err);
}

void kw_gpu_locks_unlock_startup(const kw_gpu_locks *gpu_locks)
{
    if (gpu_locks->owned)
        apply_lock(gpu_locks, F_OFD_SETLK, F_UNLCK, STARTUP, "");
}

bool kw_gpu_locks_transfer_streams(kw_gpu_locks *gpu_locks, const char *capture, kw_error *err)
{
    bool ok = true;
    for (guint i = 0; gpu_locks->secondary && i < gpu_locks->secondary->len; i++) {
        g_autofree char *link = get_owner_link_path(gpu_locks, gpu_locks->secondary->pdata[i]);
        ok &= kw_capture_link_streams(capture, "tracer", link, err);
        apply_lock(gpu_locks, F_OFD_SETLK, F_UNLCK, SECONDARY, gpu_locks->secondary->pdata[i]);
    }
    return ok;
}

bool kw_gpu_locks_try_shutdown(const kw_gpu_locks *gpu_locks)
{
    if (!gpu_locks->owned || !gpu_locks->owned->len)
        return true;
    bool is_unused = apply_lock(gpu_locks, F_OFD_SETLK, F_WRLCK, STARTUP, "");
    for (guint i = 0; is_unused && i < gpu_locks->owned->len; i++)
        is_unused =
            apply_lock(gpu_locks, F_OFD_GETLK, F_WRLCK, SECONDARY, gpu_locks->owned->pdata[i]);
    if (!is_unused)
        kw_gpu_locks_unlock_startup(gpu_locks);
    return is_unused;
}

void kw_gpu_locks_close(kw_gpu_locks *gpu_locks)
{
    if (!gpu_locks->owned)
        return;
    for (guint i = 0; i < gpu_locks->owned->len; i++) {
        g_autofree char *link = get_owner_link_path(gpu_locks, gpu_locks->owned->pdata[i]);
        unlink(link);
    }
    if (gpu_locks->fd >= 0)
        close(gpu_locks->fd);
    g_free(gpu_locks->directory);
    g_free(gpu_locks->step);
    g_ptr_array_unref(gpu_locks->owned);
    g_ptr_array_unref(gpu_locks->secondary);
    *gpu_locks = (kw_gpu_locks){};
}
