#include "prediction/temperature.h"

#include "db/temperatures.h"
#include "models/thermal/fusion.h"
#include "models/thermal/thermal_file.h"
#include "prediction/counted_periods.h"

#include <math.h>

/* The power oscillates around the limit. This is the 90% bound over one second. */
constexpr double CAPPED_HALF_WIDTH = 0.04;

static bool is_limited(const kw_counted_run *run, const kw_part_period *share)
{
    const kw_model_input *part = kw_get_part(run->whole, share->part_index);
    return part->is_capped && !part->is_idle &&
           g_array_index(run->periods, kw_counted_period, share->period).capped_data_dependent_w >
               0;
}

static void compute_loads(const kw_counted_run *run)
{
    double data_dependent_j = 0;
    for (guint i = 0; i < run->shares->len; i++) {
        kw_part_period *share = &g_array_index(run->shares, kw_part_period, i);
        const kw_counted_period *period =
            &g_array_index(run->periods, kw_counted_period, share->period);
        if (!i || share[-1].part_index != share->part_index)
            data_dependent_j = kw_get_data_dependent_energy_j(&run->whole->gpu->model,
                                                              &run->estimates[share->part_index]);
        share->load =
            share->fraction * data_dependent_j / period->time_s /
            (is_limited(run, share) ? period->capped_data_dependent_w : period->data_dependent_w);
    }
}

/* A period in which a kernel starts or ends mixes its data with another kernel's. So the change
 * moves towards that of the adjacent period in which the part has the highest load. */
static double compute_local_change(const kw_counted_run *run, guint share_index,
                                   const kw_thermal_correction *corrections)
{
    const kw_part_period *shares = (const kw_part_period *)(void *)run->shares->data,
                         *own = &shares[share_index], *best = own;
    for (guint i = share_index - (share_index > 0); i < MIN(share_index + 2, run->shares->len); i++)
        if (shares[i].part_index == own->part_index && shares[i].load > best->load &&
            abs((int)shares[i].period - (int)own->period) == 1 &&
            corrections[shares[i].period].share > 0 && !is_limited(run, &shares[i]))
            best = &shares[i];
    const double own_weight = best == own ? 1 : pow(own->load / best->load, 2);
    return own_weight * corrections[own->period].change +
           (1 - own_weight) * corrections[best->period].change;
}

/* A period's change is relative to its own counts. A coarse source's model is so concave that those
 * give less energy than the part's mean counts do, so its change is made relative to the latter. */
static double rebase_change(const kw_counted_run *run, const kw_part_period *share)
{
    const kw_counted_period *period =
        &g_array_index(run->periods, kw_counted_period, share->period);
    return share->change + period->is_coarse * period->count_excess * (1 + share->change);
}

/* Each part gets the mean correction of its periods. Work at the power limit gets that of the
 * limit. */
static void correct_parts(const kw_counted_run *run, const kw_thermal_correction *corrections)
{
    compute_loads(run);
    for (guint i = 0; i < run->shares->len; i++) {
        kw_part_period *share = &g_array_index(run->shares, kw_part_period, i);
        const kw_thermal_correction *correction = &corrections[share->period];
        if (isnan(correction->half_width))
            continue;
        kw_model_input *part = kw_get_part(run->whole, share->part_index);
        const bool is_at_limit = is_limited(run, share);
        kw_thermal_correction *mean = &part->correction;
        mean->half_width +=
            share->fraction * (is_at_limit ? CAPPED_HALF_WIDTH / sqrt(fmax(1, part->time_s))
                                           : correction->half_width);
        mean->static_change += is_at_limit ? 0 : share->fraction * correction->static_change;
        if (!is_at_limit && correction->share == 0)
            continue;
        share->change =
            is_at_limit
                ? g_array_index(run->periods, kw_counted_period, share->period).capped_change
                : compute_local_change(run, i, corrections);
        mean->includes_limit |= is_at_limit;
        mean->change += share->fraction * rebase_change(run, share);
        mean->share += share->fraction * share->load;
    }
}

