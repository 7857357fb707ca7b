#include "cli/cost_options.h"

#include <math.h>

constexpr double MAX_CARBON_G_PER_KWH = 1e4;
constexpr double MAX_PRICE_PER_KWH = 1e9;
constexpr double MAX_PUE = 10;

static char *carbon_text, *price_text, *pue_text;

struct poptOption kw_cost_options[] = {
    {"carbon-intensity", 0, POPT_ARG_STRING, &carbon_text, 0,
     "add kWh and emissions, at this many grams of CO2e per kWh", "GRAMS"},
    {"price", 0, POPT_ARG_STRING, &price_text, 0, "add kWh and cost, at this price per kWh",
     "PRICE"},
    {"pue", 0, POPT_ARG_STRING, &pue_text, 0,
     "multiply kWh, emissions and cost by this power usage effectiveness", "RATIO"},
    POPT_TABLEEND};

/* Returns NAN unless `text` is a number. */
static double parse_rate(const char *text)
{
    char *end = nullptr;
    const double rate = text ? g_ascii_strtod(text, &end) : NAN;
    return text && end > text && !*end ? rate : NAN;
}

static bool check_rate(const char *option, const char *text, double min, double max, kw_error *err)
{
    const double rate = parse_rate(text);
    return !text || (rate >= min && rate <= max) ||
           kw_fail_usage(err, "invalid %s %s: expected a number from %g to %.0f", option, text, min,
                         max);
}

bool kw_check_cost_options(kw_error *err)
{
    return check_rate("--carbon-intensity", carbon_text, 0, MAX_CARBON_G_PER_KWH, err) &&
           check_rate("--price", price_text, 0, MAX_PRICE_PER_KWH, err) &&
           check_rate("--pue", pue_text, 1, MAX_PUE, err);
}

kw_cost_rates kw_get_cost_rates(void)
{
    return (kw_cost_rates){.carbon_g_per_kwh = parse_rate(carbon_text),
                           .price_per_kwh = parse_rate(price_text),
                           .pue = parse_rate(pue_text)};
}

void kw_print_cost_caption(const kw_invocation *invocation, const char *scope)
{
    g_autofree char *text = kw_describe_cost_rates(kw_get_cost_rates(), scope);
    if (text)
        kw_print_caption(invocation, "%s", text);
}
