/* The kernels of conjugate gradients, on one slab of a cube with a 27-point operator.
 *
 * A vector has a ghost plane below the slab and one above. The parity of its coordinates gives each
 * point one of eight colours, so neighbours differ in colour. A grid covers the points of one
 * colour, except that in cg_assemble and cg_multiply z also enumerates the colours. */
#pragma once

constexpr int CG_WIDTH = 27;
constexpr int CG_CENTRE = 13;
constexpr int CG_COLOURS = 8;

typedef struct {
    size_t edge, planes, first_plane;
    double *values;
    uint32_t *columns;
    double *in, *out;
} cg_level;

typedef struct {
    cg_level level;
    size_t colour;
    double *coarse; /* a vector of the next level, whose points are those of colour 0 */
} cg_arguments;

typedef struct {
    size_t x, y, z, row, index;
    bool exists; /* an odd edge has fewer points of some colours */
} cg_point;

KW_INLINE size_t cg_halve_count(size_t count)
{
    return (count + 1) / 2;
}

KW_INLINE cg_point cg_locate_point(const cg_level *level, size_t x, size_t y, size_t z,
                                   size_t colour)
{
    const size_t half = cg_halve_count(level->edge);
    cg_point p = {.x = 2 * x + colour % 2, .y = 2 * y + colour / 2 % 2, .z = 2 * z + colour / 4};
    p.row = ((z * CG_COLOURS + colour) * half + y) * half + x;
    p.index = ((p.z + 1) * level->edge + p.y) * level->edge + p.x;
    p.exists = p.x < level->edge && p.y < level->edge && p.z < level->planes;
    return p;
}

/* The coupling of a point to its neighbour k, from 0.5 to 1.5. It depends on the midpoint of the
 * two, so the operator is symmetric. */
KW_INLINE double cg_compute_coupling(size_t x, size_t y, size_t z, size_t k)
{
    return 1 +
           kw_draw_uniform(1, (2 * z + k / 9) << 32 | (2 * y + k / 3 % 3) << 16 | (2 * x + k % 3)) /
               2;
}

KW_KERNEL(cg_assemble, cg_arguments)
{
    const cg_level *level = &a->level;
    const size_t edge = level->edge;
    const cg_point p = cg_locate_point(level, x, y, z / CG_COLOURS, z % CG_COLOURS);
    if (!p.exists)
        return;
    double diagonal = 0;
    for (size_t k = 0; k < CG_WIDTH; k++) {
        const size_t other_x = p.x + k % 3 - 1, other_y = p.y + k / 3 % 3 - 1,
                     entry = kw_get_sliced_index(p.row, k, CG_WIDTH);
        const bool is_inside = other_x < edge && other_y < edge;
        const double coupling =
            k == CG_CENTRE ? 0 : cg_compute_coupling(p.x, p.y, level->first_plane + p.z, k);
        diagonal += coupling;
        level->values[entry] = is_inside ? -coupling : 0;
        level->columns[entry] =
            (uint32_t)(is_inside ? ((p.z + k / 9) * edge + other_y) * edge + other_x : p.index);
    }
    level->values[kw_get_sliced_index(p.row, CG_CENTRE, CG_WIDTH)] = diagonal;
}

KW_INLINE double cg_multiply_row(const cg_level *level, size_t row, const double *vector)
{
    double sum = 0;
    KW_UNROLL(27)
    for (size_t k = 0; k < CG_WIDTH; k++) {
        const size_t entry = kw_get_sliced_index(row, k, CG_WIDTH);
        sum += level->values[entry] * vector[level->columns[entry]];
    }
    return sum;
}

/* out = A in. */
KW_KERNEL(cg_multiply, cg_arguments)
{
    const cg_point p = cg_locate_point(&a->level, x, y, z / CG_COLOURS, z % CG_COLOURS);
    if (p.exists)
        a->level.out[p.index] = cg_multiply_row(&a->level, p.row, a->level.in);
}

/* A Gauss-Seidel step towards A out = in, on one colour. */
KW_KERNEL(cg_relax, cg_arguments)
{
    const cg_level *level = &a->level;
    const cg_point p = cg_locate_point(level, x, y, z, a->colour);
    if (p.exists)
        level->out[p.index] += (level->in[p.index] - cg_multiply_row(level, p.row, level->out)) /
                               level->values[kw_get_sliced_index(p.row, CG_CENTRE, CG_WIDTH)];
}

KW_INLINE double *cg_get_coarse_point(const cg_arguments *a, size_t x, size_t y, size_t z)
{
    const size_t half = cg_halve_count(a->level.edge);
    return &a->coarse[((z + 1) * half + y) * half + x];
}

KW_KERNEL(cg_restrict, cg_arguments)
{
    const cg_point p = cg_locate_point(&a->level, x, y, z, 0);
    *cg_get_coarse_point(a, x, y, z) =
        a->level.in[p.index] - cg_multiply_row(&a->level, p.row, a->level.out);
}

KW_KERNEL(cg_prolong, cg_arguments)
{
    a->level.out[cg_locate_point(&a->level, x, y, z, 0).index] += *cg_get_coarse_point(a, x, y, z);
}

typedef struct {
    double *y;
    const double *x;
    double y_scale, x_scale;
} cg_axpby_arguments;

KW_KERNEL(cg_mix, cg_axpby_arguments)
{
    a->y[x] = a->y_scale * a->y[x] + a->x_scale * a->x[x];
}
