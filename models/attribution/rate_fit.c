#include "models/attribution/rate_fit.h"

#include "common/base.h"
#include "models/numeric/sparse_solve.h"

#include <glib.h>
#include <gsl/gsl_randist.h>
#include <gsl/gsl_statistics_double.h>
#include <math.h>

constexpr int W = KW_BLOCK_WIDTH;

constexpr double INITIAL_NOISE = 0.01;
constexpr double MIN_NOISE = 0.003;
/* The budget of multiplications by a matrix entry for one solve. A solve that stops early stays
 * nearer to the split by time, with a higher uncertainty. */
constexpr double MAX_MULTIPLICATIONS = 1e8;

/* The regression is scaled: overlaps are fractions of their slot, and each counter's rate is
 * divided by its root mean square while kernels run. A class's prior is the split by time with a
 * standard deviation of 1, so the ridge is noise squared. */
typedef struct {
    const kw_overlap *overlap;
    const kw_sampled_rows *rows;
    const kw_slot *slots;
    size_t slot_count, counter_count, block_count;
    double *scales;           /* for each counter */
    double *weights;          /* for each slot */
    double *prior, *x;        /* by block, then class, then counter within the block */
    double rms_busy_fraction; /* over the slots that have a launch */
    double noise;
} rate_fit;

#define EACH_ENTRY(entry, rows, slot)                                                              \
    for (const kw_overlap_entry *entry = (rows)->entries + (rows)->starts[slot];                   \
         entry < (rows)->entries + (rows)->starts[(slot) + 1]; entry++)

static double get_slot_duration_s(const kw_slot *slot)
{
    return kw_ns_to_s(slot->end_ns - slot->start_ns);
}

static bool has_launch(const rate_fit *fit, size_t slot)
{
    return fit->rows->entries[fit->rows->starts[slot]].class_id > fit->overlap->untraced_class;
}

static double compute_busy_fraction(const rate_fit *fit, size_t slot)
{
    const kw_overlap_entry *last = &fit->rows->entries[fit->rows->starts[slot + 1] - 1];
    return last->class_id > fit->overlap->untraced_class
               ? 1
               : fmax(0, 1 - last->time_s / get_slot_duration_s(&fit->slots[slot]));
}

static double *get_cell(const rate_fit *fit, double *matrix, size_t class_id, size_t counter)
{
    return &matrix[(counter / W * fit->overlap->class_count + class_id) * W + counter % W];
}

static double compute_scaled_rate(const rate_fit *fit, size_t slot, size_t counter)
{
    return fit->slots[slot].counts[counter] / get_slot_duration_s(&fit->slots[slot]) /
           fit->scales[counter];
}

static void choose_scales(rate_fit *fit)
{
    double busy_slots = 0, busy_squares = 0;
    for (size_t s = 0; s < fit->slot_count; s++) {
        if (!has_launch(fit, s))
            continue;
        busy_slots++;
        busy_squares += pow(compute_busy_fraction(fit, s), 2);
        for (size_t c = 0; c < fit->counter_count; c++)
            fit->scales[c] += pow(fit->slots[s].counts[c] / get_slot_duration_s(&fit->slots[s]), 2);
    }
    for (size_t c = 0; c < fit->counter_count; c++)
        fit->scales[c] =
            fit->scales[c] * busy_squares > 0 ? sqrt(fit->scales[c] / busy_squares) : 1;
    fit->rms_busy_fraction = busy_squares > 0 ? sqrt(busy_squares / busy_slots) : 1;
    fit->noise = INITIAL_NOISE * fit->rms_busy_fraction;
}

/* Adds `values` times each class's weighted fraction of the slot to the class's row of `matrix`. */
static void accumulate_slot(const rate_fit *fit, size_t slot, const double *values,
                            size_t block_count, double *matrix)
{
    const double factor = fit->weights[slot] / get_slot_duration_s(&fit->slots[slot]);
    EACH_ENTRY (entry, fit->rows, slot)
        for (size_t block = 0; block < block_count; block++) {
            double *row = get_cell(fit, matrix, entry->class_id, block * W);
            for (size_t j = 0; j < W; j++)
                row[j] += factor * entry->work_s * values[block * W + j];
        }
}

