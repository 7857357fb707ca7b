/* Weights the labelled launches, so that a window that ends within an iteration does not favour the
 * layers that it saw once more. */
#pragma once

#include "profiler/capture/read_labels.h"

typedef struct {
    /* In the proportions that unlabelled launches get: 1 within whole iterations, else nearly 0. */
    double sample_weight;
    /* False at the start of a window that opened within an operator or a compiled region. */
    bool is_reliable;
} kw_launch_weight;

/* Returns a weight for each of labels->launches. Free it with g_free. */
kw_launch_weight *kw_weight_labelled_launches(const kw_capture_labels *labels);
