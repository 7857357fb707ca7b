/* The kernel of Floyd and Warshall's recurrence. */
#pragma once

typedef struct {
    const int32_t *before;
    int32_t *after;
    size_t vertices, via;
} paths_arguments;

KW_KERNEL(shorten_paths, paths_arguments)
{
    const int32_t *row = a->before + y * a->vertices;
    const int32_t via_length = row[a->via] + a->before[a->via * a->vertices + x];
    a->after[y * a->vertices + x] = via_length < row[x] ? via_length : row[x];
}
