#include "import/profiles/profile.h"

#include "import/profiles/profile_store.h"

#include <zlib.h>

constexpr int MAX_KERNEL_VALUES = 5'000'000;

static void free_kernel(void *pointer)
{
    kw_profile_kernel *kernel = pointer;
    g_array_unref(kernel->totals);
    g_hash_table_unref(kernel->shape_ids);
    g_free(kernel);
}

/* Kernel names can be kilobytes long, and CRC-32 is several times as fast as g_str_hash on them. */
static guint hash_string(const void *text)
{
    return (guint)crc32_z(0, text, strlen(text));
}

static GHashTable *create_string_map(void)
{
    return g_hash_table_new_full(hash_string, g_str_equal, g_free, nullptr);
}

kw_profile *kw_profile_open(kw_import_job *job, const char *counter_source)
{
    kw_db_execute(job->db, "SAVEPOINT profile", nullptr);
    kw_profile *profile = g_new(kw_profile, 1);
    *profile = (kw_profile){
        .job = job,
        .counter_source = counter_source,
        .run = kw_insert_imported_run(job, "pending"),
        .identity = g_checksum_new(G_CHECKSUM_SHA256),
        .metrics = g_array_new(FALSE, FALSE, sizeof(kw_profile_metric)),
        .pending_metrics = g_array_new(FALSE, FALSE, sizeof(size_t)),
        .kernels = g_ptr_array_new_with_free_func(free_kernel),
        .notes = g_ptr_array_new(),
        .kernel_by_key = create_string_map(),
        .gpu_ids = create_string_map(),
        .metric_by_name = create_string_map(),
        .metric_by_address = g_hash_table_new(nullptr, nullptr),
        .key = g_string_new(""),
        .first_launch_id = 1 + kw_db_query_integer(job->db, "SELECT max(id) FROM launch", nullptr)};
    return profile;
}

void kw_profile_close(kw_profile *profile, const char *hint)
{
    if (!profile->kernels->len)
        kw_reject_empty_output(profile->job->reader, profile->job->format, hint);
    if (!profile->job->reader->failed)
        kw_profile_store(profile);
    kw_db_execute(profile->job->db, "RELEASE profile", nullptr);
    g_checksum_free(profile->identity);
    g_array_unref(profile->metrics);
    g_array_unref(profile->pending_metrics);
    g_ptr_array_unref(profile->kernels);
    g_ptr_array_unref(profile->notes);
    g_hash_table_unref(profile->kernel_by_key);
    g_hash_table_unref(profile->gpu_ids);
    g_hash_table_unref(profile->metric_by_name);
    g_hash_table_unref(profile->metric_by_address);
    g_string_free(profile->key, TRUE);
    g_free(profile);
}

kw_profile_launch kw_profile_init_launch(void)
{
    return (kw_profile_launch){.call_count = NAN,
                               .stream = NAN,
                               .start_s = NAN,
                               .time_s = NAN,
                               .core_mhz = NAN,
                               .mem_mhz = NAN};
}

void kw_profile_hash_text(kw_profile *profile, const char *text)
{
    kw_hash_text(profile->identity, text);
}

void kw_profile_add_note(kw_profile *profile, const char *text)
{
    if (!g_ptr_array_find(profile->notes, text, nullptr))
        g_ptr_array_add(profile->notes, (char *)text);
}

static kw_profile_metric *get_metric(const kw_profile *profile, size_t index)
{
    return &g_array_index(profile->metrics, kw_profile_metric, index);
}

size_t kw_profile_intern_metric(kw_profile *profile, const char *name, bool is_count)
{
    const void *entry = g_hash_table_lookup(profile->metric_by_name, name);
    if (entry)
        return GPOINTER_TO_SIZE(entry) - 1;
    if (profile->metrics->len == KW_MAX_COLUMNS)
        kw_reject_file(profile->job->reader, "has over %d metrics; collect fewer", KW_MAX_COLUMNS);
    g_autofree char *valid_name = g_utf8_make_valid(name, -1);
    const kw_profile_metric metric = {.counter_id =
                                          kw_db_intern_counter(profile->job->db, valid_name),
                                      .is_count = is_count,
                                      .value = NAN};
    g_array_append_val(profile->metrics, metric);
    g_hash_table_remove_all(profile->metric_by_address);
    g_hash_table_insert(profile->metric_by_name, g_strdup(name),
                        GSIZE_TO_POINTER(profile->metrics->len));
    return profile->metrics->len - 1;
}

