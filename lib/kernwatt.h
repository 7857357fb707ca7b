/* libkernwatt: the power and energy of GPU work, from its hardware counters and a kernwatt model.
 *
 * It prints nothing and has no global state. A model never changes once it is loaded, so any
 * number of threads may use one at once. examples/predict.c is an example. */
#ifndef KERNWATT_H
#define KERNWATT_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define KERNWATT_MAX_COUNTERS 64 /* the maximum number of counters in a model */

typedef struct kernwatt_model kernwatt_model;

/* A function that fails returns NULL or false, and writes the cause and the remedy into `error`,
 * which may be NULL. */
typedef struct {
    char message[1024];
} kernwatt_error;

/* Loads the file's model for `counter_source`, such as "pm-sampling"; NULL selects the first. */
kernwatt_model *kernwatt_load(const char *path, const char *counter_source, kernwatt_error *error);

/* Loads a bundled model by its name ("h100") or by the CUDA device name. */
kernwatt_model *kernwatt_load_bundled(const char *name, const char *counter_source,
                                      kernwatt_error *error);

void kernwatt_free(kernwatt_model *model);

/* The strings stay valid until kernwatt_free. */
typedef struct {
    const char *device, *counter_source;
    const char *scope; /* what the power covers: board, rail, package or machine */
    size_t counter_count;
    const char *const *counters; /* the names of the required counters */
} kernwatt_description;

kernwatt_description kernwatt_describe(const kernwatt_model *model);

/* Returns the index in kernwatt_description.counters of the counter that CUPTI, ncu or another
 * tool calls `name`; -1 if the model does not use it. */
int kernwatt_counter_index(const kernwatt_model *model, const char *name);

/* The counts of one kernel launch, or of any time interval. */
typedef struct {
    double time_s;
    double core_mhz, mem_mhz; /* 0 if unknown: the highest trained clock is assumed */
    const double *counts;     /* one for each of the model's counters, in its order */
    size_t count;
} kernwatt_work;

/* The GPU setting to predict at. A clock of 0 keeps the work's clock; a limit of 0 means none. */
typedef struct {
    double core_mhz, mem_mhz, limit_w;
} kernwatt_setting;

/* The _lo and _hi fields are the bounds of 90% intervals. */
typedef struct {
    double core_mhz, mem_mhz; /* the resulting clocks; NAN if unknown to both work and model */
    double time_s, power_w, power_lo_w, power_hi_w, energy_j, energy_lo_j, energy_hi_j;
    bool is_extrapolated; /* event rates or clocks lie outside the training range */
} kernwatt_prediction;

/* A NULL `setting` predicts the work at its own clocks. A requested clock that the model does
 * not support is an error. The function allocates no memory. */
bool kernwatt_predict(const kernwatt_model *model, const kernwatt_work *work,
                      const kernwatt_setting *setting, kernwatt_prediction *prediction,
                      kernwatt_error *error);

/* Follows one GPU's temperatures, to correct the counters' predictions for the data that they
 * cannot see. One thread may use it at a time, and its model must outlive it. */
typedef struct kernwatt_thermal kernwatt_thermal;

/* `calibration_path` is the GPU's file from kernwatt calibrate, or NULL for the coefficients of the
 * model's own GPU. */
kernwatt_thermal *kernwatt_thermal_new(const kernwatt_model *model, const char *calibration_path,
                                       kernwatt_error *error);

void kernwatt_thermal_free(kernwatt_thermal *thermal);

/* Like kernwatt_predict, for the next of consecutive intervals that cover all of the GPU's time,
 * about ten a second. The temperatures are those at the interval's end; memory_c is 0 with no such
 * sensor. The result is that of the counters alone until the GPU has been both idle and busy. */
bool kernwatt_thermal_predict(kernwatt_thermal *thermal, const kernwatt_work *work, double core_c,
                              double memory_c, const kernwatt_setting *setting,
                              kernwatt_prediction *prediction, kernwatt_error *error);

typedef struct {
    char text[256];
} kernwatt_short_name;

/* Shortens `count` demangled kernel names for display, as the kernwatt command does. Different
 * names stay different. */
void kernwatt_shorten_names(const char *const *names, size_t count,
                            kernwatt_short_name *short_names);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
