#include "app/compare/gate.h"

#include "common/log.h"

#include <math.h>

#define ADD_CAUSE(result, ...) g_ptr_array_add((result)->causes, g_strdup_printf(__VA_ARGS__))

char *kw_format_job_name(const kw_case *job_case)
{
    g_autofree char *benchmark = kw_format_benchmark(job_case);
    const kw_result *result = &job_case->representative;
    if (result->range)
        return g_strdup_printf("the range %s of %s (per %s)", result->range, result->name,
                               result->work_unit);
    return benchmark ? g_strjoin(", ", benchmark, result->parameters, nullptr)
                     : g_strdup(result->name);
}

/* Returns the mean energy of one reading of the run's external meters, or NAN if it has none. */
static double query_external_tick_j(kw_db *db, const kw_result *result)
{
    double tick_j = NAN;
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT sum((SELECT avg(power_w * time_ns) / 1e9 FROM log_power WHERE source = s.id)) "
        "FROM log_source s WHERE s.id IN ("
        "  SELECT id FROM log_source WHERE run = ?1 AND scope = ?2 AND is_chosen UNION"
        "  SELECT source FROM attached_source JOIN attachment a ON a.id = attachment"
        "  WHERE a.run = ?1 AND a.scope = ?2)",
        KW_VALUES(KW_INT(result->run), KW_TEXT(result->scope)));
    while (kw_db_step(db, row))
        tick_j = kw_get_column_real(row, 0);
    return tick_j;
}

/* Returns the relative standard error whose interval is one tick of the meter. Returns 0 for a
 * prediction, or if no readings are stored. */
static double compute_tick_error(const kw_case *job_case)
{
    const kw_result *result = &job_case->representative;
    const double tick_j =
        result->range ? result->tick_j
                      : fmax(result->tick_j, query_external_tick_j(job_case->side->db, result));
    return tick_j > 0 && g_strcmp0(result->energy_from, "predicted") != 0
               ? tick_j / job_case->energy.value / KW_NORMAL_QUANTILE
               : 0;
}

/* A single run has its meter's tick as its error. It is also assumed to have the variance of the
 * other side's repeats, if there are any. */
static kw_quantity compute_energy_ratio(const kw_pair *pair)
{
    kw_case candidate = *pair->candidate, baseline = *pair->baseline;
    kw_case *single = isnan(candidate.energy.error) ? &candidate : &baseline,
            *other = single == &candidate ? &baseline : &candidate;
    if (isnan(other->energy.error)) {
        single->energy.error = compute_tick_error(single);
        other->energy.error = compute_tick_error(other);
    } else if (isnan(single->energy.error)) {
        single->energy.error = compute_tick_error(single);
        other->energy.error *= sqrt(other->results->len + 1.0);
    }
    kw_pair imputed = *pair;
    imputed.candidate = &candidate;
    imputed.baseline = &baseline;
    return kw_compute_ratios(&imputed).energy;
}

static bool has_both_energies(const kw_pair *pair)
{
    return pair->baseline && pair->baseline != pair->candidate &&
           !isnan(pair->candidate->energy.value / pair->baseline->energy.value);
}

/* Adds a cause for each defect of `job_case`. Returns false if one affects its statistics. */
static bool validate_case(const kw_case *job_case, const char *job, kw_gate_result *result)
{
    const char *side = job_case->side->operand;
    int64_t partial_run = 0;
    for (guint i = 0; i < job_case->results->len; i++)
        if (g_array_index(job_case->results, kw_result, i).is_partial)
            partial_run = g_array_index(job_case->results, kw_result, i).run;
    if (partial_run)
        ADD_CAUSE(result, "run %lld of %s is partial; delete it and record %s again",
                  (long long)partial_run, side, job);
    if (job_case->shared_run)
        ADD_CAUSE(
            result,
            "run %lld of %s shared its GPU with another process; delete it and record %s again",
            (long long)job_case->shared_run, side, job);
    if (isnan(job_case->energy.value))
        ADD_CAUSE(result, "%s has no energy in %s, but has one on the other side", job, side);
    return !partial_run && !job_case->representative.is_shared && !isnan(job_case->energy.value);
}

