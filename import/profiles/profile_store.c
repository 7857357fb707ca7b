#include "import/profiles/profile_store.h"

#include "db/row_batch.h"

static const char insert_counts_sql[] = "INSERT OR REPLACE INTO part_count (part, counter, value) "
                                        "SELECT c1, c2, c3 FROM " KW_ROW_BATCH_TABLE;

static void append_count(kw_db *db, kw_row_batch *batch, int64_t part_id, int64_t counter_id,
                         double value)
{
    const kw_value row[] = {KW_INT(part_id), KW_INT(counter_id), KW_REAL(value)};
    batch->column_count = KW_COUNT(row);
    memcpy(batch->values + batch->value_count, row, sizeof row);
    if (kw_append_batch_row(batch))
        kw_flush_batch(batch, db, insert_counts_sql);
}

static double compute_mean(kw_weighted_sum total)
{
    return total.weight > 0 ? total.sum / total.weight : NAN;
}

/* Returns the number of counts that some of the kernel's launches lack. Their totals are unknown,
 * and are not stored. */
static size_t store_kernel(const kw_profile *profile, const kw_profile_kernel *kernel,
                           kw_row_batch *batch)
{
    kw_db *db = profile->job->db;
    const int64_t part_id = kw_db_execute(
        db, "INSERT INTO part (activity, time_s, core_mhz, mem_mhz, capped) VALUES (?, ?, ?, ?, 0)",
        KW_VALUES(KW_INT(kernel->activity_id), KW_REAL(kernel->time_s),
                  KW_REAL(compute_mean(kernel->core_mhz)), KW_REAL(compute_mean(kernel->mem_mhz))));
    size_t incomplete_count = 0;
    bool has_values = false;
    for (guint m = 0; m < kernel->totals->len; m++) {
        const kw_profile_metric *metric = &g_array_index(profile->metrics, kw_profile_metric, m);
        const kw_weighted_sum total = g_array_index(kernel->totals, kw_weighted_sum, m);
        const double value = metric->is_count ? total.sum : compute_mean(total);
        if (total.weight == 0 || !isfinite(value))
            continue;
        has_values = true;
        if (metric->is_count && total.weight < kernel->launch_count)
            incomplete_count++;
        else
            append_count(db, batch, part_id, metric->counter_id, value);
    }
    kw_db_execute(db, "UPDATE activity SET launches = ?, time_s = ?, doubt = ? WHERE id = ?",
                  KW_VALUES(KW_REAL(kernel->launch_count), KW_REAL(kernel->time_s),
                            KW_REAL(has_values ? 0 : NAN), KW_INT(kernel->activity_id)));
    if (has_values)
        kw_db_execute(db, "UPDATE card SET counter_source = ? WHERE id = ?",
                      KW_VALUES(KW_TEXT(profile->counter_source), KW_INT(kernel->gpu_id)));
    return incomplete_count;
}

static void store_kernels(const kw_profile *profile)
{
    kw_row_batch *batch = kw_get_row_batch(profile->job->db);
    if (!batch)
        return;
    bool is_time_missing = false;
    size_t incomplete_count = 0;
    for (guint k = 0; k < profile->kernels->len; k++) {
        const kw_profile_kernel *kernel = profile->kernels->pdata[k];
        incomplete_count += store_kernel(profile, kernel, batch);
        is_time_missing |= isnan(kernel->time_s);
    }
    kw_flush_batch(batch, profile->job->db, insert_counts_sql);
    if (is_time_missing)
        kw_add_note(profile->job->db, profile->run,
                    "the file has no duration for some kernels, so their energy cannot be "
                    "predicted; kernwatt doctor lists the metrics to collect");
    if (incomplete_count)
        kw_add_note(profile->job->db, profile->run,
                    "launches of one kernel have different metrics, so kernel_counters omits the "
                    "incomplete totals (%zu); launch_counters has the values",
                    incomplete_count);
}

static void hash_totals(const kw_profile *profile)
{
    for (guint k = 0; k < profile->kernels->len; k++) {
        const kw_profile_kernel *kernel = profile->kernels->pdata[k];
        kw_hash_number(profile->identity, kernel->launch_count);
        kw_hash_number(profile->identity, kernel->time_s);
        for (guint m = 0; m < kernel->totals->len; m++)
            kw_hash_number(profile->identity,
                           g_array_index(kernel->totals, kw_weighted_sum, m).sum);
    }
}

static void finalize_run(const kw_profile *profile, const char *identity)
{
    kw_db *db = profile->job->db;
    const int64_t run = profile->run;
    for (guint i = 0; i < profile->notes->len; i++)
        kw_add_note(db, run, "%s", (const char *)profile->notes->pdata[i]);
    store_kernels(profile);
    /* The column `gpu` is for UUIDs. It keeps an index only if that distinguishes several GPUs. */
    kw_db_execute(db,
                  "UPDATE card SET first_launch = ?, last_launch = (SELECT max(id) FROM launch), "
                  "gpu = CASE WHEN ? > 1 THEN gpu END WHERE run = ?",
                  KW_VALUES(KW_INT(profile->first_launch_id),
                            KW_INT(g_hash_table_size(profile->gpu_ids)), KW_INT(run)));
    /* A trace lasts until its last launch ends. Without start times, the durations are summed. */
    kw_db_execute(
        db,
        "UPDATE run SET identity = ?1, complete = ?2, time_s = coalesce("
        "  (SELECT max(start_ns + time_ns) / 1e9 FROM launch WHERE id >= ?4),"
        "  (SELECT CASE count(*) WHEN count(time_s) THEN sum(time_s) END "
        "   FROM card c JOIN activity a ON a.card = c.id WHERE c.run = ?3)) WHERE id = ?3",
        KW_VALUES(KW_TEXT(identity), KW_INT(!profile->is_truncated), KW_INT(run),
                  KW_INT(profile->first_launch_id)));
    if (profile->is_truncated)
        kw_add_note(db, run, "the file ends within a line, which is skipped");
    if (profile->launch_value_count > KW_MAX_LAUNCH_VALUES)
        kw_add_note(db, run,
                    "launch_counters has only the first launches (%d values); kernel_counters has "
                    "the totals of all launches",
                    KW_MAX_LAUNCH_VALUES);
}

void kw_profile_store(const kw_profile *profile)
{
    const kw_import_job *job = profile->job;
    hash_totals(profile);
    const char *identity = g_checksum_get_string(profile->identity);
    kw_stored_run stored = kw_find_stored_run(job->db, identity);
    if (stored.is_new) {
        stored.run = profile->run;
        finalize_run(profile, identity);
    } else {
        kw_db_execute(job->db, "ROLLBACK TO profile", nullptr);
    }
    kw_apply_device_option(job, stored.run);
    g_array_append_val(job->stored_runs, stored);
}
