/* Finds hwmon's power and energy sensors, and INA3221 channels, which report voltage and current.
 */
#include "profiler/meters/sysfs.h"

#include <math.h>

constexpr double PERIOD_S = 0.1;
constexpr int MAX_AVERAGE_S = 2;    /* a longer average is dominated by the time before the run */
constexpr int INA3221_CHANNELS = 3; /* channel 4 is their sum */

typedef struct {
    const char *directory, *chip;
    int number;
} hwmon_channel;

static const char *read_attribute(const hwmon_channel *channel, const char *type, const char *item)
{
    return kw_sysfs_read_text("%s/%s%d_%s", channel->directory, type, channel->number, item);
}

static bool has_attribute(const hwmon_channel *channel, const char *type, const char *item)
{
    g_autofree char *path =
        g_strdup_printf("%s/%s%d_%s", channel->directory, type, channel->number, item);
    return g_file_test(path, G_FILE_TEST_EXISTS);
}

/* Returns a sensor's scope and priority. ACPI's power_meter covers the machine, except on Grace,
 * which has one for each part of a socket. */
static kw_meter classify_sensor(const hwmon_channel *channel, const char *label)
{
    const char *oem_info = read_attribute(channel, "power", "oem_info");
    if (strcmp(channel->chip, "power_meter") == 0 && !(oem_info && strstr(oem_info, "Socket")))
        return (kw_meter){.scope = "machine", .priority = KW_PRIORITY_MACHINE};
    if (label &&
        g_str_has_prefix(label, "Esocket")) /* a RAPL package, on kernels without powercap */
        return (kw_meter){.scope = "package", .priority = KW_PRIORITY_MACHINE};
    if (g_strv_contains((const char *[]){"amdgpu", "nouveau", "i915", "xe", nullptr},
                        channel->chip))
        return (kw_meter){.scope = "board"};
    return label && g_str_has_prefix(channel->chip, "ina") ? kw_classify_jetson_rail(label)
                                                           : (kw_meter){.scope = "rail"};
}

static void add_sensor(GPtrArray *meters, const hwmon_channel *channel, const char *type,
                       const char *file)
{
    const bool is_energy = *type == 'e', is_current = *type == 'c',
               is_average = g_str_has_suffix(file, "average");
    const char *label = read_attribute(channel, is_current ? "in" : type, "label");
    if ((is_current &&
         (strcmp(channel->chip, "ina3221") != 0 || channel->number > INA3221_CHANNELS ||
          g_strcmp0(read_attribute(channel, "in", "enable"), "0") == 0)) ||
        (is_average && has_attribute(channel, "power", "input")) ||
        (label && (strcmp(label, "NC") == 0 || g_str_has_prefix(label, "Ecore"))))
        return;
    g_autofree char *name = g_strdup_printf("%s-%s%d", channel->chip, type, channel->number),
                    *voltage_path =
                        g_strdup_printf("%s/in%d_input", channel->directory, channel->number);
    kw_meter meter = classify_sensor(channel, label);
    meter.kind = &kw_hwmon;
    meter.name = label ? label : name;
    meter.period_s =
        is_average
            ? fmax(1,
                   kw_sysfs_parse_number(read_attribute(channel, type, "average_interval")) / 1000)
            : PERIOD_S;
    meter.priority = meter.period_s > MAX_AVERAGE_S ? KW_PRIORITY_NONE : meter.priority;
    meter.address = file;
    meter.factor_path = is_current ? voltage_path : nullptr;
    meter.scale = 1e-6; /* microwatts, microjoules, or millivolts times milliamperes */
    meter.is_counter = is_energy;
    kw_sysfs_add_meter(meters, meter);
}

static bool is_tegra_board(const char *sysfs)
{
    g_autofree char *path = g_build_filename(sysfs, "firmware/devicetree/base/compatible", nullptr),
                    *names = nullptr;
    gsize size = 0;
    return g_file_get_contents(path, &names, &size, nullptr) &&
           memmem(names, size, "nvidia,tegra", strlen("nvidia,tegra"));
}

/* Jetson Thor measures its input rail with an INA238 that has no label. Elsewhere that chip can
 * measure anything, so this applies only to a Jetson with one such sensor and no labelled input. */
static void classify_thor_input(const char *sysfs, GPtrArray *meters)
{
    kw_meter *input = nullptr;
    bool is_jetson = is_tegra_board(sysfs);
    for (guint i = 0; i < meters->len; i++) {
        kw_meter *meter = meters->pdata[i];
        const bool is_candidate = g_str_has_prefix(meter->name, "ina238-power");
        if ((is_candidate && input) || strcmp(meter->scope, "machine") == 0)
            return;
        input = is_candidate ? meter : input;
        is_jetson |= g_str_has_prefix(meter->name, "VDD_GPU");
    }
    if (input && is_jetson) {
        input->name = "VIN"; /* as in tegrastats */
        input->scope = "machine";
        input->priority = KW_PRIORITY_MACHINE;
    }
}

/* Older drivers have their attributes in the device/ subdirectory. */
static void find_meters(const char *sysfs, GPtrArray *meters)
{
    g_auto(GStrv) files = kw_sysfs_find_paths(sysfs, "class/hwmon/hwmon*/{,device/}"
                                                     "{{power,energy,curr}*_input,power*_average}");
    for (char **file = files; *file; file++) {
        g_autofree char *directory = g_path_get_dirname(*file), *type = g_path_get_basename(*file);
        char *digits = type + strspn(type, G_CSET_a_2_z);
        const hwmon_channel channel = {.directory = directory,
                                       .chip = kw_sysfs_read_text("%s/name", directory),
                                       .number = (int)g_ascii_strtoll(digits, nullptr, 10)};
        *digits = '\0';
        /* rail_name marks NVIDIA's out-of-tree driver, which has other units: see jetson.c. */
        if (channel.chip && !kw_sysfs_read_text("%s/rail_name", directory) &&
            !kw_sysfs_read_text("%s/rail_name_0", directory))
            add_sensor(meters, &channel, type, *file);
    }
    classify_thor_input(sysfs, meters);
}

const kw_meter_kind kw_hwmon = {find_meters, kw_sysfs_poll_meter};