/* Adds A'y to `matrix`. */
static void add_sampled_rates(const rate_fit *fit, double *matrix)
{
    g_autofree double *rates = g_new0(double, fit->block_count *W);
    for (size_t s = 0; s < fit->slot_count; s++) {
        for (size_t c = 0; c < fit->counter_count; c++)
            rates[c] = compute_scaled_rate(fit, s, c);
        accumulate_slot(fit, s, rates, fit->block_count, matrix);
    }
}

/* Sets the prior, in which a slot's counts go to its launches alone. */
static void set_time_split_prior(rate_fit *fit)
{
    g_autofree double *busy = g_new0(double, fit->overlap->class_count);
    for (size_t s = 0; s < fit->slot_count; s++) {
        EACH_ENTRY (entry, fit->rows, s) {
            const double fraction =
                fit->weights[s] * entry->work_s / get_slot_duration_s(&fit->slots[s]);
            busy[entry->class_id] += fraction * compute_busy_fraction(fit, s);
        }
    }
    add_sampled_rates(fit, fit->prior);
    for (size_t k = 0; k < fit->overlap->class_count; k++)
        for (size_t c = 0; c < fit->counter_count; c++)
            *get_cell(fit, fit->prior, k, c) *=
                k > fit->overlap->untraced_class && busy[k] > 0 ? 1 / busy[k] : 0;
}

/* A'A, a row at a time, from the slots in which each class appears. */
static kw_sparse_gram build_gram(const rate_fit *fit)
{
    const size_t n = fit->overlap->class_count, entry_count = fit->rows->starts[fit->slot_count];
    g_autofree size_t *ends = g_new0(size_t, n + 1);
    for (size_t e = 0; e < entry_count; e++)
        ends[fit->rows->entries[e].class_id + 1]++;
    for (size_t k = 1; k <= n; k++)
        ends[k] += ends[k - 1];
    struct occurrence {
        uint32_t slot;
        float factor;
    } *by_class = g_new0(struct occurrence, entry_count);
    for (size_t s = 0; s < fit->slot_count; s++)
        EACH_ENTRY (entry, fit->rows, s)
            by_class[ends[entry->class_id]++] = (struct occurrence){
                (uint32_t)s, (float)(fit->weights[s] * entry->work_s /
                                     pow(get_slot_duration_s(&fit->slots[s]), 2))};

    GArray *columns = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
           *values = g_array_new(FALSE, FALSE, sizeof(double));
    size_t *row_starts = g_new0(size_t, n + 1);
    g_autofree double *row = g_new0(double, n);
    for (size_t k = 0, a = 0; k < n; k++) {
        /* A pseudo-sample of an idle GPU with zero counts. Without it, idle gaps that always
         * accompany the same kernels would get some of their counts. */
        if (k < fit->overlap->untraced_class) {
            g_array_append_vals(columns, &(uint32_t){(uint32_t)k}, 1);
            row[k] = 1;
        }
        for (; a < ends[k]; a++) {
            if (by_class[a].factor == 0)
                continue;
            EACH_ENTRY (entry, fit->rows, by_class[a].slot) {
                if (row[entry->class_id] == 0)
                    g_array_append_val(columns, entry->class_id);
                row[entry->class_id] += (double)by_class[a].factor * entry->work_s;
            }
        }
        for (size_t e = row_starts[k]; e < columns->len; e++) {
            double *sum = &row[g_array_index(columns, uint32_t, e)];
            g_array_append_vals(values, sum, 1);
            *sum = 0;
        }
        row_starts[k + 1] = columns->len;
    }
    g_free(by_class);
    return (kw_sparse_gram){.size = n,
                            .row_starts = row_starts,
                            .columns = (uint32_t *)(void *)g_array_free(columns, FALSE),
                            .values = (double *)(void *)g_array_free(values, FALSE)};
}

static size_t compute_max_steps(const kw_sparse_gram *gram)
{
    return (size_t)CLAMP(
        MAX_MULTIPLICATIONS / (double)(gram->row_starts[gram->size] + 4 * gram->size), 100, 4000);
}