static guint *index_parts(const kw_counted_run *run)
{
    guint *offsets = g_new(guint, run->whole->model_inputs->len + 1);
    for (guint part = 0, i = 0; part <= run->whole->model_inputs->len; part++) {
        while (i < run->shares->len &&
               g_array_index(run->shares, kw_part_period, i).part_index < part)
            i++;
        offsets[part] = i;
    }
    return offsets;
}

/* Reads the GPU's own calibration at the time of the run, or else the model's. */
static bool read_thermal_model(kw_db *db, const kw_modelled_gpu *gpu, kw_thermal_model *thermal,
                               kw_error *err)
{
    enum { CALIBRATION, START_S, IS_SHARED };
    bool is_valid = true;
    *thermal = (kw_thermal_model){};
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT c.thermal_calibration, r.started_ns / 1000000000, "
                                    "  c.shared_s > 0 "
                                    "FROM card c JOIN run r ON r.id = c.run WHERE c.id = ?",
                                    KW_VALUES(KW_INT(gpu->first_gpu_id)));
    while (kw_db_step(db, row))
        is_valid = sqlite3_column_int(row, IS_SHARED)
                       ? kw_fail(err, "another process used the GPU")
                       : kw_choose_thermal_model(kw_get_column_text(row, CALIBRATION),
                                                 sqlite3_column_int64(row, START_S),
                                                 gpu->is_other_device ? nullptr : gpu->document,
                                                 thermal, err);
    return is_valid;
}

static bool fuse_temperatures(kw_db *db, kw_modelled_gpu *gpu, const kw_prediction_input *whole,
                              const GArray *readings, kw_error *err)
{
    const kw_temperature_sample *samples = (const kw_temperature_sample *)(void *)readings->data;
    const char *fault = kw_find_sensor_fault(samples, readings->len, KW_CORE_SENSOR);
    kw_thermal_model thermal;
    if (fault)
        return kw_fail(err, "the core's sensor %s", fault);
    if (strcmp(gpu->model.scope, "board") != 0)
        return kw_fail(err, "they describe the board, and the model's scope is %s",
                       gpu->model.scope);
    if (!read_thermal_model(db, gpu, &thermal, err))
        return false;
    fault = kw_find_sensor_fault(samples, readings->len, KW_MEMORY_SENSOR);
    const kw_thermal_filter *filter =
        kw_select_thermal_filter(&thermal, !fault, kw_has_remote_units(&gpu->model, !fault));
    if (!filter)
        return kw_fail(err, "the thermal model has no filter for these sensors and counters");
    g_auto(kw_counted_run) run = kw_read_counted_run(db, whole);
    const guint period_count = run.periods->len;
    if (!period_count)
        return kw_fail(err, "replay changes the GPU's heat");
    g_autofree kw_thermal_features *features = g_new(kw_thermal_features, period_count);
    g_autofree kw_thermal_correction *corrections = g_new(kw_thermal_correction, period_count);
    kw_compute_thermal_features(samples, readings->len, run.period_s, period_count, features);
    fault = kw_fuse_periods((kw_thermal_fusion){.thermal = &thermal, .filter = filter},
                            (const kw_counted_period *)(void *)run.periods->data, features,
                            period_count, corrections);
    if (fault)
        return kw_fail(err, "%s", fault);
    correct_parts(&run, corrections);
    guint *part_offsets = index_parts(&run);
    gpu->thermal = (kw_applied_temperatures){
        .detail = g_strdup_printf("%s, with coefficients from %s",
                                  filter->uses_memory ? "core and memory" : "core only",
                                  kw_describe_thermal_level(thermal.level)),
        .period_s = run.period_s,
        .part_offsets = part_offsets,
        .part_periods = g_steal_pointer(&run.shares),
        .periods = g_steal_pointer(&run.periods),
        .corrections = g_steal_pointer(&corrections)};
    return true;
}

void kw_apply_temperatures(kw_db *db, kw_modelled_gpu *gpu, const kw_prediction_input *whole)
{
    g_autoptr(GArray) readings = kw_read_gpu_temperatures(db, whole->gpu_id);
    kw_error error;
    if (!readings->len)
        return;
    if (fuse_temperatures(db, gpu, whole, readings, &error))
        gpu->signals = KW_SIGNALS_FUSED;
    else
        gpu->thermal.detail = g_strconcat("temperatures are not used: ", error.message, nullptr);
}

