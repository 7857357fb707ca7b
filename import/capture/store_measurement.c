#include "import/capture/store_measurement.h"

#include <math.h>

static void store_power_samples(kw_db *db, int64_t gpu_id, kw_span run,
                                const kw_metered_total *total)
{
    for (guint i = 0; i < total->intervals->len; i++) {
        const kw_interval *interval = &g_array_index(total->intervals, kw_interval, i);
        const kw_meter_correction *correction =
            &g_array_index(total->corrections, kw_meter_correction, i);
        if (interval->span.end_ns > run.start_ns && interval->span.start_ns < run.end_ns)
            kw_db_execute(db,
                          "INSERT INTO power_sample (card, t_s, time_s, power_w, counting_w) "
                          "VALUES (?, ?, ?, ?, ?)",
                          KW_VALUES(KW_INT(gpu_id),
                                    KW_REAL(kw_ns_to_s(interval->span.start_ns - run.start_ns) +
                                            interval->time_s / 2),
                                    KW_REAL(interval->time_s),
                                    KW_REAL(interval->energy_j / interval->time_s),
                                    KW_REAL(correction->is_counting
                                                ? correction->counting_j / interval->time_s
                                                : NAN)));
    }
}

void kw_store_process_split(kw_db *db, int64_t gpu_id, int64_t run_start_ns,
                            const kw_process_split *split)
{
    for (guint i = 0; i < split->segments->len; i++) {
        const kw_gpu_segment *segment = &g_array_index(split->segments, kw_gpu_segment, i);
        const kw_value start_s = KW_REAL(kw_ns_to_s(segment->span.start_ns - run_start_ns));
        if (!i)
            kw_db_execute(db, "DELETE FROM gpu_segment WHERE card = ? AND start_s >= ?",
                          KW_VALUES(KW_INT(gpu_id), start_s));
        kw_db_execute(db,
                      "INSERT OR REPLACE INTO gpu_segment (card, start_s, end_s, energy_j, idle_j, "
                      "busy_s, own_j, own_half_width_j, own_idle_j, own_busy_s) "
                      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                      KW_VALUES(KW_INT(gpu_id), start_s,
                                KW_REAL(kw_ns_to_s(segment->span.end_ns - run_start_ns)),
                                KW_REAL(segment->energy_j), KW_REAL(segment->idle_j),
                                KW_REAL(segment->busy_s), KW_REAL(segment->own_j),
                                KW_REAL(segment->own_half_width_j), KW_REAL(segment->own_idle_j),
                                KW_REAL(segment->own_busy_s)));
    }
    for (guint i = 0; i < split->processes->len; i++) {
        const kw_process_energy *process = &g_array_index(split->processes, kw_process_energy, i);
        if (process->busy_s > 0 || process->energy_j > 0)
            kw_db_execute(db,
                          "INSERT OR REPLACE INTO process_energy (card, pid, is_own, busy_s, "
                          "energy_j, half_width_j) VALUES (?, ?, ?, ?, ?, ?)",
                          KW_VALUES(KW_INT(gpu_id), KW_INT(process->pid), KW_INT(process->is_own),
                                    KW_REAL(process->busy_s), KW_REAL(process->energy_j),
                                    KW_REAL(process->half_width_j)));
    }
}

void kw_store_measurement(kw_db *db, int64_t gpu_id, kw_span run, const kw_measurement *measurement)
{
    const kw_metered_total *total = &measurement->total;
    if (!total->intervals->len)
        return;
    kw_db_execute(db,
                  "UPDATE card SET scope = 'board', measured_energy_j = ?, metered_j = ?, "
                  "metered_half_width_j = ?, counting_w = nullif(?, 0), "
                  "counting_half_width_w = nullif(?, 0) WHERE id = ?",
                  KW_VALUES(KW_REAL(kw_get_measured_energy_j(total)), KW_REAL(total->energy_j),
                            KW_REAL(total->half_width_j), KW_REAL(total->counting_w),
                            KW_REAL(total->counting_half_width_w), KW_INT(gpu_id)));
    store_power_samples(db, gpu_id, run, total);
    kw_store_process_split(db, gpu_id, run.start_ns, &measurement->split);
}
