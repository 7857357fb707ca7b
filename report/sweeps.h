/* Builds the page's list of Scenario (page/data.d.ts), with the best of each job marked. */
#pragma once

#include "prediction/model_resolver.h"

/* Reads the sweeps of resolver->db, the latest first. Under 300 kB. */
json_t *kw_read_scenarios(const kw_model_resolver *resolver);
