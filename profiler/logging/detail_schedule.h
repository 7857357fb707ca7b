/* Decides when a recording logs individual launches and samples, and when only totals. The tracer
 * and the sampler compute this from the same clock, so they need not communicate.
 *
 * The initial period, of detail_ns, is detailed. Cycles follow, each as long as a tenth of the
 * elapsed time or a third of detail_ns, whichever is more. A cycle is a short detailed period and
 * then periods of totals. So every long phase of a program is sampled in detail, and the capture
 * grows logarithmically with time. */
#pragma once

#include <stdint.h>

typedef struct {
    int64_t origin_ns;
    int64_t detail_ns;        /* length of the initial period; 0 makes the whole run detailed */
    const char *windows_path; /* path of the windows file; if it exists, the run is detailed */
} kw_schedule;

typedef struct {
    int64_t start_ns, end_ns;
    bool is_detailed;
} kw_period;

kw_schedule kw_read_schedule_from_environment(void);

/* Call periodically. Switches to full detail once the program has declared a window. */
void kw_schedule_update(kw_schedule *schedule);

bool kw_is_after_initial_period(const kw_schedule *schedule, int64_t t_ns);
kw_period kw_find_period(const kw_schedule *schedule, int64_t t_ns);

/* Returns the first time at or after t_ns that is in a detailed period. */
int64_t kw_find_next_detail_ns(const kw_schedule *schedule, int64_t t_ns);
