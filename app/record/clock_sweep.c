#include "app/record/clock_sweep.h"

#include "common/base.h"
#include "common/log.h"
#include "db/stored_models.h"

#include <math.h>

#define TRAIN_HINT "; run kernwatt train to fit a model to the completed passes"

/* Returns the supported core clock at `mem_mhz` that is nearest to `fraction` of the maximum. */
static unsigned find_core_clock(const GArray *supported, double mem_mhz, double fraction)
{
    double max_mhz = 0, nearest_mhz = 0;
    const kw_clocks *pairs = (const kw_clocks *)(void *)supported->data;
    for (guint i = 0; i < supported->len; i++)
        if (pairs[i].mem_mhz == mem_mhz)
            max_mhz = fmax(max_mhz, pairs[i].core_mhz);
    const double target_mhz = fraction * max_mhz;
    for (guint i = 0; i < supported->len; i++)
        if (pairs[i].mem_mhz == mem_mhz &&
            (nearest_mhz == 0 ||
             fabs(pairs[i].core_mhz - target_mhz) < fabs(nearest_mhz - target_mhz)))
            nearest_mhz = pairs[i].core_mhz;
    return (unsigned)nearest_mhz;
}

static int64_t find_first_gpu(kw_db *db, int64_t run)
{
    return kw_db_query_integer(db, "SELECT min(id) FROM card WHERE run = ?",
                               KW_VALUES(KW_INT(run)));
}

/* Measures only power, because the counted pass's counts apply to every setting. */
static bool record_quick_pass(kw_db *db, kw_pass pass, const char *name, kw_error *err)
{
    pass.name = name;
    pass.workload_set = "quick";
    return kw_record_pass(db, pass, &(int64_t){}, err);
}

bool kw_sweep_clocks(kw_db *db, kw_pass pass, int64_t run, kw_clock_lock *lock, kw_error *err)
{
    static const struct {
        double core_fraction;
        bool lowers_memory; /* to the second highest memory clock */
    } steps[] = {{0.85, false}, {0.7, false}, {0.55, false}, {0.4, false}, {1, true}};
    g_autoptr(GArray) supported = kw_read_supported_clocks(db, find_first_gpu(db, run));
    if (!supported->len)
        return kw_fail(err, "the GPU lists no supported clocks" TRAIN_HINT);
    double max_mem_mhz = 0, second_mem_mhz = 0;
    for (guint i = 0; i < supported->len; i++) {
        const double mem_mhz = g_array_index(supported, kw_clocks, i).mem_mhz;
        if (mem_mhz != max_mem_mhz)
            second_mem_mhz = fmax(second_mem_mhz, fmin(mem_mhz, max_mem_mhz));
        max_mem_mhz = fmax(max_mem_mhz, mem_mhz);
    }
    unsigned previous_mhz = find_core_clock(supported, max_mem_mhz, 1);
    for (size_t i = 0; i < KW_COUNT(steps); i++) {
        const double mem_mhz = steps[i].lowers_memory ? second_mem_mhz : max_mem_mhz;
        const unsigned core_mhz = find_core_clock(supported, mem_mhz, steps[i].core_fraction);
        if (!core_mhz || (core_mhz == previous_mhz && !steps[i].lowers_memory))
            continue;
        previous_mhz = core_mhz;
        const kw_gpu_setting setting = {.core_mhz = core_mhz,
                                        .mem_mhz = steps[i].lowers_memory ? (unsigned)mem_mhz : 0};
        if (!kw_clock_lock_set(lock, setting, err)) {
            if (!steps[i].lowers_memory)
                return false;
            /* Many GPUs have a fixed memory clock. */
            kw_log_message("skipping the memory clock %.0f MHz: %s", mem_mhz, err->message);
            continue;
        }
        g_autofree char *name = g_strdup_printf("metered-%u-%.0f", core_mhz, mem_mhz);
        kw_log_message("measuring power at core %u MHz, memory %.0f MHz", core_mhz, mem_mhz);
        if (!record_quick_pass(db, pass, name, err))
            return false;
    }
    return true;
}

bool kw_sweep_power_limits(kw_db *db, kw_pass pass, int64_t run, kw_clock_lock *lock, kw_error *err)
{
    static const unsigned percents[] = {80, 65, 50};
    const unsigned original_w =
        (unsigned)kw_db_query_integer(db, "SELECT power_limit_w FROM card WHERE id = ?",
                                      KW_VALUES(KW_INT(find_first_gpu(db, run))));
    if (!original_w)
        return kw_fail(err, "the GPU reports no power limit" TRAIN_HINT);
    for (size_t i = 0; i < KW_COUNT(percents); i++) {
        const kw_gpu_setting setting = {.limit_w = original_w * percents[i] / 100};
        if (!kw_clock_lock_check(lock, setting, err)) {
            kw_log_message("skipping the power limit %u W: %s", setting.limit_w, err->message);
            continue;
        }
        g_autofree char *name = g_strdup_printf("metered-%uW", setting.limit_w);
        kw_log_message("measuring power under a limit of %u W", setting.limit_w);
        if (!kw_clock_lock_set(lock, setting, err) || !record_quick_pass(db, pass, name, err))
            return false;
    }
    return true;
}