void kw_profile_set_value(kw_profile *profile, size_t metric_index, double value)
{
    kw_profile_metric *metric = get_metric(profile, metric_index);
    if (!isfinite(value))
        return;
    if (isnan(metric->value))
        g_array_append_val(profile->pending_metrics, metric_index);
    metric->value = value;
}

double kw_profile_get_value(const kw_profile *profile, const char *name)
{
    void *entry;
    if (!g_hash_table_lookup_extended(profile->metric_by_address, name, nullptr, &entry)) {
        entry = g_hash_table_lookup(profile->metric_by_name, name);
        g_hash_table_insert(profile->metric_by_address, (char *)name, entry);
    }
    return entry ? get_metric(profile, GPOINTER_TO_SIZE(entry) - 1)->value : NAN;
}

bool kw_profile_split_row(kw_profile *profile, kw_csv_record *row, const char *line,
                          size_t min_fields)
{
    kw_line_reader *reader = profile->job->reader;
    const bool is_data_row = (*line == '"' || *line == '.' || g_ascii_isdigit(*line)) &&
                             strchr(line, kw_get_delimiter(row));
    bool is_complete = kw_split_line(row, line);
    if (!is_complete && is_data_row && !reader->is_line_truncated)
        is_complete = kw_split_continuation(row, reader);
    const size_t field_count = kw_count_fields(row);
    if (field_count > KW_MAX_COLUMNS)
        kw_reject_line(reader, " has over %d columns; collect fewer metrics", KW_MAX_COLUMNS);
    if (is_complete && field_count >= min_fields)
        return true;
    profile->is_truncated |= is_data_row && reader->is_line_truncated;
    if (is_data_row && !reader->is_line_truncated && 2 * field_count > min_fields)
        kw_reject_line(reader, " has %zu fields, and needs %zu; remove it if it is truncated",
                       field_count, min_fields);
    return false;
}

double kw_profile_parse_call_count(const kw_profile *profile, const char *field)
{
    kw_line_reader *reader = profile->job->reader;
    const double count = kw_parse_field_number(reader, field);
    if (!(count >= 1 && count == floor(count)))
        kw_reject_line(reader, ": invalid call count \"%.40s\"; expected an integer above 0",
                       field);
    return count;
}

static int64_t find_or_insert_gpu(kw_profile *profile, const kw_profile_launch *launch)
{
    const char *gpu = launch->gpu ? launch->gpu : "";
    int64_t gpu_id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(profile->gpu_ids, gpu));
    if (!gpu_id) {
        g_autofree char *label = g_strdup_printf("GPU %s", gpu),
                        *valid_label = g_utf8_make_valid(label, -1);
        gpu_id = kw_db_execute(profile->job->db, "INSERT INTO card (run, gpu) VALUES (?, ?)",
                               KW_VALUES(KW_INT(profile->run), KW_TEXT(valid_label)));
        g_hash_table_insert(profile->gpu_ids, g_strdup(gpu), GSIZE_TO_POINTER((size_t)gpu_id));
    }
    if (launch->device && !kw_is_missing(launch->device)) {
        g_autofree char *device = g_utf8_make_valid(launch->device, -1);
        kw_db_execute(profile->job->db,
                      "UPDATE card SET device = ? WHERE id = ? AND device IS NULL",
                      KW_VALUES(KW_TEXT(device), KW_INT(gpu_id)));
    }
    return gpu_id;
}

/* Joins two strings, either of which may be NULL. The result is valid until the next call. */
static const char *build_key(kw_profile *profile, const char *first, const char *second)
{
    g_string_assign(profile->key, first ? first : "");
    g_string_append_c(profile->key, '\n');
    return g_string_append(profile->key, second ? second : "")->str;
}

static kw_profile_kernel *find_or_insert_kernel(kw_profile *profile,
                                                const kw_profile_launch *launch)
{
    const char *key = build_key(profile, launch->gpu, launch->name);
    kw_profile_kernel *kernel = g_hash_table_lookup(profile->kernel_by_key, key);
    if (kernel)
        return kernel;
    kw_hash_text(profile->identity, key);
    g_autofree char *name = g_utf8_make_valid(launch->name, -1);
    const int64_t gpu_id = find_or_insert_gpu(profile, launch);
    const int64_t activity_id = kw_db_execute(
        profile->job->db, "INSERT INTO activity (card, kind, name) VALUES (?, ?, ?)",
        KW_VALUES(KW_INT(gpu_id), KW_TEXT(launch->is_copy ? "copy" : "kernel"), KW_TEXT(name)));
    kernel = g_new(kw_profile_kernel, 1);
    *kernel = (kw_profile_kernel){.activity_id = activity_id,
                                  .gpu_id = gpu_id,
                                  .layout = launch->layout,
                                  .shape_ids = create_string_map(),
                                  .totals = g_array_new(FALSE, TRUE, sizeof(kw_weighted_sum))};
    g_ptr_array_add(profile->kernels, kernel);
    g_hash_table_insert(profile->kernel_by_key, g_strdup(key), kernel);
    return kernel;
}

