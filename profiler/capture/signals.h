/* Signals are the readings that cost the program nothing, and so continue between bursts: GPM and
 * utilisation. The sampler detects changes of behaviour in them, and the analysis matches them to
 * bursts. */
#pragma once

#include "profiler/capture/format.h"

constexpr int KW_MAX_SIGNALS = 16;

/* The signals of one interval, each as about a fraction of its peak. The first is the busy time,
 * and unused elements are 0. */
typedef struct {
    float values[KW_MAX_SIGNALS];
} kw_signature;

/* Returns the factor from the rate of the counter `name`, per nanosecond, to its signal. */
static inline float kw_get_signal_scale(const char *name, const kw_rec_gpu *gpu)
{
    /* Four times the peak, because tracing and counting cause PCIe traffic themselves. */
    constexpr float PCIE_BYTES_PER_NS = 256;
    constexpr float DEFAULT_CORE_MHZ = 2000;
    return strstr(name, "_bytes")
               ? 1 / PCIE_BYTES_PER_NS
               : 1000 / (gpu->max_core_mhz ? (float)gpu->max_core_mhz : DEFAULT_CORE_MHZ);
}

/* Returns false if the sample is invalid. */
static inline bool kw_compute_signature(kw_rec_span span, const float *counts, const float *scales,
                                        size_t count, kw_signature *signature)
{
    if (!kw_is_valid_time(span.start_ns) || !kw_is_valid_time(span.end_ns) ||
        span.end_ns <= span.start_ns || !kw_are_valid_counts(counts, count))
        return false;
    constexpr float MAX_SIGNAL = 16; /* keeps the arithmetic on a damaged capture finite */
    *signature = (kw_signature){};
    for (size_t i = 0; i < count; i++)
        signature->values[i] =
            fminf(counts[i] * scales[i] / (float)(span.end_ns - span.start_ns), MAX_SIGNAL);
    return true;
}

static inline double kw_multiply_signatures(const kw_signature *a, const kw_signature *b)
{
    double sum = 0;
    for (size_t i = 0; i < KW_MAX_SIGNALS; i++)
        sum += (double)a->values[i] * b->values[i];
    return sum;
}

/* Returns the factor by which `reference` best fits `signature`; 0 for an idle reference. */
static inline double kw_fit_signature(const kw_signature *signature, const kw_signature *reference)
{
    const double norm_squared = kw_multiply_signatures(reference, reference);
    return norm_squared > 0 ? kw_multiply_signatures(signature, reference) / norm_squared : 0;
}

/* Tracing and throttling change the pace of one behaviour by up to this factor. */
constexpr double KW_MAX_PACE_RATIO = 1.5;

/* The distance at the best such pace, relative to the larger signature. Noise in a nearly idle
 * GPU's signals counts little. */
static inline double kw_compute_signature_distance(const kw_signature *signature,
                                                   const kw_signature *reference)
{
    constexpr double NOISE_SQUARED = 0.05 * 0.05;
    const double pace = fmin(fmax(kw_fit_signature(signature, reference), 1 / KW_MAX_PACE_RATIO),
                             KW_MAX_PACE_RATIO);
    const double a = kw_multiply_signatures(signature, signature),
                 b = pace * pace * kw_multiply_signatures(reference, reference);
    return sqrt(fabs(a + b - 2 * pace * kw_multiply_signatures(signature, reference)) /
                (fmax(a, b) + NOISE_SQUARED));
}

/* Signatures further apart than this belong to different behaviours. */
constexpr double KW_MAX_SIGNATURE_DISTANCE = 0.1;

/* Below this busy fraction, a GPU counts as idle. */
constexpr float KW_MIN_BUSY_SIGNAL = 0.005f;
