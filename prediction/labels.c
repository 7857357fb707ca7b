#include "prediction/labels.h"

typedef struct {
    guint first_share, end_share;
    double launch_count;
} labelled_slice;

struct kw_labels {
    GArray *items;          /* kw_stored_label */
    GArray *shares;         /* kw_label_share, by mix */
    labelled_slice *slices; /* for each of the kw_slices' items */
    GArray *result;         /* of kw_split_slice */
};

bool kw_check_has_labels(kw_db *db, int64_t run, kw_error *err)
{
    const int64_t has_labels = kw_db_query_integer(
        db, "SELECT EXISTS (SELECT 1 FROM card c JOIN label l ON l.card = c.id WHERE c.run = ?)",
        KW_VALUES(KW_INT(run)));
    return kw_db_check(db, err) &&
           (has_labels ||
            kw_fail(err,
                    "run %lld has no PyTorch operators; run a PyTorch program, in Python 3.12 or "
                    "later, under record --operators or predict --by module",
                    (long long)run));
}

bool kw_has_labels(const kw_prediction_input *input)
{
    return kw_db_query_integer(input->gpu->counts.db,
                               "SELECT EXISTS (SELECT 1 FROM label WHERE card = ?)",
                               KW_VALUES(KW_INT(input->gpu_id)));
}

static const char *intern_column(sqlite3_stmt *row, int column)
{
    return g_intern_string(kw_get_column_text(row, column));
}

/* Without labels, each activity stands for a label and a mix. */
static const char *const labels_sql[] = {
    "SELECT id, iif(name IS NULL, kind, 'unlabelled'), NULL, NULL, NULL, NULL, NULL FROM activity "
    "WHERE card = ? ORDER BY id",
    "SELECT id, kind, operator, pass, root, module, range_path FROM label WHERE card = ? "
    "ORDER BY id"};
static const char *const shares_sql[] = {
    "SELECT id, id, 1, 1 FROM activity WHERE card = ? ORDER BY id",
    "SELECT m.id, y.label, y.time_fraction, y.launch_fraction FROM label_mix m "
    "JOIN mix_label y ON y.mix = m.id WHERE m.card = ? ORDER BY m.id"};
static const char *const slices_sql[] = {
    "SELECT s.id, a.id, coalesce(a.launches * s.time_s / sum(s.time_s) OVER (PARTITION BY a.id), "
    "0) "
    "FROM activity a JOIN part p ON p.activity = a.id JOIN slice s ON s.part = p.id "
    "WHERE a.card = ?",
    "SELECT x.slice, x.mix, x.launches FROM label_mix m JOIN slice_mix x ON x.mix = m.id "
    "WHERE m.card = ?"};

static GArray *read_label_rows(kw_db *db, sqlite3_stmt *row)
{
    enum { ID, KIND, OPERATOR, PASS, ROOT, MODULE, RANGE_PATH };
    GArray *items = g_array_new(FALSE, FALSE, sizeof(kw_stored_label));
    while (kw_db_step(db, row)) {
        const kw_stored_label label = {.id = sqlite3_column_int64(row, ID),
                                       .kind = intern_column(row, KIND),
                                       .operator_name = intern_column(row, OPERATOR),
                                       .pass = intern_column(row, PASS),
                                       .root = intern_column(row, ROOT),
                                       .module = intern_column(row, MODULE),
                                       .range_path = intern_column(row, RANGE_PATH)};
        g_array_append_val(items, label);
    }
    return items;
}

static int compare_ids(const void *left, const void *right)
{
    const kw_stored_label *a = left, *b = right;
    return (a->id > b->id) - (a->id < b->id);
}

static void *get_id_key(sqlite3_stmt *row, int column)
{
    return GSIZE_TO_POINTER((size_t)sqlite3_column_int64(row, column));
}

/* Fills labels->shares. Returns a table from each mix's id to a labelled_slice with its shares. */
static GHashTable *read_mixes(kw_labels *labels, kw_db *db, sqlite3_stmt *row)
{
    enum { MIX_ID, LABEL_ID, TIME_FRACTION, LAUNCH_FRACTION };
    GHashTable *mixes = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
    while (kw_db_step(db, row)) {
        guint index;
        if (!g_array_binary_search(labels->items,
                                   &(kw_stored_label){.id = sqlite3_column_int64(row, LABEL_ID)},
                                   compare_ids, &index))
            continue;
        labelled_slice *mix = g_hash_table_lookup(mixes, get_id_key(row, MIX_ID));
        if (!mix) {
            mix = g_memdup2(&(labelled_slice){.first_share = labels->shares->len}, sizeof *mix);
            g_hash_table_insert(mixes, get_id_key(row, MIX_ID), mix);
        }
        const kw_label_share share = {&g_array_index(labels->items, kw_stored_label, index),
                                      kw_get_column_real(row, TIME_FRACTION),
                                      kw_get_column_real(row, LAUNCH_FRACTION)};
        mix->end_share = g_array_append_val(labels->shares, share)->len;
    }
    return mixes;
}

