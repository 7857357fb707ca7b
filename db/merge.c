#include "db/merge.h"

#include "common/log.h"
#include "db/merge_rows.h"

#include <sys/stat.h>

constexpr guint MAX_OPEN_INPUTS = 128; /* others are opened twice, to limit file descriptors */

typedef struct {
    const char *path;
    char *sort_key;
    kw_db *db; /* NULL while it is closed */
} merge_input;

static void clear_input(void *pointer)
{
    merge_input *input = pointer;
    g_free(input->sort_key);
    g_clear_pointer(&input->db, kw_db_close);
}

static int compare_inputs(const void *left, const void *right)
{
    const merge_input *a = left, *b = right;
    const int order = strcmp(a->sort_key, b->sort_key);
    return order ? order : strcmp(a->path, b->path);
}

static bool is_same_file(const char *first_path, const char *second_path)
{
    struct stat first, second;
    return stat(first_path, &first) == 0 && stat(second_path, &second) == 0 &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static bool add_input(GArray *inputs, const char *path, kw_error *err)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return kw_fail(err, "%s is not a file; name the databases to merge", path);
    g_autoptr(kw_db) db = kw_db_open(path, KW_DB_READ, err);
    if (!db)
        return false;
    g_autofree char *sort_key = nullptr;
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT printf('%020d %s', min(started_ns), min(identity)) FROM run", nullptr);
    while (kw_db_step(db, row))
        sort_key = g_strdup(kw_get_column_text(row, 0));
    if (!kw_db_check(db, err))
        return false;
    const merge_input input = {.path = path,
                               .sort_key = g_steal_pointer(&sort_key),
                               .db =
                                   inputs->len < MAX_OPEN_INPUTS ? g_steal_pointer(&db) : nullptr};
    g_array_append_val(inputs, input);
    return true;
}

GArray *kw_open_merge_inputs(char *const *paths, const char *target_path, kw_error *err)
{
    g_autoptr(GArray) inputs = g_array_new(FALSE, FALSE, sizeof(merge_input));
    g_array_set_clear_func(inputs, clear_input);
    for (; *paths; paths++)
        if (!is_same_file(*paths, target_path) && !add_input(inputs, *paths, err))
            return nullptr;
    g_array_sort(inputs, compare_inputs);
    return g_steal_pointer(&inputs);
}

bool kw_merge_databases(kw_db *target, GArray *inputs, kw_error *err)
{
    kw_db_execute_script(target,
                         "PRAGMA foreign_keys = OFF"); /* kw_merge_rows checks each parent */
    kw_db_begin(target);
    g_autoptr(GPtrArray) plan = kw_build_merge_plan(target, err);
    kw_row_batch *batch = kw_get_row_batch(target);
    if (!plan || !kw_db_check(target, err))
        return false;
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    const int64_t old_run_count = kw_db_query_integer(target, "SELECT count(*) FROM run", nullptr);
    for (guint i = 0; i < inputs->len; i++) {
        merge_input *input = &g_array_index(inputs, merge_input, i);
        g_autoptr(kw_db) source =
            input->db ? g_steal_pointer(&input->db) : kw_db_open(input->path, KW_DB_READ, err);
        if (!source || !kw_merge_rows(target, source, plan, batch, warnings, err))
            return false;
    }
    const int64_t run_count = kw_db_query_integer(target, "SELECT count(*) FROM run", nullptr);
    if (!kw_db_commit(target, err))
        return false;
    for (guint i = 0; i < warnings->len; i++)
        kw_log_message("%s", (const char *)warnings->pdata[i]);
    kw_log_message("databases merged: %u; new runs: %lld; runs in %s: %lld", inputs->len,
                   (long long)(run_count - old_run_count), target->path, (long long)run_count);
    return true;
}
