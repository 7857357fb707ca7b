#include "cli/output/compare/kernels.h"

#include "cli/output/compare/interval_table.h"
#include "common/kernel_name.h"

#include <math.h>

static GHashTable *shorten_names(const GPtrArray *kernels)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint k = 0; k < kernels->len; k++)
        g_ptr_array_add(names, ((kw_kernel_change *)kernels->pdata[k])->name);
    return kw_shorten_kernel_names(names);
}

static void add_kernel_row(kw_interval_table *table, const kw_kernel_change *kernel,
                           const char *name, bool has_energy)
{
    const double energy_scale = has_energy ? 1 : NAN, growth_j = energy_scale * kernel->growth;
    kw_add_value_cell(table, "kind", KW_TEXT(kernel->kind));
    kw_add_value_cell(table, "kernel", KW_TEXT(name));
    kw_add_value_cell(table, "launches_before",
                      KW_REAL(name ? kernel->launch_count[KW_BEFORE] : NAN));
    kw_add_value_cell(table, "launches", KW_REAL(name ? kernel->launch_count[KW_AFTER] : NAN));
    kw_add_value_cell(table, "time_before_s", KW_REAL(kernel->time_s[KW_BEFORE]));
    kw_add_value_cell(table, "time_s", KW_REAL(kernel->time_s[KW_AFTER]));
    kw_add_value_cell(table, "energy_before_j",
                      KW_REAL(energy_scale * kernel->energy[KW_BEFORE].estimate.energy_j));
    kw_add_value_cell(table, "energy_j",
                      KW_REAL(energy_scale * kernel->energy[KW_AFTER].estimate.energy_j));
    kw_add_value_cell(table, "growth_j", KW_REAL(growth_j));
    kw_add_value_cell(table, "growth_lo_j", KW_REAL(growth_j - kernel->half_width_j));
    kw_add_value_cell(table, "growth_hi_j", KW_REAL(growth_j + kernel->half_width_j));
    kw_end_row(table);
}

void kw_print_kernel_table(const kw_invocation *invocation, const kw_kernel_changes *changes,
                           guint top_count)
{
    const bool is_aligned = invocation->format == KW_FORMAT_TABLE;
    const guint kernel_count = changes->kernels->len,
                row_count = is_aligned && top_count ? MIN(top_count, kernel_count) : kernel_count;
    g_autoptr(GHashTable) short_names = is_aligned ? shorten_names(changes->kernels) : nullptr;
    kw_interval_table table = {};
    for (guint k = 0; k < row_count; k++) {
        const kw_kernel_change *kernel = changes->kernels->pdata[k];
        add_kernel_row(&table, kernel,
                       short_names && kernel->name ? g_hash_table_lookup(short_names, kernel->name)
                                                   : kernel->name,
                       changes->has_energy);
    }
    g_autofree char *label = g_strdup_printf("%u more", kernel_count - row_count);
    const kw_kernel_change remainder = kw_sum_kernel_changes(changes, row_count),
                           total = kw_sum_kernel_changes(changes, 0);
    if (row_count < kernel_count)
        add_kernel_row(&table, &remainder, label, changes->has_energy);
    if (is_aligned)
        add_kernel_row(&table, &total, "total", changes->has_energy);
    kw_print_caption(
        invocation, "Kernels by the size of the change in their %s%s%s%s",
        changes->has_energy ? "predicted energy" : "time", changes->work_unit ? " per " : "",
        changes->work_unit ? changes->work_unit : "",
        changes->has_energy ? "" : "; energy needs a counted run on each side, and a model");
    kw_print_interval_table(invocation, &table);
}

void kw_print_significant_kernels(const kw_invocation *invocation, const kw_kernel_changes *changes)
{
    g_autoptr(GHashTable) short_names = shorten_names(changes->kernels);
    for (guint k = 0; k < changes->kernels->len; k++) {
        const kw_kernel_change *kernel = changes->kernels->pdata[k];
        if (!kernel->is_significant)
            continue;
        g_autofree char *name = kernel->name
                                    ? g_strdup(g_hash_table_lookup(short_names, kernel->name))
                                    : g_strdup_printf("(%s)", kernel->kind);
        if (changes->has_energy)
            kw_print_caption(invocation, "  +%.4g J (+-%.3g, predicted)  %s", kernel->growth,
                             kernel->half_width_j, name);
        else
            kw_print_caption(invocation, "  +%.4g s  %s", kernel->growth, name);
    }
}
