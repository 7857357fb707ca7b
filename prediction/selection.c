#include "prediction/selection.h"

#include "common/kernel_name.h"
#include "db/range_results.h"
#include "prediction/label_groups.h"

#include <math.h>

/* Owns what the selected inputs point to. */
typedef struct kw_selected_data {
    GArray *whole_entries;  /* kw_prediction_input: the inputs before the selection */
    GPtrArray *slices;      /* kw_slices */
    GPtrArray *allocations; /* freed with g_free */
} kw_selected_data;

typedef struct {
    kw_db *db;
    kw_prediction_inputs *inputs;
    kw_prediction_input input; /* is being built */
    GArray *shares;            /* kw_share, for each of its model inputs */
} input_builder;

static const kw_item_details no_details = {.shared_bytes = NAN,
                                           .register_count = NAN,
                                           .instance_count = NAN,
                                           .work = NAN,
                                           .measured_work = NAN};

static void *copy_into_selection(const input_builder *builder, const void *source, size_t bytes)
{
    void *copy = g_memdup2(source, bytes);
    g_ptr_array_add(builder->inputs->selected_data->allocations, copy);
    return copy;
}

/* The result is valid until the next item is added. */
static kw_prediction_item *add_item(input_builder *builder, kw_prediction_item item)
{
    GArray *items = builder->input.items;
    item.first_index = item.end_index = builder->shares->len;
    g_array_append_val(items, item);
    return &g_array_index(items, kw_prediction_item, items->len - 1);
}

/* `item` is the last one. */
static void append_share(input_builder *builder, kw_prediction_item *item, kw_share share)
{
    const kw_slices *slices = builder->input.slices;
    if (!(share.time_fraction > 0))
        return;
    kw_model_input model_input =
        g_array_index(slices->model_inputs, kw_model_input, share.slice_index);
    const size_t length = builder->input.gpu->model.counter_count + KW_CACHE_COUNTERS;
    double *counts = copy_into_selection(builder, model_input.counts, length * sizeof *counts);
    for (size_t c = 0; c < length; c++)
        counts[c] *= share.count_fraction;
    model_input.counts = counts;
    model_input.time_s *= share.time_fraction;
    g_array_append_val(builder->input.model_inputs, model_input);
    item->end_index = g_array_append_val(builder->shares, share)->len;
}

/* Adds the share in `row`, if it has one. */
static void add_share(input_builder *builder, kw_prediction_item *item, sqlite3_stmt *row,
                      int first_column)
{
    kw_share share;
    if (kw_read_share(builder->input.slices, row, first_column, &share))
        append_share(builder, item, share);
}

/* Returns a row for each share of the range ?2 of the GPU ?1, or if ?2 is 0 for each of its slices.
 * The rows of an item are adjacent: those of a kernel, or with ?3 of a launch configuration. A
 * replayed run can have several rows of `shape` for one configuration. */
static const char kernel_shares_sql[] =
    "WITH share AS ("
    "  SELECT p.activity, s.shape, s.id AS slice, x.time_s, x.count_fraction, x.launches, "
    "    s.uncertainty FROM range_slice x JOIN slice s ON s.id = x.slice "
    "  JOIN part p ON p.id = s.part WHERE x.nvtx_range = ?2 "
    "  UNION ALL SELECT a.id, s.shape, s.id, s.time_s, 1, 0, s.uncertainty FROM activity a "
    "  JOIN part p ON p.activity = a.id JOIN slice s ON s.part = p.id WHERE a.card = ?1 AND ?2 = 0 "
    "  UNION ALL SELECT activity, id, NULL, 0, 0, launches, NULL FROM shape "
    "  WHERE ?2 = 0 AND activity IN (SELECT id FROM activity WHERE card = ?1)) "
    "SELECT dense_rank() OVER items, a.kind, a.name, h.grid, h.block, h.shared_bytes, h.registers, "
    "  round(total(x.launches) OVER items), "
    "  sum(x.uncertainty * x.time_s) OVER items / sum(x.time_s) OVER items, "
    "  x.slice, x.time_s, x.count_fraction, ?2 "
    "FROM share x JOIN activity a ON a.id = x.activity LEFT JOIN shape h ON ?3 AND h.id = x.shape "
    "WINDOW items AS (ORDER BY a.id, h.grid, h.block, h.shared_bytes, h.registers "
    "  GROUPS CURRENT ROW) ORDER BY 1";

