/* A monotonic clock that starts at the realtime clock. The processes of one recording share its
 * offset. */
#pragma once

#include <stdint.h>
#include <time.h>

constexpr int64_t KW_MS = 1'000'000;
constexpr int64_t KW_S = 1'000'000'000;

static inline double kw_ns_to_s(int64_t ns)
{
    return (double)ns * 1e-9;
}

static inline int64_t kw_s_to_ns(double seconds)
{
    return (int64_t)(seconds * 1e9);
}

static inline void kw_sleep_ns(int64_t ns)
{
    if (ns > 0)
        nanosleep(&(struct timespec){ns / KW_S, ns % KW_S}, nullptr);
}

/* Nanoseconds since 1970. */
int64_t kw_get_time_ns(void);

int64_t kw_read_realtime_ns(void);

typedef struct {
    int64_t reading_ns; /* of another clock */
    int64_t offset_ns;  /* kw_get_time_ns minus `reading_ns`, at that instant */
} kw_clock_offset;

kw_clock_offset kw_measure_clock_offset(int64_t (*read_clock_ns)(void));

constexpr int64_t KW_MIN_CLOCK_STEP_NS = 10 * KW_MS;

/* True if the realtime clock differs from kw_get_time_ns by more than KW_MIN_CLOCK_STEP_NS. */
bool kw_clock_has_stepped(void);

/* Synchronises with the realtime clock again, and exports the offset to child processes. Call it
 * while there is one thread and no interval is being timed. */
void kw_clock_restart(void);

/* Takes the offset that kw_clock_restart exported, if the environment has one, and otherwise
 * synchronises with the realtime clock. Every process does this as it starts. */
void kw_clock_inherit(void);
