#include "models/attribution/meter_fit.h"

#include <glib.h>
#include <gsl/gsl_blas.h>
#include <gsl/gsl_errno.h>
#include <gsl/gsl_linalg.h>
#include <math.h>

constexpr double MIN_PRIOR_FRACTION = 0.05; /* of a part's prior energy that a fit leaves it */
/* The standard deviation of a block's energy for the same work: data and temperature vary. */
constexpr double BLOCK_NOISE_FRACTION = 0.03;
constexpr double TOTAL_NOISE_FRACTION = 1e-4;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_matrix, gsl_matrix_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(gsl_vector, gsl_vector_free)

/* The unknowns are standard normal: first the factors, then the items' own errors. The design
 * matrix has a row for each unknown, and a column for each block and then one for the total. */
static gsl_matrix *build_design(const kw_meter_fit *fit)
{
    gsl_matrix *design =
        gsl_matrix_calloc(KW_MAX_ERROR_FACTORS + fit->item_count, fit->block_count + 1);
    for (const kw_block_share *share = fit->shares; share < fit->shares + fit->share_count;
         share++) {
        const kw_fitted_part *part = &fit->parts[share->part_index];
        const size_t columns[] = {share->block_index, fit->block_count};
        for (size_t i = 0; i < G_N_ELEMENTS(columns); i++) {
            double *column = design->data + columns[i];
            for (size_t f = 0; f < KW_MAX_ERROR_FACTORS; f++)
                column[f * design->tda] += share->fraction * part->factor_sds_j[f];
            column[(KW_MAX_ERROR_FACTORS + part->item_index) * design->tda] +=
                share->fraction * part->item_sd_j;
        }
    }
    return design;
}

/* Returns the model's energy in each block. Free it with g_free. */
static double *sum_blocks(const kw_meter_fit *fit)
{
    double *sums_j = g_new(double, fit->block_count);
    for (size_t b = 0; b < fit->block_count; b++)
        sums_j[b] = fit->blocks[b].offset_j;
    for (const kw_block_share *share = fit->shares; share < fit->shares + fit->share_count; share++)
        sums_j[share->block_index] += share->fraction * fit->parts[share->part_index].energy_j;
    return sums_j;
}

static double sum_measured_j(const kw_meter_fit *fit)
{
    double measured_j = 0;
    for (size_t b = 0; b < fit->block_count; b++)
        measured_j += fit->blocks[b].measured_j;
    return measured_j;
}

static gsl_vector *compute_residuals(const kw_meter_fit *fit)
{
    gsl_vector *residuals = gsl_vector_alloc(fit->block_count + 1);
    g_autofree double *sums_j = sum_blocks(fit);
    for (size_t b = 0; b < fit->block_count; b++)
        residuals->data[b] = fit->blocks[b].measured_j - sums_j[b];
    residuals->data[fit->block_count] = sum_measured_j(fit);
    for (size_t p = 0; p < fit->part_count; p++)
        residuals->data[fit->block_count] -= fit->parts[p].energy_j;
    return residuals;
}

static double get_noise_sd_j(const kw_meter_block *block)
{
    return hypot(BLOCK_NOISE_FRACTION * block->measured_j, block->timing_sd_j);
}

/* Returns the Cholesky factor of the observations' covariance, or NULL if it is not finite. */
static gsl_matrix *factor_covariance(const kw_meter_fit *fit, const gsl_matrix *design)
{
    g_autoptr(gsl_matrix) covariance = gsl_matrix_calloc(design->size2, design->size2);
    gsl_blas_dsyrk(CblasLower, CblasTrans, 1, design, 0, covariance);
    for (size_t b = 0; b <= fit->block_count; b++) {
        double *variance = gsl_matrix_ptr(covariance, b, b);
        const double noise_sd_j = b < fit->block_count ? get_noise_sd_j(&fit->blocks[b])
                                                       : TOTAL_NOISE_FRACTION * sum_measured_j(fit);
        /* The relative term keeps the matrix positive definite under rounding. */
        *variance += noise_sd_j * noise_sd_j + 1e-10 * *variance;
        if (!isnormal(*variance))
            return nullptr;
    }
    gsl_set_error_handler_off();
    return gsl_linalg_cholesky_decomp1(covariance) ? nullptr : g_steal_pointer(&covariance);
}

