#include "prediction/counted_periods.h"

#include <math.h>

constexpr int64_t MAX_PERIOD_COUNT = 100000; /* bounds the memory for a damaged database */

void kw_counted_run_clear(kw_counted_run *run)
{
    g_free(run->estimates);
    g_clear_pointer(&run->shares, g_array_unref);
    g_clear_pointer(&run->periods, g_array_unref);
}

/* Returns the number of periods. The parts are in the order of whole->model_inputs. */
static guint read_shares(kw_db *db, kw_counted_run *run)
{
    enum { PART_ID, PERIOD, TIME, PERIOD_S };
    guint part_count = 0, period_count = 0;
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT p.id, x.position, x.time_s, c.period_s FROM card c JOIN activity a ON "
                    "a.card = c.id "
                    "JOIN part p ON p.activity = a.id LEFT JOIN part_period x ON x.part = p.id "
                    "WHERE c.id = ? AND c.period_s > 0 ORDER BY a.id, p.id",
                    KW_VALUES(KW_INT(run->whole->gpu_id)));
    for (int64_t previous_id = 0; kw_db_step(db, row);
         previous_id = sqlite3_column_int64(row, PART_ID)) {
        part_count += !part_count || sqlite3_column_int64(row, PART_ID) != previous_id;
        const int64_t period = sqlite3_column_int64(row, PERIOD);
        const double time_s = sqlite3_column_double(row, TIME);
        if (time_s <= 0 || period < 0 || period >= MAX_PERIOD_COUNT ||
            part_count > run->whole->model_inputs->len)
            continue;
        const kw_part_period share = {.part_index = part_count - 1,
                                      .period = (guint)period,
                                      .fraction =
                                          time_s / kw_get_part(run->whole, part_count - 1)->time_s};
        g_array_append_val(run->shares, share);
        period_count = MAX(period_count, share.period + 1);
        run->period_s = sqlite3_column_double(row, PERIOD_S);
    }
    return period_count;
}

/* A part has its mean rates in every period, although a kernel's work can differ between a
 * program's phases. This scales each period to its own counts. It compares predictions of summed
 * counts, so that the model's nonlinear terms cancel. */
static void rescale_to_period_counts(kw_db *db, const kw_counted_run *run, kw_period_sum *sums,
                                     guint period_count)
{
    enum { PERIOD_ID, POSITION };
    const kw_model *model = &run->whole->gpu->model;
    const size_t counter_count = model->counter_count;
    g_autofree kw_model_input *inputs = g_new0(kw_model_input, period_count);
    g_autofree double *counts = g_new0(double, period_count *counter_count);
    for (guint i = 0; i < run->shares->len; i++) {
        const kw_part_period *share = &g_array_index(run->shares, kw_part_period, i);
        kw_model_input addend = *kw_get_part(run->whole, share->part_index);
        double scaled[KW_MAX_MODEL_COUNTERS];
        for (size_t c = 0; c < counter_count; c++)
            scaled[c] = share->fraction * addend.counts[c];
        addend.counts = scaled;
        addend.time_s *= share->fraction;
        kw_model_input_add(model, &inputs[share->period], counts + share->period * counter_count,
                           &addend);
    }
    /* The copy has its own vectors, which are freed here. */
    g_autoptr(GPtrArray) vectors = g_ptr_array_new_with_free_func(g_free);
    kw_count_reader reader = run->whole->gpu->counts;
    reader.vectors = vectors;
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT id, position FROM period WHERE card = ? AND position BETWEEN 0 AND ? - 1",
        KW_VALUES(KW_INT(run->whole->gpu_id), KW_INT(period_count)));
    while (kw_db_step(db, row)) {
        const int64_t p = sqlite3_column_int64(row, POSITION);
        if (!inputs[p].counts)
            continue;
        const kw_input_conditions conditions = {.time_s = inputs[p].time_s,
                                                .core_mhz = inputs[p].core_mhz,
                                                .mem_mhz = inputs[p].mem_mhz};
        const kw_model_input counted = kw_read_model_input(
            &reader, KW_PERIOD_COUNTS, sqlite3_column_int64(row, PERIOD_ID), conditions);
        kw_estimate actual, expected;
        kw_predict_energy(model, &counted, 1, NAN, &actual);
        kw_predict_energy(model, &inputs[p], 1, NAN, &expected);
        kw_period_sum_rescale(&sums[p], model, &actual, &expected);
    }
}

/* In a run in bursts, the counters heat the GPU only in a part of the time. */
static void apply_counting_intervals(kw_db *db, kw_counted_run *run)
{
    enum { START, END };
    g_autofree double *fractions = g_new0(double, run->periods->len);
    bool has_intervals = false;
    sqlite3_stmt *row = kw_db_query(db,
                                    "SELECT (start_s + on_s) / 2, (off_s + end_s) / 2 "
                                    "FROM counting_interval WHERE card = ?",
                                    KW_VALUES(KW_INT(run->whole->gpu_id)));
    while (kw_db_step(db, row)) {
        const double start = sqlite3_column_double(row, START) / run->period_s,
                     end = sqlite3_column_double(row, END) / run->period_s;
        has_intervals = true;
        for (guint p = (guint)fmin(fmax(start, 0), run->periods->len);
             p < run->periods->len && p < end; p++)
            fractions[p] += (fmin(end, p + 1) - fmax(start, p)) * run->period_s /
                            g_array_index(run->periods, kw_counted_period, p).time_s;
    }
    for (guint p = 0; has_intervals && p < run->periods->len; p++)
        g_array_index(run->periods, kw_counted_period, p).counting_fraction *=
            fmin(fractions[p], 1);
}

kw_counted_run kw_read_counted_run(kw_db *db, const kw_prediction_input *whole)
{
    const kw_model *model = &whole->gpu->model;
    kw_counted_run run = {.whole = whole,
                          .estimates = g_new(kw_estimate, whole->model_inputs->len),
                          .shares = g_array_new(FALSE, FALSE, sizeof(kw_part_period)),
                          .periods = g_array_new(FALSE, FALSE, sizeof(kw_counted_period))};
    const guint period_count = read_shares(db, &run);
    kw_predict_energy(model, kw_get_part(whole, 0), whole->model_inputs->len, NAN, run.estimates);
    g_autofree kw_period_sum *sums = g_new0(kw_period_sum, period_count);
    for (guint i = 0; i < run.shares->len; i++) {
        const kw_part_period *share = &g_array_index(run.shares, kw_part_period, i);
        kw_period_sum_add(&sums[share->period], model, kw_get_part(whole, share->part_index),
                          &run.estimates[share->part_index], share->fraction);
    }
    rescale_to_period_counts(db, &run, sums, period_count);
    for (guint p = 0; p < period_count; p++) {
        const kw_counted_period period = kw_summarize_period(model, &sums[p], whole->limit_w);
        g_array_append_val(run.periods, period);
    }
    apply_counting_intervals(db, &run);
    return run;
}
