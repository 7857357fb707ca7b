/* The suite's entries and the helpers' report format, shared by kernwatt and its helpers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

constexpr int KW_SHARED_KIB = 32;

typedef enum { KW_HOST, KW_OFFLOAD, KW_NATIVE, KW_SYMMETRIC, KW_VARIANT_COUNT } kw_variant;
constexpr unsigned KW_ALL_VARIANTS = (1u << KW_VARIANT_COUNT) - 1;
extern const char *const kw_variant_names[KW_VARIANT_COUNT + 1]; /* NULL-terminated */

typedef struct {
    const char *name;
    int level;
    const char *dwarf;
    unsigned variant_mask; /* bit i is set if kw_variant i exists */
    const char *throughput_unit, *size_unit;
    int64_t default_size, min_size, max_size;
    bool needs_power_of_two;
    bool is_in_calibration; /* calibration runs the same kernels, so they are training data */
    bool avoids_tracer;     /* tracing would change what it measures */
} kw_suite_entry;

extern const kw_suite_entry kw_suite[];
extern const size_t kw_suite_count;

/* Returns NULL if no benchmark has this `name`. */
const kw_suite_entry *kw_suite_find(const char *name);

/* The name of a benchmark's run, and of its row in `measurements`. Free it with g_free. */
char *kw_format_workload_name(const kw_suite_entry *entry, kw_variant variant, int64_t size);

/* The inverse of kw_format_workload_name. Returns NULL for any other `workload`. */
const kw_suite_entry *kw_find_workload_entry(const char *workload);

/* A helper prints these numbers on one line for each benchmark. Work and time are per call. */
enum {
    KW_REPORT_ERROR, /* the output's error divided by the tolerance */
    KW_REPORT_REPEATS,
    KW_REPORT_TIME_S,
    KW_REPORT_TIME_SD_S,
    KW_REPORT_GFLOP,
    KW_REPORT_WORK, /* throughput_unit times seconds */
    KW_REPORT_START_NS,
    KW_REPORT_END_NS,
    KW_REPORT_FIELD_COUNT
};
