#include "models/power/nearest_model.h"

#include "models/power/bundled.h"

#include <glib.h>
#include <math.h>

/* Returns 1 unless both values are known. */
static double compute_ratio(double value, double reference)
{
    return value > 0 && reference > 0 ? value / reference : 1;
}

json_t *kw_find_nearest_bundled_model(const char *counter_source, kw_gpu_ratings ratings)
{
    json_t *nearest = nullptr;
    double min_distance = INFINITY;
    g_autofree kw_model *model = g_new(kw_model, 1);
    for (const char *name = kw_get_next_bundled_name(nullptr); name;
         name = kw_get_next_bundled_name(name)) {
        json_auto_t *document = kw_load_bundled_model(name);
        if (!kw_model_extract(document, counter_source, model, &(kw_error){}))
            continue;
        const double distance = fabs(log(compute_ratio(ratings.limit_w, model->limit_w))) +
                                fabs(log(compute_ratio(ratings.core_mhz, model->core_mhz[1]))) +
                                fabs(log(compute_ratio(ratings.mem_mhz, model->mem_mhz[1])));
        if (distance < min_distance) {
            min_distance = distance;
            json_decref(nearest);
            nearest = json_incref(document);
        }
    }
    return nearest;
}

void kw_scale_static_power(kw_model *model, double limit_w)
{
    for (kw_term *term = model->terms; term < model->terms + model->term_count; term++)
        if (term->basis != KW_BASIS_COUNTERS)
            term->coefficient *= compute_ratio(limit_w, model->limit_w);
}

void kw_scale_dynamic_power(kw_model *model, double factor)
{
    for (kw_term *term = model->terms; term < model->terms + model->term_count; term++)
        if (term->basis == KW_BASIS_COUNTERS)
            term->coefficient *= factor;
}
