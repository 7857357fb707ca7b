/* The kernel of the finite-volume method for Euler's equations, on triangles. */
#pragma once

constexpr double FLUX_GAMMA = 1.4;

typedef struct __attribute__((aligned(16))) {
    double mass, momentum_x, momentum_y, energy;
} flux_state;

/* Three for each cell. The normal points outwards, and is as long as the face. */
typedef struct {
    double x, y;
    uint32_t neighbour;
} flux_face;

typedef struct {
    const flux_state *states;
    const flux_face *faces;
    flux_state *outflows;
} flux_arguments;

/* Adds half of the flux of `s` through `face` to `sum`. Returns the maximum wave speed. */
KW_INLINE double flux_add_half_flux(flux_state *sum, const flux_state *s, const flux_face *face)
{
    const double volume = 1 / s->mass,
                 speed = (s->momentum_x * face->x + s->momentum_y * face->y) * volume,
                 kinetic =
                     (s->momentum_x * s->momentum_x + s->momentum_y * s->momentum_y) * volume / 2,
                 pressure = (FLUX_GAMMA - 1) * (s->energy - kinetic);
    sum->mass += s->mass * speed / 2;
    sum->momentum_x += (s->momentum_x * speed + pressure * face->x) / 2;
    sum->momentum_y += (s->momentum_y * speed + pressure * face->y) / 2;
    sum->energy += (s->energy + pressure) * speed / 2;
    return fabs(speed) +
           sqrt(FLUX_GAMMA * pressure * volume * (face->x * face->x + face->y * face->y));
}

/* Rusanov's flux. */
KW_KERNEL(flux, flux_arguments)
{
    const flux_state *centre = &a->states[x];
    flux_state sum = {};
    KW_UNROLL(3)
    for (size_t f = 0; f < 3; f++) {
        const flux_face *face = &a->faces[3 * x + f];
        const flux_state *other = &a->states[face->neighbour];
        const double inner = flux_add_half_flux(&sum, centre, face),
                     outer = flux_add_half_flux(&sum, other, face),
                     damping =
                         (inner + outer + fabs(inner - outer)) / 4; /* max(inner, outer) / 2 */
        sum.mass -= damping * (other->mass - centre->mass);
        sum.momentum_x -= damping * (other->momentum_x - centre->momentum_x);
        sum.momentum_y -= damping * (other->momentum_y - centre->momentum_y);
        sum.energy -= damping * (other->energy - centre->energy);
    }
    a->outflows[x] = sum;
}
