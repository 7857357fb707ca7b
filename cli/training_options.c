#include "cli/training_options.h"

#include "models/power/terms.h"
#include "profiler/meters/meter.h"

static char *device, *scope, *method, *feature_list;
static char **features;
static const char **runs;

struct poptOption kw_training_option_table[] = {
    {"run", 0, POPT_ARG_ARGV, (void *)&runs, 0,
     "use only the measurements of this run number or name; may be repeated", "RUN"},
    {"device", 0, POPT_ARG_STRING, &device, 0, "use only the rows of this device", "DEVICE"},
    {"scope", 0, POPT_ARG_STRING, &scope, 0, "use only power of this scope",
     "board|rail|package|machine"},
    {"method", 0, POPT_ARG_STRING, &method, 0, "the regression method (default: robust)",
     "robust|nnls|ridge|ols"},
    {"features", 0, POPT_ARG_STRING, &feature_list, 0, "use only these terms, units or counters",
     "NAME,..."},
    POPT_TABLEEND};

bool kw_parse_training_options(kw_training_options *options, kw_error *err)
{
    size_t method_index = KW_ROBUST;
    if (!kw_parse_choice("--method", method, kw_method_names, &method_index, err) ||
        !kw_parse_choice("--scope", scope, kw_scopes, &(size_t){}, err))
        return false;
    features = feature_list ? g_strsplit(feature_list, ",", -1) : nullptr;
    for (char **name = features; name && *name; name++)
        if (!kw_is_feature(g_strstrip(*name)))
            return kw_fail_usage(err,
                                 "invalid --features: \"%s\" is not a term, unit or counter of the "
                                 "model; docs/models.md lists them",
                                 *name);
    options->runs = runs;
    options->device = device;
    options->scope = scope;
    options->method = (kw_fit_method)method_index;
    options->features = (const char *const *)features;
    return true;
}
