/* A libFuzzer harness that parses a model file and predicts with it if it is valid. */
#include "models/power/model_file.h"
#include "models/power/model_input.h"
#include "models/power/predict.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

/* Most byte mutations only break the JSON syntax, so half of the mutations replace a number. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    static const char *const values[] = {"0",      "-1",   "1e308",   "-1e308", "1e-308",
                                         "5e-324", "1e19", "1e-9",    "0.5",    "null",
                                         "[]",     "{}",   "\"text\""};
    size_t start = size ? seed / 32 % size : 0;
    while (start < size &&
           !(start && g_ascii_isdigit(data[start]) && strchr(":[, ", data[start - 1])))
        start++;
    size_t end = start;
    while (end < size && strchr("0123456789.e+-", data[end]))
        end++;
    const char *value = values[seed / 2 % KW_COUNT(values)];
    const size_t length = strlen(value), mutated_size = size - (end - start) + length;
    if (seed % 2 || start == size || mutated_size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memmove(data + start + length, data + end, size - end);
    for (size_t i = 0; i < length; i++)
        data[start + i] = (uint8_t)value[i];
    return mutated_size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static kw_model model;
    static kw_clocks pairs[KW_MAX_CLOCK_PAIRS];
    kw_error err;
    g_autofree char *text = g_strndup((const char *)data, size);
    json_auto_t *document = kw_model_parse(text, "the input", &err);
    if (!document)
        return 0;
    abort_on_failure(kw_model_extract(document, nullptr, &model, &err), &err);
    kw_model_was_trained_on(document, model.counter_source, "idle");

    double counts[KW_MAX_MODEL_COUNTERS];
    for (size_t c = 0; c < KW_COUNT(counts); c++)
        counts[c] = (double)(c % 3) * 1e9;
    double call_counts[KW_MAX_MODEL_COUNTERS];
    memcpy(call_counts, counts, sizeof counts);
    const kw_model_input inputs[] = {
        kw_build_model_input(&model, (kw_input_conditions){.time_s = 0.01}, counts),
        kw_build_model_input(
            &model,
            (kw_input_conditions){
                .time_s = 0.1, .core_mhz = 900, .mem_mhz = 800, .is_capped = true, .is_call = true},
            call_counts)};
    kw_estimate estimates[KW_COUNT(inputs)];
    kw_predict_energy(&model, inputs, KW_COUNT(inputs), 300, estimates);
    const size_t count = kw_model_get_clock_pairs(document, pairs);
    for (size_t p = 0; p < MIN(count, 4); p++) {
        kw_predict_at_clocks(&model, inputs, KW_COUNT(inputs), pairs[p], p % 2 ? 50 : NAN,
                             estimates);
        kw_compute_half_width_j(&model, estimates, 0.5);
        kw_find_bottleneck_term(&model, estimates);
    }
    return 0;
}
