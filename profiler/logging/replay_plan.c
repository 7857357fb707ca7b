#include "profiler/logging/replay_plan.h"

constexpr int HITS_REPLAY = 2; /* zero-based index of the replay that counts cache hits */
constexpr int GROWTH = 64;

static bool should_count_hits(const kw_replay_plan *plan, const kw_shape_plan *shape)
{
    return plan->counts_hits && shape->replay_count == HITS_REPLAY;
}

bool kw_plan_launch(kw_replay_plan *plan, kw_shape_plan *shape)
{
    plan->launch_count++;
    if (!shape->launch_count++) {
        plan->shape_count++;
        plan->new_shape_launch = plan->launch_count;
    }
    /* Switching counter sets is expensive, so it waits until no shape has needed the current set
     * for 2 * shape_count launches. */
    const bool switches_set = should_count_hits(plan, shape) != plan->counted_hits;
    return !shape->replay_count ||
           (shape->launch_count >= shape->next_replay &&
            plan->launch_count - (switches_set ? plan->replay_launch : plan->new_shape_launch) >=
                2 * plan->shape_count);
}

bool kw_plan_replay(kw_replay_plan *plan, kw_shape_plan *shape)
{
    plan->replay_launch = plan->launch_count;
    plan->counted_hits = should_count_hits(plan, shape);
    shape->next_replay = shape->replay_count++ < HITS_REPLAY ? 0 : GROWTH * shape->launch_count;
    return plan->counted_hits;
}
