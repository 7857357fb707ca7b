#include "models/power/model_file.h"

#include "common/base.h"
#include "common/clock_range.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#define FORMAT "kernwatt-model"
constexpr int MAX_FILE_MIB = 16;
constexpr size_t MAX_FILE_BYTES = (size_t)MAX_FILE_MIB << 20;
#define HINT "create a model with kernwatt calibrate or kernwatt train -o"

static const char *const basis_names[] = {[KW_BASIS_CONSTANT] = "constant",
                                          [KW_BASIS_CORE_CLOCK] = "core_clock",
                                          [KW_BASIS_MEM_CLOCK] = "mem_clock",
                                          [KW_BASIS_COUNTERS] = "counters"};

static bool copy_name(char destination[KW_NAME_BYTES], const char *source)
{
    return snprintf(destination, KW_NAME_BYTES, "%s", source) < KW_NAME_BYTES;
}

size_t kw_model_add_counter(kw_model *model, const char *key)
{
    size_t i = 0;
    while (i < model->counter_count && strcmp(model->counters[i], key) != 0)
        i++;
    if (i < model->counter_count || i == KW_MAX_MODEL_COUNTERS)
        return i;
    model->counter_count++;
    return copy_name(model->counters[i], key) ? i : KW_MAX_MODEL_COUNTERS;
}

double kw_term_get_display_scale(const kw_term *term)
{
    return term->basis == KW_BASIS_CONSTANT ? 1 : 1e12;
}

const char *kw_term_get_display_unit(const kw_term *term)
{
    return term->basis == KW_BASIS_CONSTANT ? "W" : "pJ";
}

