#include "app/compare/energy_source.h"

#include "app/compare/range_cases.h"
#include "app/host_power.h"
#include "common/log.h"
#include "profiler/meters/meter.h"

#include <math.h>

typedef struct {
    kw_comparison *comparison;
    double host_power_w;
    bool prefers_predicted; /* some case has only a prediction, so all cases prefer that source */
    bool has_busy_gpu, has_idle_gpu;
    size_t mismatched_count, unpredicted_count;
    kw_error prediction_error;
} compare_context;

static bool has_source(const kw_result *result, const char *source)
{
    return result->energy_from && g_str_has_prefix(result->energy_from, source);
}

static bool has_energy(const kw_result *result)
{
    return result->energy_j > 0;
}

static bool is_idle_run(const kw_result *result)
{
    return result->is_idle && !result->benchmark;
}

/* Takes result->energy_j from the run's last attachment whose scope covers the host, if any. */
static void read_host_meter_energy(kw_comparison *comparison, kw_db *db, kw_result *result)
{
    enum { SCOPE, ENERGY };
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT scope, energy_j FROM attachment WHERE run = ? AND energy_j NOT NULL ORDER BY id",
        KW_VALUES(KW_INT(result->run)));
    while (kw_db_step(db, row)) {
        if (!kw_scope_includes_host(kw_get_column_text(row, SCOPE)))
            continue;
        result->scope =
            g_string_chunk_insert_const(comparison->strings, kw_get_column_text(row, SCOPE));
        result->energy_j = kw_get_column_real(row, ENERGY);
        result->tick_j = NAN;
    }
}

static void scan_energy_sources(compare_context *context, kw_case *job_case)
{
    bool is_metered = false;
    for (guint i = 0; i < job_case->results->len; i++) {
        kw_result *result = &g_array_index(job_case->results, kw_result, i);
        if (is_idle_run(result))
            read_host_meter_energy(context->comparison, job_case->side->db, result);
        is_metered |= has_energy(result);
        context->has_idle_gpu |= is_idle_run(result) && !kw_scope_includes_host(result->scope);
        context->has_busy_gpu |= !result->is_idle && !result->is_host_run;
    }
    context->prefers_predicted |= job_case->counted_runs->len && !is_metered;
}

static void add_totals(kw_comparison *comparison, kw_predicted_energy *sum, const GArray *totals,
                       double weight)
{
    for (guint t = 0; t < totals->len; t++)
        kw_add_predicted_energy(comparison->models, sum, &g_array_index(totals, kw_prediction, t),
                                weight);
}

static bool predict_energy(kw_comparison *comparison, kw_case *job_case, kw_result *result,
                           kw_error *err)
{
    if (result->range)
        return kw_predict_range_result(comparison, job_case, result, err);
    g_auto(kw_prediction_set) predicted = {};
    comparison->resolver.db = job_case->side->db;
    if (!kw_predict_run(&comparison->resolver, result->run,
                        (kw_predict_options){.setting.as_run = true}, &predicted, err))
        return false;
    kw_predicted_energy total = {};
    add_totals(comparison, &total, predicted.totals, 1);
    if (!(total.estimate.energy_j > 0))
        return kw_fail(err, "a kernel of run %lld has no counter sample", (long long)result->run);
    const kw_modelled_gpu *gpu = predicted.inputs->gpus->pdata[0];
    result->energy_j = total.estimate.energy_j;
    result->energy_from = "predicted";
    result->scope = g_string_chunk_insert_const(comparison->strings, gpu->model.scope);
    add_totals(comparison, &job_case->prediction, predicted.totals,
               1.0 / job_case->counted_runs->len);
    return true;
}

static void apply_host_power(const compare_context *context, kw_result *result)
{
    /* An idle board's energy omits the work done on the host, so the run would rank too well. */
    if (is_idle_run(result) && !kw_scope_includes_host(result->scope) &&
        (context->has_busy_gpu || result->scenario))
        result->energy_j = NAN;
    const kw_cost cost = kw_add_host_energy(
        (kw_cost){.time_s = result->time_s,
                  .time_error_s = result->time_error_s,
                  .energy_j = result->energy_j,
                  .energy_error_j = result->energy_error_j,
                  .energy_source = result->energy_from,
                  .scope = result->scope},
        result->is_host_run || result->is_idle ? KW_WORK_HOST_ONLY : KW_WORK_USES_GPU,
        isnan(context->host_power_w) ? result->host_power_w : context->host_power_w);
    result->energy_j = cost.energy_j;
    result->energy_error_j = cost.energy_error_j;
    result->energy_from = cost.energy_source;
    result->scope = cost.scope;
}

static int get_source_priority(const compare_context *context, const kw_result *result)
{
    if (!has_energy(result))
        return 0;
    if (has_source(result, "predicted"))
        return context->prefers_predicted ? 4 : 2;
    return has_source(result, "stated") ? 1 : 3;
}

/* Retains the repeats with the highest-priority source and its scope. Repeats with no energy are
 * retained too, for their time. */
