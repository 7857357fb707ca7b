#include "db/kernel_energies.h"

static void clear_gpu(void *gpu)
{
    g_array_unref(((kw_gpu_energies *)gpu)->rows);
}

GArray *kw_read_kernel_energies(kw_db *db, int64_t run, GStringChunk *strings)
{
    enum {
        UUID,
        DEVICE,
        MODEL_DEVICE,
        IS_MEASURED,
        TOTAL_HALF_WIDTH,
        COUNTING_W,
        KIND,
        KERNEL,
        LAUNCHES,
        TIME,
        ENERGY,
        HALF_WIDTH
    };
    GArray *gpus = g_array_new(FALSE, FALSE, sizeof(kw_gpu_energies));
    g_array_set_clear_func(gpus, clear_gpu);
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT c.gpu, c.device, iif(e.energy_from = 'measured', c.split_by, (SELECT m.device "
        "    FROM forecast f JOIN model m ON m.id = f.model WHERE f.run = ?1 ORDER BY f.id DESC)), "
        "  e.energy_from = 'measured', c.metered_half_width_j, c.counting_w, e.kind, e.kernel, "
        "  e.launches, e.time_s, e.energy_j, e.energy_hi_j - e.energy_j "
        "FROM kernel_energies e JOIN card c ON c.run = ?1 AND c.gpu = e.gpu WHERE e.run = ?1 "
        "ORDER BY c.id, e.kernel IS NULL, e.kind = 'idle', e.energy_j DESC",
        KW_VALUES(KW_INT(run)));
    for (kw_gpu_energies gpu = {}; kw_db_step(db, row);) {
        if (!gpu.rows || gpu.uuid != kw_intern_column_text(strings, row, UUID)) {
            gpu =
                (kw_gpu_energies){.uuid = kw_intern_column_text(strings, row, UUID),
                                  .device = kw_intern_column_text(strings, row, DEVICE),
                                  .model_device = kw_intern_column_text(strings, row, MODEL_DEVICE),
                                  .is_measured = sqlite3_column_int(row, IS_MEASURED),
                                  .half_width_j = kw_get_column_real(row, TOTAL_HALF_WIDTH),
                                  .counting_w = kw_get_column_real(row, COUNTING_W),
                                  .rows = g_array_new(FALSE, FALSE, sizeof(kw_kernel_energy))};
            g_array_append_val(gpus, gpu);
        }
        const kw_kernel_energy energy = {.kind = kw_intern_column_text(strings, row, KIND),
                                         .kernel = kw_intern_column_text(strings, row, KERNEL),
                                         .launch_count = sqlite3_column_int64(row, LAUNCHES),
                                         .time_s = kw_get_column_real(row, TIME),
                                         .energy_j = kw_get_column_real(row, ENERGY),
                                         .half_width_j = kw_get_column_real(row, HALF_WIDTH)};
        g_array_append_val(gpu.rows, energy);
    }
    return gpus;
}
