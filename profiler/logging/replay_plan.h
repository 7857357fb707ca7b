/* Selects the launches to replay. Each replay costs tens of milliseconds.
 *
 * A shape's first launch is always replayed. Once no new shapes appear, so are two more: one
 * because the first may have had cold caches, and one for cache hits. After that, the interval
 * between replays grows geometrically. */
#pragma once

#include <stdint.h>

typedef struct {
    uint64_t launch_count, replay_count, next_replay;
} kw_shape_plan;

/* Zero-initialise it, and each kw_shape_plan. To treat every shape as new, zero `shape_count` and
 * each kw_shape_plan. */
typedef struct {
    uint64_t launch_count, shape_count, new_shape_launch, replay_launch;
    bool counts_hits;  /* set by the caller */
    bool counted_hits; /* whether the latest replay counted cache hits */
} kw_replay_plan;

/* Counts a launch, and returns whether a replay is due. If the caller does not replay it, the
 * replay stays due. */
bool kw_plan_launch(kw_replay_plan *plan, kw_shape_plan *shape);

/* Records that the launch is replayed. Returns true if this replay counts cache hits. */
bool kw_plan_replay(kw_replay_plan *plan, kw_shape_plan *shape);
