#include "common/clock.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

#define CLOCK_VARIABLE "KERNWATT_CLOCK" /* "OFFSET_NS HOSTNAME" */

/* Added to CLOCK_BOOTTIME, which is slewed like the realtime clock but never stepped. */
static int64_t offset_ns;

static int64_t read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * KW_S + now.tv_nsec;
}

int64_t kw_read_realtime_ns(void)
{
    return read_ns(CLOCK_REALTIME);
}

/* Uses the fastest of five attempts, since the thread can be preempted between readings. */
kw_clock_offset kw_measure_clock_offset(int64_t (*read_clock_ns)(void))
{
    kw_clock_offset best = {};
    int64_t min_elapsed_ns = INT64_MAX;
    for (int i = 0; i < 5; i++) {
        const int64_t before_ns = kw_get_time_ns(), reading_ns = read_clock_ns(),
                      elapsed_ns = kw_get_time_ns() - before_ns;
        if (elapsed_ns < min_elapsed_ns) {
            min_elapsed_ns = elapsed_ns;
            best = (kw_clock_offset){.reading_ns = reading_ns,
                                     .offset_ns = before_ns + elapsed_ns / 2 - reading_ns};
        }
    }
    return best;
}

static void synchronise_with_realtime(void)
{
    offset_ns -= kw_measure_clock_offset(kw_read_realtime_ns).offset_ns;
}

/* An inherited offset is valid only on its own host: MPI launchers copy the environment. */
__attribute__((constructor)) void kw_clock_inherit(void)
{
    char *host = getenv(CLOCK_VARIABLE);
    struct utsname system_info;
    offset_ns = host ? strtoll(host, &host, 10) : 0;
    if (!host || *host != ' ' || uname(&system_info) != 0 ||
        strcmp(host + 1, system_info.nodename) != 0)
        synchronise_with_realtime();
}

int64_t kw_get_time_ns(void)
{
    return read_ns(CLOCK_BOOTTIME) + offset_ns;
}

bool kw_clock_has_stepped(void)
{
    return llabs(kw_measure_clock_offset(kw_read_realtime_ns).offset_ns) > KW_MIN_CLOCK_STEP_NS;
}

void kw_clock_restart(void)
{
    synchronise_with_realtime();
    struct utsname system_info = {};
    uname(&system_info);
    char text[sizeof system_info.nodename + 32];
    snprintf(text, sizeof text, "%" PRId64 " %s", offset_ns, system_info.nodename);
    setenv(CLOCK_VARIABLE, text, 1);
}
