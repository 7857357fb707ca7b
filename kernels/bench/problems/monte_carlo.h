/* The kernel that draws Gaussian pairs by Marsaglia's polar method, and tallies them. */
#pragma once

constexpr int DRAWS_PER_TALLY = 128;
constexpr int TALLY_RINGS = 8;

typedef struct {
    double sum_x, sum_y;
    uint64_t rings; /* byte i counts the pairs with floor(max(|x|, |y|)) = i */
} tally;

typedef struct {
    tally *tallies;
} draw_arguments;

KW_INLINE tally draw_pairs(size_t index)
{
    double sum_x = 0, sum_y = 0;
    uint64_t rings = 0;
    KW_VECTOR_SUM(sum_x, sum_y, rings)
    for (uint64_t i = 0; i < DRAWS_PER_TALLY; i++) {
        const uint64_t bits = kw_draw_bits(1, index * DRAWS_PER_TALLY + i);
        const double u = ((int32_t)(bits >> 32) + 0.5) / 2147483648.0,
                     v = ((int32_t)bits + 0.5) / 2147483648.0, squared = u * u + v * v;
        const double scale_squared = -2 * log(squared) / squared,
                     scale = sqrt(scale_squared > 0 ? scale_squared : 0),
                     larger = scale * (fabs(u) > fabs(v) ? fabs(u) : fabs(v));
        const int32_t ring = (int32_t)(larger < TALLY_RINGS - 1 ? larger : TALLY_RINGS - 1);
        sum_x += scale * u;
        sum_y += scale * v;
        rings += (uint64_t)(squared < 1) << (uint64_t)(8 * ring);
    }
    const tally drawn = {.sum_x = sum_x, .sum_y = sum_y, .rings = rings};
    return drawn;
}

KW_KERNEL(draw_gaussians, draw_arguments)
{
    a->tallies[x] = draw_pairs(x);
}