static void add_kernel_items(input_builder *builder, int64_t range_id, bool is_by_shape)
{
    enum { ITEM, KIND, NAME, GRID, BLOCK, SHARED_BYTES, REGISTERS, LAUNCHES, UNCERTAINTY, SHARE };
    kw_prediction_item *item = nullptr;
    sqlite3_stmt *row = kw_db_query(
        builder->db, kernel_shares_sql,
        KW_VALUES(KW_INT(builder->input.gpu_id), KW_INT(range_id), KW_INT(is_by_shape)));
    while (kw_db_step(builder->db, row)) {
        if (!item || sqlite3_column_int64(row, ITEM) > builder->input.items->len) {
            kw_item_details details = no_details;
            details.grid = kw_intern_column_text(builder->inputs->strings, row, GRID);
            details.block = kw_intern_column_text(builder->inputs->strings, row, BLOCK);
            details.shared_bytes = kw_get_column_real(row, SHARED_BYTES);
            details.register_count = kw_get_column_real(row, REGISTERS);
            item = add_item(
                builder, (kw_prediction_item){
                             .kind = kw_intern_column_text(builder->inputs->strings, row, KIND),
                             .kernel = kw_intern_column_text(builder->inputs->strings, row, NAME),
                             .launch_count = sqlite3_column_int64(row, LAUNCHES),
                             .attribution_uncertainty = kw_get_column_real(row, UNCERTAINTY),
                             .details = copy_into_selection(builder, &details, sizeof details)});
        }
        add_share(builder, item, row, SHARE);
    }
}

static void add_label_items(input_builder *builder, int64_t range_id, const char *path,
                            bool is_by_module)
{
    const kw_slices *slices = builder->input.slices;
    g_autoptr(GArray) groups = kw_group_by_label(slices, range_id, path, is_by_module);
    for (guint g = 0; g < groups->len; g++) {
        const kw_label_group *group = &g_array_index(groups, kw_label_group, g);
        kw_item_details details = no_details;
        details.label_detail = group->detail;
        kw_prediction_item *item =
            add_item(builder, (kw_prediction_item){.kind = group->kind,
                                                   .kernel = group->name,
                                                   .launch_count = llround(group->launch_count),
                                                   .details = copy_into_selection(builder, &details,
                                                                                  sizeof details)});
        double time_s = 0, uncertain_s = 0;
        for (guint s = 0; s < group->shares->len; s++) {
            const kw_share share = g_array_index(group->shares, kw_share, s);
            const double share_s =
                share.time_fraction *
                g_array_index(slices->model_inputs, kw_model_input, share.slice_index).time_s;
            append_share(builder, item, share);
            time_s += share_s;
            uncertain_s +=
                share_s *
                g_array_index(slices->items, kw_stored_slice, share.slice_index).uncertainty;
        }
        item->attribution_uncertainty = uncertain_s / time_s;
    }
}

/* Adds the items of the range `path`, or if range_id is 0 of the whole run. */
static void add_items(input_builder *builder, int64_t range_id, const char *path,
                      kw_grouping grouping)
{
    if (kw_is_by_label(grouping))
        add_label_items(builder, range_id, path, grouping == KW_GROUP_BY_MODULE);
    else
        add_kernel_items(builder, range_id, grouping == KW_GROUP_BY_SHAPE);
}

static void add_range_item(input_builder *builder, int64_t range_id, kw_prediction_item range)
{
    kw_prediction_item *item = add_item(builder, range);
    sqlite3_stmt *row = kw_db_query(
        builder->db,
        "SELECT slice, time_s, count_fraction, nvtx_range FROM range_slice WHERE nvtx_range = ?",
        KW_VALUES(KW_INT(range_id)));
    while (kw_db_step(builder->db, row))
        add_share(builder, item, row, 0);
}

/* Adds an item for each range within `path`, or else the kernels of the range `path`. */
static void add_range_items(input_builder *builder, const char *path, kw_grouping grouping)
{
    enum { RANGE_ID, PATH, INSTANCE_COUNT, WORK, MEASURED_WORK, LAUNCHES, UNCERTAINTY };
    sqlite3_stmt *row =
        kw_db_query(builder->db,
                    "SELECT r.id, r.path, r.count, r.work, " KW_MEASURED_WORK_SQL ", "
                    "  (SELECT round(sum(launches)) FROM range_slice WHERE nvtx_range = r.id), "
                    "  (SELECT total(weight * time_s * doubt) / sum(weight * time_s) FROM instance "
                    "   WHERE nvtx_range = r.id) "
                    "FROM nvtx_range r WHERE r.card = ?1 "
                    "AND (?2 IS NULL OR r.path = ?2 OR ?3 AND " KW_IS_WITHIN_SQL(
                        "r.path", "?2") ") "
                                        "ORDER BY r.path || ' > '",
                    KW_VALUES(KW_INT(builder->input.gpu_id), KW_TEXT(path),
                              KW_INT(grouping == KW_GROUP_BY_RANGE)));
    while (kw_db_step(builder->db, row)) {
        kw_item_details details = no_details;
        details.instance_count = kw_get_column_real(row, INSTANCE_COUNT);
        details.work = kw_get_column_real(row, WORK);
        details.measured_work = kw_get_column_real(row, MEASURED_WORK);
        const kw_prediction_item range = {
            .kind = "range",
            .kernel = kw_intern_column_text(builder->inputs->strings, row, PATH),
            .launch_count = sqlite3_column_int64(row, LAUNCHES),
            .attribution_uncertainty = kw_get_column_real(row, UNCERTAINTY),
            .details = copy_into_selection(builder, &details, sizeof details)};
        if (g_strcmp0(range.kernel, path) == 0) {
            builder->input.name = range.kernel;
            builder->input.details = range.details;
        }
        if (grouping == KW_GROUP_BY_RANGE)
            add_range_item(builder, sqlite3_column_int64(row, RANGE_ID), range);
        else
            add_items(builder, sqlite3_column_int64(row, RANGE_ID), path, grouping);
    }
}

