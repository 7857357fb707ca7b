/* Reads meters into a capture. Each has its own process, so one that hangs blocks nothing else. The
 * processes exit with their parent, even if it is killed. */
#pragma once

#include "profiler/meters/meter.h"

typedef struct kw_meter_readers kw_meter_readers;

/* Returns once the meters are being read, or NULL if a command or a requested meter gives no
 * reading. With `writes_provisional_ends`, the run of a killed recording ends at its last readings.
 */
kw_meter_readers *kw_meter_readers_start(const GPtrArray *meters, const char *directory,
                                         bool writes_provisional_ends, kw_error *err);

/* Waits for one more reading from each meter, and stops the readers. Returns the longest period of
 * the meters, in seconds. */
double kw_meter_readers_stop(kw_meter_readers *readers);
