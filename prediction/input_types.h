/* The inputs of a prediction, for inputs.c and the files that correct or regroup them. */
#pragma once

#include "db/counter_values.h"
#include "models/power/model_file.h"

/* The values of the column `signals`. */
#define KW_SIGNALS_COUNTERS "counters"
#define KW_SIGNALS_FUSED "counters, temperature"
#define KW_SIGNALS_TEMPERATURE "temperature"

/* How a GPU's temperatures were used. The arrays are NULL if they were not. */
typedef struct {
    char *detail; /* for the user; NULL if the run has no temperatures */
    double period_s;
    GArray *periods;                    /* kw_counted_period */
    kw_thermal_correction *corrections; /* for each period */
    GArray *part_periods;               /* kw_part_period, by part */
    guint *part_offsets; /* the index of each part's first in that, and then their count */
} kw_applied_temperatures;

/* A GPU of the run, with its resolved model. An imported table has a row in the SQL table `card`
 * for each power limit; those with the same device and counter source share one of these. */
typedef struct {
    int64_t first_gpu_id; /* the lowest id among those rows */
    const char *device;   /* NULL if the run does not name it */
    const char *counter_source;
    int64_t model_id; /* 0 unless kw_input_options.stores_models was set */
    const char *uuid; /* the UUID, or NULL */
    json_t *document;
    kw_model model; /* reduced to the counters that the GPU's kernels have */
    kw_reduction reduction;
    bool is_other_device; /* the GPU's device differs from the model's */
    GArray *clock_pairs;  /* kw_clocks: the pairs that the model lists */
    kw_count_reader counts;
    const char *signals;
    kw_applied_temperatures thermal;
} kw_modelled_gpu;

/* One row of a prediction: a kernel, a copy, idle time or unattributed time. */
typedef struct {
    const char *kind, *kernel;             /* kernel is NULL for idle and unattributed time */
    int64_t launch_count;                  /* 0 if launches were not counted */
    double attribution_uncertainty;        /* from 0 to 1; NAN if the item was not counted */
    guint first_index, end_index;          /* the half-open range of its model inputs */
    const struct kw_item_details *details; /* NULL unless kw_select_inputs made the item */
} kw_prediction_item;

/* Work that shares a power limit: one GPU's whole run, or one row of a table. */
typedef struct {
    const kw_modelled_gpu *gpu;
    int64_t gpu_id;         /* the row of the SQL table `card` */
    int64_t observation_id; /* of a workload; 0 for a whole run */
    double limit_w;         /* NAN if unknown */
    const char *name;
    bool is_timed; /* if false, time_s is a placeholder, and only power and ratios are valid */
    GArray *items; /* kw_prediction_item */
    GArray *model_inputs; /* kw_model_input */
    /* These are NULL unless kw_select_inputs made the input. Each model input is then the share of
     * a slice, and the power limit applies to slices->whole. */
    const struct kw_slices *slices;
    const struct kw_share *shares;
    const struct kw_item_details *details; /* of the selected range, if any */
} kw_prediction_input;

typedef struct {
    int64_t run;
    bool is_table;   /* each input is one workload */
    GPtrArray *gpus; /* kw_modelled_gpu; at least one */
    GArray *entries; /* kw_prediction_input */
    GStringChunk *strings;
    struct kw_selected_data *selected_data; /* NULL until kw_select_inputs */
} kw_prediction_inputs;

void kw_remove_input(kw_prediction_inputs *inputs, guint index);

/* Frees an array of kw_prediction_input, and their arrays. */
void kw_free_input_array(GArray *entries);
