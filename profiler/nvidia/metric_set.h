/* Selects the counters to read on a chip, through CUPTI's host API. It needs no GPU. */
#pragma once

#include "profiler/capture/format.h"
#include "profiler/nvidia/libraries.h"

/* A metric set points to `name` and `availability_image`, and does not own them. */
typedef struct {
    const char *name;
    const uint8_t
        *availability_image; /* the counters that this GPU has; NULL for all of the chip's */
    int bus_width_bits;      /* of its DRAM; 0 if unknown */
} kw_chip;

typedef struct {
    const char *unit;
    char *metric;                           /* CUPTI's name */
    const struct kw_conversion *conversion; /* NULL unless `metric` is a throughput */
    size_t cycles_index;                    /* in `metrics`, for a throughput */
} kw_counter;

typedef struct {
    kw_chip chip;
    kw_counter counters[KW_MAX_COUNTERS];
    char *names[KW_MAX_COUNTERS]; /* of the counters, in a capture */
    size_t count;
    const char *metrics[2 * KW_MAX_COUNTERS]; /* those of the counters, and then cycle counts */
    size_t metric_count;
    const char
        *missing[KW_MAX_COUNTERS]; /* units with no available counter that fits in the pass */
    size_t missing_count;
    uint64_t costly_mask; /* bit mask of the counters that the reduced set omits */

    CUpti_ProfilerType type;
    CUpti_Profiler_Host_Object *host; /* evaluates the metrics */
    uint8_t *config;                  /* CUPTI's configuration image */
    size_t config_bytes, passes;
} kw_metric_set;

/* The first counter of a range profiler set is the launch's duration in nanoseconds. */
typedef enum { KW_FOR_SAMPLING, KW_FOR_REPLAY, KW_FOR_CACHE_HITS } kw_purpose;

/* Selects as many counters as fit in one pass, in order of importance. Call kw_metric_set_free
 * afterwards, even on failure. */
bool kw_metric_set_select_available(kw_metric_set *set, kw_chip chip, kw_purpose purpose,
                                    kw_error *err);

/* The same for a chip that is known only by name. */
bool kw_metric_set_select(kw_metric_set *set, const char *chip, kw_purpose purpose, kw_error *err);

/* Moves the counters in the bit mask `mask` to set->missing. Fails if only the clock remains. */
bool kw_metric_set_remove(kw_metric_set *set, uint64_t mask, kw_error *err);

/* Sets `reduced` to `full` without its costly counters, or to the empty set if it has none. Call
 * kw_metric_set_free afterwards, even on failure. */
bool kw_metric_set_reduce(kw_metric_set *reduced, const kw_metric_set *full, kw_error *err);

/* Writes set->count values to `counts`, for the sample or range `index` of `image`. */
bool kw_metric_set_evaluate(const kw_metric_set *set, const uint8_t *image, size_t image_bytes,
                            size_t index, float *counts, kw_error *err);

void kw_metric_set_free(kw_metric_set *set);
