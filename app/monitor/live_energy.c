#include "app/monitor/live_energy.h"

#include "common/counter_source.h"
#include "common/log.h"
#include "models/power/model_file.h"
#include "models/power/model_input.h"
#include "models/power/predict.h"
#include "models/thermal/thermal_file.h"
#include "profiler/capture/energy_counter.h"
#include "profiler/recorder/thermal_state.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <unistd.h>

constexpr int PIPE_BYTES = 1 << 20; /* buffers records while the other GPUs start */

static void free_gpu(void *pointer)
{
    kw_monitored_gpu *gpu = pointer;
    kw_job_log_free(gpu->job_log);
    g_free(gpu->uuid);
    g_free(gpu->device);
    g_free(gpu->counter_source);
    g_free(gpu->fusion);
    g_free(gpu->model);
    g_free(gpu);
}

static void add_gpu(kw_live_energy *live, const char *payload)
{
    kw_monitored_gpu *gpu = g_new(kw_monitored_gpu, 1);
    const char *uuid = payload + sizeof gpu->attributes;
    *gpu = (kw_monitored_gpu){.uuid = g_strdup(uuid),
                              .device = g_utf8_make_valid(uuid + strlen(uuid) + 1, -1),
                              .energy_j = NAN,
                              .power_w = NAN,
                              .predicted_w = NAN};
    memcpy(&gpu->attributes, payload, sizeof gpu->attributes);
    g_ptr_array_add(live->gpus, gpu);
}

static double get_limit_w(const kw_monitored_gpu *gpu)
{
    return gpu->attributes.power_limit_mw > 0 ? gpu->attributes.power_limit_mw / 1000.0 : NAN;
}

/* Returns NULL if the GPU has no usable thermal model. */
static kw_online_fusion *create_fusion(const kw_monitored_gpu *gpu, const json_t *document)
{
    g_autofree char *calibration = kw_read_thermal_calibration(gpu->uuid);
    kw_online_fusion fusion = {.model = gpu->model, .limit_w = get_limit_w(gpu)};
    kw_error error;
    if (kw_choose_thermal_model(calibration, g_get_real_time() / G_USEC_PER_SEC,
                                strcmp(gpu->model->device, gpu->device) == 0 ? document : nullptr,
                                &fusion.thermal, &error))
        return g_memdup2(&fusion, sizeof fusion);
    if (calibration)
        kw_log_message("the temperatures of %s are not used: %s", gpu->uuid, error.message);
    return nullptr;
}

static bool load_model(kw_monitored_gpu *gpu, kw_model_resolver *resolver, const char *names,
                       const char *end, kw_error *err)
{
    json_auto_t *document = kw_resolve_model(resolver, 0, gpu->device, gpu->counter_source, err);
    g_autofree kw_model *model = g_new(kw_model, 1);
    if (!document || !kw_model_extract(document, gpu->counter_source, model, err))
        return false;
    /* Without a tracer, counter 0 (busy cycles) substitutes for KW_TRACED_SM_COUNTER. */
    bool is_present[KW_MAX_MODEL_COUNTERS] = {};
    kw_mark_named_counter(model, KW_TRACED_SM_COUNTER, is_present);
    for (gpu->counter_count = 0; names < end; names += strlen(names) + 1, gpu->counter_count++) {
        const int index = kw_mark_named_counter(model, names, is_present);
        if (index >= 0)
            gpu->counter_indices[index] = gpu->counter_count;
    }
    if (!kw_reduce_resolved_model(resolver, document, model, is_present, &gpu->reduction, err))
        return false;
    gpu->model = g_steal_pointer(&model);
    if (!resolver->ignores_temperatures && strcmp(gpu->model->scope, "board") == 0)
        gpu->fusion = create_fusion(gpu, document);
    return true;
}

static void handle_counters(kw_live_energy *live, kw_monitored_gpu *gpu, const char *source,
                            const char *end)
{
    gpu->counter_source = g_strdup(source);
    kw_error error;
    if (!load_model(gpu, live->resolver, source + strlen(source) + 1, end, &error) &&
        (!gpu->has_meter || live->resolver->named))
        kw_log_message("%s has no prediction: %s", gpu->uuid, error.message);
}

/* Adds the fraction of `energy_j` that falls in the overlap of `span` and `monitored`. */
static void add_energy(kw_interval_energy *total, kw_span monitored, kw_span span, double energy_j)
{
    const int64_t overlap_ns =
        MIN(span.end_ns, monitored.end_ns) - MAX(span.start_ns, monitored.start_ns);
    if (overlap_ns <= 0 || !(energy_j >= 0))
        return;
    total->energy_j += energy_j * (double)overlap_ns / (double)(span.end_ns - span.start_ns);
    total->time_s += kw_ns_to_s(overlap_ns);
}

