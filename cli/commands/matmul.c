/* kernwatt matmul: compares the energy of naive, tiled and cuBLAS matrix products. */
#include "app/matmul/study.h"
#include "cli/model_options.h"

#include <math.h>

static char *sizes, *capture_prefix;
static int uses_stored_runs;

static struct poptOption options[] = {
    {"sizes", 0, POPT_ARG_STRING, &sizes, 0,
     "comma-separated row counts of the matrices (default: 512,2048,4096, less on a small GPU)",
     "N,..."},
    {"stored", 0, POPT_ARG_NONE, &uses_stored_runs, 0,
     "show the latest study in the database without running anything", nullptr},
    {"capture", 0, POPT_ARG_STRING, &capture_prefix, 0,
     "save the capture of each pass as PREFIX-PASS.kwcap", "PREFIX"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static void print_study(const kw_invocation *invocation, const kw_matmul_study *study)
{
    kw_print_caption(
        invocation,
        "Products of square fp32 matrices on %s: %s energy per product, and the core clock "
        "that minimises it",
        study->device, study->scope);
    if (study->extrapolates_clocks)
        kw_print_caption(invocation,
                         "The model was trained at one clock, so the best clock is extrapolated.");
    kw_table table = kw_table_open(invocation->out, invocation->format);
    table.significant_digits = 3;
    kw_table_add_columns(&table, "size kernel time_s gflops");
    kw_table_add_columns(
        &table, invocation->format == KW_FORMAT_TABLE
                    ? "l1_hit_% l2_hit_% measured_j predicted_j gflops_per_w best_mhz saving_% +- "
                      "slowdown_%"
                    : "l1_hit_percent l2_hit_percent measured_j predicted_j gflops_per_w "
                      "best_core_mhz energy_saving_percent plus_minus_percent slowdown_percent");
    for (guint i = 0; i < study->rows->len; i++) {
        const kw_matmul_row *row = &g_array_index(study->rows, kw_matmul_row, i);
        kw_table_add_cells(
            &table, KW_VALUES(KW_INT(row->size), KW_TEXT(row->kernel), KW_REAL(row->time_s),
                              KW_REAL(row->gflops), KW_REAL(row->l1_hit_percent),
                              KW_REAL(row->l2_hit_percent), KW_REAL(row->measured_j),
                              KW_REAL(row->predicted_j), KW_REAL(row->gflops_per_w),
                              KW_REAL(round(row->best_core_mhz)), KW_REAL(round(100 * row->saving)),
                              KW_REAL(round(100 * row->saving_half_width)),
                              KW_REAL(round(100 * row->slowdown))));
    }
    kw_table_close(&table);
}

static bool run_matmul(kw_invocation *invocation, kw_error *err)
{
    g_auto(kw_model_resolver) resolver = {};
    const kw_matmul_options matmul = {.db_path = invocation->db_path,
                                      .sizes = sizes,
                                      .capture_prefix = capture_prefix,
                                      .uses_stored_runs = uses_stored_runs,
                                      .resolver = &resolver};
    kw_matmul_study study;
    if (!kw_parse_model_options(&resolver, err) || !kw_run_matmul_study(&matmul, &study, err))
        return false;
    print_study(invocation, &study);
    g_array_unref(study.rows);
    return true;
}

const kw_command kw_matmul_command = {
    .name = "matmul",
    .summary =
        "Compares naive, tiled and cuBLAS matrix products: energy, cache hits and best clock.",
    .usage = "[OPTION...]",
    .example = "kernwatt matmul --sizes 1024,4096",
    .operand_mode = KW_NO_OPERANDS,
    .options = options,
    .run = run_matmul};
