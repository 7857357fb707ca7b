#include "import/profiles/ncu_metrics.h"

/* Each list is in order of preference. Capitalised names are labels in ncu's default sections. */
static const char *const durations[] = {"gpu__time_duration.sum", "Duration",
                                        "gpu__time_duration.avg", "gpu__time_duration.max",
                                        nullptr};
static const char *const core_clocks[] = {"gpc__cycles_elapsed.avg.per_second",
                                          "sm__cycles_elapsed.avg.per_second", "SM Frequency",
                                          "smsp__cycles_elapsed.avg.per_second", nullptr};
static const char *const core_cycles[] = {"gpc__cycles_elapsed.avg",
                                          "sm__cycles_elapsed.avg",
                                          "smsp__cycles_elapsed.avg",
                                          "gpc__cycles_elapsed.max",
                                          "sm__cycles_elapsed.max",
                                          "Elapsed Cycles",
                                          nullptr};
static const char *const mem_clocks[] = {"dram__cycles_elapsed.avg.per_second", "DRAM Frequency",
                                         "Memory Frequency", nullptr};
static const char *const mem_cycles[] = {"dram__cycles_elapsed.avg", "dram__cycles_elapsed.max",
                                         nullptr};

bool kw_ncu_is_stored(const char *name)
{
    return *name && !g_str_has_prefix(name, "device__attribute_") &&
           !g_strv_contains((const char *[]){"launch__tpc_enabled", "Enabled TPC IDs", nullptr},
                            name);
}

bool kw_ncu_is_count(const char *name, const char *unit)
{
    static const char *const rollups[] = {".sum", ".avg", ".min", ".max", nullptr};
    static const char *const count_units[] = {"cycle",   "inst",    "sector",
                                              "sectors", "request", nullptr};
    const char *rollup = strrchr(name, '.');
    if (strpbrk(unit, "/%"))
        return false;
    if (rollup && strstr(name, "__"))
        return g_strv_contains(rollups, rollup);
    return g_strv_contains(durations, name) ||
           (g_strv_contains(count_units, unit) && !strcasestr(name, " per "));
}

static double get_first_positive(const kw_profile *profile, const char *const *names)
{
    double value = NAN;
    while (*names && !(value > 0))
        value = kw_profile_get_value(profile, *names++);
    return value > 0 ? value : NAN;
}

static double compute_clock_mhz(const kw_profile *profile, const char *const *clocks,
                                const char *const *cycles, double time_s)
{
    const double hz = get_first_positive(profile, clocks);
    return (isnan(hz) ? get_first_positive(profile, cycles) / time_s : hz) / 1e6;
}

void kw_ncu_set_time_and_clocks(const kw_profile *profile, kw_profile_launch *launch)
{
    launch->time_s = get_first_positive(profile, durations);
    if (isnan(launch->time_s))
        launch->time_s =
            get_first_positive(profile, core_cycles) / get_first_positive(profile, core_clocks);
    launch->core_mhz = compute_clock_mhz(profile, core_clocks, core_cycles, launch->time_s);
    launch->mem_mhz = compute_clock_mhz(profile, mem_clocks, mem_cycles, launch->time_s);
}

char *kw_format_ncu_command(const kw_model *model)
{
    GString *command = g_string_new("");
    g_string_printf(command,
                    "ncu --clock-control none --csv --print-units base --log-file profile.csv "
                    "--metrics %s,%s,%s,%s",
                    KW_NCU_DEVICE, durations[0], core_clocks[0], mem_clocks[0]);
    for (size_t c = 0; c < model->counter_count; c++) {
        /* A model file is untrusted input, so shell metacharacters in its names are replaced. */
        g_autofree char *name = g_strdup(model->counters[c]);
        g_string_append_printf(command, ",%s%s",
                               g_strcanon(name, G_CSET_a_2_z G_CSET_DIGITS "_.", '_'),
                               strchr(name, '.') ? "" : ".sum");
    }
    return g_string_free(g_string_append(command, " PROGRAM"), FALSE);
}