/* `whitened` is the design matrix, divided by the Cholesky factor. */
static void compute_item_sds(const kw_meter_fit *fit, const gsl_matrix *whitened,
                             double *item_sds_j)
{
    g_autofree kw_fitted_part *items = g_new0(kw_fitted_part, fit->item_count);
    for (const kw_fitted_part *part = fit->parts; part < fit->parts + fit->part_count; part++) {
        items[part->item_index].item_sd_j += part->item_sd_j;
        for (size_t f = 0; f < KW_MAX_ERROR_FACTORS; f++)
            items[part->item_index].factor_sds_j[f] += part->factor_sds_j[f];
    }
    const gsl_matrix_const_view factors =
        gsl_matrix_const_submatrix(whitened, 0, 0, KW_MAX_ERROR_FACTORS, whitened->size2);
    g_autoptr(gsl_vector) explained = gsl_vector_alloc(whitened->size2);
    for (size_t i = 0; i < fit->item_count; i++) {
        const gsl_vector_const_view sds =
            gsl_vector_const_view_array(items[i].factor_sds_j, KW_MAX_ERROR_FACTORS);
        gsl_matrix_get_row(explained, whitened, KW_MAX_ERROR_FACTORS + i);
        gsl_blas_dgemv(CblasTrans, 1, &factors.matrix, &sds.vector, items[i].item_sd_j, explained);
        const double prior_sd_j = hypot(gsl_blas_dnrm2(&sds.vector), items[i].item_sd_j);
        item_sds_j[i] = sqrt(fmax(0, pow(prior_sd_j, 2) - pow(gsl_blas_dnrm2(explained), 2)));
    }
}

static void apply_unknowns(const kw_meter_fit *fit, const double *unknowns)
{
    for (kw_fitted_part *part = fit->parts; part < fit->parts + fit->part_count; part++) {
        double change_j = part->item_sd_j * unknowns[KW_MAX_ERROR_FACTORS + part->item_index];
        for (size_t f = 0; f < KW_MAX_ERROR_FACTORS; f++)
            change_j += part->factor_sds_j[f] * unknowns[f];
        part->energy_j = fmax(MIN_PRIOR_FRACTION * part->energy_j, part->energy_j + change_j);
    }
}

/* What the fit leaves of a block's energy belongs to its parts, unless timing explains it. */
static void distribute_residuals(const kw_meter_fit *fit)
{
    g_autofree double *sums_j = sum_blocks(fit), *changes = g_new0(double, fit->part_count);
    for (const kw_block_share *share = fit->shares; share < fit->shares + fit->share_count;
         share++) {
        const kw_meter_block *block = &fit->blocks[share->block_index];
        if (sums_j[share->block_index] > 0 && block->measured_j > 0)
            changes[share->part_index] += share->fraction *
                                          (1 - pow(block->timing_sd_j / get_noise_sd_j(block), 2)) *
                                          (block->measured_j / sums_j[share->block_index] - 1);
    }
    for (size_t p = 0; p < fit->part_count; p++)
        fit->parts[p].energy_j *= 1 + changes[p];
}

/* Scales the parts to the measured total. Returns false if their energy is not positive. */
static bool normalize_energies(const kw_meter_fit *fit)
{
    double sum_j = 0;
    for (size_t p = 0; p < fit->part_count; p++)
        sum_j += fit->parts[p].energy_j;
    const double factor = sum_measured_j(fit) / sum_j;
    for (size_t p = 0; p < fit->part_count; p++)
        fit->parts[p].energy_j *= factor;
    return isfinite(factor) && factor > 0;
}

bool kw_fit_to_meter(const kw_meter_fit *fit, double *item_sds_j)
{
    g_autoptr(gsl_matrix) design = build_design(fit);
    g_autoptr(gsl_matrix) cholesky = factor_covariance(fit, design);
    if (!cholesky)
        return false;
    g_autoptr(gsl_vector) residuals = compute_residuals(fit);
    g_autoptr(gsl_vector) unknowns = gsl_vector_calloc(design->size1);
    gsl_blas_dtrsv(CblasLower, CblasNoTrans, CblasNonUnit, cholesky, residuals);
    gsl_blas_dtrsm(CblasRight, CblasLower, CblasTrans, CblasNonUnit, 1, cholesky, design);
    gsl_blas_dgemv(CblasNoTrans, 1, design, residuals, 0, unknowns);
    compute_item_sds(fit, design, item_sds_j);
    apply_unknowns(fit, unknowns->data);
    distribute_residuals(fit);
    return normalize_energies(fit);
}
