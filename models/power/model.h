/* A model of a device: power as static power plus each unit's event rate times its energy per
 * event, and time as a mix of a core-bound and a memory-bound part. */
#pragma once

#include <stddef.h>

constexpr int KW_MAX_TERMS = 48;
constexpr int KW_MAX_MODEL_COUNTERS = 64;
constexpr int KW_MAX_ADDENDS = 4;
constexpr int KW_NAME_BYTES = 128;
constexpr int KW_VOLTAGE_STEPS = 10;
constexpr int KW_MAX_KNOTS = 10;
constexpr int KW_MAX_CLOCK_RESIDUALS = 256;
constexpr double KW_MAX_LOG_RESIDUAL = 1;

/* The counter_source of a model that is fitted to times and powers alone. It has static terms and a
 * voltage curve, and is the prior of models that have counters. */
#define KW_SOURCE_SWEEP "sweep"

/* A weighted sum of the model's counters. */
typedef struct {
    size_t addend_count;
    struct {
        size_t counter_index;
        double weight;
    } addends[KW_MAX_ADDENDS];
} kw_counter_sum;

typedef enum {
    KW_BASIS_COUNTERS,
    KW_BASIS_CONSTANT,
    KW_BASIS_CORE_CLOCK,
    KW_BASIS_MEM_CLOCK
} kw_basis;

typedef struct {
    char name[KW_NAME_BYTES];
    char unit[KW_NAME_BYTES]; /* the hardware unit under which its energy is reported */
    kw_basis basis;
    bool follows_voltage; /* it is in the core's voltage and clock domain */
    bool is_throughput;   /* it counts operations, not active time */

    /* With KW_BASIS_COUNTERS and a denominator, the event count is events * min(numerator /
     * denominator, max_ratio)^exponent. */
    kw_counter_sum events, numerator, denominator;
    double max_ratio, exponent;

    /* Joules per event (watts for the constant term), and the 90% interval. */
    double coefficient, coefficient_lo, coefficient_hi;
    double max_rate;         /* the highest event rate in training, scaled to the maximum clock */
    double peak_rate;        /* like max_rate, but measured on this device alone; 0 if unknown */
    double time_per_event_s; /* the minimum time of one event at the maximum clock */
    double data_variation;   /* the typical relative change with the data; 0 if unknown */
    double prior_sd;         /* of the coefficient's zero-mean prior, or 0 for none; not saved */
} kw_term;

/* The log slowdown at each clock beyond what the clock ratio explains. It is linear between the
 * knots and constant outside them. */
typedef struct {
    size_t knot_count;
    double mhz[KW_MAX_KNOTS], log_slowdown[KW_MAX_KNOTS];
} kw_clock_curve;

typedef struct {
    double norm_exponent;      /* p of the p-norm of the core, DRAM and latency times */
    double dram_core_fraction; /* the fraction of DRAM time that follows the core clock */
    /* Time that no throughput explains is latency. The fraction of it that follows the core clock
     * is a logistic function of 1, the DRAM load and the highest core load, with these weights. */
    double latency_weights[3];
    double core_exponent, mem_exponent;
    kw_clock_curve core_curve, dram_by_core_curve, dram_curve;

    double core_mhz[2], mem_mhz[2]; /* the clock ranges of the timing data, or NAN */
    /* 90% error bounds: of time per unit of clock distance, and of an energy saving per square root
     * of clock distance. */
    double time_interval_scale, saving_interval_scale;
    double median_error_fraction; /* a saving's median error divided by its 90% bound */
} kw_time_model;

/* Errors are fractions of the measured value. Those of time and energy are NAN without times. */
typedef struct {
    double mean_error, p90_error, bias, coverage, half_width, constant_guess_error, time_error,
        energy_error, energy_coverage;
    size_t row_count;
} kw_accuracy;

/* A GPU near its power limit saves less at a lower voltage than a lightly loaded one. Between the
 * two powers, the fraction of the voltage's saving that is lost rises from 0 to lost_fraction. */
typedef struct {
    double power_w[2], lost_fraction;
    /* Work that was throttled when it was recorded has costlier events than its counts imply. It
     * loses at least this fraction at its recorded clock, by its power at the highest voltage, and
     * keeps the resulting factor on its core terms at every clock. */
    double throttled_fraction;
} kw_heavy_load;

