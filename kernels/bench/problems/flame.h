/* The kernel of one time step of a flame in a stirred, closed box.
 *
 * Fuel turns into a radical, and that into product. Both steps have Arrhenius rates, and give off
 * heat. Units are the cell, the step, and the temperature of ignition. */
#pragma once

constexpr double FLAME_FIRST_HEAT = 0.5;
constexpr double FLAME_SECOND_HEAT = 1.0;

enum { FLAME_TEMPERATURE, FLAME_FUEL, FLAME_RADICAL, FLAME_FIELDS };

/* Each field has a border of one cell, which is not updated. */
typedef struct {
    const double *in;
    double *out;
    const double *eddies;    /* the stream function at a corner is the product of two of these */
    const double *face_mask; /* per line of faces: 0 at a wall, otherwise 1 */
    size_t width;
} flame_arguments;

/* Returns the advective and diffusive flux from the cell with value `first` to `second`. */
KW_INLINE double flame_compute_flux(double first, double second, double speed, double diffusivity)
{
    return speed * (first + second) / 2 - diffusivity * (second - first);
}

KW_INLINE double flame_transport_field(const flame_arguments *a, size_t field, double diffusivity,
                                       size_t x, size_t y)
{
    const double *below = a->in + (field * a->width + y) * a->width + x + 1,
                 *row = below + a->width, *above = row + a->width, *e = a->eddies;
    const double rise = e[y + 1] - e[y], fall = e[x] - e[x + 1];
    return row[0] +
           flame_compute_flux(row[-1], row[0], e[x] * rise, diffusivity * a->face_mask[x]) -
           flame_compute_flux(row[0], row[1], e[x + 1] * rise, diffusivity * a->face_mask[x + 1]) +
           flame_compute_flux(below[0], row[0], e[y] * fall, diffusivity * a->face_mask[y]) -
           flame_compute_flux(row[0], above[0], e[y + 1] * fall, diffusivity * a->face_mask[y + 1]);
}

KW_KERNEL(flame_step, flame_arguments)
{
    const double temperature = flame_transport_field(a, FLAME_TEMPERATURE, 0.12, x, y),
                 fuel = flame_transport_field(a, FLAME_FUEL, 0.1, x, y),
                 radical = flame_transport_field(a, FLAME_RADICAL, 0.2, x, y),
                 inverse_temperature = 1 / temperature;
    const double fuel_reacted = 2 * fuel * exp(-5 * inverse_temperature),
                 radical_reacted = radical * exp(-3 * inverse_temperature);
    const size_t area = a->width * a->width;
    double *cell = a->out + (y + 1) * a->width + x + 1;
    cell[FLAME_TEMPERATURE * area] =
        temperature + FLAME_FIRST_HEAT * fuel_reacted + FLAME_SECOND_HEAT * radical_reacted;
    cell[FLAME_FUEL * area] = fuel - fuel_reacted;
    cell[FLAME_RADICAL * area] = radical + fuel_reacted - radical_reacted;
}
