#include "prediction/range_stacks.h"

#include "db/range_results.h"
#include "prediction/labels.h"
#include "prediction/predict_run.h"

#include <math.h>

typedef struct {
    double time_s, energy_j;
} stack_weight;

/* The run, or a range. */
typedef struct {
    char *path;
    GHashTable *weights; /* a key -> stack_weight, nested ranges included */
    GPtrArray *children; /* stack_node */
} stack_node;

/* A node's weights are keyed by an item's index. With labels, the key is instead the index of the
 * first slice that has the same item and mix. */
typedef struct {
    const kw_prediction_input *input;
    kw_slices *slices; /* NULL unless the GPU has ranges or labels, as are the next three */
    kw_estimate *estimates;
    guint *item_indexes, *keys; /* for each slice */
    kw_labels *labels;          /* NULL unless the GPU has labels */
} stack_source;

static void read_slices(stack_source *source)
{
    const kw_prediction_input *input = source->input;
    source->slices = kw_read_slices(input);
    source->estimates =
        kw_estimate_slices(source->slices, (kw_operating_point){.as_run = true}, &(kw_clocks){});
    g_autofree guint *items_by_part = g_new0(guint, input->model_inputs->len);
    for (guint i = 0; i < input->items->len; i++) {
        const kw_prediction_item *item = &g_array_index(input->items, kw_prediction_item, i);
        for (guint k = item->first_index; k < item->end_index; k++)
            items_by_part[k] = i;
    }
    const GArray *slices = source->slices->items;
    source->item_indexes = g_new(guint, slices->len);
    for (guint s = 0; s < slices->len; s++)
        source->item_indexes[s] =
            items_by_part[g_array_index(slices, kw_stored_slice, s).part_index];
}

static void assign_keys(stack_source *source)
{
    const guint slice_count = source->slices->items->len;
    source->keys = g_memdup2(source->item_indexes, slice_count * sizeof *source->keys);
    /* The slices of an item are adjacent. */
    g_autoptr(GHashTable) first_by_mix = g_hash_table_new(nullptr, nullptr);
    for (guint s = 0; source->labels && s < slice_count; s++) {
        void *mix = GUINT_TO_POINTER(kw_get_slice_mix(source->labels, s));
        if (s && source->item_indexes[s] != source->item_indexes[s - 1])
            g_hash_table_remove_all(first_by_mix);
        if (!g_hash_table_contains(first_by_mix, mix))
            g_hash_table_insert(first_by_mix, mix, GUINT_TO_POINTER(s));
        source->keys[s] = GPOINTER_TO_UINT(g_hash_table_lookup(first_by_mix, mix));
    }
}

static void clear_source(stack_source *source)
{
    g_clear_pointer(&source->labels, kw_labels_free);
    g_clear_pointer(&source->slices, kw_slices_free);
    g_free(source->estimates);
    g_free(source->item_indexes);
    g_free(source->keys);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(stack_source, clear_source)

static stack_node *add_node(GPtrArray *nodes, const char *path)
{
    stack_node *node = g_new(stack_node, 1);
    *node = (stack_node){.path = g_strdup(path),
                         .weights = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free),
                         .children = g_ptr_array_new()};
    g_ptr_array_add(nodes, node);
    return node;
}

static void free_node(void *pointer)
{
    stack_node *node = pointer;
    g_free(node->path);
    g_hash_table_unref(node->weights);
    g_ptr_array_unref(node->children);
    g_free(node);
}

static stack_weight *find_or_add_weight(GHashTable *weights, void *item_key)
{
    stack_weight *weight = g_hash_table_lookup(weights, item_key);
    if (!weight) {
        weight = g_new0(stack_weight, 1);
        g_hash_table_insert(weights, item_key, weight);
    }
    return weight;
}

static void add_weight(GHashTable *weights, void *item_key, stack_weight addend)
{
    stack_weight *weight = find_or_add_weight(weights, item_key);
    weight->time_s += addend.time_s;
    weight->energy_j += addend.energy_j;
}

/* Returns the nearest enclosing range that has a node, or else `root`. */
static stack_node *find_parent(GHashTable *by_path, const char *path, stack_node *root)
{
    g_autofree char *prefix = g_strdup(path);
    for (char *separator; (separator = g_strrstr(prefix, " > "));) {
        *separator = '\0';
        stack_node *parent = g_hash_table_lookup(by_path, prefix);
        if (parent)
            return parent;
    }
    return root;
}

/* Appends a node for each range within `root_path`, if not NULL, that has a share. A parent
 * precedes its children. */
