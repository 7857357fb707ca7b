#include "cli/output/energy_table.h"

#include "common/kernel_name.h"
#include "db/kernel_energies.h"

#include <math.h>

/* The half-width of a sum is unknown, since the rows' errors are correlated. */
static void add_energy(kw_kernel_energy *sum, const kw_kernel_energy *addend)
{
    sum->launch_count += addend->launch_count;
    sum->time_s += addend->time_s;
    sum->energy_j += addend->energy_j;
    sum->half_width_j = NAN;
}

static void add_row(kw_table *table, const char *label, const kw_kernel_energy *row, double total_j)
{
    kw_table_add_cells(
        table, KW_VALUES(KW_TEXT(label), row->launch_count ? KW_INT(row->launch_count) : KW_NULL,
                         KW_REAL(row->time_s), KW_REAL(row->energy_j / row->time_s),
                         KW_REAL(row->energy_j),
                         KW_REAL(round(1000 * row->half_width_j / row->energy_j) / 10),
                         KW_REAL(round(1000 * row->energy_j / total_j) / 10)));
}

static void print_caption(const kw_invocation *invocation, const kw_gpu_energies *gpu,
                          const char *subject)
{
    const bool is_adapted = g_strcmp0(gpu->model_device, gpu->device) != 0;
    if (!gpu->is_measured) {
        kw_print_caption(invocation, "Predicted energy of %s, by the %s model (+-: 90%% interval)",
                         subject, gpu->model_device);
        return;
    }
    g_autofree char *correction = isnan(gpu->counting_w)
                                      ? g_strdup("")
                                      : g_strdup_printf(", less %.0f W while counters were on",
                                                        gpu->counting_w),
                    *method = !gpu->model_device
                                  ? g_strdup("")
                                  : g_strdup_printf(", split by the %s model%s", gpu->model_device,
                                                    is_adapted ? " adapted to this run" : "");
    kw_print_caption(invocation, "Measured board energy of %s%s%s (+-: 90%% interval)", subject,
                     correction, method);
}

static void print_rows(const kw_invocation *invocation, const kw_gpu_energies *gpu, guint top_count)
{
    const kw_kernel_energy *rows = (const kw_kernel_energy *)(void *)gpu->rows->data;
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    kw_kernel_energy total = {}, remainder = {};
    guint remainder_count = 0;
    for (guint r = 0; r < gpu->rows->len; r++) {
        add_energy(&total, &rows[r]);
        if (rows[r].kernel && r >= top_count) {
            add_energy(&remainder, &rows[r]);
            remainder_count++;
        } else if (rows[r].kernel) {
            g_ptr_array_add(names, (char *)rows[r].kernel);
        }
    }
    total.half_width_j = gpu->is_measured ? gpu->half_width_j : NAN;
    g_autoptr(GHashTable) short_names = kw_shorten_kernel_names(names);
    kw_table table = kw_table_open(invocation->out, invocation->format);
    kw_table_add_columns(&table, "kernel launches time_s power_w energy_j +-% share_%");
    for (guint r = 0; r < names->len; r++)
        add_row(&table, g_hash_table_lookup(short_names, rows[r].kernel), &rows[r], total.energy_j);
    g_autofree char *label = g_strdup_printf("%u more", remainder_count);
    if (remainder_count)
        add_row(&table, label, &remainder, total.energy_j);
    for (guint r = names->len + remainder_count; gpu->model_device && r < gpu->rows->len; r++)
        add_row(&table, rows[r].kind, &rows[r], total.energy_j);
    add_row(&table, "total", &total, total.energy_j);
    kw_table_close(&table);
}

void kw_print_kernel_energies(const kw_invocation *invocation, kw_db *db, int64_t run,
                              int top_count)
{
    if (invocation->format != KW_FORMAT_TABLE)
        return;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    g_autoptr(GArray) gpus = kw_read_kernel_energies(db, run, strings);
    g_autofree char *run_name = g_strdup_printf("run %lld", (long long)run);
    for (guint g = 0; g < gpus->len; g++) {
        const kw_gpu_energies *gpu = &g_array_index(gpus, kw_gpu_energies, g);
        if (!gpu->model_device && isnan(gpu->counting_w)) /* the run's summary has its energy */
            continue;
        print_caption(invocation, gpu, gpus->len > 1 ? gpu->uuid : run_name);
        print_rows(invocation, gpu, top_count ? (guint)top_count : G_MAXUINT);
    }
}
