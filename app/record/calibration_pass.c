#include "app/record/calibration_pass.h"

#include "common/atomic_file.h"
#include "common/paths.h"
#include "db/training_sets.h"

#include <math.h>

/* Unattributed activity above this fraction of a run's time is taken to be another process. */
constexpr double MAX_UNATTRIBUTED_FRACTION = 0.02;

kw_pass kw_make_counted_pass(const char *workload_set, const char *capture_prefix)
{
    return (kw_pass){.name = "counted",
                     .workload_set = workload_set,
                     .warmup_s = 0.04,
                     .window_s = 0.12,
                     .window_at_limit_s = 0.5,
                     .uses_counters = true,
                     .capture_prefix = capture_prefix};
}

kw_pass kw_make_replayed_pass(const char *workload_set, const char *capture_prefix)
{
    return (kw_pass){.name = "replayed",
                     .workload_set = workload_set,
                     .window_s = 0.08,
                     .window_at_limit_s = 0.3,
                     .uses_counters = true,
                     .uses_replay = true,
                     .capture_prefix = capture_prefix};
}

/* warmup_s covers a meter's lag of up to 2 periods. A window of 8 periods keeps the error at its
 * edges under 1%. window_at_limit_s covers two oscillations of the GPU's power controller. */
kw_pass kw_make_metered_pass(const char *workload_set, const char *capture_prefix, double period_s)
{
    const double window_s = fmax(0.8, 8 * period_s);
    return (kw_pass){.name = "metered",
                     .workload_set = workload_set,
                     .warmup_s = fmax(0.2, 2 * period_s),
                     .window_s = window_s,
                     .window_at_limit_s = fmax(2, window_s),
                     .capture_prefix = capture_prefix};
}

kw_pass kw_make_reference_pass(const char *capture_prefix)
{
    return (kw_pass){.name = "counted",
                     .workload_set = "quick",
                     .warmup_s = 0.3,
                     .window_s = 1.7,
                     .window_at_limit_s = 1,
                     .uses_counters = true,
                     .capture_prefix = capture_prefix,
                     .group = "reference"};
}

static bool check_exclusive_use(kw_db *db, int64_t run, kw_error *err)
{
    if (!kw_db_query_integer(db,
                             "SELECT total(a.time_s) > ?2 * r.time_s FROM run r "
                             "JOIN card c ON c.run = r.id JOIN activity a ON a.card = c.id "
                             "WHERE r.id = ?1 AND a.kind = 'unattributed'",
                             KW_VALUES(KW_INT(run), KW_REAL(MAX_UNATTRIBUTED_FRACTION))))
        return true;
    return kw_fail(err, "another process is using the GPU, which invalidates the measurements; "
                        "stop it, or select an idle GPU with CUDA_VISIBLE_DEVICES");
}

bool kw_record_pass(kw_db *db, kw_pass pass, int64_t *run, kw_error *err)
{
    g_autofree char *program = kw_find_helper("kernwatt-workloads", err);
    if (!program)
        return false;
    char seconds[3][G_ASCII_DTOSTR_BUF_SIZE];
    char *argv[] = {program,
                    (char *)pass.workload_set,
                    g_ascii_formatd(seconds[0], sizeof seconds[0], "%.3f", pass.warmup_s),
                    g_ascii_formatd(seconds[1], sizeof seconds[1], "%.3f", pass.window_s),
                    g_ascii_formatd(seconds[2], sizeof seconds[2], "%.3f", pass.window_at_limit_s),
                    nullptr};
    g_autofree char *name =
        g_strconcat(pass.group ? pass.group : "calibration", ", ", pass.name, nullptr);
    g_autofree char *capture_path =
        pass.capture_prefix ? g_strdup_printf("%s-%s.kwcap", pass.capture_prefix, pass.name)
                            : nullptr;
    const kw_record_config config = {
        .recording = {.argv = argv,
                      .name = name,
                      .group = pass.group ? pass.group : KW_MICRO_GROUP,
                      .meter = !pass.uses_counters || pass.always_reads_meter,
                      .counters = pass.uses_counters,
                      .has_monotonic_windows = true,
                      .exact = pass.uses_replay,
                      .skips_hits = !pass.group}, /* no model has a term for cache hits */
        .meters = pass.meters,
        .capture_path = capture_path};
    kw_record_result result;
    if (!kw_check_output_path(capture_path, sqlite3_db_filename(db->handle, "main"), err) ||
        !kw_record_run(db, &config, &result, err))
        return false;
    *run = result.run;
    if (result.exit_status)
        return kw_fail(
            err, "the workloads stopped early with exit status %d; fix the error above, and retry",
            result.exit_status);
    return check_exclusive_use(db, result.run, err);
}
