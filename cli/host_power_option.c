#include "cli/host_power_option.h"

#include <math.h>

constexpr double MAX_HOST_POWER_W = 1e7;

static double option_w = NAN;

struct poptOption kw_host_power_options[] = {
    {"host-power", 0, POPT_ARG_DOUBLE, &option_w, 0,
     "the host's power under load, used where no meter covers the host", "WATTS"},
    POPT_TABLEEND};

bool kw_parse_host_power(double *host_power_w, kw_error *err)
{
    if (option_w <= 0 || option_w > MAX_HOST_POWER_W)
        return kw_fail_usage(err, "invalid --host-power %g: expected above 0 and up to %.0f watts",
                             option_w, MAX_HOST_POWER_W);
    *host_power_w = option_w;
    return true;
}
