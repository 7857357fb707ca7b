#include "report/ranges.h"

#include "prediction/labels.h"
#include "prediction/range_stacks.h"
#include "report/bins.h"
#include "report/lists.h"

constexpr size_t MAX_STACKS_BYTES = 300 * KW_KB;
constexpr guint MAX_LEAF_COUNT = 10'000;
constexpr guint MAX_LABELLED_LEAF_COUNT = 4000; /* these also have an operator */
constexpr size_t MAX_RANGES_BYTES = 250 * KW_KB;
constexpr int MAX_INSTANCE_COUNT = 8000; /* in all ranges */
constexpr int MIN_INSTANCE_LIMIT = 50;   /* for one range */

/* Returns NULL if the stack has no operator. */
static json_t *operator_to_json(const kw_stack *stack)
{
    g_autofree char *name = kw_format_operator_frame(stack);
    return name ? kw_text_to_json(name) : nullptr;
}

/* `stacks` all have one path and module. A leaf below min_leaf_j, or of an unlisted kernel, counts
 * only in their sum. */
static json_t *stacks_to_json(const kw_stack *stacks, guint stack_count, GHashTable *index_by_name,
                              double min_leaf_j)
{
    json_t *leaves = json_array();
    double energy_j = 0;
    for (const kw_stack *stack = stacks; stack < stacks + stack_count; stack++) {
        void *index = nullptr;
        energy_j += stack->energy_j;
        if (stack->energy_j > min_leaf_j &&
            (!stack->kernel ||
             g_hash_table_lookup_extended(index_by_name, stack->kernel, nullptr, &index)))
            json_array_append_new(
                leaves, json_pack("[ooo*]",
                                  stack->kernel ? json_integer(GPOINTER_TO_UINT(index))
                                                : kw_text_to_json(stack->kind),
                                  kw_number_to_json(stack->energy_j), operator_to_json(stack)));
    }
    g_auto(GStrv) names = kw_list_module_frames(stacks);
    json_t *modules = json_array();
    for (char **name = names; *name; name++)
        json_array_append_new(modules, kw_text_to_json(*name));
    return json_pack("{so so so so}", "path", kw_text_to_json(stacks->path), "modules", modules,
                     "energy_j", kw_number_to_json(energy_j), "leaves", leaves);
}

static bool have_same_parents(const kw_stack *a, const kw_stack *b)
{
    return g_strcmp0(a->path, b->path) == 0 && a->root == b->root && a->module == b->module;
}

json_t *kw_predict_stacks(const kw_prediction_input *input, const GPtrArray *names)
{
    g_autoptr(GHashTable) index_by_name = kw_index_names(names);
    g_autoptr(GArray) array = kw_compute_stacks(input);
    const kw_stack *stacks = (const kw_stack *)(void *)array->data;
    const guint max_leaf_count = kw_has_labels(input) ? MAX_LABELLED_LEAF_COUNT : MAX_LEAF_COUNT;
    double min_leaf_j = 0;
    for (guint i = 0; array->len > max_leaf_count && i < array->len; i++)
        min_leaf_j += stacks[i].energy_j / max_leaf_count;
    kw_list rows = kw_list_open(MAX_STACKS_BYTES);
    for (guint start = 0, end = 1; start < array->len; end++) {
        if (end < array->len && have_same_parents(&stacks[end], &stacks[start]))
            continue;
        if (!kw_list_skip_if_full(&rows))
            kw_list_add(&rows,
                        stacks_to_json(stacks + start, end - start, index_by_name, min_leaf_j));
        start = end;
    }
    return kw_list_close(&rows);
}

json_t *kw_read_range_instances(kw_db *db, int64_t gpu_id)
{
    enum { RANGE_ID, RANGE_COUNT };
    enum { START_S, END_S };
    kw_list ranges = kw_list_open(MAX_RANGES_BYTES);
    sqlite3_stmt *range = kw_db_query(db,
                                      "SELECT id, count(*) OVER () AS range_count, name, path, "
                                      "depth, count FROM nvtx_range WHERE card = ? "
                                      "ORDER BY depth, id",
                                      KW_VALUES(KW_INT(gpu_id)));
    while (kw_db_step(db, range)) {
        if (kw_list_skip_if_full(&ranges))
            continue;
        json_t *object = kw_row_to_json(range), *instances = json_array();
        const int limit =
            MAX(MIN_INSTANCE_LIMIT, MAX_INSTANCE_COUNT / sqlite3_column_int(range, RANGE_COUNT));
        /* Older versions stored no end_s. A hash of the id spreads a sample over the run. */
        sqlite3_stmt *row = kw_db_query(
            db,
            "SELECT start_s, coalesce(end_s, start_s + time_s) FROM instance WHERE nvtx_range = ? "
            "ORDER BY id * 2654435761 % 4294967296 LIMIT ?",
            KW_VALUES(KW_INT(sqlite3_column_int64(range, RANGE_ID)), KW_INT(limit)));
        while (kw_db_step(db, row))
            json_array_append_new(
                instances, json_pack("[oo]", kw_number_to_json(kw_get_column_real(row, START_S)),
                                     kw_number_to_json(kw_get_column_real(row, END_S))));
        json_object_set_new(object, "instances", instances);
        kw_list_add(&ranges, object);
    }
    return kw_list_close(&ranges);
}