/* The logarithm of measured over predicted power at one pair of clocks, beyond each workload's own
 * offset. mem_mhz is 0 if it is unknown. */
typedef struct {
    double core_mhz, mem_mhz, log_factor;
} kw_clock_residual;

/* Plain data: it may be copied, and needs no freeing. */
typedef struct {
    char device[KW_NAME_BYTES], counter_source[KW_NAME_BYTES], scope[KW_NAME_BYTES];
    size_t counter_count, term_count;
    char counters[KW_MAX_MODEL_COUNTERS][KW_NAME_BYTES]; /* normalised names */
    /* For a utilisation, the clock of whose cycles it is a fraction; else KW_BASIS_COUNTERS. */
    kw_basis counter_bases[KW_MAX_MODEL_COUNTERS];
    kw_term terms[KW_MAX_TERMS];

    double core_mhz[2], mem_mhz[2]; /* lowest and highest in training; NAN if never known */
    /* Entry i is at i / KW_VOLTAGE_STEPS of the maximum core clock. The last entry is 1. */
    double voltage_squared[KW_VOLTAGE_STEPS + 1];
    /* A locked clock gets the voltage that the curve gives at this multiple of it, which is 1 or
     * more. Hopper adds that margin to sustain tensor instructions at the locked clock. */
    double locked_clock_ratio;
    kw_heavy_load heavy_load;
    double clock_fraction; /* of the constant term that follows the core clock */
    double load_exponent;  /* a core unit's power is proportional to load^load_exponent */
    /* Idle time between calls, which a table's power_w includes and its time_s excludes. */
    double gap_s;
    double limit_fraction; /* the fraction of its power limit that a capped GPU draws */
    double limit_w;        /* the highest power limit in training; NAN if unknown */
    double interval_scale; /* calibrated so that the intervals cover 90% of held-out errors */
    double mean_power_w;   /* of the training rows: the constant guess */
    /* The 90% bound of the error from imputed counters, as a fraction of the dynamic energy. It is
     * set by kw_reduce_model, and not saved. */
    double reduction_half_width;
    kw_time_model timing;
    size_t clock_residual_count; /* they apply only to inputs that are scaled to a measurement */
    kw_clock_residual clock_residuals[KW_MAX_CLOCK_RESIDUALS];
} kw_model;

/* What the temperatures add to the counters' prediction. All zeros mean nothing. */
typedef struct {
    double change; /* a fraction of kw_get_data_dependent_energy_j */
    double
        half_width; /* of the 90% interval of all work that ran at the same time, as a fraction */
    double share;   /* the input's fraction of that work; it alone is known as well only at 1 */
    double static_change; /* a fraction of the static power, which leakage adds */
    bool includes_limit;  /* `change` has put each period of capped work at the power limit */
} kw_thermal_correction;

/* Counter values and the GPU's state over one time interval. See kw_build_model_input. */
typedef struct {
    double time_s, core_mhz, mem_mhz; /* a NAN clock means the model's maximum */
    bool is_capped, is_idle;
    const double *counts;        /* in the order of the model's counters */
    bool is_copy;                /* its duration does not depend on the core clock */
    bool is_call;                /* a table's row: one call of a loop */
    double extra_cycle_fraction; /* core cycles relative to the profiled run, minus 1 */
    const double *events;        /* this and the next are NULL, or set by kw_precompute_input */
    const struct kw_bottlenecks *bottlenecks;
    kw_thermal_correction correction;
    bool is_throttled; /* a power limit, not a lock, chose core_mhz; is_capped implies it */
    /* These two are set by models/power/anchor.h, and are otherwise 0. */
    double energy_scale;         /* the factor that gives the input its known power */
    double measured_fraction;    /* its fraction of the measured energy */
    double transfer_uncertainty; /* set by kw_transfer_input: the 90% bound of time_s's relative
                                    error */
} kw_model_input;

/* Returns the index of the counter `key`, which is added if new. Returns KW_MAX_MODEL_COUNTERS if
 * the model is full or the key is too long. */
size_t kw_model_add_counter(kw_model *model, const char *key);