static void add_range_nodes(GPtrArray *nodes, const stack_source *source, const char *root_path)
{
    enum { PATH, SHARE };
    const kw_prediction_input *input = source->input;
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    kw_db *db = input->gpu->counts.db;
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT r.path, x.slice, x.time_s, x.count_fraction, r.id "
        "FROM nvtx_range r JOIN range_slice x ON x.nvtx_range = r.id "
        "WHERE r.card = ?1 AND (?2 IS NULL OR " KW_IS_WITHIN_SQL("r.path", "?2") ") ORDER BY r.id",
        KW_VALUES(KW_INT(input->gpu_id), KW_TEXT(root_path)));
    while (kw_db_step(db, row)) {
        const char *path = kw_get_column_text(row, PATH);
        stack_node *node = g_hash_table_lookup(by_path, path);
        if (!node) {
            node = add_node(nodes, path);
            g_ptr_array_add(find_parent(by_path, path, nodes->pdata[0])->children, node);
            g_hash_table_insert(by_path, node->path, node);
        }
        kw_share share;
        if (!kw_read_share(source->slices, row, SHARE, &share))
            continue;
        const kw_estimate estimate = kw_estimate_share(source->slices, source->estimates, share);
        add_weight(node->weights, GUINT_TO_POINTER(source->keys[share.slice_index]),
                   (stack_weight){estimate.time_s, estimate.energy_j});
    }
}

static double compute_fit_factor(double available, double requested)
{
    return requested > available ? available / requested : 1;
}

/* Scales the weights of the node's children so that they do not exceed its own, and returns their
 * sums before the scaling. */
static GHashTable *fit_children(const stack_node *node)
{
    GHashTable *sums = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    GHashTableIter iterator;
    void *key, *value;
    for (guint c = 0; c < node->children->len; c++)
        for (g_hash_table_iter_init(&iterator, ((stack_node *)node->children->pdata[c])->weights);
             g_hash_table_iter_next(&iterator, &key, &value);)
            add_weight(sums, key, *(stack_weight *)value);
    for (guint c = 0; c < node->children->len; c++) {
        for (g_hash_table_iter_init(&iterator, ((stack_node *)node->children->pdata[c])->weights);
             g_hash_table_iter_next(&iterator, &key, &value);) {
            const stack_weight *available = find_or_add_weight(node->weights, key),
                               *requested = find_or_add_weight(sums, key);
            stack_weight *weight = value;
            weight->time_s *= compute_fit_factor(available->time_s, requested->time_s);
            weight->energy_j *= compute_fit_factor(available->energy_j, requested->energy_j);
        }
    }
    return sums;
}

static int compare_keys(const void *left, const void *right)
{
    return (GPOINTER_TO_UINT(left) > GPOINTER_TO_UINT(right)) -
           (GPOINTER_TO_UINT(left) < GPOINTER_TO_UINT(right));
}

/* Appends a part of `stack` for each of `shares` (kw_label_share). */
static void append_labelled_stacks(GArray *stacks, kw_stack stack, const GArray *shares)
{
    for (guint i = 0; i < shares->len; i++) {
        const kw_label_share *share = &g_array_index(shares, kw_label_share, i);
        kw_stack part = stack;
        part.root = share->label->root;
        part.module = share->label->module;
        part.operator_name = share->label->operator_name || !stack.kernel
                                 ? share->label->operator_name
                                 : g_intern_static_string("(unlabelled)");
        part.pass = share->label->pass;
        part.time_s *= share->time_fraction;
        part.energy_j *= share->time_fraction;
        g_array_append_val(stacks, part);
    }
}

static int compare_stacks(const void *left, const void *right)
{
    const kw_stack *a = left, *b = right;
    const char *const fields[][2] = {
        {a->root, b->root}, {a->module, b->module}, {a->operator_name, b->operator_name},
        {a->pass, b->pass}, {a->kind, b->kind},     {a->kernel, b->kernel}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        const int order = fields[i][0] == fields[i][1] ? 0 : g_strcmp0(fields[i][0], fields[i][1]);
        if (order)
            return order;
    }
    return 0;
}

/* Appends `parts` to `stacks` with the path `path`, and sums adjacent ones that are equal. */
static void merge_stacks(GArray *stacks, const GArray *parts, const char *path)
{
    for (guint i = 0; i < parts->len; i++) {
        kw_stack part = g_array_index(parts, kw_stack, i);
        kw_stack *last = i ? &g_array_index(stacks, kw_stack, stacks->len - 1) : nullptr;
        if (last && compare_stacks(last, &part) == 0) {
            last->time_s += part.time_s;
            last->energy_j += part.energy_j;
        } else {
            part.path = g_strdup(path);
            g_array_append_val(stacks, part);
        }
    }
}

