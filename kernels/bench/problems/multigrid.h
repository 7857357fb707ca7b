/* The kernels of multigrid. A grid covers the inner points of a cube whose faces hold zeros. */
#pragma once

typedef struct {
    size_t width; /* of the finer level, in points */
    const double *u, *f;
    double *out;
} multigrid_arguments;

KW_INLINE size_t multigrid_get_index(size_t width, size_t x, size_t y, size_t z)
{
    return (z * width + y) * width + x;
}

KW_INLINE double multigrid_compute_residual(const multigrid_arguments *a, size_t i)
{
    const size_t row = a->width, plane = row * row;
    const double *u = a->u;
    return a->f[i] - 6 * u[i] + u[i - 1] + u[i + 1] + u[i - row] + u[i + row] + u[i - plane] +
           u[i + plane];
}

/* A weighted Jacobi step, with the optimal smoothing weight 6/7. */
KW_KERNEL(multigrid_smooth, multigrid_arguments)
{
    const size_t i = multigrid_get_index(a->width, x + 1, y + 1, z + 1);
    a->out[i] = a->u[i] + multigrid_compute_residual(a, i) * (1.0 / 7);
}

KW_KERNEL(multigrid_residual, multigrid_arguments)
{
    const size_t i = multigrid_get_index(a->width, x + 1, y + 1, z + 1);
    a->out[i] = multigrid_compute_residual(a, i);
}

/* Full weighting of u, times four for the doubled spacing. The grid is the coarse one. */
KW_KERNEL(multigrid_restrict, multigrid_arguments)
{
    double sum = 0;
    KW_UNROLL(9)
    for (size_t k = 0; k < 9; k++) {
        const double *line =
            a->u + multigrid_get_index(a->width, 2 * x + 1, 2 * y + 1 + k % 3, 2 * z + 1 + k / 3);
        sum += (k % 3 == 1 ? 2 : 1) * (k / 3 == 1 ? 2 : 1) * (line[0] + 2 * line[1] + line[2]);
    }
    a->out[multigrid_get_index(a->width / 2 + 1, x + 1, y + 1, z + 1)] = sum / 16;
}

/* Adds the trilinear interpolation of the coarse u. Each x does an even and an odd point. */
KW_KERNEL(multigrid_prolong, multigrid_arguments)
{
    double current = 0, next = 0;
    KW_UNROLL(4)
    for (size_t k = 0; k < 4; k++) {
        const double *line = a->u + multigrid_get_index(a->width / 2 + 1, x, (y + 1 + k % 2) / 2,
                                                        (z + 1 + k / 2) / 2);
        current += line[0];
        next += line[1];
    }
    double *pair = a->out + multigrid_get_index(a->width, 2 * x, y + 1, z + 1);
    pair[0] += current / 4;
    pair[1] += (current + next) / 8;
}
