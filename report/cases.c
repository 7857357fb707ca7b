#include "report/cases.h"

#include "app/compare/pairs.h"
#include "report/lists.h"

#include <math.h>

bool kw_load_cases(kw_comparison *comparison, const kw_model_resolver *resolver, const char *range,
                   char *const *operands)
{
    const kw_compare_options options = {.db_path = resolver->db->path,
                                        .models = resolver,
                                        .host_power_w = NAN,
                                        .selection.range = range};
    kw_error error;
    return kw_comparison_load(comparison, &options, operands, &error);
}

json_t *kw_quantity_to_json(kw_quantity quantity)
{
    const kw_interval_bounds bounds = kw_compute_confidence_interval(quantity, KW_CONFIDENCE);
    return json_pack("[ooo]", kw_number_to_json(quantity.value), kw_number_to_json(bounds.low),
                     kw_number_to_json(bounds.high));
}

json_t *kw_case_to_json(const kw_case *job_case)
{
    const kw_result *result = &job_case->representative;
    /* A prediction excludes the time in replays. On several GPUs its time is their sum. */
    const double predicted_s = job_case->prediction.estimate.time_s,
                 time_s = fmin(job_case->time.value, predicted_s > 0 ? predicted_s : NAN);
    return json_pack(
        "{so so so so sb so so}", "power_w", kw_number_to_json(job_case->energy.value / time_s),
        "device", kw_text_to_json(result->device), "energy_from",
        kw_text_to_json(result->energy_from), "scope", kw_text_to_json(result->scope), "is_shared",
        result->is_shared, "time_s", kw_quantity_to_json(job_case->time), "energy_j",
        kw_quantity_to_json(kw_add_model_error(job_case, job_case->energy)));
}
