#include "app/sweep/trial_files.h"

#include "common/atomic_file.h"
#include "common/log.h"
#include "import/benchmarks/benchmark_output.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".in"
constexpr int MAX_TEMPLATE_BYTES = 1 << 20;

typedef struct {
    struct timespec mtime;
    gsize size;
    guint hash;
} file_state;

static char *get_target_path(const char *template)
{
    return g_strndup(template, strlen(template) - strlen(SUFFIX));
}

char *kw_template_read(const char *path, const char *db_path, kw_error *err)
{
    if (!g_str_has_suffix(path, SUFFIX)) {
        kw_error_set(
            err, "the template %s must be named FILE" SUFFIX ", where FILE is the file to write",
            path);
        return nullptr;
    }
    g_autofree char *target = get_target_path(path);
    g_autoptr(GError) error = nullptr;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &error);
    const gsize size = file ? g_mapped_file_get_length(file) : 0;
    if (!file)
        kw_error_set(err, "%s; check the --template path", error->message);
    else if (!size || size > MAX_TEMPLATE_BYTES ||
             memchr(g_mapped_file_get_contents(file), 0, size))
        kw_error_set(err, "invalid template %s: expected 1 byte to 1 MiB of text, not UTF-16",
                     path);
    else if (kw_check_output_path(target, db_path, err))
        return g_strndup(g_mapped_file_get_contents(file), size);
    return nullptr;
}

static bool write_text(FILE *out, void *text, kw_error *)
{
    fputs(text, out);
    return true;
}

bool kw_template_write(const char *path, const char *text, const kw_scenario *scenario,
                       kw_error *err)
{
    g_autofree char *target = get_target_path(path),
                    *contents = kw_scenario_substitute(scenario, text);
    return kw_write_file(target, write_text, contents, err);
}

static GStrv expand_glob(const char *pattern)
{
    glob_t matches = {};
    GStrv paths = pattern && glob(pattern, 0, nullptr, &matches) == 0 ? g_strdupv(matches.gl_pathv)
                                                                      : g_new0(char *, 1);
    globfree(&matches);
    return paths;
}

/* Returns NULL if `path` is not a readable regular file. */
static GBytes *read_file(const char *path, file_state *state)
{
    struct stat status;
    g_autoptr(GMappedFile) file = stat(path, &status) == 0 && S_ISREG(status.st_mode)
                                      ? g_mapped_file_new(path, FALSE, nullptr)
                                      : nullptr;
    GBytes *bytes = file ? g_mapped_file_get_bytes(file) : nullptr;
    if (bytes)
        *state = (file_state){
            .mtime = status.st_mtim, .size = g_bytes_get_size(bytes), .hash = g_bytes_hash(bytes)};
    return bytes;
}

GHashTable *kw_snapshot_result_files(const char *pattern)
{
    GHashTable *snapshot = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_auto(GStrv) paths = expand_glob(pattern);
    for (GStrv path = paths; *path; path++) {
        file_state state;
        g_autoptr(GBytes) bytes = read_file(*path, &state);
        if (bytes)
            g_hash_table_insert(snapshot, g_strdup(*path), g_memdup2(&state, sizeof state));
    }
    return snapshot;
}

/* Returns the bytes written since `previous` (NULL for a new file), or NULL if there are none.
 * Some programs, such as hpcc, append to their results file. */
static GBytes *read_new_bytes(const char *path, const file_state *previous)
{
    file_state current;
    g_autoptr(GBytes) contents = read_file(path, &current);
    if (!contents || !previous || previous->size > current.size)
        return g_steal_pointer(&contents);
    g_autoptr(GBytes) prefix = g_bytes_new_from_bytes(contents, 0, previous->size);
    if (g_bytes_hash(prefix) != previous->hash)
        return g_steal_pointer(&contents);
    if (current.size > previous->size)
        return g_bytes_new_from_bytes(contents, previous->size, current.size - previous->size);
    const bool was_rewritten = current.mtime.tv_sec != previous->mtime.tv_sec ||
                               current.mtime.tv_nsec != previous->mtime.tv_nsec;
    return was_rewritten ? g_steal_pointer(&contents) : nullptr;
}

/* Copies `text` to a temporary file, because the benchmark parsers take a path. Text that they
 * cannot parse is only logged. */
static bool store_benchmark_text(kw_db *db, int64_t gpu_id, const char *text, gsize size,
                                 bool *has_results, kw_error *err)
{
    if (!size)
        return true;
    g_autoptr(GError) error = nullptr;
    g_autofree char *path = nullptr;
    const int fd = g_file_open_tmp("kernwatt-output-XXXXXX", &path, &error);
    if (fd >= 0) {
        close(fd);
        g_file_set_contents_full(path, text, (gssize)size, G_FILE_SET_CONTENTS_NONE, 0600, &error);
        if (!error && kw_is_benchmark_output(path)) {
            *has_results = true;
            if (!kw_store_benchmark_output(db, gpu_id, path, err))
                kw_log_message("the program's results were not read: %s", err->message);
        }
        unlink(path);
    }
    return !error || kw_fail(err, "%s; set TMPDIR to a writable directory", error->message);
}

bool kw_store_trial_results(kw_db *db, int64_t run, const char *pattern, GHashTable *snapshot,
                            const GString *output, kw_error *err)
{
    const int64_t gpu_id =
        kw_db_query_integer(db, "SELECT min(id) FROM card WHERE run = ?", KW_VALUES(KW_INT(run)));
    bool has_results = false;
    if (!pattern)
        return store_benchmark_text(db, gpu_id, output->str, output->len, &has_results, err);
    g_auto(GStrv) paths = expand_glob(pattern);
    for (GStrv path = paths; *path; path++) {
        g_autoptr(GBytes) bytes = read_new_bytes(*path, g_hash_table_lookup(snapshot, *path));
        if (bytes && !store_benchmark_text(db, gpu_id, g_bytes_get_data(bytes, nullptr),
                                           g_bytes_get_size(bytes), &has_results, err))
            return false;
    }
    if (!has_results)
        kw_log_message(
            "run %lld wrote no results of HPL, LINPACK, HPCG, NPB or SHOC to %s; check --results",
            (long long)run, pattern);
    return true;
}
