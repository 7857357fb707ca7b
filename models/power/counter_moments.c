#include "models/power/counter_moments.h"

#include "models/power/model_file.h"

#include <glib.h>
#include <math.h>

#define MOMENTS_KEY "counter_moments"

void kw_counter_moments_add_row(kw_counter_moments *moments, const kw_model *model,
                                const kw_model_input *input, double power_w, double weight)
{
    const double energy_j = power_w * input->time_s;
    for (size_t i = 0; i < model->counter_count; i++) {
        const double factor = weight * input->counts[i] / energy_j / energy_j;
        for (size_t j = 0; j < model->counter_count; j++)
            moments->products[i][j] += factor * input->counts[j];
    }
}

/* A file has each counter's RMS, and the lower triangle of the uncentred correlations. The products
 * themselves exceed 2^63, which tools such as jq rewrite as integers that jansson rejects. */
void kw_write_counter_moments(json_t *document, const kw_model *model,
                              const kw_counter_moments *moments)
{
    json_t *names = json_array(), *rms_values = json_array(), *rows = json_array();
    double rms[KW_MAX_MODEL_COUNTERS];
    for (size_t i = 0; i < model->counter_count; i++) {
        rms[i] = sqrt(moments->products[i][i]);
        json_t *row = json_array();
        for (size_t j = 0; j <= i; j++) {
            const double scale = rms[i] * rms[j];
            json_array_append_new(row, json_real(scale > 0 ? moments->products[i][j] / scale : 0));
        }
        json_array_append_new(rows, row);
        json_array_append_new(rms_values, json_real(rms[i]));
        json_array_append_new(names, json_string(model->counters[i]));
    }
    json_object_set_new(kw_model_find_entry(document, model->counter_source), MOMENTS_KEY,
                        json_pack("{sI so so so}", "workloads", (json_int_t)moments->workload_count,
                                  "counters", names, "rms_per_joule", rms_values, "correlations",
                                  rows));
}

/* Returns the size of `names` if `name` is not in it. */
static size_t find_name(const json_t *names, const char *name)
{
    size_t index = 0;
    while (index < json_array_size(names) &&
           g_strcmp0(json_string_value(json_array_get(names, index)), name) != 0)
        index++;
    return index;
}

/* Returns NAN unless the element is a number, 0 or more. */
static double get_nonnegative(const json_t *array, size_t index)
{
    const json_t *element = json_array_get(array, index);
    return json_is_number(element) && json_number_value(element) >= 0 ? json_number_value(element)
                                                                      : NAN;
}

bool kw_read_counter_moments(const json_t *document, const kw_model *model,
                             kw_counter_moments *moments)
{
    json_t *names, *rms, *rows;
    if (json_unpack(
            json_object_get(kw_model_find_entry(document, model->counter_source), MOMENTS_KEY),
            "{sF so so so}", "workloads", &moments->workload_count, "counters", &names,
            "rms_per_joule", &rms, "correlations", &rows) != 0)
        return false;
    size_t indices[KW_MAX_MODEL_COUNTERS];
    for (size_t i = 0; i < model->counter_count; i++) {
        indices[i] = find_name(names, model->counters[i]);
        for (size_t j = 0; j <= i; j++) {
            const size_t row = MAX(indices[i], indices[j]), column = MIN(indices[i], indices[j]);
            const double product = get_nonnegative(rms, row) * get_nonnegative(rms, column) *
                                   get_nonnegative(json_array_get(rows, row), column);
            if (row == json_array_size(names) || !isfinite(product))
                return false;
            moments->products[i][j] = product;
            moments->products[j][i] = product;
        }
    }
    return moments->workload_count >= 1;
}
