#include "import/capture/store_labels.h"

#include "db/row_batch.h"

static int64_t store_label(kw_db *db, int64_t gpu_id, const char *kind,
                           const kw_capture_label *label)
{
    return kw_db_execute(
        db,
        "INSERT INTO label (card, kind, operator, pass, root, module, source, range_path) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        KW_VALUES(KW_INT(gpu_id), KW_TEXT(kind), KW_TEXT(label->operator_name),
                  KW_TEXT(label->pass), KW_TEXT(label->root), KW_TEXT(label->module),
                  KW_TEXT(label->source), KW_TEXT(label->range_path)));
}

/* Returns the row id of each mix that a slice has. */
static int64_t *store_slice_mixes(kw_db *db, int64_t gpu_id, const kw_label_mixes *mixes,
                                  const int64_t *slice_ids)
{
    int64_t *mix_ids = g_new0(int64_t, mixes->mix_count);
    for (guint i = 0; i < mixes->slices->len; i++) {
        const kw_slice_mix *slice = &g_array_index(mixes->slices, kw_slice_mix, i);
        if (!mix_ids[slice->mix])
            mix_ids[slice->mix] = kw_db_execute(db, "INSERT INTO label_mix (card) VALUES (?)",
                                                KW_VALUES(KW_INT(gpu_id)));
        kw_db_execute(db, "INSERT INTO slice_mix (slice, mix, launches) VALUES (?, ?, ?)",
                      KW_VALUES(KW_INT(slice_ids[i]), KW_INT(mix_ids[slice->mix]),
                                KW_REAL(slice->launch_count)));
    }
    return mix_ids;
}

static void store_shares(kw_db *db, int64_t gpu_id, const kw_capture_labels *labels,
                         const GArray *shares, const int64_t *mix_ids)
{
    static const char *const kinds[KW_FIRST_LABELLED_MIX] = {"idle", "unattributed", "unlabelled"};
    static const char insert_sql[] =
        "INSERT OR FAIL INTO mix_label (mix, label, time_fraction, launch_fraction) "
        "SELECT c1, c2, c3, c4 FROM " KW_ROW_BATCH_TABLE;
    g_auto(kw_batch_insert) rows = kw_begin_batch_insert(db, insert_sql);
    for (size_t mix = 0; mix < KW_FIRST_LABELLED_MIX; mix++) {
        if (!mix_ids[mix])
            continue;
        const int64_t label_id = store_label(db, gpu_id, kinds[mix], &(kw_capture_label){});
        KW_INSERT_ROW(&rows, KW_INT(mix_ids[mix]), KW_INT(label_id), KW_REAL(1), KW_REAL(1));
    }
    g_autofree int64_t *label_ids = g_new0(int64_t, labels->labels->len);
    for (guint i = 0; i < shares->len; i++) {
        const kw_mix_share *share = &g_array_index(shares, kw_mix_share, i);
        if (!mix_ids[share->mix])
            continue;
        if (!label_ids[share->label])
            label_ids[share->label] =
                store_label(db, gpu_id, "operator",
                            &g_array_index(labels->labels, kw_capture_label, share->label));
        KW_INSERT_ROW(&rows, KW_INT(mix_ids[share->mix]), KW_INT(label_ids[share->label]),
                      KW_REAL(share->time_fraction), KW_REAL(share->launch_fraction));
    }
}

void kw_store_labels(kw_db *db, int64_t gpu_id, const kw_capture_labels *labels,
                     const kw_label_mixes *mixes, const int64_t *slice_ids)
{
    g_autofree int64_t *mix_ids = store_slice_mixes(db, gpu_id, mixes, slice_ids);
    store_shares(db, gpu_id, labels, mixes->shares, mix_ids);
    kw_db_execute(db,
                  "UPDATE label SET launches = iif(kind IN ('operator', 'unlabelled'), "
                  "  total.launches, NULL), time_s = total.time_s "
                  "FROM (SELECT y.label, sum(mix.launches * y.launch_fraction) AS launches, "
                  "    sum(mix.time_s * y.time_fraction) AS time_s "
                  "  FROM (SELECT m.id, sum(x.launches) AS launches, sum(s.time_s) AS time_s "
                  "    FROM label_mix m JOIN slice_mix x ON x.mix = m.id "
                  "    JOIN slice s ON s.id = x.slice WHERE m.card = ? GROUP BY m.id) mix "
                  "  JOIN mix_label y ON y.mix = mix.id GROUP BY y.label) total "
                  "WHERE id = total.label",
                  KW_VALUES(KW_INT(gpu_id)));
}
