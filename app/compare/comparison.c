#include "app/compare/comparison.h"

#include "app/compare/energy_source.h"
#include "app/compare/range_cases.h"
#include "common/log.h"

static const char *const selector_prefixes[] = {[KW_SELECT_RUN] = "run:",
                                                [KW_SELECT_NAME] = "name:",
                                                [KW_SELECT_SWEEP] = "sweep:",
                                                [KW_SELECT_VARIANT] = "variant:",
                                                [KW_SELECT_DEVICE] = "device:"};

/* The existence of `path` is not sufficient: a run can be named after the script that it ran. */
static bool is_database_file(const char *path)
{
    if (g_str_has_suffix(path, ".db"))
        return !strpbrk(path, " :") || g_file_test(path, G_FILE_TEST_EXISTS);
    g_autoptr(kw_db) db = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                              ? kw_db_open(path, KW_DB_READ, &(kw_error){})
                              : nullptr;
    return db != nullptr;
}

/* Returns the selector of FILE:SELECTOR or of SELECTOR, or NULL for a whole FILE. */
static const char *split_operand(const char *operand, const char *default_path, char **path)
{
    for (const char *end = operand; *end;) {
        end = strchrnul(end + 1, ':');
        g_autofree char *prefix = g_strndup(operand, (gsize)(end - operand));
        if (is_database_file(prefix)) {
            *path = g_steal_pointer(&prefix);
            return *end ? end + 1 : nullptr;
        }
    }
    *path = g_strdup(default_path);
    return operand;
}

/* If `text` has no selector prefix, tries each kw_selector in order until one matches. */
static GArray *select_results(kw_comparison *comparison, kw_side *side, const char *text)
{
    kw_selector first = text ? KW_SELECT_RUN : KW_SELECT_ALL,
                last = text ? KW_SELECT_DEVICE : first;
    if (text && !text[strspn(text, G_CSET_DIGITS)])
        last = KW_SELECT_NAME; /* a bare number would also match many processor names */
    for (kw_selector s = 0; text && s < KW_COUNT(selector_prefixes); s++) {
        const size_t length = strlen(selector_prefixes[s]);
        if (g_str_has_prefix(text, selector_prefixes[s]) && text[length]) {
            first = last = s;
            text += length;
            break;
        }
    }
    for (side->selector = first;; side->selector++) {
        GArray *results =
            kw_select_results(side->db, side->selector, text, comparison->strings, &side->skipped);
        if (results->len || side->skipped.failed_count || side->selector == last)
            return results;
        g_array_unref(results);
    }
}

static void free_case(void *pointer)
{
    kw_case *job_case = pointer;
    g_array_unref(job_case->results);
    g_array_unref(job_case->counted_runs);
    g_array_unref(job_case->parameters);
    g_free(job_case);
}

static const char *null_to_empty(const char *text)
{
    return text ? text : "";
}

static void group_into_cases(kw_comparison *comparison, kw_side *side, const GArray *results)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
    for (guint i = 0; i < results->len; i++) {
        const kw_result *result = &g_array_index(results, kw_result, i);
        g_autofree char *key = g_strdup_printf(
            "%s\n%s\n%.17g %g\n%s\n%s\n%s\n%s", null_to_empty(result->parameters),
            result->benchmark ? result->benchmark : result->name, result->size, result->host_share,
            null_to_empty(result->variant), null_to_empty(result->device),
            null_to_empty(result->throughput_unit), null_to_empty(result->range));
        kw_case *job_case = g_hash_table_lookup(by_key, key);
        if (!job_case) {
            job_case = g_new(kw_case, 1);
            *job_case = (kw_case){
                .side = side,
                .representative = *result,
                .results = g_array_new(FALSE, FALSE, sizeof(kw_result)),
                .counted_runs = g_array_new(FALSE, FALSE, sizeof(int64_t)),
                .parameters = kw_read_parameters(side->db, result->scenario, comparison->strings)};
            g_ptr_array_add(side->cases, job_case);
            g_hash_table_insert(by_key, g_steal_pointer(&key), job_case);
        }
        g_array_append_val(job_case->results, *result);
    }
}

