#include "app/model_check.h"

#include "profiler/capture/format.h"

bool kw_require_device_model(void *resolver, const kw_sampled_device *device, kw_error *err)
{
    json_auto_t *document = kw_resolve_model(resolver, 0, device->name, device->source, err);
    if (!document || !device->counters)
        return document != nullptr;
    g_autofree kw_model *model = g_new(kw_model, 1);
    if (!kw_model_extract(document, device->source, model, err))
        return false;
    bool is_present[KW_MAX_MODEL_COUNTERS] = {};
    kw_mark_named_counter(model, KW_TRACED_SM_COUNTER, is_present); /* derived from launches */
    for (const char *const *name = device->counters; *name; name++)
        kw_mark_named_counter(model, *name, is_present);
    g_autofree kw_reduction *reduction = g_new(kw_reduction, 1);
    return kw_reduce_model(document, model, is_present, reduction, err);
}
