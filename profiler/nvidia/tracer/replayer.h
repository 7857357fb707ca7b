/* Implements record --exact: replays a few launches of each shape when that cannot deadlock, and
 * logs their counts. */
#pragma once

#include "profiler/logging/shape_log.h"
#include "profiler/nvidia/libraries.h"

/* Replays only between from_ns and until_ns. Errors become notes in shapes->stream. */
void kw_replayer_start(kw_shape_log *shapes, bool counts_hits, int64_t from_ns, int64_t until_ns);

/* Returns the number of replayed launches. Their activity records have no timestamps. */
size_t kw_get_replay_count(void);
