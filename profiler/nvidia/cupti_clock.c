#include "profiler/nvidia/cupti_clock.h"

#include "common/base.h"
#include "profiler/capture/format.h"
#include "profiler/nvidia/libraries.h"

#include <stdlib.h>

/* Linux adjusts the rate of the other clocks by at most 10% against CLOCK_MONOTONIC_RAW. */
constexpr double MAX_DRIFT = 0.15;

static int64_t read_cupti_time_ns(void)
{
    uint64_t timestamp = 0;
    return kw_cupti.cuptiGetTimestamp && kw_cupti.cuptiGetTimestamp(&timestamp) == CUPTI_SUCCESS &&
                   timestamp
               ? (int64_t)timestamp
               : kw_read_realtime_ns();
}

/* A small offset from the realtime clock is measurement error, so it is replaced by 0. */
static kw_clock_offset measure_offset(const kw_cupti_clock *clock)
{
    kw_clock_offset offset = kw_measure_clock_offset(read_cupti_time_ns);
    if (clock->is_realtime && llabs(offset.offset_ns) <= KW_MIN_CLOCK_STEP_NS)
        offset.offset_ns = 0;
    return offset;
}

static bool is_step(const kw_cupti_clock *clock, kw_clock_offset next)
{
    const kw_clock_offset latest = clock->offsets[clock->count - 1];
    const double drift_ns =
        clock->is_realtime ? 0 : MAX_DRIFT * (double)(next.reading_ns - latest.reading_ns);
    return (double)llabs(next.offset_ns - latest.offset_ns) > KW_MIN_CLOCK_STEP_NS + drift_ns;
}

void kw_cupti_clock_start(kw_cupti_clock *clock)
{
    /* CLOCK_MONOTONIC_RAW counts from boot, so it differs from the realtime clock by decades. */
    clock->is_realtime = llabs(read_cupti_time_ns() - kw_read_realtime_ns()) < 60 * KW_S;
    clock->offsets[0] = measure_offset(clock);
    clock->count = 1;
}

bool kw_cupti_clock_update(kw_cupti_clock *clock)
{
    const kw_clock_offset next = measure_offset(clock);
    const bool is_continuous = !is_step(clock, next);
    if (!is_continuous)
        clock->count = 0;
    if (clock->count == KW_COUNT(clock->offsets))
        memmove(clock->offsets, clock->offsets + 1, --clock->count * sizeof next);
    if (!clock->count || next.reading_ns > clock->offsets[clock->count - 1].reading_ns)
        clock->offsets[clock->count++] = next;
    return is_continuous;
}

bool kw_cupti_clock_has_stepped(const kw_cupti_clock *clock)
{
    return is_step(clock, measure_offset(clock));
}

int64_t kw_convert_cupti_time(const kw_cupti_clock *clock, uint64_t timestamp)
{
    const int64_t t_ns = (int64_t)timestamp;
    if (!t_ns || !kw_is_valid_time(t_ns))
        return t_ns;
    const kw_clock_offset *from = clock->offsets, *to = from + clock->count - 1;
    if (clock->is_realtime) /* it has the same rate as kw_get_time_ns */
        return t_ns + from->offset_ns;
    if (from == to)
        return t_ns + to->offset_ns;
    /* Outside the measurements, the mean drift of all of them is extrapolated. */
    if (t_ns > from->reading_ns && t_ns < to->reading_ns) {
        while (to[-1].reading_ns > t_ns)
            to--;
        from = to - 1;
    }
    const double drift =
        (double)(to->offset_ns - from->offset_ns) / (double)(to->reading_ns - from->reading_ns);
    return t_ns + from->offset_ns + (int64_t)(drift * (double)(t_ns - from->reading_ns));
}
