#include "profiler/capture/file.h"

#include "common/atomic_file.h"

#include <errno.h>
#include <glib.h>
#include <glib/gstdio.h>
#include <unistd.h>
#include <zlib.h>

/* zlib reports a truncated file as Z_BUF_ERROR when it reads ahead to the end, and from 1.3.2 on
 * the next call clears that. So `is_truncated` is updated after every read. */
static bool read_bytes(gzFile file, void *buffer, unsigned size, bool *is_truncated)
{
    const bool is_complete = gzread(file, buffer, size) == (int)size;
    int status;
    gzerror(file, &status);
    *is_truncated |= status == Z_BUF_ERROR;
    return is_complete;
}

static bool walk_file(const char *path, kw_record_visitor *visit, void *context, kw_error *err)
{
    gzFile file = gzopen(path, "rbe");
    if (!file)
        return kw_fail(err, "cannot open %s: %s", path, g_strerror(errno));
    gzbuffer(file, 1u << 18);
    g_autoptr(GByteArray) payload = g_byte_array_sized_new(1u << 16);
    kw_record_header header;
    bool ok = true, is_first = true, is_truncated = false;
    z_off_t complete_bytes = 0;
    for (; ok && read_bytes(file, &header, sizeof header, &is_truncated); is_first = false) {
        if ((is_first && header.type != KW_REC_STREAM) || header.bytes > KW_RECORD_MAX_BYTES) {
            ok = kw_fail(err, "%s is not a kernwatt capture, or is damaged; record it again", path);
            break;
        }
        g_byte_array_set_size(payload, header.bytes);
        if (!read_bytes(file, payload->data, header.bytes, &is_truncated))
            break;
        complete_bytes += (z_off_t)(sizeof header + header.bytes);
        ok = visit(context, header, payload->data, err);
    }
    int status;
    const char *cause = gzerror(file, &status);
    if (ok && status != Z_OK && status != Z_BUF_ERROR)
        ok = kw_fail(err, "cannot read %s; copy the capture again", cause);
    /* The truncation may have removed entire streams. Emit a stream without an END record, so that
     * the run is marked as partial. */
    if (ok && (is_first || is_truncated || gztell(file) > complete_bytes))
        ok = visit(context, (kw_record_header){KW_REC_STREAM, sizeof(uint32_t)},
                   &(uint64_t){KW_CAPTURE_VERSION}, err);
    gzclose(file);
    return ok;
}

static int compare_paths(const void *left, const void *right)
{
    return strcmp(*(char *const *)left, *(char *const *)right);
}

static GPtrArray *list_streams(const char *directory, const char *role)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GDir) dir = g_dir_open(directory, 0, nullptr);
    for (const char *name; dir && (name = g_dir_read_name(dir));)
        if (g_str_has_prefix(name, role) && g_str_has_suffix(name, ".stream"))
            g_ptr_array_add(paths, g_build_filename(directory, name, nullptr));
    g_ptr_array_sort(paths, compare_paths);
    return paths;
}

bool kw_capture_walk(const char *path, kw_record_visitor *visit, void *context, kw_error *err)
{
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return walk_file(path, visit, context, err);
    g_autoptr(GPtrArray) paths = list_streams(path, "");
    if (!paths->len)
        return kw_fail(err,
                       "directory %s contains no capture; pass a file, or the capture directory of "
                       "a killed recording",
                       path);
    for (guint i = 0; i < paths->len; i++)
        if (!walk_file(paths->pdata[i], visit, context, err))
            return false;
    return true;
}

bool kw_is_capture(const char *path)
{
    /* Reading from a pipe would consume its first bytes. */
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return g_file_test(path, G_FILE_TEST_IS_DIR);
    gzFile file = gzopen(path, "rbe");
    uint32_t type = 0;
    gzread(file, &type, sizeof type);
    gzclose(file);
    return type == KW_REC_STREAM;
}

static bool copy_record(void *file, kw_record_header header, const void *payload, kw_error *)
{
    /* zlib retains a write error, and gzclose reports it. */
    gzwrite(file, &header, sizeof header);
    gzwrite(file, payload, header.bytes);
    return true;
}

static bool write_packed_capture(FILE *out, void *directory, kw_error *err)
{
    const int fd = dup(fileno(out));
    gzFile file = gzdopen(fd, "wb");
    if (!file && fd >= 0)
        close(fd);
    const bool walked = file && kw_capture_walk(directory, copy_record, file, err);
    if (gzclose(file) != Z_OK)
        return kw_fail(err, "cannot write the capture file: %s", g_strerror(errno));
    return walked;
}

bool kw_capture_pack(const char *directory, const char *path, kw_error *err)
{
    return kw_write_file(path, write_packed_capture, (void *)directory, err);
}

bool kw_capture_link_streams(const char *directory, const char *role, const char *target_directory,
                             kw_error *err)
{
    g_autoptr(GPtrArray) paths = list_streams(directory, role);
    for (guint i = 0; i < paths->len; i++) {
        g_autofree char *name = g_path_get_basename(paths->pdata[i]),
                        *path = g_build_filename(target_directory, name, nullptr);
        if (link(paths->pdata[i], path) != 0 && errno != EEXIST)
            return kw_fail(err, "%s", g_strerror(errno));
    }
    return true;
}

void kw_capture_remove_streams(const char *directory, const char *role)
{
    g_autoptr(GPtrArray) paths = list_streams(directory, role);
    for (guint i = 0; i < paths->len; i++)
        g_unlink(paths->pdata[i]);
}

void kw_capture_remove(const char *directory)
{
    g_autofree char *windows = g_build_filename(directory, KW_WINDOWS_FILE, nullptr),
                    *control = g_build_filename(directory, KW_BURST_CONTROL_FILE, nullptr);
    kw_capture_remove_streams(directory, "");
    g_unlink(windows);
    g_unlink(control);
    g_rmdir(directory);
}
