#include "cli/model_options.h"

static char *file_or_name;
static int any_device, no_temperature;

struct poptOption kw_model_options[] = {
    {"model", 0, POPT_ARG_STRING, &file_or_name, 0,
     "a model file, or a bundled model such as h100 (default: the database's, else a bundled one)",
     "FILE"},
    {"any-device", 0, POPT_ARG_NONE, &any_device, 0,
     "allow a --model of another device; its rows are marked as extrapolated", nullptr},
    {"no-temperature", 0, POPT_ARG_NONE, &no_temperature, 0,
     "predict from the counters alone, without the GPU's temperatures", nullptr},
    POPT_TABLEEND};

bool kw_parse_model_options(kw_model_resolver *resolver, kw_error *err)
{
    resolver->ignores_temperatures = no_temperature;
    if (!file_or_name)
        return true;
    resolver->any_device = any_device;
    resolver->named_origin = file_or_name;
    resolver->named = kw_open_model(file_or_name, err);
    return resolver->named != nullptr;
}