static json_t *number_to_json(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

static json_t *pair_to_json(double first, double second)
{
    return json_pack("[oo]", number_to_json(first), number_to_json(second));
}

static json_t *sum_to_json(const kw_model *model, const kw_counter_sum *sum)
{
    json_t *object = sum->addend_count ? json_object() : nullptr;
    for (size_t i = 0; i < sum->addend_count; i++)
        json_object_set_new(object, model->counters[sum->addends[i].counter_index],
                            json_real(sum->addends[i].weight));
    return object;
}

static json_t *term_to_json(const kw_model *model, const kw_term *term)
{
    const double scale = kw_term_get_display_scale(term);
    json_t *ratio = !term->denominator.addend_count
                        ? nullptr
                        : json_pack("{so so sf sf}", "above", sum_to_json(model, &term->numerator),
                                    "below", sum_to_json(model, &term->denominator), "most",
                                    term->max_ratio, "power", term->exponent);
    return json_pack("{ss ss ss sb sb so* so* so so so so* so so*}", "name", term->name, "unit",
                     term->unit, "basis", basis_names[term->basis], "follows_voltage",
                     term->follows_voltage, "is_throughput", term->is_throughput, "events",
                     sum_to_json(model, &term->events), "ratio", ratio, "coefficient",
                     number_to_json(scale * term->coefficient), "interval",
                     pair_to_json(scale * term->coefficient_lo, scale * term->coefficient_hi),
                     "highest_rate", number_to_json(term->max_rate), "peak_rate",
                     term->peak_rate > 0 ? number_to_json(term->peak_rate) : nullptr,
                     "time_per_event_s", number_to_json(term->time_per_event_s), "data_variation",
                     term->data_variation > 0 ? number_to_json(term->data_variation) : nullptr);
}

static json_t *curve_to_json(const kw_clock_curve *curve)
{
    json_t *knots = json_array();
    for (size_t k = 0; k < curve->knot_count; k++)
        json_array_append_new(knots, pair_to_json(curve->mhz[k], curve->log_slowdown[k]));
    return knots;
}

static json_t *timing_to_json(const kw_time_model *timing)
{
    return json_pack(
        "{so so s[ooo] so so so so so so so so so so}", "sharpness",
        number_to_json(timing->norm_exponent), "dram_through_core",
        number_to_json(timing->dram_core_fraction), "latency",
        number_to_json(timing->latency_weights[0]), number_to_json(timing->latency_weights[1]),
        number_to_json(timing->latency_weights[2]), "core_exponent",
        number_to_json(timing->core_exponent), "mem_exponent", number_to_json(timing->mem_exponent),
        "core", curve_to_json(&timing->core_curve), "dram_by_core",
        curve_to_json(&timing->dram_by_core_curve), "dram", curve_to_json(&timing->dram_curve),
        "core_mhz", pair_to_json(timing->core_mhz[0], timing->core_mhz[1]), "mem_mhz",
        pair_to_json(timing->mem_mhz[0], timing->mem_mhz[1]), "spread",
        number_to_json(timing->time_interval_scale), "saving_spread",
        number_to_json(timing->saving_interval_scale), "usual_share",
        number_to_json(timing->median_error_fraction));
}

static json_t *heavy_load_to_json(const kw_heavy_load *load)
{
    return load->power_w[1] > 0
               ? json_pack(
                     "{so sf so*}", "power_w", pair_to_json(load->power_w[0], load->power_w[1]),
                     "lost_fraction", load->lost_fraction, "throttled_fraction",
                     load->throttled_fraction > 0 ? json_real(load->throttled_fraction) : nullptr)
               : nullptr;
}

static json_t *clock_residuals_to_json(const kw_model *model)
{
    json_t *array = model->clock_residual_count ? json_array() : nullptr;
    for (size_t i = 0; i < model->clock_residual_count; i++) {
        const kw_clock_residual *pair = &model->clock_residuals[i];
        json_array_append_new(array,
                              json_pack("[fff]", pair->core_mhz, pair->mem_mhz, pair->log_factor));
    }
    return array;
}

static json_t *utilisations_to_json(const kw_model *model)
{
    json_t *object = json_object();
    for (size_t c = 0; c < model->counter_count; c++)
        if (model->counter_bases[c] != KW_BASIS_COUNTERS)
            json_object_set_new(object, model->counters[c],
                                json_string(basis_names[model->counter_bases[c]]));
    return object;
}

json_t *kw_model_to_json(const kw_model *model, const kw_accuracy *held_out, json_t *clock_pairs,
                         json_t *origin)
{
    json_t *terms = json_array(), *voltage = json_array();
    for (size_t t = 0; t < model->term_count; t++)
        json_array_append_new(terms, term_to_json(model, &model->terms[t]));
    for (size_t i = 0; i <= KW_VOLTAGE_STEPS; i++)
        json_array_append_new(voltage, number_to_json(model->voltage_squared[i]));
    json_t *validation =
        json_pack("{sI so so so}", "rows", (json_int_t)held_out->row_count, "mean_error_percent",
                  number_to_json(100 * held_out->mean_error), "p90_error_percent",
                  number_to_json(100 * held_out->p90_error), "constant_guess_error_percent",
                  number_to_json(100 * held_out->constant_guess_error));
    json_t *entry = json_pack(
        "{ss ss so so so so so so* so* so so so so so so so so so so so}", "counter_source",
        model->counter_source, "scope", model->scope, "validation", validation, "core_mhz",
        pair_to_json(model->core_mhz[0], model->core_mhz[1]), "mem_mhz",
        pair_to_json(model->mem_mhz[0], model->mem_mhz[1]), "voltage_squared", voltage,
        "locked_clock_ratio", number_to_json(fmax(1, model->locked_clock_ratio)), "heavy_load",
        heavy_load_to_json(&model->heavy_load), "clock_residuals", clock_residuals_to_json(model),
        "power_limit_w", number_to_json(model->limit_w > 0 ? model->limit_w : NAN), "limit_share",
        number_to_json(model->limit_fraction), "spread", number_to_json(model->interval_scale),
        "mean_power_w", number_to_json(model->mean_power_w), "clock_share",
        number_to_json(model->clock_fraction), "load_exponent",
        number_to_json(model->load_exponent), "gap_s", number_to_json(model->gap_s), "utilisations",
        utilisations_to_json(model), "terms", terms, "timing", timing_to_json(&model->timing),
        "origin", origin);
    return json_pack("{ss si ss s[o] so}", "format", FORMAT, "version", KW_MODEL_VERSION, "device",
                     model->device, "models", entry, "clock_pairs", clock_pairs);
}

static bool sum_from_json(json_t *object, kw_model *model, kw_counter_sum *sum)
{
    if (!json_object_size(object) || json_object_size(object) > KW_MAX_ADDENDS)
        return false;
    const char *key;
    json_t *weight;
    json_object_foreach (object, key, weight) {
        const size_t counter = kw_model_add_counter(model, key);
        if (counter == KW_MAX_MODEL_COUNTERS || !json_is_number(weight))
            return false;
        sum->addends[sum->addend_count].counter_index = counter;
        sum->addends[sum->addend_count++].weight = json_number_value(weight);
    }
    return true;
}

static void pair_from_json(const json_t *array, double values[2])
{
    for (size_t i = 0; i < 2; i++)
        values[i] = json_is_number(json_array_get(array, i))
                        ? json_number_value(json_array_get(array, i))
                        : NAN;
}

static size_t find_basis(const char *name)
{
    size_t basis_index = 0;
    while (basis_index < KW_COUNT(basis_names) &&
           !(name && strcmp(basis_names[basis_index], name) == 0))
        basis_index++;
    return basis_index;
}

static bool curve_from_json(const json_t *knots, kw_clock_curve *curve)
{
    curve->knot_count = json_array_size(knots);
    for (size_t k = 0; k < curve->knot_count; k++) {
        double knot[2];
        pair_from_json(json_array_get(knots, k), knot);
        if (k == KW_MAX_KNOTS || !(knot[0] > (k ? curve->mhz[k - 1] : 0)) || isnan(knot[1]))
            return false;
        curve->mhz[k] = knot[0];
        curve->log_slowdown[k] = knot[1];
    }
    return true;
}

static bool timing_from_json(json_t *object, kw_time_model *timing)
{
    json_t *core, *dram_by_core, *dram, *core_mhz, *mem_mhz;
    if (json_unpack(
            object, "{sF sF s[FFF] sF sF so so so so so sF sF sF}", "sharpness",
            &timing->norm_exponent, "dram_through_core", &timing->dram_core_fraction, "latency",
            &timing->latency_weights[0], &timing->latency_weights[1], &timing->latency_weights[2],
            "core_exponent", &timing->core_exponent, "mem_exponent", &timing->mem_exponent, "core",
            &core, "dram_by_core", &dram_by_core, "dram", &dram, "core_mhz", &core_mhz, "mem_mhz",
            &mem_mhz, "spread", &timing->time_interval_scale, "saving_spread",
            &timing->saving_interval_scale, "usual_share", &timing->median_error_fraction) != 0)
        return false;
    pair_from_json(core_mhz, timing->core_mhz);
    pair_from_json(mem_mhz, timing->mem_mhz);
    return timing->norm_exponent > 0 && timing->dram_core_fraction >= 0 &&
           timing->time_interval_scale >= 0 && timing->saving_interval_scale >= 0 &&
           curve_from_json(core, &timing->core_curve) &&
           curve_from_json(dram_by_core, &timing->dram_by_core_curve) &&
           curve_from_json(dram, &timing->dram_curve);
}

static bool utilisations_from_json(const json_t *object, kw_model *model)
{
    for (size_t c = 0; c < model->counter_count; c++) {
        const json_t *name = json_object_get(object, model->counters[c]);
        const size_t basis = name ? find_basis(json_string_value(name)) : KW_BASIS_COUNTERS;
        if (basis == KW_COUNT(basis_names) || basis == KW_BASIS_CONSTANT)
            return false;
        model->counter_bases[c] = (kw_basis)basis;
    }
    return true;
}

static bool term_from_json(json_t *object, kw_model *model, kw_term *term, kw_error *err)
{
    const char *name, *unit, *basis;
    int follows_voltage, is_throughput;
    json_t *events = nullptr, *ratio = nullptr, *interval = nullptr, *numerator, *denominator;
    json_error_t json_error;
    if (json_unpack_ex(object, &json_error, 0, "{ss ss ss sb sb s?o s?o sF s?o sF s?F sF s?F}",
                       "name", &name, "unit", &unit, "basis", &basis, "follows_voltage",
                       &follows_voltage, "is_throughput", &is_throughput, "events", &events,
                       "ratio", &ratio, "coefficient", &term->coefficient, "interval", &interval,
                       "highest_rate", &term->max_rate, "peak_rate", &term->peak_rate,
                       "time_per_event_s", &term->time_per_event_s, "data_variation",
                       &term->data_variation) != 0 ||
        (ratio &&
         json_unpack_ex(ratio, &json_error, 0, "{so so sF sF}", "above", &numerator, "below",
                        &denominator, "most", &term->max_ratio, "power", &term->exponent) != 0))
        return kw_fail(err, "a term is malformed (%s)", json_error.text);
    const size_t basis_index = find_basis(basis);
    if (basis_index == KW_COUNT(basis_names) || term->peak_rate < 0 || term->data_variation < 0 ||
        term->data_variation > 1 || !copy_name(term->name, name) || !copy_name(term->unit, unit) ||
        (basis_index == KW_BASIS_COUNTERS && !sum_from_json(events, model, &term->events)) ||
        (ratio && !(sum_from_json(numerator, model, &term->numerator) &&
                    sum_from_json(denominator, model, &term->denominator) && term->max_ratio > 0 &&
                    term->exponent > 0)))
        return kw_fail(err, "the term \"%.60s\" is malformed", name);
    term->basis = (kw_basis)basis_index;
    term->follows_voltage = follows_voltage;
    term->is_throughput = is_throughput;
    double bounds[2];
    pair_from_json(interval, bounds);
    term->coefficient /= kw_term_get_display_scale(term);
    term->coefficient_lo = bounds[0] / kw_term_get_display_scale(term);
    term->coefficient_hi = bounds[1] / kw_term_get_display_scale(term);
    return true;
}

/* NAN, which means an unknown clock, is valid. */
static bool is_invalid_clock(double mhz)
{
    return mhz <= 0 || mhz > KW_MAX_CLOCK_MHZ;
}

static bool clock_residuals_from_json(const json_t *array, kw_model *model)
{
    const size_t count = json_array_size(array);
    if ((array && !json_is_array(array)) || count > KW_MAX_CLOCK_RESIDUALS)
        return false;
    for (size_t i = 0; i < count; i++) {
        kw_clock_residual *pair = &model->clock_residuals[i];
        if (json_unpack(json_array_get(array, i), "[FFF!]", &pair->core_mhz, &pair->mem_mhz,
                        &pair->log_factor) != 0 ||
            is_invalid_clock(pair->core_mhz) ||
            (pair->mem_mhz != 0 && is_invalid_clock(pair->mem_mhz)) ||
            fabs(pair->log_factor) > KW_MAX_LOG_RESIDUAL)
            return false;
    }
    model->clock_residual_count = count;
    return true;
}

/* Reads the keys that files of earlier releases lack. */
static bool optional_keys_from_json(json_t *entry, kw_model *model, kw_error *err)
{
    const json_t *ratio = json_object_get(entry, "locked_clock_ratio"),
                 *limit = json_object_get(entry, "power_limit_w");
    json_t *heavy_load = json_object_get(entry, "heavy_load");
    kw_heavy_load *load = &model->heavy_load;
    if (heavy_load && (json_unpack(heavy_load, "{s[FF] sF s?F}", "power_w", &load->power_w[0],
                                   &load->power_w[1], "lost_fraction", &load->lost_fraction,
                                   "throttled_fraction", &load->throttled_fraction) != 0 ||
                       !(load->power_w[0] < load->power_w[1] && load->lost_fraction >= 0 &&
                         load->lost_fraction <= 1 && load->throttled_fraction >= 0 &&
                         load->throttled_fraction <= 1)))
        return kw_fail(err, "invalid heavy_load: expected two rising power_w, and a lost_fraction "
                            "and throttled_fraction from 0 to 1");
    if (!clock_residuals_from_json(json_object_get(entry, "clock_residuals"), model))
        return kw_fail(err,
                       "invalid clock_residuals: expected at most %d arrays of core_mhz, mem_mhz "
                       "and a log factor from -%g to %g",
                       KW_MAX_CLOCK_RESIDUALS, KW_MAX_LOG_RESIDUAL, KW_MAX_LOG_RESIDUAL);
    model->locked_clock_ratio = ratio ? json_number_value(ratio) : 1;
    model->limit_w = limit && !json_is_null(limit) ? json_number_value(limit) : NAN;
    return (model->locked_clock_ratio >= 1 && !(model->limit_w <= 0)) ||
           kw_fail(err, "invalid locked_clock_ratio or power_limit_w: expected 1 or more, and "
                        "watts or null");
}

static bool model_from_json(const json_t *document, json_t *entry, kw_model *model, kw_error *err)
{
    memset(model, 0, sizeof *model);
    const char *source, *scope, *device = json_string_value(json_object_get(document, "device"));
    json_t *core_mhz, *mem_mhz, *voltage, *terms;
    json_error_t json_error;
    if (json_unpack_ex(entry, &json_error, 0, "{ss ss so so so sF sF sF sF sF sF so}",
                       "counter_source", &source, "scope", &scope, "core_mhz", &core_mhz, "mem_mhz",
                       &mem_mhz, "voltage_squared", &voltage, "limit_share", &model->limit_fraction,
                       "spread", &model->interval_scale, "mean_power_w", &model->mean_power_w,
                       "clock_share", &model->clock_fraction, "load_exponent",
                       &model->load_exponent, "gap_s", &model->gap_s, "terms", &terms) != 0)
        return kw_fail(err, "%s", json_error.text);
    if (!device || !copy_name(model->device, device) || !copy_name(model->counter_source, source) ||
        !copy_name(model->scope, scope))
        return kw_fail(err, "device, counter_source or scope is missing or exceeds %d bytes",
                       KW_NAME_BYTES - 1);
    pair_from_json(core_mhz, model->core_mhz);
    pair_from_json(mem_mhz, model->mem_mhz);
    bool is_valid = json_array_size(voltage) == KW_COUNT(model->voltage_squared) &&
                    model->interval_scale >= 0 && model->limit_fraction > 0 &&
                    model->load_exponent > 0 && model->gap_s >= 0;
    for (size_t i = 0; is_valid && i < KW_COUNT(model->voltage_squared); i++) {
        model->voltage_squared[i] = json_number_value(json_array_get(voltage, i));
        is_valid = model->voltage_squared[i] > 0;
    }
    if (!is_valid || is_invalid_clock(model->core_mhz[1]) || is_invalid_clock(model->mem_mhz[1]))
        return kw_fail(err, "core_mhz, mem_mhz, voltage_squared, spread, limit_share, "
                            "load_exponent or gap_s is out of range");
    if (!optional_keys_from_json(entry, model, err))
        return false;
    model->term_count = json_array_size(terms);
    if (!model->term_count || model->term_count > KW_MAX_TERMS)
        return kw_fail(err, "it has %zu terms; expected 1 to %d terms", model->term_count,
                       KW_MAX_TERMS);
    for (size_t t = 0; t < model->term_count; t++)
        if (!term_from_json(json_array_get(terms, t), model, &model->terms[t], err))
            return false;
    return (timing_from_json(json_object_get(entry, "timing"), &model->timing) &&
            utilisations_from_json(json_object_get(entry, "utilisations"), model)) ||
           kw_fail(err, "\"timing\" or \"utilisations\" is malformed");
}

static bool validate_document(const json_t *document, const json_error_t *json_error,
                              const char *name, kw_error *err)
{
    if (!document)
        return kw_fail(err, "%s is not a kernwatt model (line %d: %s); " HINT, name,
                       json_error->line, json_error->text);
    const char *format = json_string_value(json_object_get(document, "format"));
    const json_int_t version = json_integer_value(json_object_get(document, "version"));
    if (!format || strcmp(format, FORMAT) != 0 || version < 1)
        return kw_fail(err, "%s is JSON, but not a kernwatt model; " HINT, name);
    if (version > KW_MODEL_VERSION)
        return kw_fail(
            err,
            "%s is from a newer kernwatt (format %lld; this version reads %d); upgrade to use it",
            name, version, KW_MODEL_VERSION);
    const json_t *entries = json_object_get(document, "models");
    kw_model model;
    for (size_t i = 0; i == 0 || i < json_array_size(entries); i++)
        if (!model_from_json(document, json_array_get(entries, i), &model, err))
            return kw_fail(err, "the model in %s is invalid: %s; " HINT, name, err->message);
    return true;
}

static json_t *parse_document(const char *text, size_t byte_count, const char *name, kw_error *err)
{
    if (byte_count > MAX_FILE_BYTES) {
        kw_error_set(err, "model file %s exceeds the size limit of %d MiB; " HINT, name,
                     MAX_FILE_MIB);
        return nullptr;
    }
    json_error_t json_error;
    json_t *document = json_loadb(text, byte_count, JSON_REJECT_DUPLICATES, &json_error);
    if (validate_document(document, &json_error, name, err))
        return document;
    json_decref(document);
    return nullptr;
}

json_t *kw_model_load(const char *path, kw_error *err)
{
    FILE *file = fopen(path, "re");
    char *text = file ? malloc(MAX_FILE_BYTES + 1) : nullptr;
    const size_t byte_count = text ? fread(text, 1, MAX_FILE_BYTES + 1, file) : 0;
    json_t *document = nullptr;
    if (!text || ferror(file))
        kw_error_set(err, "unable to open %s: %s; check the path, or " HINT, path, strerror(errno));
    else
        document = parse_document(text, byte_count, path, err);
    free(text);
    if (file)
        fclose(file);
    return document;
}

json_t *kw_model_parse(const char *text, const char *name, kw_error *err)
{
    return parse_document(text, text ? strlen(text) : 0, name, err);
}

static const char *get_entry_source(const json_t *entry)
{
    return json_string_value(json_object_get(entry, "counter_source"));
}

json_t *kw_model_find_entry(const json_t *document, const char *counter_source)
{
    size_t i;
    json_t *entry;
    json_array_foreach (json_object_get(document, "models"), i, entry)
        if (!counter_source || strcmp(get_entry_source(entry), counter_source) == 0)
            return entry;
    return nullptr;
}

bool kw_model_extract(const json_t *document, const char *counter_source, kw_model *model,
                      kw_error *err)
{
    json_t *entry = kw_model_find_entry(document, counter_source);
    if (!entry)
        return kw_fail(err,
                       "the model is for the counter source %s, and these counts are from %s; "
                       "train one on that source",
                       get_entry_source(kw_model_find_entry(document, nullptr)), counter_source);
    return model_from_json(document, entry, model, err);
}

bool kw_model_has_source(const json_t *document, const char *counter_source)
{
    return kw_model_find_entry(document, counter_source) != nullptr;
}

bool kw_is_sweep_document(const json_t *document)
{
    return json_array_size(json_object_get(document, "models")) == 1 &&
           kw_model_has_source(document, KW_SOURCE_SWEEP);
}

void kw_model_append_entries(json_t *document, const json_t *other)
{
    json_array_extend(json_object_get(document, "models"), json_object_get(other, "models"));
}

bool kw_model_was_trained_on(const json_t *document, const char *counter_source,
                             const char *workload)
{
    size_t i;
    const json_t *name;
    json_array_foreach (
        json_object_get(json_object_get(kw_model_find_entry(document, counter_source), "origin"),
                        "workloads"),
        i, name)
        if (json_is_string(name) && strcmp(json_string_value(name), workload) == 0)
            return true;
    return false;
}

size_t kw_model_get_clock_pairs(const json_t *document, kw_clocks pairs[KW_MAX_CLOCK_PAIRS])
{
    const json_t *list = json_object_get(document, "clock_pairs");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list) && count < KW_MAX_CLOCK_PAIRS; i++) {
        double mhz[2];
        pair_from_json(json_array_get(list, i), mhz);
        if (!isnan(mhz[0]) && !is_invalid_clock(mhz[0]) && !is_invalid_clock(mhz[1]))
            pairs[count++] = (kw_clocks){mhz[0], mhz[1]};
    }
    return count;
}
