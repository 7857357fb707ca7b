#include "db/counter_values.h"

#include "models/power/terms.h"

#include <math.h>

static const char *const cache_keys[KW_CACHE_COUNTERS] = {
    "l1tex__t_sectors", "l1tex__t_sectors_lookup_hit", "lts__t_sectors",
    "lts__t_sectors_lookup_hit"};

kw_count_reader kw_count_reader_open(kw_db *db, const kw_model *model)
{
    kw_count_reader reader = {.db = db,
                              .model = model,
                              .model_indexes = g_hash_table_new(nullptr, nullptr),
                              .cache_indexes = g_hash_table_new(nullptr, nullptr),
                              .vectors = g_ptr_array_new_with_free_func(g_free)};
    enum { ID, NAME };
    for (sqlite3_stmt *row = kw_db_query(db, "SELECT id, name FROM counter", nullptr);
         kw_db_step(db, row);) {
        void *id = GINT_TO_POINTER(sqlite3_column_int(row, ID));
        g_autofree char *key = kw_normalize_counter_name(kw_get_column_text(row, NAME));
        const int index = kw_find_model_counter(model, kw_get_column_text(row, NAME));
        if (index >= 0)
            g_hash_table_insert(
                reader.model_indexes, id,
                GINT_TO_POINTER(strcmp(model->counters[index], key) == 0 ? index + 1 : -index - 1));
        for (size_t c = 0; c < KW_CACHE_COUNTERS; c++)
            if (strcmp(cache_keys[c], key) == 0)
                g_hash_table_insert(reader.cache_indexes, id,
                                    GSIZE_TO_POINTER(model->counter_count + c + 1));
    }
    return reader;
}

kw_model_input kw_read_model_input(kw_count_reader *reader, kw_count_table table, int64_t id,
                                   kw_input_conditions conditions)
{
    enum { COUNTER_ID, VALUE };
    static const char *const queries[] = {
        [KW_PART_COUNTS] = "SELECT counter, value FROM part_count WHERE part = ?",
        [KW_OBSERVATION_COUNTS] =
            "SELECT counter, value FROM observation_count WHERE observation = ?",
        [KW_INSTANCE_COUNTS] = "SELECT counter, value FROM instance_count WHERE instance = ?",
        [KW_PERIOD_COUNTS] = "SELECT counter, value FROM period_count WHERE period = ?",
        [KW_SLICE_COUNTS] = "SELECT counter, value FROM slice_count WHERE slice = ?"};
    const size_t length = reader->model->counter_count + KW_CACHE_COUNTERS;
    double *vector = g_new(double, length);
    g_ptr_array_add(reader->vectors, vector);
    for (size_t c = 0; c < length; c++)
        vector[c] = NAN;
    GHashTable *const index_maps[] = {reader->model_indexes, reader->cache_indexes};
    for (sqlite3_stmt *row = kw_db_query(reader->db, queries[table], KW_VALUES(KW_INT(id)));
         kw_db_step(reader->db, row);) {
        const void *counter_id = GINT_TO_POINTER(sqlite3_column_int(row, COUNTER_ID));
        for (size_t i = 0; i < KW_COUNT(index_maps); i++) {
            const int position = GPOINTER_TO_INT(g_hash_table_lookup(index_maps[i], counter_id));
            if (position > 0 || (position < 0 && isnan(vector[-position - 1])))
                vector[abs(position) - 1] = sqlite3_column_double(row, VALUE);
        }
    }
    const kw_model_input input = kw_build_model_input(reader->model, conditions, vector);
    if (reader->reduction)
        kw_impute_input(reader->model, reader->reduction, &input);
    return input;
}

void kw_impute_input(const kw_model *model, const kw_reduction *reduction,
                     const kw_model_input *input)
{
    /* The reader allocated the counts, so they are not constant. */
    kw_impute_counts(model, reduction, input->time_s, (double *)input->counts);
}

kw_input_conditions kw_read_input_conditions(sqlite3_stmt *row, int first_column)
{
    enum { TIME, CORE_MHZ, MEM_MHZ, CAPPED };
    return (kw_input_conditions){.time_s = kw_get_column_real(row, first_column + TIME),
                                 .core_mhz = kw_get_column_real(row, first_column + CORE_MHZ),
                                 .mem_mhz = kw_get_column_real(row, first_column + MEM_MHZ),
                                 .is_capped = sqlite3_column_int(row, first_column + CAPPED)};
}

double kw_compute_hit_percent(const kw_model *model, const kw_model_input *inputs,
                              size_t input_count, int level)
{
    const size_t lookups_index =
        model->counter_count + (level == 1 ? KW_L1_LOOKUPS : KW_L2_LOOKUPS);
    double lookups = 0, hits = 0;
    for (const kw_model_input *input = inputs; input < inputs + input_count; input++) {
        lookups += input->counts[lookups_index];
        hits += input->counts[lookups_index + 1];
    }
    /* Hits and lookups can come from different launches, so hits can exceed lookups. */
    return !(lookups > 0) ? NAN : hits > lookups ? 100 : 100 * hits / lookups;
}

const char *kw_find_nan_counter(const kw_model *model, const double *vector)
{
    for (size_t c = 0; c < model->counter_count; c++)
        if (isnan(vector[c]))
            return model->counters[c];
    return nullptr;
}

bool kw_model_needs_time(const kw_model *model)
{
    for (size_t c = 0; c < model->counter_count; c++)
        if (model->counter_bases[c] == KW_BASIS_COUNTERS)
            return true;
    return false;
}

void kw_count_reader_close(kw_count_reader *reader)
{
    g_clear_pointer(&reader->model_indexes, g_hash_table_unref);
    g_clear_pointer(&reader->cache_indexes, g_hash_table_unref);
    g_clear_pointer(&reader->vectors, g_ptr_array_unref);
}
