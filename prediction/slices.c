#include "prediction/slices.h"

#include "prediction/temperature.h"

#include <math.h>

/* The slice inherits the part's conditions. */
static kw_model_input read_slice_input(kw_count_reader *counts, const kw_model_input *part,
                                       int64_t slice_id, double time_s)
{
    const kw_input_conditions conditions = {
        .time_s = time_s, .core_mhz = part->core_mhz, .mem_mhz = part->mem_mhz};
    kw_model_input model_input = *part;
    model_input.time_s = time_s;
    model_input.counts = kw_read_model_input(counts, KW_SLICE_COUNTS, slice_id, conditions).counts;
    return model_input;
}

kw_slices *kw_read_slices(const kw_prediction_input *whole)
{
    enum { SLICE_ID, PART_ID, TIME, UNCERTAINTY, HAS_COUNTS };
    kw_slices *slices = g_new(kw_slices, 1);
    *slices =
        (kw_slices){.whole = whole,
                    .items = g_array_new(FALSE, FALSE, sizeof(kw_stored_slice)),
                    .model_inputs = g_array_new(FALSE, FALSE, sizeof(kw_model_input)),
                    .indexes = g_hash_table_new(nullptr, nullptr),
                    .range_periods = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free)};
    kw_count_reader counts = whole->gpu->counts; /* the GPU's reader owns the count arrays */
    /* The parts are in the order of whole->model_inputs. */
    sqlite3_stmt *row = kw_db_query(
        counts.db,
        "SELECT s.id, p.id, s.time_s, s.uncertainty, "
        "  EXISTS (SELECT 1 FROM slice_count WHERE slice = s.id) "
        "FROM activity a JOIN part p ON p.activity = a.id LEFT JOIN slice s ON s.part = p.id "
        "WHERE a.card = ? ORDER BY a.id, p.id, s.id",
        KW_VALUES(KW_INT(whole->gpu_id)));
    guint part_count = 0;
    for (int64_t previous_id = 0; kw_db_step(counts.db, row);
         previous_id = sqlite3_column_int64(row, PART_ID)) {
        part_count += !part_count || sqlite3_column_int64(row, PART_ID) != previous_id;
        if (sqlite3_column_type(row, SLICE_ID) == SQLITE_NULL ||
            part_count > whole->model_inputs->len)
            continue;
        const kw_stored_slice slice = {.id = sqlite3_column_int64(row, SLICE_ID),
                                       .part_index = part_count - 1,
                                       .uncertainty = kw_get_column_real(row, UNCERTAINTY)};
        const kw_model_input *part =
            &g_array_index(whole->model_inputs, kw_model_input, slice.part_index);
        const kw_model_input model_input =
            sqlite3_column_int(row, HAS_COUNTS)
                ? read_slice_input(&counts, part, slice.id, kw_get_column_real(row, TIME))
                : *part;
        g_array_append_val(slices->items, slice);
        g_array_append_val(slices->model_inputs, model_input);
        /* An uncounted slice has its part's NAN counts, but its own time. */
        g_array_index(slices->model_inputs, kw_model_input, slices->items->len - 1).time_s =
            kw_get_column_real(row, TIME);
        g_hash_table_insert(slices->indexes, GSIZE_TO_POINTER((size_t)slice.id),
                            GUINT_TO_POINTER(slices->items->len));
    }
    return slices;
}

/* A kernel can have other data in one range than in the rest of the run. */
static void set_range_correction(const kw_slices *slices, int64_t range_id, kw_share *share)
{
    const kw_modelled_gpu *gpu = slices->whole->gpu;
    if (!range_id || !gpu->thermal.periods)
        return;
    void *key = GSIZE_TO_POINTER((size_t)range_id);
    if (!g_hash_table_contains(slices->range_periods, key))
        g_hash_table_insert(slices->range_periods, key, kw_find_range_periods(gpu, range_id));
    const bool *is_covered = g_hash_table_lookup(slices->range_periods, key);
    const guint part_index =
        g_array_index(slices->items, kw_stored_slice, share->slice_index).part_index;
    share->change_offset = kw_compute_change_offset(gpu, part_index, is_covered);
    share->outside_fraction = kw_compute_outside_fraction(gpu, part_index, is_covered);
}

bool kw_read_share(const kw_slices *slices, sqlite3_stmt *row, int first_column, kw_share *share)
{
    enum { SLICE_ID, TIME, COUNT_FRACTION, RANGE_ID };
    const guint position = GPOINTER_TO_UINT(g_hash_table_lookup(
        slices->indexes,
        GSIZE_TO_POINTER((size_t)sqlite3_column_int64(row, first_column + SLICE_ID))));
    if (!position)
        return false;
    const double slice_s = g_array_index(slices->model_inputs, kw_model_input, position - 1).time_s;
    *share = (kw_share){
        .slice_index = position - 1,
        .time_fraction = slice_s > 0 ? kw_get_column_real(row, first_column + TIME) / slice_s : 0,
        .count_fraction = kw_get_column_real(row, first_column + COUNT_FRACTION)};
    set_range_correction(slices, sqlite3_column_int64(row, first_column + RANGE_ID), share);
    return true;
}

