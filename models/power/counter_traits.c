#include "models/power/counter_traits.h"

#include <math.h>

/* A term with a nonlinear ratio measures the counters of that ratio, not its own events. */
static bool is_linear(const kw_term *term)
{
    return !term->denominator.addend_count || term->exponent == 1;
}

/* The weighted sum of the highest rates, of the addends whose weight has this `sign`. */
static double sum_max_rates(const kw_counter_sum *sum, const kw_counter_traits *traits, int sign)
{
    double total = 0;
    for (size_t i = 0; i < sum->addend_count; i++)
        total +=
            fmax(0, sign * sum->addends[i].weight) * traits[sum->addends[i].counter_index].max_rate;
    return total;
}

/* Sets the unit and max_rate of the counters that `term` adds, and the parent of those that it
 * subtracts. */
static void add_counted_events(const kw_term *term, kw_counter_traits *traits)
{
    const kw_counter_sum *events = &term->events;
    const double max_rate =
        term->max_rate / (term->denominator.addend_count ? term->max_ratio : 1) +
        sum_max_rates(events, traits, -1);
    for (size_t i = 0; i < events->addend_count; i++) {
        if (events->addends[i].weight <= 0)
            continue;
        const size_t index = events->addends[i].counter_index;
        traits[index].unit = term->unit;
        traits[index].is_on_core = term->follows_voltage;
        traits[index].max_rate = max_rate / events->addends[i].weight;
        for (size_t j = 0; j < events->addend_count; j++)
            if (events->addends[j].weight == -events->addends[i].weight)
                traits[events->addends[j].counter_index].parent_index = index;
    }
}

static void add_energy(const kw_counter_sum *sum, double energy_j, kw_counter_traits *traits)
{
    for (size_t i = 0; i < sum->addend_count; i++)
        traits[sum->addends[i].counter_index].energy_j += sum->addends[i].weight * energy_j;
}

static void add_derivatives(const kw_term *term, kw_counter_traits *traits)
{
    double event_j = term->coefficient;
    const double numerator = sum_max_rates(&term->numerator, traits, 1),
                 denominator = sum_max_rates(&term->denominator, traits, 1);
    if (numerator > 0 && denominator > 0) {
        event_j *= pow(fmin(numerator / denominator, term->max_ratio), term->exponent);
        const double power_w = event_j * (sum_max_rates(&term->events, traits, 1) -
                                          sum_max_rates(&term->events, traits, -1));
        add_energy(&term->numerator, term->exponent * power_w / numerator, traits);
        add_energy(&term->denominator, -term->exponent * power_w / denominator, traits);
    } else if (term->denominator.addend_count) {
        event_j *= is_linear(term) ? term->max_ratio : 0;
    }
    add_energy(&term->events, event_j, traits);
}

void kw_derive_counter_traits(const kw_model *model, kw_counter_traits *traits)
{
    for (size_t c = 0; c < model->counter_count; c++)
        traits[c] = (kw_counter_traits){.parent_index = c};
    /* The second pass adds the rates of subtrahends whose own terms come later. */
    for (int pass = 0; pass < 2; pass++)
        for (size_t t = 0; t < model->term_count; t++)
            if (is_linear(&model->terms[t]))
                add_counted_events(&model->terms[t], traits);
    for (size_t t = 0; t < model->term_count; t++)
        add_derivatives(&model->terms[t], traits);
}
