/* The range of mean power that a working GPU sensor can report. */
#pragma once

#include <math.h>
#include <stdint.h>

typedef struct {
    double min_w, max_w;
} kw_power_range;

/* A short run exceeds the power limit (789 W on a 700 W H100), and a laptop GPU idles at about 1%
 * of it, so both bounds are wide. A `power_limit_mw` of 0 means that the limit is unknown. */
static inline kw_power_range kw_get_plausible_power(uint32_t power_limit_mw)
{
    const double limit_w = power_limit_mw / 1000.0;
    return (kw_power_range){fmax(0.25, limit_w / 400), limit_w > 0 ? 2 * limit_w : 3000};
}

static inline bool kw_is_in_power_range(kw_power_range range, double power_w)
{
    return power_w >= range.min_w && power_w <= range.max_w;
}
