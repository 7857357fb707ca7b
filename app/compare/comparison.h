/* Loads the results that the operands of a comparison select. */
#pragma once

#include "app/compare/cases.h"

typedef struct {
    const char *db_path;             /* for operands that name no database */
    const kw_model_resolver *models; /* supplies `named` and `any_device`; may be NULL */
    double host_power_w;             /* NAN selects the value stored with a sweep, if any */
    kw_selection selection;          /* unless it is the default, each case is an NVTX range */
} kw_compare_options;

/* `operands` is NULL-terminated and must outlive `comparison`. On success each side has at least
 * one case. Skipped results are logged. Clear `comparison` on failure too. */
bool kw_comparison_load(kw_comparison *comparison, const kw_compare_options *options,
                        char *const *operands, kw_error *err);

/* Whether kw_comparison_load failed because every run of one side failed or is partial. */
bool kw_has_only_failed_side(const kw_comparison *comparison);

void kw_comparison_clear(kw_comparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_comparison, kw_comparison_clear)
