/* Prints predictions: a summary as an aligned table, or every row as CSV or JSON. */
#pragma once

#include "cli/command.h"
#include "prediction/prediction_set.h"

typedef struct {
    bool by_workload, shows_clocks;
    bool shows_time_interval; /* in an aligned table; other formats have it with shows_clocks */
    bool explain;             /* split the energy by hardware unit */
    int top_count;            /* the number of kernels in an aligned table; 0 for all */
    kw_selection selection;   /* that of the printed rows */
} kw_prediction_view;

/* Sorts predicted->rows in place, by descending energy within each total. */
void kw_print_predictions(const kw_invocation *invocation, kw_prediction_set *predicted,
                          kw_prediction_view view);