static void evaluate_pair(const kw_pair *pair, double limit_percent, size_t job_count,
                          kw_gate_result *result)
{
    g_autofree char *job = kw_format_job_name(pair->candidate);
    const bool is_baseline_valid = validate_case(pair->baseline, job, result);
    if (!validate_case(pair->candidate, job, result) || !is_baseline_valid)
        return;
    /* One job suffices for a regression, so the lower bound has Bonferroni's correction. A pass
     * needs every job, so the upper bound needs no correction. */
    const kw_quantity ratio = compute_energy_ratio(pair);
    const double low = kw_compute_confidence_interval(ratio,
                                                      1 - (1 - KW_CONFIDENCE) / (double)job_count)
                           .low,
                 high = kw_compute_confidence_interval(ratio, KW_CONFIDENCE).high,
                 max_ratio = 1 + limit_percent / 100;
    if (low > max_ratio)
        g_array_append_vals(result->regressions, (&(kw_regression){pair, ratio.value}), 1);
    else if (!(high <= max_ratio))
        ADD_CAUSE(
            result,
            "the energy of %s changed by %+.1f%%, and its interval of %+.1f%% to %+.1f%% spans "
            "the limit of %g%%; record more repeats or longer runs",
            job, 100 * (ratio.value - 1), 100 * (low - 1), 100 * (high - 1), limit_percent);
}

bool kw_evaluate_gate(const kw_comparison *comparison, const GArray *pairs, double limit_percent,
                      kw_gate_result *result, kw_error *err)
{
    *result = (kw_gate_result){g_array_new(FALSE, FALSE, sizeof(kw_regression)),
                               g_ptr_array_new_with_free_func(g_free)};
    const kw_pair *first = (const kw_pair *)(void *)pairs->data, *end = first + pairs->len;
    size_t job_count = 0, skipped_count = 0;
    bool has_single_runs = false;
    for (const kw_pair *pair = first; pair < end; pair++) {
        if (kw_has_mixed_scopes(pair))
            return kw_fail(err, "the gate cannot compare energies of different scopes; measure "
                                "both sides with the same kind of meter");
        job_count += has_both_energies(pair);
        has_single_runs |= has_both_energies(pair) && isnan(pair->candidate->energy.error) &&
                           isnan(pair->baseline->energy.error);
    }
    for (const kw_pair *pair = first; pair < end; pair++) {
        if (pair->baseline == pair->candidate)
            continue;
        if (pair->baseline &&
            (pair->baseline->energy.value > 0 || pair->candidate->energy.value > 0))
            evaluate_pair(pair, limit_percent, job_count, result);
        else
            skipped_count++;
    }
    if (!job_count)
        ADD_CAUSE(result, "no job has an energy on both sides; record with a meter, or with "
                          "counters and a model, or pass --host-power");
    else if (skipped_count)
        kw_log_message(
            "the gate skips %zu cases that have no baseline, or no energy on either side",
            skipped_count);
    if (has_single_runs)
        kw_log_message(
            "with one run on each side, the noise between runs is not known, so only the "
            "meter's or the model's error is used; runs with the same name are repeats");
    for (guint s = 0; s < comparison->sides->len; s++) {
        const kw_side *side = kw_get_side(comparison, s);
        if (side->skipped.failed_count)
            ADD_CAUSE(result,
                      "%s has %zu partial and %zu other failed results; delete those runs and "
                      "record them again",
                      side->operand, side->skipped.partial_count,
                      side->skipped.failed_count - side->skipped.partial_count);
        if (!kw_db_check(side->db, err))
            return false;
    }
    return true;
}

void kw_gate_result_clear(kw_gate_result *result)
{
    g_clear_pointer(&result->regressions, g_array_unref);
    g_clear_pointer(&result->causes, g_ptr_array_unref);
}
