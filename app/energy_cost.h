/* Converts joules to kilowatt-hours, emissions and cost, at rates that the user states. */
#pragma once

#include <stddef.h>

/* A rate that was not stated is NAN. */
typedef struct {
    double carbon_g_per_kwh, price_per_kwh;
    double pue; /* the facility's energy divided by that of its computers */
} kw_cost_rates;

constexpr size_t KW_MAX_COST_COLUMNS = 3;

typedef struct {
    const char *name;
    double per_joule;
} kw_cost_column;

/* Writes the columns that `rates` determine, and returns their count: 0 if no rate is stated. */
size_t kw_list_cost_columns(kw_cost_rates rates, kw_cost_column columns[KW_MAX_COST_COLUMNS]);

/* Describes the rates and what they cover, for energy of `scope`. Returns NULL if no rate is
 * stated. Free it with g_free. */
char *kw_describe_cost_rates(kw_cost_rates rates, const char *scope);
