#include "import/power_logs/dcgm_fields.h"

#include "common/base.h"

#include <fnmatch.h>
#include <glib.h>

/* The DCGM_FI_PROF_* ids of dcgm_fields.h. */
constexpr int FIRST_PROFILING_ID = 1001;
constexpr int LAST_PROFILING_ID = 1099;

static const kw_dcgm_field fields[] = {
    {100, "SMCLK", KW_DCGM_CORE_CLOCK, nullptr},
    {101, "MMCLK", KW_DCGM_MEM_CLOCK, nullptr},
    {140, "MMTMP", KW_DCGM_MEMORY_TEMPERATURE, nullptr},
    {150, "TMPTR", KW_DCGM_CORE_TEMPERATURE, nullptr},
    {155, "POWER", KW_DCGM_POWER, nullptr},
    {156, "TOTEC", KW_DCGM_OTHER, nullptr},
    {157, "POWINST", KW_DCGM_POWER, nullptr},
    {160, "PMLMT", KW_DCGM_POWER_LIMIT, nullptr},
    {164, "EPLMT", KW_DCGM_POWER_LIMIT, nullptr},
    {203, "GPUTL", KW_DCGM_OTHER, nullptr},
    {204, "MCUTL", KW_DCGM_OTHER, nullptr},
    {1001, "GRACT", KW_DCGM_PROFILING, nullptr},
    {1002, "SMACT", KW_DCGM_PROFILING, "sm_active"},
    {1003, "SMOCC", KW_DCGM_PROFILING, "sm_occupancy"},
    {1004, "TENSO", KW_DCGM_PROFILING, "tensor_active"},
    {1005, "DRAMA", KW_DCGM_PROFILING, "dram_active"},
    {1006, "FP64A", KW_DCGM_PROFILING, "fp64_active"},
    {1007, "FP32A", KW_DCGM_PROFILING, "fp32_active"},
    {1008, "FP16A", KW_DCGM_PROFILING, "fp16_active"},
    {1009, "PCITX", KW_DCGM_PROFILING, nullptr},
    {1010, "PCIRX", KW_DCGM_PROFILING, nullptr},
    {1011, "NVLTX", KW_DCGM_PROFILING, nullptr},
    {1012, "NVLRX", KW_DCGM_PROFILING, nullptr},
    {1013, "TIMMA", KW_DCGM_PROFILING, nullptr},
    {1014, "THMMA", KW_DCGM_PROFILING, nullptr},
    {1015, "TDFMA", KW_DCGM_PROFILING, nullptr},
    {1016, "INTAC", KW_DCGM_PROFILING, nullptr},
};

/* The short names of the profiling fields that exist for each engine or link. */
static const char *const profiling_patterns[] = {"NVDEC[0-9]",   "NVJPG[0-9]",    "NVOFA[0-9]",
                                                 "NVL[0-9][TR]", "NVL1[0-9][TR]", "C2C[TR]*"};

kw_dcgm_field kw_find_dcgm_field(const char *heading)
{
    guint64 id = 0;
    g_ascii_string_to_unsigned(heading, 10, 0, G_MAXINT, &id, nullptr);
    for (size_t i = 0; i < KW_COUNT(fields); i++)
        if (fields[i].id == (int)id || g_ascii_strcasecmp(fields[i].short_name, heading) == 0)
            return fields[i];
    bool is_profiling = id >= FIRST_PROFILING_ID && id <= LAST_PROFILING_ID;
    for (size_t i = 0; i < KW_COUNT(profiling_patterns); i++)
        is_profiling |= fnmatch(profiling_patterns[i], heading, FNM_CASEFOLD) == 0;
    return (kw_dcgm_field){.id = (int)id,
                           .short_name = heading,
                           .role = is_profiling ? KW_DCGM_PROFILING : KW_DCGM_OTHER};
}