static void fit_rates(rate_fit *fit, const kw_sparse_gram *gram)
{
    const size_t block_size = gram->size * W;
    const double ridge = fit->noise * fit->noise;
    g_autofree double *b = g_new(double, fit->block_count *block_size);
    for (size_t i = 0; i < fit->block_count * block_size; i++)
        b[i] = ridge * fit->prior[i];
    add_sampled_rates(fit, b);
    for (size_t offset = 0; offset < fit->block_count * block_size; offset += block_size)
        kw_solve_sparse_ridge(gram, ridge, b + offset, 0, 1e-5, compute_max_steps(gram),
                              fit->x + offset);
}

/* Estimates the noise from the residuals, and lowers the weight of slots far beyond it. */
static void update_weights(rate_fit *fit)
{
    g_autofree double *misfit = g_new0(double, fit->slot_count),
                      *busy = g_new(double, fit->slot_count);
    g_autofree double *residuals = g_new0(double, fit->block_count *W);
    size_t busy_count = 0;
    for (size_t s = 0; s < fit->slot_count; s++) {
        for (size_t c = 0; c < fit->counter_count; c++)
            residuals[c] = compute_scaled_rate(fit, s, c);
        EACH_ENTRY (entry, fit->rows, s) {
            const double fraction = entry->work_s / get_slot_duration_s(&fit->slots[s]);
            for (size_t block = 0; block < fit->block_count; block++) {
                const double *row = get_cell(fit, fit->x, entry->class_id, block * W);
                for (size_t j = 0; j < W; j++)
                    residuals[block * W + j] -= fraction * row[j];
            }
        }
        /* The median, since a few counters (PCIe, rare pipes) are mostly noise. */
        for (size_t c = 0; c < fit->counter_count; c++)
            residuals[c] = fabs(residuals[c]);
        misfit[s] = 1.5 * gsl_stats_median(residuals, 1, fit->counter_count);
        if (has_launch(fit, s))
            busy[busy_count++] = misfit[s];
    }
    fit->noise = fmax(MIN_NOISE * fit->rms_busy_fraction, gsl_stats_median(busy, 1, busy_count));
    for (size_t s = 0; s < fit->slot_count; s++)
        fit->weights[s] = 1 / (1 + pow(misfit[s] / (2 * fit->noise), 2));
}

/* Solves for synthetic counters of pure noise, from random priors of +-1. The variance that remains
 * in a class is the uncertainty that the samples also leave in its real rates. */
static void estimate_uncertainty(const rate_fit *fit, const kw_sparse_gram *gram,
                                 double *uncertainty)
{
    const kw_phase_class *classes = fit->overlap->classes;
    gsl_rng *rng = gsl_rng_alloc(gsl_rng_taus2);
    g_autofree double *x = g_new(double, gram->size *W), *b = g_new(double, gram->size *W);
    for (size_t i = 0; i < gram->size * W; i++) {
        const size_t first = (size_t)classes[i / W].first_phase * W + i % W;
        x[i] = first < i ? x[first] : gsl_rng_uniform(rng) < 0.5 ? -1 : 1;
        b[i] = fit->noise * fit->noise * x[i];
    }
    for (size_t s = 0; s < fit->slot_count; s++) {
        double noise[W];
        for (size_t j = 0; j < W; j++)
            noise[j] = gsl_ran_gaussian_ziggurat(rng, fit->noise / sqrt(fit->weights[s]));
        accumulate_slot(fit, s, noise, 1, b);
    }
    gsl_rng_free(rng);
    kw_solve_sparse_ridge(gram, fit->noise * fit->noise, b, -INFINITY, 1e-5,
                          compute_max_steps(gram), x);
    /* Only a launch's total matters, not its distribution over the phases. */
    for (size_t first = 0, end; first < gram->size; first = end) {
        double sums[W] = {};
        for (end = first; end < gram->size && classes[end].first_phase == first; end++)
            for (size_t j = 0; j < W; j++)
                sums[j] += classes[end].fraction * x[end * W + j];
        for (size_t k = first; k < end; k++)
            uncertainty[k] = fmin(1, sqrt(gsl_stats_variance_with_fixed_mean(sums, 1, W, 0)));
    }
}