static void filter_by_source(compare_context *context, kw_case *job_case)
{
    kw_result *results = (kw_result *)(void *)job_case->results->data,
              *best = &job_case->representative;
    *best = results[0];
    for (guint i = 1; i < job_case->results->len; i++)
        if (get_source_priority(context, &results[i]) > get_source_priority(context, best))
            *best = results[i];
    if (!has_energy(best))
        best->energy_from = best->scope = nullptr;
    guint retained_count = 0;
    for (guint i = 0; i < job_case->results->len; i++) {
        kw_result result = results[i];
        result.energy_j = has_energy(&result) ? result.energy_j : NAN;
        if (!has_energy(&result) || (g_strcmp0(result.energy_from, best->energy_from) == 0 &&
                                     g_strcmp0(result.scope, best->scope) == 0))
            results[retained_count++] = result;
        else
            context->mismatched_count += !result.is_counted && !best->is_counted;
    }
    g_array_set_size(job_case->results, retained_count);
}

static void average_repeats(kw_case *job_case)
{
    enum { TIME, ENERGY, EDP, THROUGHPUT, GFLOPS, GFLOPS_PER_W, METRIC_COUNT };
    kw_quantity *means[METRIC_COUNT] = {&job_case->time,   &job_case->energy,
                                        &job_case->edp,    &job_case->throughput,
                                        &job_case->gflops, &job_case->gflops_per_w};
    const kw_result *first = &job_case->representative;
    const guint count = job_case->results->len;
    g_autofree double *values = g_new(double, (size_t)METRIC_COUNT *count);
    for (guint i = 0; i < count; i++) {
        const kw_result *result = &g_array_index(job_case->results, kw_result, i);
        /* Scale to the representative's work, since HPCG for example runs for a fixed time. */
        const double work_ratio = kw_compute_result_work(first) / kw_compute_result_work(result),
                     scale = isnan(work_ratio) ? 1 : work_ratio, time_s = scale * result->time_s,
                     energy_j = scale * result->energy_j;
        const double metrics[METRIC_COUNT] = {time_s,
                                              energy_j,
                                              energy_j * time_s,
                                              result->throughput,
                                              result->gflops,
                                              result->gflops * time_s / energy_j};
        for (size_t m = 0; m < METRIC_COUNT; m++)
            values[m * count + i] = metrics[m] > 0 ? metrics[m] : NAN;
    }
    /* A single benchmark result reports its own errors, which are correlated and so add up. */
    const bool is_predicted = has_source(first, "predicted");
    const double time_error = first->time_error_s / first->time_s,
                 energy_error = is_predicted ? 0 : first->energy_error_j / first->energy_j;
    const double errors[METRIC_COUNT] = {time_error, energy_error, time_error + energy_error,
                                         time_error, time_error,   energy_error};
    for (size_t m = 0; m < METRIC_COUNT; m++) {
        *means[m] = kw_compute_mean(values + m * count, count);
        if (count == 1 && first->benchmark) {
            means[m]->error = errors[m];
            means[m]->degrees_of_freedom = first->repeats > 1 ? first->repeats - 1 : INFINITY;
        }
    }
    if (!is_predicted)
        job_case->prediction = (kw_predicted_energy){};
    else if (first->benchmark) /* the model's error, which repeats do not reduce */
        job_case->prediction.half_width_j = KW_NORMAL_QUANTILE * first->energy_error_j;
}

static void compute_statistics(compare_context *context, kw_case *job_case)
{
    for (guint i = 0; i < job_case->results->len; i++) {
        kw_result *result = &g_array_index(job_case->results, kw_result, i);
        kw_error error;
        const bool needs_prediction =
            result->is_counted && (context->prefers_predicted || !has_energy(result));
        if (needs_prediction && !predict_energy(context->comparison, job_case, result, &error)) {
            context->unpredicted_count++;
            context->prediction_error = error;
        }
        apply_host_power(context, result);
    }
    filter_by_source(context, job_case);
    average_repeats(job_case);
}

static void visit_cases(compare_context *context, void (*visit)(compare_context *, kw_case *))
{
    for (guint s = 0; s < context->comparison->sides->len; s++) {
        const GPtrArray *cases = kw_get_side(context->comparison, s)->cases;
        for (guint c = 0; c < cases->len; c++)
            visit(context, cases->pdata[c]);
    }
}

bool kw_compute_case_statistics(kw_comparison *comparison, double host_power_w, kw_error *err)
{
    compare_context context = {.comparison = comparison, .host_power_w = host_power_w};
    visit_cases(&context, scan_energy_sources);
    visit_cases(&context, compute_statistics);
    if (context.unpredicted_count)
        kw_log_message("a counted run has no energy: %s", context.prediction_error.message);
    if (context.mismatched_count)
        kw_log_message(
            "skipping %zu repeats whose energy has another source or scope than the rest",
            context.mismatched_count);
    if (context.has_idle_gpu)
        kw_log_message("some runs did no work on a GPU, so the board energy does not measure them; "
                       "pass --host-power to state the host's power");
    for (guint s = 0; s < comparison->sides->len; s++)
        if (!kw_db_check(kw_get_side(comparison, s)->db, err))
            return false;
    return true;
}