/* Sets shared_run and counted_runs. Returns the number of results that shared their GPU. */
static guint filter_shared_results(kw_case *job_case)
{
    kw_result *results = (kw_result *)(void *)job_case->results->data;
    guint shared_count = 0, retained_count = 0;
    for (guint i = 0; i < job_case->results->len; i++)
        shared_count += results[i].is_shared;
    for (guint i = 0; i < job_case->results->len; i++) {
        if (results[i].is_shared)
            job_case->shared_run = results[i].run;
        if (results[i].is_shared && shared_count < job_case->results->len)
            continue;
        if (results[i].is_counted)
            g_array_append_val(job_case->counted_runs, results[i].run);
        results[retained_count++] = results[i];
    }
    g_array_set_size(job_case->results, retained_count);
    return shared_count;
}

static void free_side(void *pointer)
{
    kw_side *side = pointer;
    g_ptr_array_unref(side->cases);
    g_clear_pointer(&side->db, kw_db_close);
    g_free(side);
}

static bool load_side(kw_comparison *comparison, const char *default_path, const char *operand,
                      kw_error *err)
{
    g_autofree char *path = nullptr;
    const char *selector = split_operand(operand, default_path, &path);
    kw_side *side = g_new(kw_side, 1);
    *side = (kw_side){.operand = operand,
                      .db = kw_db_open(path, KW_DB_READ, err),
                      .cases = g_ptr_array_new_with_free_func(free_case)};
    g_ptr_array_add(comparison->sides, side);
    if (!side->db)
        return false;
    g_autoptr(GArray) results = select_results(comparison, side, selector);
    const size_t failed_count = side->skipped.failed_count;
    if (!kw_is_default_selection(comparison->selection) &&
        !kw_expand_range_results(comparison, side, results, err))
        return false;
    group_into_cases(comparison, side, results);
    if (!kw_db_check(side->db, err))
        return false;
    guint shared_count = 0;
    for (guint c = 0; c < side->cases->len; c++)
        shared_count += filter_shared_results(side->cases->pdata[c]);
    if (shared_count)
        kw_log_message("%u results of %s shared the GPU with another process; they are never "
                       "ranked, and are skipped where a case has other repeats",
                       shared_count, operand);
    if (failed_count && !results->len)
        return kw_fail(err, "every run of %s failed or is partial; fix the cause and record again",
                       operand);
    if (failed_count)
        kw_log_message("skipping %zu failed or partial results of %s", failed_count, operand);
    return results->len ||
           kw_fail(err,
                   "%s has no run, sweep, variant or device %s; list them with: kernwatt sql "
                   "\"select run, name, device from runs\"",
                   path, selector ? selector : "yet");
}

bool kw_comparison_load(kw_comparison *comparison, const kw_compare_options *options,
                        char *const *operands, kw_error *err)
{
    *comparison =
        (kw_comparison){.sides = g_ptr_array_new_with_free_func(free_side),
                        .strings = g_string_chunk_new(4096),
                        .resolver = {.reuses_latest_model = true, .shares_models = true},
                        .models = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                        .selection = options->selection};
    if (options->models) {
        comparison->resolver.named = json_incref(options->models->named);
        comparison->resolver.any_device = options->models->any_device;
    }
    for (; *operands; operands++)
        if (!load_side(comparison, options->db_path, *operands, err))
            return false;
    if (!kw_is_default_selection(comparison->selection))
        kw_normalize_range_results(comparison);
    return kw_compute_case_statistics(comparison, options->host_power_w, err);
}

bool kw_has_only_failed_side(const kw_comparison *comparison)
{
    const kw_side *last = kw_get_side(comparison, comparison->sides->len - 1);
    return last->skipped.failed_count && !last->cases->len;
}

void kw_comparison_clear(kw_comparison *comparison)
{
    g_clear_pointer(&comparison->sides, g_ptr_array_unref);
    g_clear_pointer(&comparison->strings, g_string_chunk_free);
    g_clear_pointer(&comparison->models, g_hash_table_unref);
    g_clear_pointer(&comparison->range_predictions, g_hash_table_unref);
    kw_model_resolver_clear(&comparison->resolver);
}
