#include "profiler/logging/burst_schedule.h"

#include "common/clock.h"
#include "profiler/capture/signals.h"

#include <stdlib.h>

constexpr int64_t MIN_FIRST_BURST_NS = 3 * KW_S; /* of work, as is the next */
constexpr int64_t MAX_FIRST_BURST_NS = 10 * KW_S;
/* A program that launches at least once a second works for at least this fraction of the time. */
constexpr double MIN_WORK_FRACTION = 0.1;
constexpr int64_t MAX_BACKLOG_NS = 500 * KW_MS;
constexpr int64_t MIN_BURST_NS = 240 * KW_MS; /* it contains a whole sample of the signals */
constexpr int64_t MAX_BURST_NS = KW_S;
constexpr int64_t TAIL_NS = 200 * KW_MS;
constexpr int64_t METER_LEAD_NS = 600 * KW_MS;

constexpr int64_t CHECK_NS = 100 * KW_MS;
constexpr double MAX_NOVEL_FRACTION = 0.05;
constexpr int64_t MIN_NOVEL_NS = 50 * KW_MS; /* of uncounted kernels, to start a burst */

/* Each burst is charged this much beside its launches, which bounds the counters' energy. */
constexpr int64_t SWITCH_COST_NS = 25 * KW_MS;
/* A change of behaviour may spend the budget of this much time in advance. */
constexpr int64_t ADVANCE_NS = 60 * KW_S;
constexpr int64_t MIN_INTERVAL_NS = KW_S;
constexpr int INTERVAL_DIVISOR = 50; /* the mean interval is at least the run's time / this */

static void enter_phase(kw_burst_schedule *schedule, kw_burst_phase phase, kw_burst_input input)
{
    schedule->phase = phase;
    schedule->at_phase_start = schedule->at_check = input;
    schedule->is_resolved = false;
}

void kw_restart_burst_schedule(kw_burst_schedule *schedule, kw_burst_input input)
{
    enter_phase(schedule, KW_FIRST_BURST, input);
    schedule->previous = input;
    schedule->origin_ns = input.now_ns;
    schedule->latest_work_ns = schedule->progress_ns = schedule->backlog_ns = schedule->balance_ns =
        0;
}

static void check_resolution(kw_burst_schedule *schedule, kw_burst_input input)
{
    const int64_t work_ns = input.work_ns - schedule->at_check.work_ns;
    if (input.now_ns - schedule->at_check.now_ns < CHECK_NS || !work_ns)
        return;
    schedule->is_resolved = (double)(input.novel_ns - schedule->at_check.novel_ns) <=
                            MAX_NOVEL_FRACTION * (double)work_ns;
    schedule->at_check = input;
}

/* Work advances no faster than time. CUPTI delivers queued launches late, so the signals count as
 * work too. */
static bool is_first_burst_over(kw_burst_schedule *schedule, kw_burst_input input)
{
    if (input.work_ns > schedule->previous.work_ns)
        schedule->latest_work_ns = input.now_ns;
    const double fraction =
        fmax(schedule->latest_work_ns ? input.busy_fraction : 0,
             input.now_ns - schedule->latest_work_ns < KW_S ? MIN_WORK_FRACTION : 0);
    const double step_ns = (double)(input.now_ns - schedule->previous.now_ns),
                 backlog_ns =
                     (double)(schedule->backlog_ns + input.work_ns - schedule->previous.work_ns),
                 advance_ns = fmax(fraction * step_ns, fmin(backlog_ns, step_ns));
    schedule->progress_ns += (int64_t)advance_ns;
    schedule->backlog_ns = (int64_t)fmin(fmax(backlog_ns - advance_ns, 0), (double)MAX_BACKLOG_NS);
    return schedule->progress_ns >=
           (schedule->is_resolved ? MIN_FIRST_BURST_NS : MAX_FIRST_BURST_NS);
}

/* Pays for the burst that ends now, and draws the time of the next. */
static void end_burst(kw_burst_schedule *schedule, kw_burst_input input)
{
    const kw_burst_input start = schedule->at_phase_start;
    const int64_t cost_ns = input.cost_ns - start.cost_ns;
    const bool is_first = schedule->phase == KW_FIRST_BURST;
    schedule->balance_ns = is_first ? 0 : schedule->balance_ns - cost_ns - SWITCH_COST_NS;
    const int64_t active_ns = is_first ? MIN_FIRST_BURST_NS : input.now_ns - start.now_ns;
    const double next_cost_ns =
        (double)SWITCH_COST_NS + (double)cost_ns * (double)MIN_BURST_NS / (double)active_ns;
    const double mean_interval_ns =
        fmax(fmax(2 * next_cost_ns / schedule->overhead_fraction, (double)MIN_INTERVAL_NS),
             (double)(input.now_ns - schedule->origin_ns) / INTERVAL_DIVISOR);
    schedule->next_burst_ns =
        input.now_ns + (int64_t)fmin(mean_interval_ns * (0.5 + erand48(schedule->random)), 1e18);
    enter_phase(schedule, KW_UNTRACED_TAIL, input);
}

static void wait_for_burst(kw_burst_schedule *schedule, kw_burst_input input)
{
    const bool has_changed =
        input.has_changed || input.novel_ns - schedule->at_phase_start.novel_ns >= MIN_NOVEL_NS;
    if (has_changed &&
        (double)schedule->balance_ns > -schedule->overhead_fraction * (double)ADVANCE_NS)
        enter_phase(schedule, KW_ENABLING_COUNTERS, input);
    else if (schedule->phase == KW_BEFORE_BURST) {
        if (input.now_ns - schedule->at_phase_start.now_ns >= METER_LEAD_NS)
            enter_phase(schedule, KW_ENABLING_COUNTERS, input);
    } else if (input.now_ns >= schedule->next_burst_ns && schedule->balance_ns >= SWITCH_COST_NS &&
               input.busy_fraction >= KW_MIN_BUSY_SIGNAL)
        enter_phase(schedule, KW_BEFORE_BURST, input);
}

kw_burst_phase kw_advance_burst_schedule(kw_burst_schedule *schedule, kw_burst_input input)
{
    const int64_t elapsed_ns = input.now_ns - schedule->at_phase_start.now_ns;
    schedule->balance_ns +=
        (int64_t)(schedule->overhead_fraction * (double)(input.now_ns - schedule->previous.now_ns));
    check_resolution(schedule, input);
    switch (schedule->phase) {
    case KW_FIRST_BURST:
        if (is_first_burst_over(schedule, input))
            end_burst(schedule, input);
        break;
    case KW_LATER_BURST:
        if (elapsed_ns >= (schedule->is_resolved ? MIN_BURST_NS : MAX_BURST_NS))
            end_burst(schedule, input);
        break;
    case KW_UNTRACED_TAIL:
        if (elapsed_ns >= TAIL_NS)
            enter_phase(schedule, KW_BETWEEN_BURSTS, input);
        break;
    case KW_BETWEEN_BURSTS:
    case KW_BEFORE_BURST:
        wait_for_burst(schedule, input);
        break;
    case KW_ENABLING_COUNTERS:
        if (input.is_counting)
            enter_phase(schedule, KW_LATER_BURST, input);
        break;
    }
    schedule->previous = input;
    return schedule->phase;
}
