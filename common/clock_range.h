/* The range of valid clock values in MHz. A value outside it is probably in GHz or Hz. */
#pragma once

constexpr int KW_MIN_CLOCK_MHZ = 10;
constexpr int KW_MAX_CLOCK_MHZ = 50000;

static inline bool kw_is_valid_clock(double mhz)
{
    return mhz >= KW_MIN_CLOCK_MHZ && mhz <= KW_MAX_CLOCK_MHZ;
}
