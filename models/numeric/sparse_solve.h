/* Non-negative ridge regression on a large sparse matrix, for many right-hand sides at once. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The number of right-hand sides that are solved together, for vectorisation. */
constexpr int KW_BLOCK_WIDTH = 8;

/* A symmetric positive semi-definite matrix with no negative entry, in CSR format. */
typedef struct {
    size_t size;
    size_t *row_starts;
    uint32_t *columns;
    double *values;
} kw_sparse_gram;

/* For each of KW_BLOCK_WIDTH columns, minimises x'(G + ridge I)x / 2 - b'x with x >= lower_bound. b
 * and x have a row of KW_BLOCK_WIDTH for each row of G; x holds the starting point. Stops when no
 * element changes by `tolerance` in one step, or after max_steps. */
void kw_solve_sparse_ridge(const kw_sparse_gram *gram, double ridge, const double *b,
                           double lower_bound, double tolerance, size_t max_steps, double *x);