static void add_to_sum(kw_weighted_sum *total, double value, double weight)
{
    if (!isnan(value)) {
        total->sum += value * weight;
        total->weight += weight;
    }
}

/* Adds the pending values to `totals`, and clears them. */
static void accumulate_values(kw_profile *profile, GArray *totals, double call_count)
{
    for (guint i = 0; i < profile->pending_metrics->len; i++) {
        const size_t m = g_array_index(profile->pending_metrics, size_t, i);
        kw_profile_metric *metric = get_metric(profile, m);
        if (m >= totals->len) {
            profile->kernel_value_count += profile->metrics->len - totals->len;
            g_array_set_size(totals, profile->metrics->len);
        }
        add_to_sum(&g_array_index(totals, kw_weighted_sum, m), metric->value, call_count);
        metric->value = NAN;
    }
    g_array_set_size(profile->pending_metrics, 0);
    if (profile->kernel_value_count > MAX_KERNEL_VALUES)
        kw_reject_file(profile->job->reader, "has over %d pairs of a kernel and a metric; split it",
                       MAX_KERNEL_VALUES);
}

static int64_t find_or_insert_shape(kw_profile *profile, const kw_profile_kernel *kernel,
                                    const kw_profile_launch *launch)
{
    const char *key = build_key(profile, launch->grid, launch->block);
    int64_t shape_id = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(kernel->shape_ids, key));
    if (!shape_id) {
        shape_id = kw_db_execute(
            profile->job->db, "INSERT INTO shape (activity, grid, block) VALUES (?, ?, ?)",
            KW_VALUES(KW_INT(kernel->activity_id), KW_TEXT(launch->grid), KW_TEXT(launch->block)));
        g_hash_table_insert(kernel->shape_ids, g_strdup(key), GSIZE_TO_POINTER((size_t)shape_id));
    }
    return shape_id;
}

static void store_launch(kw_profile *profile, const kw_profile_kernel *kernel,
                         const kw_profile_launch *launch)
{
    kw_db *db = profile->job->db;
    const GArray *pending = profile->pending_metrics;
    const int64_t shape_id = find_or_insert_shape(profile, kernel, launch);
    const int64_t launch_id = kw_db_execute(
        db, "INSERT INTO launch (shape, start_ns, time_ns, stream) VALUES (?, ?, ?, ?)",
        KW_VALUES(KW_INT(shape_id), KW_REAL(round(launch->start_s * 1e9)),
                  KW_REAL(round(launch->time_s * 1e9)), KW_REAL(launch->stream)));
    profile->launch_value_count += pending->len;
    for (guint i = 0; profile->launch_value_count <= KW_MAX_LAUNCH_VALUES && i < pending->len;
         i++) {
        const kw_profile_metric *metric = get_metric(profile, g_array_index(pending, size_t, i));
        kw_db_execute(
            db, "INSERT OR REPLACE INTO launch_count (launch, counter, value) VALUES (?, ?, ?)",
            KW_VALUES(KW_INT(launch_id), KW_INT(metric->counter_id), KW_REAL(metric->value)));
    }
}

void kw_profile_add_launch(kw_profile *profile, const kw_profile_launch *launch)
{
    if (!*launch->name || launch->time_s < 0)
        kw_reject_line(profile->job->reader, " ends a launch with %s; correct or remove it",
                       *launch->name ? "a negative time" : "no name");
    kw_profile_kernel *kernel = find_or_insert_kernel(profile, launch);
    const double call_count = isnan(launch->call_count) ? 1 : launch->call_count;
    if (launch->layout == kernel->layout) {
        const double weight = call_count * (launch->time_s > 0 ? launch->time_s : 1e-9);
        kernel->launch_count += call_count;
        kernel->time_s += call_count * launch->time_s;
        add_to_sum(&kernel->core_mhz, launch->core_mhz, weight);
        add_to_sum(&kernel->mem_mhz, launch->mem_mhz, weight);
        if (isnan(launch->call_count))
            store_launch(profile, kernel, launch);
    } else if (isnan(kernel->time_s) && call_count == kernel->launch_count) {
        kernel->time_s = call_count * launch->time_s;
    }
    accumulate_values(profile, kernel->totals, call_count);
}
