#include "app/compare/targets.h"

#include <math.h>

static void clear_prediction_set(void *set)
{
    kw_prediction_set_clear(set);
}

/* A NULL `target` is the run's own GPU. */
static bool append_prediction(kw_model_resolver *resolver, int64_t run, json_t *target,
                              kw_selection selection, GArray *sets, kw_error *err)
{
    const kw_predict_options options = {
        .setting = {.as_run = !target, .clocks = {NAN, NAN}, .limit_w = NAN},
        .adjustment.target_model = target};
    g_array_set_size(sets, sets->len + 1);
    kw_prediction_set *set = &g_array_index(sets, kw_prediction_set, sets->len - 1);
    return kw_predict_run(resolver, run, options, set, err) && kw_check_any_energy(set, err) &&
           kw_select_predictions(set, options, selection, err);
}

GArray *kw_predict_targets(kw_model_resolver *resolver, const kw_target_options *options,
                           kw_error *err)
{
    g_autoptr(GArray) sets = g_array_new(FALSE, TRUE, sizeof(kw_prediction_set));
    g_array_set_clear_func(sets, clear_prediction_set);
    int64_t run;
    if (!kw_find_run(resolver->db, options->run_name, &run, err) ||
        !append_prediction(resolver, run, nullptr, options->selection, sets, err))
        return nullptr;
    for (const char *const *name = options->target_names; *name; name++) {
        json_auto_t *target = kw_open_model(*name, err);
        if (!target || !append_prediction(resolver, run, target, options->selection, sets, err))
            return nullptr;
    }
    return g_steal_pointer(&sets);
}