/* Fits, lowers the weights of outlying samples, and fits again. `uncertainty` may be NULL. */
static void fit_with_reweighting(rate_fit *fit, double *uncertainty)
{
    for (int round = 0; round < 2; round++) {
        const kw_sparse_gram gram = build_gram(fit);
        fit_rates(fit, &gram);
        if (round && uncertainty)
            estimate_uncertainty(fit, &gram, uncertainty);
        else
            update_weights(fit);
        g_free(gram.row_starts);
        g_free(gram.columns);
        g_free(gram.values);
    }
}

/* Returns a copy of `rows` in which each cluster's phases are merged into its first class. */
static kw_sampled_rows join_phases(const kw_phase_class *classes, const kw_sampled_rows *rows)
{
    kw_sampled_rows merged_rows = {.count = rows->count,
                                   .slots = rows->slots,
                                   .starts = g_new0(size_t, rows->count + 1),
                                   .entries = g_new(kw_overlap_entry, rows->starts[rows->count])};
    for (size_t s = 0, end = 0; s < rows->count; s++) {
        EACH_ENTRY (phase, rows, s) {
            kw_overlap_entry entry = {.class_id = classes[phase->class_id].first_phase,
                                      .time_s = phase->time_s,
                                      .work_s = phase->work_s};
            if (end > merged_rows.starts[s] &&
                merged_rows.entries[end - 1].class_id == entry.class_id) {
                entry.time_s += merged_rows.entries[--end].time_s;
                entry.work_s += merged_rows.entries[end].work_s;
            }
            merged_rows.entries[end++] = entry;
        }
        merged_rows.starts[s + 1] = end;
    }
    return merged_rows;
}

/* Fits one rate per cluster and makes it the prior of all its phases. They keep it where the
 * samples cannot separate them, as when two kernels overlap. */
static void fit_unphased_launches(rate_fit *fit)
{
    const kw_phase_class *classes = fit->overlap->classes;
    const size_t bytes = fit->block_count * fit->overlap->class_count * W * sizeof(double);
    const kw_sampled_rows *phased = fit->rows, merged_rows = join_phases(classes, phased);
    fit->rows = &merged_rows;
    set_time_split_prior(fit);
    memcpy(fit->x, fit->prior, bytes);
    fit_with_reweighting(fit, nullptr);
    fit->rows = phased;
    g_free(merged_rows.starts);
    g_free(merged_rows.entries);
    for (size_t k = 0; k < fit->overlap->class_count; k++)
        for (size_t c = 0; c < fit->counter_count; c++)
            *get_cell(fit, fit->prior, k, c) = *get_cell(fit, fit->x, classes[k].first_phase, c);
    memcpy(fit->x, fit->prior, bytes);
}

kw_attribution kw_fit_rates(const kw_overlap *overlap, const kw_sampled_rows *rows,
                            size_t counter_count)
{
    const size_t n = overlap->class_count, block_count = (counter_count + W - 1) / W;
    g_autofree double *scales = g_new0(double, counter_count),
                      *weights = g_new(double, rows->count);
    g_autofree double *prior = g_new0(double, block_count * n * W),
                      *x = g_new(double, block_count * n * W);
    rate_fit fit = {.overlap = overlap,
                    .rows = rows,
                    .slots = rows->slots,
                    .slot_count = rows->count,
                    .counter_count = counter_count,
                    .block_count = block_count,
                    .scales = scales,
                    .weights = weights,
                    .prior = prior,
                    .x = x};
    for (size_t s = 0; s < rows->count; s++)
        weights[s] = 1;
    choose_scales(&fit);
    fit_unphased_launches(&fit);
    kw_attribution attribution = {.counter_count = counter_count,
                                  .rates = g_new(double, n *counter_count),
                                  .uncertainty = g_new(double, n)};
    fit_with_reweighting(&fit, attribution.uncertainty);

    g_autofree bool *is_sampled = g_new0(bool, n);
    for (size_t e = 0; e < rows->starts[rows->count]; e++)
        is_sampled[overlap->classes[rows->entries[e].class_id].first_phase] = true;
    for (size_t k = 0; k < n; k++) {
        for (size_t c = 0; c < counter_count; c++)
            attribution.rates[k * counter_count + c] = *get_cell(&fit, x, k, c) * scales[c];
        if (!is_sampled[overlap->classes[k].first_phase])
            attribution.uncertainty[k] = NAN;
    }
    return attribution;
}
