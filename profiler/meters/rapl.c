/* Finds RAPL energy counters in powercap. AMD processors also use the name intel-rapl. */
#include "profiler/meters/sysfs.h"

#include <math.h>

constexpr double PERIOD_S = 0.02; /* the counters update every millisecond */

constexpr int MAX_MIRROR_ATTEMPTS = 100;
constexpr double MAX_MIRROR_DIFFERENCE_J = 100;

/* Whether `a` and `b` read one counter: a value of `b` lies between two values of `a`. They are
 * read again if a read fails, or if the values are close, in case one zone lagged. */
static bool is_same_counter(const kw_meter *a, const kw_meter *b)
{
    for (int attempt = 0; !a->error_message && attempt < MAX_MIRROR_ATTEMPTS; attempt++) {
        const double before = kw_sysfs_read_value(a), middle = kw_sysfs_read_value(b),
                     after = kw_sysfs_read_value(a);
        if (before <= middle && middle <= after)
            return true;
        if (fmin(fabs(middle - before), fabs(middle - after)) * a->scale > MAX_MIRROR_DIFFERENCE_J)
            return false;
        kw_sleep_ns(KW_MS);
    }
    return false;
}

/* The zones of a multi-die package are "package-N-die-M". Intel's dies have a counter each, but all
 * dies of an AMD socket report the socket's counter. */
static bool is_mirrored_die(const GPtrArray *meters, const kw_meter *meter)
{
    const char *die = meter->name ? strstr(meter->name, "-die-") : nullptr;
    for (guint i = 0; die && i < meters->len; i++) {
        const kw_meter *other = meters->pdata[i];
        if (strncmp(other->name, meter->name, (size_t)(die - meter->name) + strlen("-die-")) == 0 &&
            is_same_counter(other, meter))
            return true;
    }
    return false;
}

/* A package includes its cores and graphics, but not DRAM. intel-rapl-mmio duplicates packages. */
static void find_meters(const char *sysfs, GPtrArray *meters)
{
    g_auto(GStrv) files = kw_sysfs_find_paths(sysfs, "class/powercap/intel-rapl:*/energy_uj");
    for (char **file = files; *file; file++) {
        g_autofree char *zone = g_path_get_dirname(*file), *id = g_path_get_basename(zone),
                        *dram = g_strdup_printf("dram-%.0f",
                                                kw_sysfs_parse_number(strchr(id, ':') + 1));
        kw_meter meter = {
            .kind = &kw_rapl,
            .name = kw_sysfs_read_text("%s/name", zone),
            .period_s = PERIOD_S,
            .address = *file,
            .scale = 1e-6,
            .is_counter = true,
            .wrap_range =
                fmax(0, kw_sysfs_parse_number(kw_sysfs_read_text("%s/max_energy_range_uj", zone)))};
        if (meter.name && g_str_has_prefix(meter.name, "package")) {
            meter.scope = "package";
            meter.priority = KW_PRIORITY_PACKAGE;
        } else if (g_strcmp0(meter.name, "dram") == 0) {
            meter.scope = "rail";
            meter.name = dram;
        } else if (g_strcmp0(meter.name, "psys") == 0) {
            meter.scope = "machine"; /* its coverage depends on the vendor */
        }
        if (meter.scope && !is_mirrored_die(meters, &meter))
            kw_sysfs_add_meter(meters, meter);
    }
}

const kw_meter_kind kw_rapl = {find_meters, kw_sysfs_poll_meter};
