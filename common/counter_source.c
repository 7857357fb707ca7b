#include "common/counter_source.h"

#include "common/base.h"

#include <limits.h>
#include <string.h>

const kw_counter_source kw_counter_sources[] = {
    {.name = KW_SOURCE_PM, .draws_power = true, .signatures = {{"_realtime", 3}}},
    {.name = KW_SOURCE_REPLAY,
     .attribution = KW_ATTRIBUTION_REPLAY,
     .draws_power = true,
     .signatures = {{"__", 4}}},
    {.name = KW_SOURCE_GPM,
     .attribution = KW_ATTRIBUTION_BY_TIME,
     .lag_ns = 200 * KW_MS,
     .signatures = {{"gpm_", 1}}},
    {.name = KW_SOURCE_UTILISATION,
     .attribution = KW_ATTRIBUTION_BY_TIME,
     .lag_ns = KW_S, /* NVML averages utilisation over up to 1 s */
     .signatures = {{"nvml_", 2}, {"util_", 9}}},
    {.name = "nvprof", .draws_power = true, .signatures = {{"_transactions", 5}, {"inst_", 7}}},
    {.name = "cupti-events", .draws_power = true, .signatures = {{"inst_executed_cs", 6}}},
    {.name = "dcgm", .draws_power = true, .signatures = {{"_active", 8}}},
    {.name = "other", .draws_power = true, .signatures = {{"", 10}}}, /* must be last */
};
const size_t kw_counter_source_count = KW_COUNT(kw_counter_sources);

const kw_counter_source *kw_find_counter_source(const char *name)
{
    if (!name)
        return nullptr;
    size_t index = 0;
    while (index + 1 < kw_counter_source_count && strcmp(kw_counter_sources[index].name, name) != 0)
        index++;
    return &kw_counter_sources[index];
}

static bool has_substring(char *const *column_names, size_t column_count, const char *substring)
{
    for (size_t i = 0; i < column_count; i++)
        if (strcasestr(column_names[i], substring))
            return true;
    return false;
}

const char *kw_infer_counter_source(char *const *column_names, size_t column_count)
{
    const char *best_name = nullptr;
    int best_rank = INT_MAX;
    for (size_t i = 0; i < kw_counter_source_count; i++) {
        const kw_counter_source *source = &kw_counter_sources[i];
        for (size_t j = 0; j < KW_COUNT(source->signatures); j++) {
            const int rank = source->signatures[j].rank;
            if (rank && rank < best_rank &&
                has_substring(column_names, column_count, source->signatures[j].substring)) {
                best_name = source->name;
                best_rank = rank;
            }
        }
    }
    return best_name;
}

bool kw_is_coarse(const char *source)
{
    return source && kw_find_counter_source(source)->attribution == KW_ATTRIBUTION_BY_TIME;
}

bool kw_is_replay(const char *source)
{
    return source && kw_find_counter_source(source)->attribution == KW_ATTRIBUTION_REPLAY;
}

bool kw_draws_power(const char *source)
{
    return source && kw_find_counter_source(source)->draws_power;
}
