/* Decides when a recording traces and counts. It is a state machine with no I/O.
 *
 * The first burst lasts until a few seconds of work are recorded, and the kernels in it repeat.
 * Later ones start at a change of behaviour, or at random times. They are paid from a balance that
 * grows with the run's time, and random ones spend half of it. */
#pragma once

#include <stdint.h>

typedef enum {
    KW_FIRST_BURST,
    KW_UNTRACED_TAIL, /* counters stay on, and show the pace of the undisturbed program */
    KW_BETWEEN_BURSTS,
    KW_BEFORE_BURST, /* the meter reads every tick before the switch */
    KW_ENABLING_COUNTERS,
    KW_LATER_BURST,
} kw_burst_phase;

typedef struct {
    int64_t now_ns;
    int64_t work_ns, novel_ns, cost_ns; /* cumulative; see kw_burst_control */
    double busy_fraction;               /* of the busiest GPU, from its signals */
    bool has_changed;                   /* the behaviour differs from that of every burst so far */
    bool is_counting;
} kw_burst_input;

typedef struct {
    double overhead_fraction;
    unsigned short random[3];

    kw_burst_phase phase;
    kw_burst_input previous, at_phase_start, at_check;
    bool is_resolved; /* the kernels of the latest work had been counted before */
    int64_t origin_ns, latest_work_ns, next_burst_ns;
    int64_t progress_ns, backlog_ns; /* the first burst's work: counted so far, and not yet */
    int64_t balance_ns;
} kw_burst_schedule;

/* Starts a first burst. Set overhead_fraction and `random` before. */
void kw_restart_burst_schedule(kw_burst_schedule *schedule, kw_burst_input input);

/* Call it about every 20 ms. */
kw_burst_phase kw_advance_burst_schedule(kw_burst_schedule *schedule, kw_burst_input input);

static inline bool kw_phase_traces(kw_burst_phase phase)
{
    return phase == KW_FIRST_BURST || phase == KW_LATER_BURST;
}

static inline bool kw_phase_counts(kw_burst_phase phase)
{
    return phase != KW_BETWEEN_BURSTS && phase != KW_BEFORE_BURST;
}
