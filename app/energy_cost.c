#include "app/energy_cost.h"

#include <glib.h>
#include <math.h>

constexpr double JOULES_PER_KWH = 3.6e6;

size_t kw_list_cost_columns(kw_cost_rates rates, kw_cost_column columns[KW_MAX_COST_COLUMNS])
{
    if (isnan(rates.carbon_g_per_kwh) && isnan(rates.price_per_kwh) && isnan(rates.pue))
        return 0;
    const double kwh_per_joule = (isnan(rates.pue) ? 1 : rates.pue) / JOULES_PER_KWH;
    size_t count = 0;
    columns[count++] = (kw_cost_column){"energy_kwh", kwh_per_joule};
    if (!isnan(rates.carbon_g_per_kwh))
        columns[count++] = (kw_cost_column){"co2e_g", kwh_per_joule * rates.carbon_g_per_kwh};
    if (!isnan(rates.price_per_kwh))
        columns[count++] = (kw_cost_column){"cost", kwh_per_joule * rates.price_per_kwh};
    return count;
}

char *kw_describe_cost_rates(kw_cost_rates rates, const char *scope)
{
    if (!kw_list_cost_columns(rates, (kw_cost_column[KW_MAX_COST_COLUMNS]){}))
        return nullptr;
    GString *text = g_string_new("");
    g_string_printf(text, "energy_kwh covers only %s energy, ", scope);
    if (isnan(rates.pue))
        g_string_append(text, "with no facility overhead (--pue)");
    else
        g_string_append_printf(text, "times a PUE of %g", rates.pue);
    if (!isnan(rates.carbon_g_per_kwh))
        g_string_append_printf(text, "; co2e_g is at %g g per kWh, without manufacturing",
                               rates.carbon_g_per_kwh);
    if (!isnan(rates.price_per_kwh))
        g_string_append_printf(text, "; cost is at %g per kWh", rates.price_per_kwh);
    return g_string_free(text, FALSE);
}