/* If the energy counter was reset or jumped, the interval adds neither energy nor covered time. */
static void handle_tick(const kw_live_energy *live, kw_monitored_gpu *gpu, const char *payload)
{
    const kw_rec_tick previous = gpu->tick;
    memcpy(&gpu->tick, payload, sizeof gpu->tick);
    if (gpu->has_meter) {
        const kw_span span = {kw_get_edge_ns(&previous), kw_get_edge_ns(&gpu->tick)};
        const double energy_j = kw_compute_tick_energy_j(&previous, &gpu->tick);
        add_energy(&gpu->measured, live->span, span, energy_j);
        kw_job_log_add_energy(gpu->job_log, span, energy_j);
    }
    gpu->has_meter = true;
}

static void handle_sample(const kw_live_energy *live, kw_monitored_gpu *gpu, const char *payload)
{
    kw_rec_span span;
    float sample_counts[KW_MAX_COUNTERS];
    memcpy(&span, payload, sizeof span);
    memcpy(sample_counts, payload + sizeof span, gpu->counter_count * sizeof *sample_counts);
    double counts[KW_MAX_MODEL_COUNTERS];
    for (size_t c = 0; c < gpu->model->counter_count; c++)
        counts[c] = sample_counts[gpu->counter_indices[c]];
    /* Some PM samples have no timestamp, and the first has a stale start_ns. */
    if (!kw_is_valid_time(span.start_ns) || !kw_is_valid_time(span.end_ns) ||
        span.end_ns <= span.start_ns ||
        (!kw_is_coarse(gpu->counter_source) && span.end_ns - span.start_ns > 10 * KW_MS))
        return;
    const kw_input_conditions conditions = {.time_s = kw_ns_to_s(span.end_ns - span.start_ns),
                                            .core_mhz = gpu->state.core_mhz,
                                            .mem_mhz = gpu->state.mem_mhz,
                                            .is_capped =
                                                kw_is_capped(&gpu->state, &gpu->attributes)};
    kw_model_input input = kw_build_model_input(gpu->model, conditions, counts);
    kw_impute_counts(gpu->model, &gpu->reduction, input.time_s, counts);
    if (gpu->fusion)
        kw_correct_online_sample(gpu->fusion, kw_ns_to_s(span.end_ns), &input);
    kw_estimate estimate;
    kw_predict_energy(gpu->model, &input, 1, get_limit_w(gpu), &estimate);
    add_energy(&gpu->predicted, live->span, (kw_span){span.start_ns, span.end_ns},
               estimate.energy_j);
    if (!gpu->has_meter)
        kw_job_log_add_energy(gpu->job_log, (kw_span){span.start_ns, span.end_ns},
                              estimate.energy_j);
}

static void handle_state(kw_monitored_gpu *gpu, const char *payload)
{
    memcpy(&gpu->state, payload, sizeof gpu->state);
    kw_job_log_add_state(gpu->job_log, &gpu->state);
}

static void handle_temperatures(const kw_monitored_gpu *gpu, const char *payload)
{
    kw_rec_temperatures reading;
    memcpy(&reading, payload, sizeof reading);
    if (gpu->fusion)
        kw_add_online_reading(
            gpu->fusion,
            (kw_temperature_sample){.t_s = kw_ns_to_s(reading.t_ns),
                                    .celsius = {[KW_CORE_SENSOR] = reading.core_c,
                                                [KW_MEMORY_SENSOR] = reading.memory_c},
                                    .cooling = {[KW_FAN_PERCENT] = reading.fan_percent,
                                                [KW_NEIGHBOUR_C] = reading.neighbour_c}});
}

/* The sampler reports every GPU, so a record's GPU number is an index into live->gpus. */
static kw_monitored_gpu *get_gpu(const kw_live_energy *live, const char *field)
{
    uint32_t index;
    memcpy(&index, field, sizeof index);
    return live->gpus->pdata[index];
}

#define GET_GPU(type) get_gpu(live, payload + offsetof(type, gpu))

static void handle_record(kw_live_energy *live, kw_record_header header, const char *payload)
{
    if (header.type == KW_REC_GPU)
        add_gpu(live, payload);
    else if (header.type == KW_REC_COUNTERS)
        handle_counters(live, GET_GPU(kw_rec_index), payload + sizeof(kw_rec_index),
                        payload + header.bytes);
    else if (header.type == KW_REC_TICK)
        handle_tick(live, GET_GPU(kw_rec_tick), payload);
    else if (header.type == KW_REC_STATE)
        handle_state(GET_GPU(kw_rec_state), payload);
    else if (header.type == KW_REC_PROCESSES)
        kw_job_log_add_processes(GET_GPU(kw_rec_span)->job_log, payload, header.bytes);
    else if (header.type == KW_REC_SAMPLE && GET_GPU(kw_rec_span)->model)
        handle_sample(live, GET_GPU(kw_rec_span), payload);
    else if (header.type == KW_REC_TEMPERATURES)
        handle_temperatures(GET_GPU(kw_rec_temperatures), payload);
    else if (header.type == KW_REC_NOTE)
        kw_log_message("%s", payload);
}

