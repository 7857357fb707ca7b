/* The kernel that applies a panel's pivots to other columns. */
#pragma once

typedef struct {
    double *columns;
    const int *pivots;
    size_t count, stride;
} swap_arguments;

KW_KERNEL(swap_rows, swap_arguments)
{
    double *column = a->columns + y * a->stride;
    for (size_t row = 0; row < a->count; row++) {
        const int other = a->pivots[row] - 1;
        const double value = column[row];
        column[row] = column[other];
        column[other] = value;
    }
}
