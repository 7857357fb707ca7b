/* The kernel of the triad. */
#pragma once

typedef struct {
    double *sum;
    const double *b, *c;
    double scale;
    size_t half_count;
} triad_arguments;

/* Two elements per thread: with one, too few loads are in flight to saturate the fastest DRAM. */
KW_KERNEL(triad, triad_arguments)
{
    const double first = a->b[x] + a->scale * a->c[x],
                 second = a->b[x + a->half_count] + a->scale * a->c[x + a->half_count];
    a->sum[x] = first;
    a->sum[x + a->half_count] = second;
}
