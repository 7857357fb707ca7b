/* The model resolver's rules that need no database, and the accuracy of merged inputs. */
#include "common/counter_source.h"
#include "models/power/anchor.h"
#include "models/power/bundled.h"
#include "models/power/model_input.h"
#include "prediction/clock_options.h"
#include "prediction/merged_input.h"
#include "tests/unit/unit.h"

constexpr int KERNEL_COUNT = 2 * KW_MAX_UNMERGED_INPUTS;

TEST(named_model_of_another_device_needs_any_device)
{
    kw_error err;
    g_auto(kw_model_resolver) resolver = {.named = kw_open_model("h200", &err)};
    assert_null(kw_resolve_model(&resolver, 0, "Other GPU", KW_SOURCE_PM, &err));
    assert_non_null(strstr(err.message, "--any-device"));
    resolver.any_device = true;
    json_auto_t *document = kw_resolve_model(&resolver, 0, "Other GPU", KW_SOURCE_PM, &err);
    assert_ptr_equal(document, resolver.named);
    assert_null(kw_resolve_model(&resolver, 0, "Other GPU", "nvprof", &err));
    assert_non_null(strstr(err.message, "nvprof"));
}

TEST(sharing_resolver_returns_one_document_per_device)
{
    kw_error err;
    g_auto(kw_model_resolver) resolver = {.shares_models = true};
    json_auto_t *first = kw_resolve_model(&resolver, 0, "NVIDIA H200", KW_SOURCE_PM, &err),
                *second = kw_resolve_model(&resolver, 0, "NVIDIA H200", KW_SOURCE_PM, &err);
    assert_non_null(first);
    assert_ptr_equal(first, second);
    assert_null(kw_resolve_model(&resolver, 0, "Other GPU", KW_SOURCE_PM, &err));
    assert_non_null(strstr(err.message, "no model for Other GPU"));
}

/* Each counter's rate is random, up to the highest trained rate of a term that uses it. */
static kw_model_input make_random_kernel(const kw_model *model, GRand *random, double *counts)
{
    const double time_s = g_rand_double_range(random, 1e-5, 1e-3);
    for (size_t t = 0; t < model->term_count; t++) {
        const kw_term *term = &model->terms[t];
        for (size_t a = 0; a < term->events.addend_count; a++)
            counts[term->events.addends[a].counter_index] =
                term->max_rate * time_s * pow(g_rand_double(random), 6);
    }
    const kw_input_conditions conditions = {
        .time_s = time_s, .core_mhz = g_rand_double_range(random, 1700, 1980), .mem_mhz = 2619};
    return kw_build_model_input(model, conditions, counts);
}

/* measured_w is the mean power to which the inputs are scaled, or NAN. */
static void assert_merged_totals_are_accurate(const char *counter_source, double limit_w,
                                              double measured_w)
{
    static const kw_clocks pairs[] = {{345, 2619}, {1005, 1593}, {1410, 2619}, {1980, 2619}};
    json_auto_t *document = kw_load_bundled_model("h100");
    g_autofree kw_modelled_gpu *gpu = g_new0(kw_modelled_gpu, 1);
    assert_true(kw_model_extract(document, counter_source, &gpu->model, &(kw_error){}));
    g_autoptr(GArray) clock_pairs = g_array_new(FALSE, FALSE, sizeof(kw_clocks)),
                      items = g_array_new(FALSE, FALSE, sizeof(kw_prediction_item)),
                      model_inputs = g_array_new(FALSE, FALSE, sizeof(kw_model_input)),
                      rows = g_array_new(FALSE, FALSE, sizeof(kw_prediction));
    gpu->clock_pairs = g_array_append_vals(clock_pairs, pairs, KW_COUNT(pairs));
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree double *counts = g_new0(double, (size_t)KERNEL_COUNT *KW_MAX_MODEL_COUNTERS);
    for (size_t k = 0; k < KERNEL_COUNT; k++) {
        const kw_model_input kernel =
            make_random_kernel(&gpu->model, random, &counts[k * KW_MAX_MODEL_COUNTERS]);
        g_array_append_val(model_inputs, kernel);
    }
    if (!isnan(measured_w))
        kw_anchor_to_measurement(&gpu->model, (kw_model_input *)(void *)model_inputs->data,
                                 KERNEL_COUNT, limit_w, measured_w);
    g_array_append_vals(items, &(kw_prediction_item){.end_index = KERNEL_COUNT}, 1);
    const kw_prediction_input input = {
        .gpu = gpu, .limit_w = limit_w, .items = items, .model_inputs = model_inputs};

    const kw_clock_predictions merged = kw_predict_clock_pairs(&input);
    for (size_t p = 0; p < KW_COUNT(pairs); p++) {
        const kw_estimate exact =
            kw_predict_items(&input, (kw_operating_point){.clocks = pairs[p], .limit_w = NAN}, rows)
                .estimate;
        assert_near(merged.candidates[p + 1].time_s, exact.time_s, 1e-3 * exact.time_s);
        assert_near(merged.candidates[p + 1].energy_j, exact.energy_j, 2e-3 * exact.energy_j);
    }
    g_free(merged.candidates);
}

TEST(merged_totals_are_close_to_exact_totals)
{
    assert_merged_totals_are_accurate(KW_SOURCE_PM, NAN, NAN);
    assert_merged_totals_are_accurate(KW_SOURCE_PM, 300, NAN);
    assert_merged_totals_are_accurate(KW_SOURCE_PM, NAN, 300);
    assert_merged_totals_are_accurate(KW_SOURCE_GPM, NAN, NAN); /* its load_exponent is not 1 */
}

RUN_TESTS(CASE(named_model_of_another_device_needs_any_device),
          CASE(sharing_resolver_returns_one_document_per_device),
          CASE(merged_totals_are_close_to_exact_totals))
