/* The --host-power option. */
#pragma once

#include "cli/command.h"

extern struct poptOption kw_host_power_options[];

/* Sets *host_power_w to the validated value, or to NAN if the option is absent. */
bool kw_parse_host_power(double *host_power_w, kw_error *err);