/* Multiplies the times by time_factor, and each term's energy by its element of term_factors. */
static void scale_estimate(const kw_model *model, kw_estimate *estimate, double time_factor,
                           const double *term_factors)
{
    double energy_j = 0;
    for (size_t t = 0; t < model->term_count; t++) {
        estimate->term_j[t] *= term_factors[t];
        energy_j += estimate->term_j[t];
    }
    const double energy_factor = estimate->energy_j != 0 ? energy_j / estimate->energy_j : 0;
    estimate->energy_j = energy_j;
    estimate->extrapolated_j *= energy_factor;
    estimate->power_capped_j *= energy_factor;
    estimate->saving_half_width_j *= energy_factor;
    estimate->untrained_j *= energy_factor;
    estimate->thermal_share *= energy_factor;
    estimate->thermal_change_j *= energy_factor;
    estimate->thermal_half_width_j *= energy_factor;
    estimate->measured_fraction *= energy_factor;
    estimate->transfer_half_width_s *= time_factor;
    estimate->time_s *= time_factor;
    estimate->time_half_width_s *= time_factor;
}

/* Scales the `count` estimates of a part's slices so that the time and each term add up to `part`.
 * They differ from it by the power limit, and by the model's nonlinear terms. */
static void normalize_estimates(const kw_model *model, const kw_estimate *part,
                                kw_estimate *estimates, size_t count)
{
    kw_estimate sum = {};
    for (size_t i = 0; i < count; i++) {
        if (estimates[i].time_s == 0) /* its rates are undefined, so the others get its counts */
            estimates[i] = (kw_estimate){};
        kw_estimate_add_scaled(&sum, &estimates[i], 1);
    }
    double term_factors[KW_MAX_TERMS];
    for (size_t t = 0; t < model->term_count; t++)
        term_factors[t] = sum.term_j[t] != 0 ? part->term_j[t] / sum.term_j[t] : 0;
    for (kw_estimate *estimate = estimates; estimate < estimates + count; estimate++) {
        scale_estimate(model, estimate, sum.time_s > 0 ? part->time_s / sum.time_s : 0,
                       term_factors);
        estimate->thermal_share =
            part->thermal_share > 0 ? part->thermal_share * estimate->energy_j / part->energy_j : 0;
        estimate->measured_fraction =
            part->measured_fraction > 0
                ? part->measured_fraction * estimate->energy_j / part->energy_j
                : 0;
        estimate->power_capped_j = part->power_capped_j > 0
                                       ? part->power_capped_j * estimate->energy_j / part->energy_j
                                       : 0;
    }
}

kw_estimate *kw_estimate_slices(const kw_slices *slices, kw_operating_point setting,
                                kw_clocks *clocks)
{
    g_autofree kw_estimate *parts = g_new(kw_estimate, slices->whole->model_inputs->len);
    *clocks = kw_estimate_model_inputs(slices->whole, setting, parts);

    /* The run has already determined the clocks, so the slices are predicted with no limit. */
    kw_prediction_input unlimited = *slices->whole;
    unlimited.model_inputs = slices->model_inputs;
    unlimited.limit_w = NAN;
    setting.clocks = *clocks;
    setting.limit_w = NAN;
    kw_estimate *estimates = g_new(kw_estimate, slices->items->len);
    kw_estimate_model_inputs(&unlimited, setting, estimates);

    const kw_stored_slice *items = (const kw_stored_slice *)(void *)slices->items->data;
    for (guint first = 0, end = 0; first < slices->items->len; first = end) {
        while (end < slices->items->len && items[end].part_index == items[first].part_index)
            end++;
        normalize_estimates(&slices->whole->gpu->model, &parts[items[first].part_index],
                            estimates + first, end - first);
    }
    return estimates;
}

kw_estimate kw_estimate_share(const kw_slices *slices, const kw_estimate *estimates, kw_share share)
{
    const kw_model *model = &slices->whole->gpu->model;
    kw_estimate estimate = estimates[share.slice_index];
    const double change =
        g_array_index(slices->model_inputs, kw_model_input, share.slice_index).correction.change;
    double term_factors[KW_MAX_TERMS];
    for (size_t t = 0; t < model->term_count; t++) {
        term_factors[t] =
            model->terms[t].basis == KW_BASIS_COUNTERS ? share.count_fraction : share.time_fraction;
        estimate.loads[t] *= term_factors[t];
        if (share.change_offset != 0)
            term_factors[t] *= kw_compute_correction_factor(model, &model->terms[t],
                                                            change + share.change_offset) /
                               kw_compute_correction_factor(model, &model->terms[t], change);
    }
    scale_estimate(model, &estimate, share.time_fraction, term_factors);
    /* The kernel's work in other periods does not compete with the range's for a correction. */
    estimate.thermal_share /= 1 - share.outside_fraction;
    return estimate;
}

void kw_slices_free(kw_slices *slices)
{
    g_array_unref(slices->items);
    g_array_unref(slices->model_inputs);
    g_hash_table_unref(slices->indexes);
    g_hash_table_unref(slices->range_periods);
    g_free(slices);
}
