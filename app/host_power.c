#include "app/host_power.h"

#include <glib.h>
#include <math.h>

static const char *join_labels(const char *first, const char *second)
{
    g_autofree char *text = g_strconcat(first, "+", second, nullptr);
    return g_intern_string(text);
}

kw_cost kw_add_host_energy(kw_cost cost, kw_work_location location, double host_power_w)
{
    const double host_j = host_power_w * cost.time_s,
                 host_error_j = host_power_w * cost.time_error_s;
    if (isnan(host_j))
        return cost;
    const bool has_energy =
        cost.energy_j > 0 && cost.energy_source && strcmp(cost.energy_source, "stated") != 0;
    if (!has_energy && location == KW_WORK_HOST_ONLY) {
        cost.energy_j = host_j;
        cost.energy_error_j = host_error_j;
        cost.energy_source = "stated";
        cost.scope = "host";
    } else if (has_energy &&
               (g_strcmp0(cost.scope, "board") == 0 || g_strcmp0(cost.scope, "rail") == 0)) {
        cost.energy_j += host_j;
        cost.energy_error_j += host_error_j; /* fully correlated, since both scale with time_s */
        cost.energy_source = join_labels(cost.energy_source, "stated");
        cost.scope = join_labels(cost.scope, "host");
    }
    return cost;
}