kw_labels *kw_read_labels(const kw_slices *slices)
{
    enum { SLICE_ID, MIX_ID, LAUNCHES };
    kw_db *db = slices->whole->gpu->counts.db;
    const kw_value *gpu_id = KW_VALUES(KW_INT(slices->whole->gpu_id));
    const bool has_labels = kw_has_labels(slices->whole);
    kw_labels *labels = g_new(kw_labels, 1);
    *labels =
        (kw_labels){.items = read_label_rows(db, kw_db_query(db, labels_sql[has_labels], gpu_id)),
                    .shares = g_array_new(FALSE, FALSE, sizeof(kw_label_share)),
                    .slices = g_new0(labelled_slice, slices->items->len),
                    .result = g_array_new(FALSE, FALSE, sizeof(kw_label_share))};
    g_autoptr(GHashTable) mixes =
        read_mixes(labels, db, kw_db_query(db, shares_sql[has_labels], gpu_id));
    for (sqlite3_stmt *row = kw_db_query(db, slices_sql[has_labels], gpu_id);
         kw_db_step(db, row);) {
        const guint position =
            GPOINTER_TO_UINT(g_hash_table_lookup(slices->indexes, get_id_key(row, SLICE_ID)));
        const labelled_slice *mix = g_hash_table_lookup(mixes, get_id_key(row, MIX_ID));
        if (position && mix)
            labels->slices[position - 1] = (labelled_slice){mix->first_share, mix->end_share,
                                                            kw_get_column_real(row, LAUNCHES)};
    }
    return labels;
}

guint kw_get_slice_mix(const kw_labels *labels, guint slice_index)
{
    return labels->slices[slice_index].end_share;
}

double kw_get_slice_launch_count(const kw_labels *labels, guint slice_index)
{
    return labels->slices[slice_index].launch_count;
}

static bool is_in_range(const kw_stored_label *label, const char *path, bool includes_nested)
{
    if (!path || !label->range_path)
        return !path && (includes_nested || !label->range_path);
    const size_t length = strlen(path);
    return strncmp(label->range_path, path, length) == 0 &&
           (!label->range_path[length] ||
            (includes_nested && g_str_has_prefix(label->range_path + length, " > ")));
}

const GArray *kw_split_slice(kw_labels *labels, guint slice_index, const char *path,
                             bool includes_nested)
{
    const labelled_slice *slice = &labels->slices[slice_index];
    GArray *result = g_array_set_size(labels->result, 0);
    kw_label_share total = {};
    for (guint i = slice->first_share; i < slice->end_share; i++) {
        const kw_label_share *share = &g_array_index(labels->shares, kw_label_share, i);
        if (!is_in_range(share->label, path, includes_nested))
            continue;
        g_array_append_vals(result, share, 1);
        total.time_fraction += share->time_fraction;
        total.launch_fraction += share->launch_fraction;
    }
    if (!result->len && slice->first_share < slice->end_share)
        return g_array_append_vals(
            result, &g_array_index(labels->shares, kw_label_share, slice->first_share),
            slice->end_share - slice->first_share);
    for (guint i = 0; i < result->len; i++) {
        g_array_index(result, kw_label_share, i).time_fraction /= total.time_fraction;
        g_array_index(result, kw_label_share, i).launch_fraction /= total.launch_fraction;
    }
    return result;
}

void kw_labels_free(kw_labels *labels)
{
    g_array_unref(labels->items);
    g_array_unref(labels->shares);
    g_array_unref(labels->result);
    g_free(labels->slices);
    g_free(labels);
}

void kw_store_label_predictions(kw_db *db, int64_t forecast, const kw_prediction_input *input)
{
    if (!kw_has_labels(input))
        return;
    g_autoptr(kw_slices) slices = kw_read_slices(input);
    g_autoptr(kw_labels) labels = kw_read_labels(slices);
    g_autofree kw_estimate *estimates =
        kw_estimate_slices(slices, (kw_operating_point){.as_run = true}, &(kw_clocks){});
    const kw_stored_label *items = (const kw_stored_label *)(void *)labels->items->data;
    g_autofree double *energies_j = g_new0(double, labels->items->len);
    for (guint s = 0; s < slices->items->len; s++) {
        for (guint i = labels->slices[s].first_share; i < labels->slices[s].end_share; i++) {
            const kw_label_share *share = &g_array_index(labels->shares, kw_label_share, i);
            energies_j[share->label - items] += share->time_fraction * estimates[s].energy_j;
        }
    }
    for (guint i = 0; i < labels->items->len; i++)
        kw_db_execute(db,
                      "INSERT INTO label_prediction (forecast, label, energy_j) VALUES (?, ?, ?)",
                      KW_VALUES(KW_INT(forecast), KW_INT(items[i].id), KW_REAL(energies_j[i])));
}
