#include "models/numeric/confidence_interval.h"

#include <gsl/gsl_cdf.h>
#include <math.h>

constexpr double MIN_NORMAL_DEGREES_OF_FREEDOM = 1e5;

kw_quantity kw_compute_mean(const double *values, size_t count)
{
    double sum = 0, squares = 0, valid_count = 0;
    for (size_t i = 0; i < count; i++) {
        sum += isnan(values[i]) ? 0 : values[i];
        valid_count += !isnan(values[i]);
    }
    const double mean = valid_count > 0 ? sum / valid_count : NAN;
    for (size_t i = 0; i < count; i++)
        squares += isnan(values[i]) ? 0 : pow(values[i] - mean, 2);
    return (kw_quantity){
        .value = mean,
        .error = valid_count > 1 ? sqrt(squares / (valid_count - 1) / valid_count) / mean : NAN,
        .degrees_of_freedom = valid_count > 1 ? valid_count - 1 : INFINITY};
}

static kw_quantity combine_errors(double value, kw_quantity a, kw_quantity b)
{
    const double error = sqrt(a.error * a.error + b.error * b.error),
                 variance_term = pow(a.error, 4) / a.degrees_of_freedom +
                                 pow(b.error, 4) / b.degrees_of_freedom;
    return (kw_quantity){.value = value,
                         .error = error,
                         .degrees_of_freedom =
                             variance_term > 0 ? pow(error, 4) / variance_term : INFINITY};
}

kw_quantity kw_add_relative_error(kw_quantity quantity, double error)
{
    return combine_errors(
        quantity.value, quantity,
        (kw_quantity){.value = 1, .error = error, .degrees_of_freedom = INFINITY});
}

kw_quantity kw_divide_quantities(kw_quantity numerator, kw_quantity denominator)
{
    return combine_errors(numerator.value / denominator.value, numerator, denominator);
}

kw_quantity kw_compute_geometric_mean(const kw_quantity *quantities, size_t count)
{
    kw_quantity logs = {.value = 0, .error = 0, .degrees_of_freedom = INFINITY};
    double valid_count = 0;
    for (const kw_quantity *quantity = quantities; quantity < quantities + count; quantity++) {
        if (isnan(quantity->value))
            continue;
        logs = combine_errors(logs.value + log(quantity->value), logs, *quantity);
        valid_count++;
    }
    return valid_count > 0
               ? (kw_quantity){.value = exp(logs.value / valid_count),
                               .error = logs.error / valid_count,
                               .degrees_of_freedom = logs.degrees_of_freedom}
               : (kw_quantity){.value = NAN, .error = NAN, .degrees_of_freedom = INFINITY};
}

kw_interval_bounds kw_compute_confidence_interval(kw_quantity quantity, double confidence)
{
    if (!isfinite(quantity.error))
        return (kw_interval_bounds){NAN, NAN};
    const double tail = (1 - confidence) / 2;
    const double factor =
        exp(quantity.error * (quantity.degrees_of_freedom < MIN_NORMAL_DEGREES_OF_FREEDOM
                                  ? gsl_cdf_tdist_Qinv(tail, fmax(1, quantity.degrees_of_freedom))
                                  : gsl_cdf_ugaussian_Qinv(tail)));
    return (kw_interval_bounds){quantity.value / factor, quantity.value * factor};
}
