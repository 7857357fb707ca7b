#include "app/meter_blocks.h"

#include <math.h>

constexpr double MIN_BLOCK_S = 0.45;
constexpr int MAX_BLOCK_COUNT = 128;
/* The time within which a change of power is located, as a fraction of a period. */
constexpr double TIMING_SD_PERIODS = 0.2;

/* Appends the blocks, and returns the end of each in seconds. A block ends with a tick. */
static GArray *read_blocks(kw_db *db, int64_t gpu_id, GArray *blocks)
{
    enum { START, END, POWER, RUN_S };
    GArray *ends_s = g_array_new(FALSE, FALSE, sizeof(double));
    sqlite3_stmt *row =
        kw_db_query(db,
                    "SELECT max(0, p.t_s - p.time_s / 2), min(r.time_s, p.t_s + p.time_s / 2), "
                    "  p.power_w - coalesce(p.counting_w, 0), r.time_s "
                    "FROM card c JOIN run r ON r.id = c.run JOIN power_sample p ON p.card = c.id "
                    "WHERE c.id = ? ORDER BY p.t_s",
                    KW_VALUES(KW_INT(gpu_id)));
    for (double next_start_s = -INFINITY; kw_db_step(db, row);) {
        const double start_s = kw_get_column_real(row, START), end_s = kw_get_column_real(row, END),
                     run_s = kw_get_column_real(row, RUN_S),
                     min_block_s = fmax(MIN_BLOCK_S, run_s / MAX_BLOCK_COUNT);
        if (!(end_s > start_s))
            continue;
        if (!blocks->len || (start_s >= next_start_s && start_s + min_block_s <= run_s)) {
            g_array_set_size(blocks, blocks->len + 1);
            g_array_set_size(ends_s, blocks->len);
            next_start_s = start_s + min_block_s;
        }
        g_array_index(blocks, kw_meter_block, blocks->len - 1).measured_j +=
            (end_s - start_s) * kw_get_column_real(row, POWER);
        g_array_index(ends_s, double, ends_s->len - 1) = end_s;
    }
    return ends_s;
}

static double get_start_s(const GArray *ends_s, guint block_index)
{
    return block_index ? g_array_index(ends_s, double, block_index - 1) : 0;
}

/* Also scales the blocks to total_j, from which they differ by the rounding of tick times. */
static void finalize_blocks(GArray *blocks, const GArray *ends_s, double period_s, double total_j)
{
    kw_meter_block *items = (kw_meter_block *)(void *)blocks->data;
    double sum_j = 0, previous_w = NAN;
    for (guint b = 0; b < blocks->len; b++) {
        const double power_w =
            items[b].measured_j / (get_start_s(ends_s, b + 1) - get_start_s(ends_s, b));
        if (b) {
            items[b].timing_sd_j = TIMING_SD_PERIODS * period_s * fabs(power_w - previous_w);
            items[b - 1].timing_sd_j = hypot(items[b - 1].timing_sd_j, items[b].timing_sd_j);
        }
        previous_w = power_w;
        sum_j += items[b].measured_j;
    }
    for (guint b = 0; b < blocks->len; b++)
        items[b].measured_j *= total_j / sum_j;
}

/* Returns the fraction of each period in each block, as the kw_block_share of part_index `period`.
 * Those of period p start at offsets[p]. */
static GArray *split_periods(const kw_counted_run *run, const GArray *ends_s, guint *offsets)
{
    GArray *pieces = g_array_new(FALSE, FALSE, sizeof(kw_block_share));
    const double run_s = get_start_s(ends_s, ends_s->len);
    guint block_index = 0;
    for (guint p = 0; p < run->periods->len; p++) {
        offsets[p] = pieces->len;
        const double start_s = p * run->period_s, length_s = fmin(run->period_s, run_s - start_s);
        for (double remaining = 1; remaining > 0;) {
            const double after =
                block_index + 1 < ends_s->len && length_s > 0
                    ? fmax(0, 1 - (get_start_s(ends_s, block_index + 1) - start_s) / length_s)
                    : 0;
            const kw_block_share piece = {p, block_index, remaining - after};
            if (piece.fraction > 0)
                g_array_append_val(pieces, piece);
            block_index += after > 0;
            remaining = fmin(remaining, after);
        }
    }
    offsets[run->periods->len] = pieces->len;
    return pieces;
}

/* A part has its mean energy in every period. A block's offset corrects that by the periods' own
 * counts, where they have any. */
static void add_shares(const kw_counted_run *run, const GArray *ends_s, kw_meter_blocks *result)
{
    g_autofree guint *offsets = g_new(guint, run->periods->len + 1);
    g_autoptr(GArray) pieces = split_periods(run, ends_s, offsets);
    g_autofree double *part_sums = g_new0(double, run->whole->model_inputs->len),
                      *period_sums_j = g_new0(double, run->periods->len);
    for (guint i = 0; i < run->shares->len; i++) {
        const kw_part_period *share = &g_array_index(run->shares, kw_part_period, i);
        part_sums[share->part_index] += share->fraction;
        period_sums_j[share->period] +=
            share->fraction * run->estimates[share->part_index].energy_j;
    }
    for (guint i = 0; i < run->shares->len; i++) {
        const kw_part_period *share = &g_array_index(run->shares, kw_part_period, i);
        for (guint k = offsets[share->period]; k < offsets[share->period + 1]; k++) {
            kw_block_share piece = g_array_index(pieces, kw_block_share, k);
            piece.part_index = share->part_index;
            piece.fraction *= share->fraction / part_sums[share->part_index];
            g_array_append_val(result->shares, piece);
        }
    }
    for (guint k = 0; k < pieces->len; k++) {
        const kw_block_share *piece = &g_array_index(pieces, kw_block_share, k);
        const kw_counted_period *period =
            &g_array_index(run->periods, kw_counted_period, piece->part_index);
        const double offset_j = period->power_w * period->time_s - period_sums_j[piece->part_index];
        if (isfinite(offset_j))
            g_array_index(result->blocks, kw_meter_block, piece->block_index).offset_j +=
                piece->fraction * offset_j;
    }
}

kw_meter_blocks kw_read_meter_blocks(kw_db *db, const kw_counted_run *run, double total_j)
{
    kw_meter_blocks result = {.blocks = g_array_new(FALSE, TRUE, sizeof(kw_meter_block)),
                              .shares = g_array_new(FALSE, FALSE, sizeof(kw_block_share))};
    g_autoptr(GArray) ends_s =
        run->shares->len ? read_blocks(db, run->whole->gpu_id, result.blocks) : nullptr;
    if (ends_s && ends_s->len) {
        finalize_blocks(result.blocks, ends_s, run->period_s, total_j);
        add_shares(run, ends_s, &result);
        return result;
    }
    g_array_append_vals(result.blocks, &(kw_meter_block){.measured_j = total_j}, 1);
    for (guint p = 0; p < run->whole->model_inputs->len; p++)
        g_array_append_vals(result.shares, (&(kw_block_share){.part_index = p, .fraction = 1}), 1);
    return result;
}

void kw_meter_blocks_clear(kw_meter_blocks *result)
{
    g_clear_pointer(&result->blocks, g_array_unref);
    g_clear_pointer(&result->shares, g_array_unref);
}
