/* The kernel that advances a breadth-first search by one level. */
#pragma once

typedef struct {
    const uint32_t *starts, *targets;
    /* Concurrent writes are benign: all store the same value. Level 0 means unvisited. */
    volatile uint32_t *levels, *max_level;
    uint32_t level;
} bfs_arguments;

KW_KERNEL(bfs_step, bfs_arguments)
{
    if (a->levels[x] != a->level)
        return;
    bool has_new_vertex = false;
    for (uint32_t e = a->starts[x], end = a->starts[x + 1]; e < end; e++) {
        if (!a->levels[a->targets[e]]) {
            a->levels[a->targets[e]] = a->level + 1;
            has_new_vertex = true;
        }
    }
    if (has_new_vertex && *a->max_level == a->level)
        *a->max_level = a->level + 1;
}
