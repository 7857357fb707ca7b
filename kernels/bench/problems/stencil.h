/* The kernel of the nine-point stencil. The square has a border of zeros. */
#pragma once

constexpr double STENCIL_CENTRE = 0.6;
constexpr double STENCIL_SIDE = 0.075;
constexpr double STENCIL_CORNER = 0.025;

typedef struct {
    const double *in;
    double *out;
    size_t width;
} stencil_arguments;

KW_KERNEL(stencil, stencil_arguments)
{
    const double *below = a->in + y * a->width + x, *row = below + a->width,
                 *above = row + a->width;
    a->out[(y + 1) * a->width + x + 1] =
        STENCIL_CENTRE * row[1] + STENCIL_SIDE * (row[0] + row[2] + below[1] + above[1]) +
        STENCIL_CORNER * (below[0] + below[2] + above[0] + above[2]);
}