/* Appends the selected rows of slices->whole to inputs->entries, unless it has none. */
static void add_selected_input(kw_prediction_inputs *inputs, const kw_slices *slices,
                               const char *path, kw_grouping grouping)
{
    g_autoptr(GArray) shares = g_array_new(FALSE, FALSE, sizeof(kw_share)),
                      items = g_array_new(FALSE, FALSE, sizeof(kw_prediction_item)),
                      model_inputs = g_array_new(FALSE, FALSE, sizeof(kw_model_input));
    input_builder builder = {.db = slices->whole->gpu->counts.db,
                             .inputs = inputs,
                             .input = *slices->whole,
                             .shares = shares};
    builder.input.items = items;
    builder.input.model_inputs = model_inputs;
    builder.input.slices = slices;
    if (path || grouping == KW_GROUP_BY_RANGE)
        add_range_items(&builder, path, grouping);
    else
        add_items(&builder, 0, nullptr, grouping);
    if (!shares->len)
        return;
    builder.input.shares =
        copy_into_selection(&builder, shares->data, shares->len * sizeof(kw_share));
    g_array_ref(items);
    g_array_ref(model_inputs);
    g_array_append_val(inputs->entries, builder.input);
}

bool kw_select_inputs(kw_prediction_inputs *inputs, kw_selection selection, kw_error *err)
{
    if (kw_is_default_selection(selection))
        return true;
    kw_db *db = ((const kw_modelled_gpu *)inputs->gpus->pdata[0])->counts.db;
    const bool needs_ranges = selection.range || selection.grouping == KW_GROUP_BY_RANGE;
    g_autofree char *path =
        selection.range ? kw_find_range_path(db, inputs->run, selection.range, err) : nullptr;
    if (selection.range ? !path : needs_ranges && !kw_check_has_ranges(db, inputs->run, err))
        return false;
    if (kw_is_by_label(selection.grouping) && !kw_check_has_labels(db, inputs->run, err))
        return false;
    kw_selected_data *data = inputs->selected_data = g_new(kw_selected_data, 1);
    *data =
        (kw_selected_data){.whole_entries = inputs->entries,
                           .slices = g_ptr_array_new_with_free_func((GDestroyNotify)kw_slices_free),
                           .allocations = g_ptr_array_new_with_free_func(g_free)};
    inputs->entries = g_array_new(FALSE, FALSE, sizeof(kw_prediction_input));
    bool has_slices = false;
    for (guint i = 0; !inputs->is_table && i < data->whole_entries->len; i++) {
        kw_slices *slices =
            kw_read_slices(&g_array_index(data->whole_entries, kw_prediction_input, i));
        g_ptr_array_add(data->slices, slices);
        has_slices |= slices->items->len > 0;
        add_selected_input(inputs, slices, path, selection.grouping);
    }
    if (!kw_db_check(db, err) || (needs_ranges && !kw_check_range_kernels(db, inputs->run, err)))
        return false;
    if (!has_slices)
        return kw_fail(
            err,
            "run %lld has no counts by launch configuration, because it is an imported "
            "profile or table, or an earlier kernwatt stored it; record the program again",
            (long long)inputs->run);
    return inputs->entries->len ||
           kw_fail(err,
                   "no instance of %s%s in run %lld has a measured GPU time; an instance is only "
                   "counted if it extends beyond the recording, or has unattributed work",
                   path ? "the range " : "a range", path ? path : "", (long long)inputs->run);
}

GHashTable *kw_shorten_input_names(const kw_prediction_inputs *inputs)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < inputs->entries->len; i++) {
        const GArray *items = g_array_index(inputs->entries, kw_prediction_input, i).items;
        for (guint j = 0; j < items->len; j++)
            g_ptr_array_add(names, (char *)g_array_index(items, kw_prediction_item, j).kernel);
    }
    return kw_shorten_kernel_names(names);
}

void kw_selected_data_free(kw_selected_data *data)
{
    g_ptr_array_unref(data->slices);
    g_ptr_array_unref(data->allocations);
    kw_free_input_array(data->whole_entries);
    g_free(data);
}
