#include "profiler/logging/change_detector.h"

#include "common/base.h"

#include <stdlib.h>

/* A single sample can be a mixture of two known behaviours. */
constexpr int MIN_UNKNOWN_COUNT = 2;
constexpr int64_t SETTLING_NS = 1500 * KW_MS; /* the power reading is a 1 s average */
constexpr int MIN_STEP_C = 6;
constexpr double MIN_POWER_STEP = 0.15;

static bool is_within_distance(const kw_change_detector *detector, const kw_signature *signature,
                               double max_distance)
{
    for (size_t i = 0; i < detector->known_count && i < KW_COUNT(detector->known); i++)
        if (kw_compute_signature_distance(signature, &detector->known[i]) <= max_distance)
            return true;
    return false;
}

static void learn_latest_signature(kw_change_detector *detector)
{
    if (!is_within_distance(detector, &detector->latest, KW_MAX_SIGNATURE_DISTANCE / 4))
        detector->known[detector->known_count++ % KW_COUNT(detector->known)] = detector->latest;
    detector->unknown_count = 0;
}

static bool is_idle(const kw_change_detector *detector)
{
    return detector->latest.values[0] < KW_MIN_BUSY_SIGNAL;
}

void kw_observe_signature(kw_change_detector *detector, const kw_signature *signature,
                          bool is_recorded)
{
    detector->latest = *signature;
    if (is_recorded)
        learn_latest_signature(detector);
    else if (is_idle(detector) ||
             is_within_distance(detector, signature, KW_MAX_SIGNATURE_DISTANCE))
        detector->unknown_count = 0;
    else if (detector->unknown_count < MIN_UNKNOWN_COUNT)
        detector->unknown_count++;
}

void kw_observe_state(kw_change_detector *detector, const kw_rec_state *state)
{
    const kw_rec_state *reference = &detector->reference;
    if (state->t_ns < detector->settled_ns)
        return;
    if (!reference->t_ns)
        detector->reference = *state;
    detector->has_state_changed =
        (state->temperature_c > 0 && reference->temperature_c > 0 &&
         abs(state->temperature_c - reference->temperature_c) >= MIN_STEP_C) ||
        (state->power_mw > 0 && reference->power_mw > 0 &&
         abs(state->power_mw - reference->power_mw) > MIN_POWER_STEP * reference->power_mw);
}

void kw_acknowledge_change(kw_change_detector *detector, int64_t now_ns)
{
    if (detector->unknown_count == MIN_UNKNOWN_COUNT)
        learn_latest_signature(detector);
    detector->settled_ns = now_ns + SETTLING_NS;
    detector->reference.t_ns = 0;
    detector->has_state_changed = false;
}

bool kw_has_behaviour_changed(const kw_change_detector *detector)
{
    return detector->unknown_count == MIN_UNKNOWN_COUNT ||
           (detector->has_state_changed && !is_idle(detector));
}
