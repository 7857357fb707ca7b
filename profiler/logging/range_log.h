/* Assigns ids to one process's NVTX ranges, and writes their instances to its stream. For a
 * frequent range it logs a random sample and counts the rest. Thread-safe. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/logging/detail_schedule.h"

constexpr int KW_MAX_RANGES = 4096;     /* distinct (parent, name) pairs in one process */
constexpr int KW_MAX_RANGE_BYTES = 256; /* longer names are truncated */

typedef struct kw_registered_range kw_registered_range;

/* Finds or adds the range `name` in `parent`, which may be NULL. NULL beyond KW_MAX_RANGES. */
kw_registered_range *kw_register_range(const kw_registered_range *parent, const char *name);

uint32_t kw_get_range_count(void);

constexpr int KW_MAX_RANGE_PATH_BYTES = KW_MAX_RANGE_DEPTH * (KW_MAX_RANGE_BYTES + 3);

/* Writes the names of `range`, which may be NULL, and of those that enclose it, joined by " > ".
 * Returns the end of the text. */
char *kw_format_range_path(const kw_registered_range *range, char path[KW_MAX_RANGE_PATH_BYTES]);

/* `work` is the instance's payload, or NAN. */
void kw_log_range(kw_registered_range *range, int64_t start_ns, int64_t end_ns, double work);

/* Instances that end before this call are dropped. `on_first_range` is called once: immediately if
 * a range is already registered, and otherwise when the first one is. */
void kw_range_log_open(kw_stream *stream, const kw_schedule *schedule, int64_t from_ns,
                       int64_t until_ns, void (*on_first_range)(void));

/* For pthread_atfork handlers. kw_range_log_unlock returns whether the log has a stream. */
void kw_range_log_lock(void);
bool kw_range_log_unlock(void);

/* If `is_last`, also writes the counts of the instances that were not logged. */
void kw_range_log_flush(bool is_last);
