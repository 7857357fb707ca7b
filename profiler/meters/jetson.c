/* Finds the INA rails of Jetson boards with NVIDIA's drivers, up to JetPack 4. Later boards and
 * mainline kernels expose them through hwmon. */
#include "profiler/meters/sysfs.h"

constexpr double PERIOD_S = 0.1;

/* The module's input rail includes all other rails. Of those, only the GPU's is selected. */
kw_meter kw_classify_jetson_rail(const char *name)
{
    if (g_strv_contains((const char *[]){"VDD_IN", "POM_5V_IN", "VIN", nullptr}, name))
        return (kw_meter){.scope = "machine", .priority = KW_PRIORITY_MACHINE};
    return (kw_meter){.scope = "rail",
                      .priority = strstr(name, "GPU") ? KW_PRIORITY_RAIL : KW_PRIORITY_NONE};
}

/* `name_file` is rail_name_N of an INA3221, or rail_name of an INA219, INA226 or INA230. */
static void add_rail(GPtrArray *meters, const char *name_file)
{
    static const struct {
        const char *numbered, *single;
        double scale;
    } layouts[] = {{"%s/in_power%s_input", "%s/in_power_input", 1e-3},
                   {"%s/power1_input_%s", "%s/power1_input", 1e-6}};
    g_autofree char *directory = g_path_get_dirname(name_file);
    const char *name = kw_sysfs_read_text("%s", name_file), *number = strrchr(name_file, '_') + 1;
    for (size_t i = 0; name && strcmp(name, "NC") != 0 && i < KW_COUNT(layouts); i++) {
        g_autofree char *file = g_strdup_printf(
            g_ascii_isdigit(*number) ? layouts[i].numbered : layouts[i].single, directory, number);
        const kw_meter rail = kw_classify_jetson_rail(name);
        if (g_file_test(file, G_FILE_TEST_EXISTS))
            kw_sysfs_add_meter(meters, (kw_meter){.kind = &kw_jetson,
                                                  .name = name,
                                                  .scope = rail.scope,
                                                  .priority = rail.priority,
                                                  .period_s = PERIOD_S,
                                                  .address = file,
                                                  .scale = layouts[i].scale});
    }
}

static void find_meters(const char *sysfs, GPtrArray *meters)
{
    g_auto(GStrv) files = kw_sysfs_find_paths(sysfs, "bus/i2c/drivers/ina*/*-*/{,iio*/}rail_name*");
    for (char **file = files; *file; file++)
        add_rail(meters, *file);
}

const kw_meter_kind kw_jetson = {find_meters, kw_sysfs_poll_meter};
