#include "kernels/bench/suite.h"

#include "common/base.h"

#include <glib.h>
#include <inttypes.h>

constexpr unsigned GPU = 1u << KW_NATIVE;
constexpr unsigned BOTH = GPU | 1u << KW_HOST;
constexpr unsigned ALL = KW_ALL_VARIANTS;

const char *const kw_variant_names[KW_VARIANT_COUNT + 1] = {[KW_HOST] = "host",
                                                            [KW_OFFLOAD] = "offload",
                                                            [KW_NATIVE] = "native",
                                                            [KW_SYMMETRIC] = "symmetric"};

const kw_suite_entry kw_suite[] = {
#define BENCHMARK(id, ...) {.name = #id, __VA_ARGS__},
#include "kernels/bench/suite.def"
};
const size_t kw_suite_count = KW_COUNT(kw_suite);

const kw_suite_entry *kw_suite_find(const char *name)
{
    for (size_t i = 0; i < kw_suite_count; i++)
        if (strcmp(kw_suite[i].name, name) == 0)
            return &kw_suite[i];
    return nullptr;
}

char *kw_format_workload_name(const kw_suite_entry *entry, kw_variant variant, int64_t size)
{
    return g_strdup_printf("bench %s %s %" PRId64, entry->name, kw_variant_names[variant], size);
}

const kw_suite_entry *kw_find_workload_entry(const char *workload)
{
    g_auto(GStrv) fields = g_strsplit(workload, " ", -1);
    return g_strv_length(fields) == 4 && strcmp(fields[0], "bench") == 0 ? kw_suite_find(fields[1])
                                                                         : nullptr;
}
