#include "profiler/capture/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

/* Programs assume that they own low descriptor numbers, such as that of a closed standard output.
 */
constexpr int MIN_FD = 48;
constexpr int MAX_REOPEN_ATTEMPTS = 8;

static void report_loss(const kw_stream *stream)
{
    const char *name = strrchr(stream->path, '/');
    if (!name)
        return;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%.*s/" KW_INTACT_FILE, (int)(name - stream->path), stream->path);
    unlink(path);
}

/* Moves the descriptor `fd` of the stream's file above MIN_FD if possible, and locks the file. */
static void adopt_descriptor(kw_stream *stream, int fd)
{
    const int higher = fcntl(fd, F_DUPFD_CLOEXEC, MIN_FD);
    if (higher >= 0)
        close(fd);
    stream->fd = higher >= 0 ? higher : fd;
    flock(stream->fd, LOCK_SH | LOCK_NB);
}

/* False if the program has closed stream->fd, or has reused its number for another file. */
static bool is_descriptor_valid(const kw_stream *stream, struct stat *file)
{
    return fstat(stream->fd, file) == 0 && file->st_dev == stream->device &&
           file->st_ino == stream->inode;
}

bool kw_stream_open(kw_stream *stream, const char *directory, const char *role, kw_error *err)
{
    *stream = (kw_stream){.fd = KW_LIVE_FD};
    if (strcmp(directory, KW_LIVE) != 0) {
        snprintf(stream->path, sizeof stream->path, "%s/%s-%d-XXXXXX.stream", directory, role,
                 (int)getpid());
        const int fd = mkostemps(stream->path, (int)strlen(".stream"), O_CLOEXEC);
        struct stat file;
        if (fd < 0 || stat(stream->path, &file) != 0) {
            kw_error_set(err, "cannot write a capture in %s: %s", directory, strerror(errno));
            report_loss(stream);
            return false;
        }
        stream->device = file.st_dev;
        stream->inode = file.st_ino;
        adopt_descriptor(stream, fd);
    }
    pthread_mutex_init(&stream->mutex, nullptr);
    const uint32_t version = KW_CAPTURE_VERSION;
    kw_stream_write_record(stream, KW_REC_STREAM, &version, sizeof version, nullptr, 0);
    return true;
}

/* Reopens the file if necessary. Returns 0, or the errno that prevents a write of `bytes`. */
static int prepare_file(kw_stream *stream, size_t bytes)
{
    struct stat file;
    /* Another thread of the program can replace the new descriptor too. */
    for (int attempt = 0; !is_descriptor_valid(stream, &file); attempt++) {
        if (attempt == MAX_REOPEN_ATTEMPTS)
            return EBADF;
        const int fd = open(stream->path, O_RDWR | O_APPEND | O_CLOEXEC);
        if (fd < 0)
            return errno;
        adopt_descriptor(stream, fd);
    }
    struct rlimit limit; /* a write beyond RLIMIT_FSIZE would raise SIGXFSZ */
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && (rlim_t)file.st_size + bytes > limit.rlim_cur
               ? EFBIG
               : 0;
}

/* pieces[0] is the record's header. This function fills in its `bytes`. */
static void write_record(kw_stream *stream, const struct iovec *pieces, size_t count)
{
    kw_record_header *header = pieces[0].iov_base;
    for (size_t i = 1; i < count; i++)
        header->bytes += (uint32_t)pieces[i].iov_len;
    const size_t bytes = sizeof *header + header->bytes;
    stream->write_errno = *stream->path ? prepare_file(stream, bytes) : 0;
    const ssize_t written = stream->write_errno ? 0 : writev(stream->fd, pieces, (int)count);
    if (!stream->write_errno && written != (ssize_t)bytes)
        stream->write_errno = written < 0 ? errno : ENOSPC;
    if (stream->write_errno)
        report_loss(stream);
}

/* Can run on a thread of the program, so cancellation is disabled while the mutex is held. */
static void write_record_locked(kw_stream *stream, const struct iovec *pieces, size_t count)
{
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&stream->mutex);
    if (!stream->write_errno)
        write_record(stream, pieces, count);
    pthread_mutex_unlock(&stream->mutex);
    pthread_setcancelstate(cancel_state, &cancel_state);
}

void kw_stream_write_record(kw_stream *stream, kw_record_type type, const void *head,
                            size_t head_bytes, const void *tail, size_t tail_bytes)
{
    kw_record_header header = {.type = type};
    struct iovec pieces[] = {
        {&header, sizeof header}, {(void *)head, head_bytes}, {(void *)tail, tail_bytes}};
    write_record_locked(stream, pieces, 3);
    if (stream->on_record)
        stream->on_record(type, head, tail);
}

void kw_stream_write_strings(kw_stream *stream, kw_record_type type, const void *head,
                             size_t head_bytes, const char *const *strings, size_t count)
{
    kw_record_header header = {.type = type};
    struct iovec pieces[KW_MAX_COUNTERS + 3] = {{&header, sizeof header},
                                                {(void *)head, head_bytes}};
    for (size_t i = 0; i < count; i++)
        pieces[i + 2] = (struct iovec){(void *)strings[i], strlen(strings[i]) + 1};
    write_record_locked(stream, pieces, count + 2);
}

void kw_stream_write_counters(kw_stream *stream, uint32_t gpu, uint32_t track, const char *source,
                              char *const *names, size_t count)
{
    const char *strings[KW_MAX_COUNTERS + 1] = {source};
    for (size_t i = 0; i < count; i++)
        strings[i + 1] = names[i];
    kw_stream_write_strings(
        stream, track ? KW_REC_SECONDARY_COUNTERS : KW_REC_COUNTERS, &(kw_rec_track){gpu, track},
        track ? sizeof(kw_rec_track) : sizeof(kw_rec_index), strings, count + 1);
    if (stream->on_counters)
        stream->on_counters((kw_rec_track){gpu, track}, names, count);
}

void kw_stream_write_note(kw_stream *stream, const char *text)
{
    kw_stream_write_strings(stream, KW_REC_NOTE, nullptr, 0, &text, 1);
}

bool kw_stream_close(kw_stream *stream, bool is_complete, kw_error *err)
{
    if (is_complete)
        kw_stream_write_record(stream, KW_REC_END, nullptr, 0, nullptr, 0);
    pthread_mutex_lock(&stream->mutex);
    const int write_errno = stream->write_errno;
    stream->write_errno = EBADF;
    if (!*stream->path || is_descriptor_valid(stream, &(struct stat){}))
        close(stream->fd);
    pthread_mutex_unlock(&stream->mutex);
    return !write_errno || kw_fail(err, "cannot write the capture: %s", strerror(write_errno));
}