kw_thermal_correction kw_get_interval_correction(const kw_modelled_gpu *gpu, double start_s,
                                                 double end_s)
{
    const kw_applied_temperatures *thermal = &gpu->thermal;
    kw_thermal_correction sum = {};
    double total_j = 0;
    if (!thermal->periods || !(start_s >= 0 && start_s < end_s))
        return sum;
    for (guint p = (guint)fmin(start_s / thermal->period_s, thermal->periods->len);
         p < thermal->periods->len && p * thermal->period_s < end_s; p++) {
        const double overlap_s = fmin(end_s, (p + 1) * thermal->period_s) -
                                 fmax(start_s, p * thermal->period_s),
                     energy_j =
                         overlap_s *
                         g_array_index(thermal->periods, kw_counted_period, p).data_dependent_w;
        if (!(energy_j > 0))
            continue;
        total_j += energy_j;
        sum.change += energy_j * thermal->corrections[p].change;
        sum.half_width += energy_j * thermal->corrections[p].half_width;
        sum.share += energy_j * thermal->corrections[p].share * overlap_s / thermal->period_s;
    }
    return total_j > 0 ? (kw_thermal_correction){.change = sum.change / total_j,
                                                 .half_width = sum.half_width / total_j,
                                                 .share = sum.share / total_j}
                       : sum;
}

bool *kw_find_range_periods(const kw_modelled_gpu *gpu, int64_t range_id)
{
    enum { START, END };
    const kw_applied_temperatures *thermal = &gpu->thermal;
    bool *is_covered = g_new0(bool, thermal->periods->len);
    /* Short instances may be a sample, so they count as one interval from the first to the last. */
    sqlite3_stmt *row =
        kw_db_query(gpu->counts.db,
                    "SELECT min(start_s), max(end_s) FROM instance WHERE nvtx_range = ?1 "
                    "GROUP BY iif(end_s - start_s < ?2, 0, id)",
                    KW_VALUES(KW_INT(range_id), KW_REAL(2 * thermal->period_s)));
    while (kw_db_step(gpu->counts.db, row)) {
        const double start = sqlite3_column_double(row, START) / thermal->period_s,
                     end = sqlite3_column_double(row, END) / thermal->period_s,
                     margin =
                         end - start >= 2 ? 0.5 : 0; /* omits a period that is mostly outside */
        for (guint p = (guint)CLAMP(start + margin, 0, thermal->periods->len);
             p < thermal->periods->len && p < end - margin; p++)
            is_covered[p] = true;
    }
    return is_covered;
}

/* Sums over a part's periods: index 1 is of the covered ones, and 0 of the others. */
typedef struct {
    double fractions[2], changes[2];
} part_sums;

static part_sums sum_part_periods(const kw_applied_temperatures *thermal, guint part_index,
                                  const bool *is_covered)
{
    part_sums sums = {};
    for (guint i = thermal->part_offsets[part_index]; i < thermal->part_offsets[part_index + 1];
         i++) {
        const kw_part_period *share = &g_array_index(thermal->part_periods, kw_part_period, i);
        sums.fractions[is_covered[share->period]] += share->fraction;
        sums.changes[is_covered[share->period]] += share->fraction * share->change;
    }
    return sums;
}

double kw_compute_change_offset(const kw_modelled_gpu *gpu, guint part_index,
                                const bool *is_covered)
{
    const part_sums sums = sum_part_periods(&gpu->thermal, part_index, is_covered);
    return sums.fractions[1] > 0 && sums.fractions[0] > 0
               ? sums.changes[1] / sums.fractions[1] -
                     (sums.changes[1] + sums.changes[0]) / (sums.fractions[1] + sums.fractions[0])
               : 0;
}

double kw_compute_outside_fraction(const kw_modelled_gpu *gpu, guint part_index,
                                   const bool *is_covered)
{
    const part_sums sums = sum_part_periods(&gpu->thermal, part_index, is_covered);
    return sums.fractions[1] > 0 ? sums.fractions[0] / (sums.fractions[1] + sums.fractions[0]) : 0;
}
