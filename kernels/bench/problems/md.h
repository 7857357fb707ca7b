/* The kernels of molecular dynamics: the neighbour list, and the Lennard-Jones force. */
#pragma once

/* The number of lattice sites within sqrt(MD_LIST_RADIUS_SQUARED) of an atom. */
constexpr int MD_NEIGHBOURS = 80;
constexpr int MD_LIST_RADIUS_SQUARED = 6;
constexpr double MD_CUTOFF = 2.5;

typedef struct __attribute__((aligned(16))) {
    double x, y, z;
} md_vector;

typedef struct {
    const md_vector *positions;
    md_vector *forces;
    int32_t *neighbours;
    size_t edge;
} md_arguments;

/* A surface atom lists its own index for each missing neighbour, which adds no force. */
KW_KERNEL(md_list, md_arguments)
{
    const size_t edge = a->edge, atom = (z * edge + y) * edge + x;
    size_t k = 0;
    for (int site = 0; site < 125; site++) {
        const int dx = site % 5 - 2, dy = site / 5 % 5 - 2, dz = site / 25 - 2,
                  squared = dx * dx + dy * dy + dz * dz;
        const size_t u = x + (size_t)dx, v = y + (size_t)dy, w = z + (size_t)dz;
        if (squared > 0 && squared <= MD_LIST_RADIUS_SQUARED)
            a->neighbours[kw_get_sliced_index(atom, k++, MD_NEIGHBOURS)] =
                (int32_t)(u < edge && v < edge && w < edge ? (w * edge + v) * edge + u : atom);
    }
}

KW_KERNEL(md_forces, md_arguments)
{
    const md_vector position = a->positions[x];
    double fx = 0, fy = 0, fz = 0;
    KW_VECTOR_SUM(fx, fy, fz)
    for (size_t k = 0; k < MD_NEIGHBOURS; k++) {
        const md_vector *other =
            &a->positions[a->neighbours[kw_get_sliced_index(x, k, MD_NEIGHBOURS)]];
        const double dx = position.x - other->x, dy = position.y - other->y,
                     dz = position.z - other->z, squared = dx * dx + dy * dy + dz * dz;
        const double inverse = 1 / (squared > 0 ? squared : 1), sixth = inverse * inverse * inverse,
                     force_factor =
                         squared < MD_CUTOFF * MD_CUTOFF ? inverse * sixth * (48 * sixth - 24) : 0;
        fx += force_factor * dx;
        fy += force_factor * dy;
        fz += force_factor * dz;
    }
    a->forces[x].x = fx;
    a->forces[x].y = fy;
    a->forces[x].z = fz;
}
