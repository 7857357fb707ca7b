#include "profiler/logging/detail_schedule.h"

#include "common/base.h"
#include "profiler/capture/format.h"

#include <stdlib.h>
#include <unistd.h>

constexpr int CYCLE_DIVISOR = 10;    /* cycle length = elapsed time / this */
constexpr int MIN_CYCLE_DIVISOR = 3; /* minimum cycle length = detail_ns / this */
constexpr int DETAIL_DIVISOR = 120;  /* detailed time in a cycle = detail_ns / this */
constexpr int64_t MIN_PERIOD_NS = 250 * KW_MS;
constexpr int MAX_PERIOD_COUNT = 128;

kw_schedule kw_read_schedule_from_environment(void)
{
    kw_schedule schedule = {};
    char *text = getenv(KW_ENV_DETAIL);
    if (text) {
        schedule.origin_ns = strtoll(text, &text, 10);
        const int64_t detail_ns = strtoll(text, &text, 10);
        schedule.detail_ns = detail_ns >= KW_MS ? detail_ns : 0;
        schedule.windows_path = *text ? strdup(text + 1) : nullptr;
    }
    return schedule;
}

void kw_schedule_update(kw_schedule *schedule)
{
    if (schedule->detail_ns && schedule->windows_path && access(schedule->windows_path, F_OK) == 0)
        schedule->detail_ns = 0;
}

bool kw_is_after_initial_period(const kw_schedule *schedule, int64_t t_ns)
{
    return schedule->detail_ns && kw_is_valid_time(t_ns) &&
           t_ns - schedule->origin_ns >= schedule->detail_ns;
}

/* Returns the cycle that contains t_ns, which must be after the initial period. */
static kw_period find_cycle(const kw_schedule *schedule, int64_t t_ns)
{
    const int64_t min_length_ns = schedule->detail_ns / MIN_CYCLE_DIVISOR;
    kw_period cycle = {.end_ns = schedule->origin_ns + schedule->detail_ns};
    while (cycle.end_ns <= t_ns) {
        const int64_t length_ns = (cycle.end_ns - schedule->origin_ns) / CYCLE_DIVISOR;
        cycle.start_ns = cycle.end_ns;
        cycle.end_ns += length_ns > min_length_ns ? length_ns : min_length_ns;
    }
    return cycle;
}

int64_t kw_find_next_detail_ns(const kw_schedule *schedule, int64_t t_ns)
{
    return kw_find_period(schedule, t_ns).is_detailed ? t_ns : find_cycle(schedule, t_ns).end_ns;
}

kw_period kw_find_period(const kw_schedule *schedule, int64_t t_ns)
{
    const int64_t detail_ns = schedule->detail_ns;
    if (!kw_is_after_initial_period(schedule, t_ns))
        return (kw_period){.end_ns = detail_ns ? schedule->origin_ns + detail_ns : INT64_MAX,
                           .is_detailed = true};

    const kw_period cycle = find_cycle(schedule, t_ns);
    const int64_t start_ns = cycle.start_ns, end_ns = cycle.end_ns,
                  totals_ns = start_ns + detail_ns / DETAIL_DIVISOR;
    if (t_ns < totals_ns)
        return (kw_period){.start_ns = start_ns, .end_ns = totals_ns, .is_detailed = true};
    const int64_t max_count = (end_ns - totals_ns) / MIN_PERIOD_NS,
                  period_count = max_count < 1                  ? 1
                                 : max_count > MAX_PERIOD_COUNT ? MAX_PERIOD_COUNT
                                                                : max_count,
                  length_ns = (end_ns - totals_ns + period_count - 1) / period_count,
                  from_ns = t_ns - (t_ns - totals_ns) % length_ns;
    return (kw_period){.start_ns = from_ns,
                       .end_ns = from_ns + length_ns < end_ns ? from_ns + length_ns : end_ns};
}
