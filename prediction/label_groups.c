#include "prediction/label_groups.h"

typedef struct {
    GArray *groups;
    GHashTable *by_key;   /* the bytes of a group's strings -> its index + 1 */
    GHashTable *by_label; /* a label's address -> the same */
    bool is_by_module;
} group_builder;

static kw_label_group make_group(const kw_stored_label *label, bool is_by_module)
{
    if (!label->operator_name)
        return (kw_label_group){.kind = label->kind};
    if (!is_by_module)
        return (kw_label_group){
            .kind = label->kind, .name = label->operator_name, .detail = label->pass};
    return (kw_label_group){.kind = g_intern_static_string(label->root ? "module" : "no module"),
                            .name = label->module ? label->module : label->root,
                            .detail = label->root};
}

static kw_label_group *find_or_add_group(group_builder *builder, const kw_stored_label *label)
{
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(builder->by_label, label));
    if (!position) {
        kw_label_group group = make_group(label, builder->is_by_module);
        g_autoptr(GBytes) key = g_bytes_new(&group, offsetof(kw_label_group, launch_count));
        position = GPOINTER_TO_UINT(g_hash_table_lookup(builder->by_key, key));
        if (!position) {
            group.shares = g_array_new(FALSE, FALSE, sizeof(kw_share));
            position = g_array_append_val(builder->groups, group)->len;
            g_hash_table_insert(builder->by_key, g_bytes_ref(key), GUINT_TO_POINTER(position));
        }
        g_hash_table_insert(builder->by_label, (void *)label, GUINT_TO_POINTER(position));
    }
    return &g_array_index(builder->groups, kw_label_group, position - 1);
}

static void divide_share(group_builder *builder, const GArray *label_shares, kw_share whole,
                         double launch_count)
{
    kw_share empty = whole;
    empty.time_fraction = empty.count_fraction = 0;
    for (guint i = 0; i < label_shares->len; i++) {
        const kw_label_share *part = &g_array_index(label_shares, kw_label_share, i);
        kw_label_group *group = find_or_add_group(builder, part->label);
        GArray *shares = group->shares;
        if (!shares->len ||
            g_array_index(shares, kw_share, shares->len - 1).slice_index != whole.slice_index)
            g_array_append_val(shares, empty);
        kw_share *share = &g_array_index(shares, kw_share, shares->len - 1);
        share->time_fraction += part->time_fraction * whole.time_fraction;
        share->count_fraction += part->time_fraction * whole.count_fraction;
        group->launch_count += part->launch_fraction * launch_count;
    }
}

static void clear_group(void *group)
{
    g_array_unref(((kw_label_group *)group)->shares);
}

GArray *kw_group_by_label(const kw_slices *slices, int64_t range_id, const char *path,
                          bool is_by_module)
{
    enum { LAUNCHES, SHARE };
    g_autoptr(kw_labels) labels = kw_read_labels(slices);
    g_autoptr(GHashTable) by_label = g_hash_table_new(nullptr, nullptr),
                          by_key = g_hash_table_new_full(g_bytes_hash, g_bytes_equal,
                                                         (GDestroyNotify)g_bytes_unref, nullptr);
    group_builder builder = {g_array_new(FALSE, FALSE, sizeof(kw_label_group)), by_key, by_label,
                             is_by_module};
    g_array_set_clear_func(builder.groups, clear_group);
    for (guint s = 0; !range_id && s < slices->items->len; s++)
        divide_share(&builder, kw_split_slice(labels, s, nullptr, true),
                     (kw_share){.slice_index = s, .time_fraction = 1, .count_fraction = 1},
                     kw_get_slice_launch_count(labels, s));
    kw_db *db = slices->whole->gpu->counts.db;
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT launches, slice, time_s, count_fraction, nvtx_range "
                                    "FROM range_slice WHERE nvtx_range = ?",
                                    KW_VALUES(KW_INT(range_id)));
    for (kw_share share; kw_db_step(db, row);)
        if (kw_read_share(slices, row, SHARE, &share))
            divide_share(&builder, kw_split_slice(labels, share.slice_index, path, true), share,
                         kw_get_column_real(row, LAUNCHES));
    return builder.groups;
}
