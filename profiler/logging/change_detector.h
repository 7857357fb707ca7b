/* Detects that one GPU does something that no burst has recorded. It has no I/O. */
#pragma once

#include "profiler/capture/signals.h"

typedef struct {
    kw_signature known[128]; /* a ring buffer */
    size_t known_count;
    kw_signature latest;
    int unknown_count; /* of the latest consecutive samples */

    int64_t settled_ns;     /* the time at which the sensors reflect the latest burst's behaviour */
    kw_rec_state reference; /* the first state since then; t_ns is 0 if there is none yet */
    bool has_state_changed;
} kw_change_detector;

/* `is_recorded`: a burst covers the sample. */
void kw_observe_signature(kw_change_detector *detector, const kw_signature *signature,
                          bool is_recorded);

/* Looks for a step in the temperature, or in the power reading if there is one. */
void kw_observe_state(kw_change_detector *detector, const kw_rec_state *state);

/* Call it while a burst is traced. The behaviour that caused the burst is known from then on. */
void kw_acknowledge_change(kw_change_detector *detector, int64_t now_ns);

bool kw_has_behaviour_changed(const kw_change_detector *detector);