static void append_stacks(GArray *stacks, const stack_node *node, const stack_source *source)
{
    /* Times are summed from floats, so a smaller remainder is a rounding error. */
    constexpr double MIN_REMAINING_FRACTION = 1e-6;
    g_autoptr(GHashTable) nested = fit_children(node);
    g_autoptr(GList) keys = g_list_sort(g_hash_table_get_keys(node->weights), compare_keys);
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(kw_stack));
    for (const GList *key = keys; key; key = key->next) {
        const guint index = GPOINTER_TO_UINT(key->data);
        const kw_prediction_item *item =
            &g_array_index(source->input->items, kw_prediction_item,
                           source->labels ? source->item_indexes[index] : index);
        const stack_weight *total = find_or_add_weight(node->weights, key->data),
                           *children = find_or_add_weight(nested, key->data);
        kw_stack stack = {.kind = item->kind,
                          .kernel = item->kernel,
                          .time_s = fmax(0, total->time_s - children->time_s),
                          .energy_j = total->energy_j - fmin(children->energy_j, total->energy_j)};
        if (!(stack.time_s > MIN_REMAINING_FRACTION * total->time_s ||
              stack.energy_j > MIN_REMAINING_FRACTION * total->energy_j))
            continue;
        if (source->labels)
            append_labelled_stacks(parts, stack,
                                   kw_split_slice(source->labels, index, node->path, false));
        else
            g_array_append_val(parts, stack);
    }
    if (source->labels)
        g_array_sort(parts, compare_stacks);
    merge_stacks(stacks, parts, node->path);
}

static void clear_stack(void *stack)
{
    g_free(((kw_stack *)stack)->path);
}

static void add_run_weights(stack_node *root, const stack_source *source)
{
    if (source->labels) {
        for (guint s = 0; s < source->slices->items->len; s++)
            add_weight(root->weights, GUINT_TO_POINTER(source->keys[s]),
                       (stack_weight){source->estimates[s].time_s, source->estimates[s].energy_j});
        return;
    }
    g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    kw_predict_items(source->input, (kw_operating_point){.as_run = true}, rows);
    for (guint i = 0; i < rows->len; i++) {
        const kw_bounded_estimate values =
            kw_bound_prediction(&g_array_index(rows, kw_prediction, i));
        add_weight(root->weights, GUINT_TO_POINTER(i),
                   (stack_weight){fmax(values.time_s, 0), values.energy_j});
    }
}

GArray *kw_compute_range_stacks(const kw_prediction_input *input, const char *path)
{
    const bool has_labels = kw_has_labels(input),
               has_ranges = kw_db_query_integer(input->gpu->counts.db,
                                                "SELECT count(*) FROM nvtx_range WHERE card = ?",
                                                KW_VALUES(KW_INT(input->gpu_id)));
    g_auto(stack_source) source = {.input = input};
    if (has_labels || has_ranges) {
        read_slices(&source);
        source.labels = has_labels ? kw_read_labels(source.slices) : nullptr;
        assign_keys(&source);
    }
    g_autoptr(GPtrArray) nodes = g_ptr_array_new_with_free_func(free_node);
    add_run_weights(add_node(nodes, nullptr), &source);
    if (has_ranges)
        add_range_nodes(nodes, &source, path);
    GArray *stacks = g_array_new(FALSE, FALSE, sizeof(kw_stack));
    g_array_set_clear_func(stacks, clear_stack);
    for (guint n = path ? 1 : 0; n < nodes->len; n++)
        append_stacks(stacks, nodes->pdata[n], &source);
    return stacks;
}

GArray *kw_compute_stacks(const kw_prediction_input *input)
{
    return kw_compute_range_stacks(input, nullptr);
}

char **kw_list_module_frames(const kw_stack *stack)
{
    g_autoptr(GStrvBuilder) frames = g_strv_builder_new();
    if (stack->root)
        g_strv_builder_add(frames, stack->root);
    g_auto(GStrv) names = g_strsplit(stack->module ? stack->module : "", ".", -1);
    for (char **name = names; *name; name++) {
        const bool has_index = !g_ascii_isdigit(**name) && name[1] && g_ascii_isdigit(*name[1]);
        g_autofree char *frame = g_strjoin(".", name[0], has_index ? name[1] : nullptr, nullptr);
        g_strv_builder_add(frames, frame);
        name += has_index;
    }
    return g_strv_builder_end(frames);
}

char *kw_format_operator_frame(const kw_stack *stack)
{
    return g_strcmp0(stack->pass, "backward") == 0
               ? g_strconcat(stack->operator_name, " (backward)", nullptr)
               : g_strdup(stack->operator_name);
}
