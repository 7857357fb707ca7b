#include "app/monitor/prometheus.h"

#include "common/atomic_file.h"

#include <math.h>

static const struct {
    const char *name, *type, *help;
    size_t offset;
} metrics[] = {
    {"kernwatt_gpu_power_watts", "gauge", "Mean power over the latest interval.",
     offsetof(kw_monitored_gpu, power_w)},
    {"kernwatt_gpu_predicted_power_watts", "gauge",
     "Predicted mean power over the latest interval.", offsetof(kw_monitored_gpu, predicted_w)},
    {"kernwatt_gpu_energy_joules_total", "counter",
     "Energy since the monitor started, idle included.", offsetof(kw_monitored_gpu, energy_j)},
    {"kernwatt_gpu_covered_seconds_total", "counter", "Time covered by the energy total.",
     offsetof(kw_monitored_gpu, covered_s)},
};

static void add_label(GString *labels, const char *name, const char *value)
{
    if (!value)
        return;
    g_autofree char *valid = g_utf8_make_valid(value, -1);
    g_autoptr(GString) text = g_string_new(valid);
    g_string_replace(text, "\\", "\\\\", 0);
    g_string_replace(text, "\"", "\\\"", 0);
    g_string_replace(text, "\n", "\\n", 0);
    g_string_append_printf(labels, "%s%s=\"%s\"", labels->len ? "," : "", name, text->str);
}

typedef struct {
    const GPtrArray *gpus;
    const char *job;
} metric_source;

static bool write_metrics(FILE *out, void *context, kw_error *)
{
    const metric_source *source = context;
    for (size_t m = 0; m < KW_COUNT(metrics); m++) {
        fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", metrics[m].name, metrics[m].help,
                metrics[m].name, metrics[m].type);
        for (guint i = 0; i < source->gpus->len; i++) {
            const kw_monitored_gpu *gpu = source->gpus->pdata[i];
            const double value = G_STRUCT_MEMBER(double, gpu, metrics[m].offset);
            g_autoptr(GString) labels = g_string_new("");
            add_label(labels, "gpu", gpu->uuid);
            add_label(labels, "device", gpu->device);
            add_label(labels, "scope", gpu->scope);
            add_label(labels, "energy_from", gpu->energy_from);
            add_label(labels, "batch_job", source->job); /* Prometheus reserves the label "job" */
            if (isfinite(value))
                fprintf(out, "%s{%s} %.3f\n", metrics[m].name, labels->str, value);
        }
    }
    return true;
}

bool kw_write_prometheus(const char *path, const GPtrArray *gpus, const char *job, kw_error *err)
{
    return kw_write_file(path, write_metrics, &(metric_source){gpus, job}, err);
}
