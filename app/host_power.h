/* Adds a host power that the user states to an energy. */
#pragma once

/* The time and energy of some work, with standard errors. Unknown fields are NAN or NULL. */
typedef struct {
    double time_s, time_error_s, energy_j, energy_error_j;
    const char *energy_source, *scope;
} kw_cost;

typedef enum { KW_WORK_USES_GPU, KW_WORK_HOST_ONLY } kw_work_location;

/* host_power_w * time_s is the whole energy of unmetered host-only work, and is added to an energy
 * of scope board or rail. Other scopes already include the host. If host_power_w is NAN, `cost` is
 * returned unchanged. */
kw_cost kw_add_host_energy(kw_cost cost, kw_work_location location, double host_power_w);