bool kw_live_energy_read(kw_live_energy *live)
{
    GByteArray *pending = live->pending;
    uint8_t chunk[1 << 14];
    ssize_t size;
    while ((size = read(live->fd, chunk, sizeof chunk)) > 0)
        g_byte_array_append(pending, chunk, (guint)size);
    size_t offset = 0;
    for (kw_record_header header; offset + sizeof header <= pending->len;
         offset += sizeof header + header.bytes) {
        memcpy(&header, pending->data + offset, sizeof header);
        if (offset + sizeof header + header.bytes > pending->len)
            break;
        handle_record(live, header, (const char *)pending->data + offset + sizeof header);
    }
    if (offset)
        g_byte_array_remove_range(pending, 0, (guint)offset);
    return size < 0;
}

bool kw_live_energy_start(kw_live_energy *live, bool reads_meter, const char *counter_source,
                          kw_model_resolver *resolver, kw_error *err)
{
    *live = (kw_live_energy){.gpus = g_ptr_array_new_with_free_func(free_gpu),
                             .fd = -1,
                             .resolver = resolver,
                             .pending = g_byte_array_new()};
    int pipe_fds[2];
    if (pipe2(pipe_fds, O_CLOEXEC) != 0)
        return kw_fail(err, "cannot create a pipe: %s", g_strerror(errno));
    live->fd = pipe_fds[0];
    fcntl(pipe_fds[0], F_SETPIPE_SZ, PIPE_BYTES);
    fcntl(pipe_fds[0], F_SETFL, O_NONBLOCK);
    const char *arguments[] = {"clocks",
                               "sharing",
                               reads_meter && !kw_draws_power(counter_source) ? "meter" : "",
                               counter_source ? counter_source : KW_SOURCE_GPM,
                               counter_source ? nullptr : KW_SOURCE_UTILISATION,
                               nullptr};
    const bool is_started = kw_sampler_launch(&live->sampler, KW_LIVE, arguments, pipe_fds[1], err);
    close(pipe_fds[1]);
    if (!is_started)
        return false;
    if (counter_source && !kw_sampler_find_status(&live->sampler, "counters", true))
        return kw_fail(err, "no counters: %s",
                       kw_sampler_find_status(&live->sampler, "counters", false)->text);
    live->span = (kw_span){kw_get_time_ns(), INT64_MAX};
    kw_live_energy_read(live);
    for (guint i = 0; i < live->gpus->len; i++) {
        kw_monitored_gpu *gpu = live->gpus->pdata[i];
        gpu->energy_from = gpu->has_meter ? "measured" : gpu->model ? "predicted" : nullptr;
        gpu->scope = gpu->has_meter ? "board" : gpu->model ? gpu->model->scope : nullptr;
        if (!gpu->energy_from && !gpu->counter_source)
            kw_log_message("%s has no energy: %s", gpu->uuid,
                           kw_sampler_find_status(&live->sampler, "counters", false)->text);
    }
    return true;
}

void kw_live_energy_end_interval(kw_live_energy *live)
{
    for (guint i = 0; i < live->gpus->len; i++) {
        kw_monitored_gpu *gpu = live->gpus->pdata[i];
        const kw_interval_energy interval = gpu->has_meter ? gpu->measured : gpu->predicted;
        gpu->power_w = interval.energy_j / interval.time_s;
        gpu->predicted_w = gpu->predicted.energy_j / gpu->predicted.time_s;
        if (interval.time_s > 0)
            gpu->energy_j = interval.energy_j + (gpu->covered_s > 0 ? gpu->energy_j : 0);
        gpu->covered_s += interval.time_s;
        gpu->measured = gpu->predicted = (kw_interval_energy){};
    }
}

double kw_live_energy_get_time_s(const kw_live_energy *live)
{
    return kw_ns_to_s(MIN(kw_get_time_ns(), live->span.end_ns) - live->span.start_ns);
}

void kw_live_energy_stop(kw_live_energy *live)
{
    kw_live_energy_read(live);
    live->span.end_ns = kw_get_time_ns();
    kw_sampler_stop(&live->sampler);
    kw_live_energy_read(live);
}

void kw_live_energy_clear(kw_live_energy *live)
{
    if (!live->gpus)
        return;
    if (live->fd >= 0)
        close(live->fd);
    kw_sampler_stop(&live->sampler);
    g_ptr_array_unref(live->gpus);
    g_byte_array_unref(live->pending);
}
