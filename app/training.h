/* Trains a model for each device, counter source and scope, and stores the models. */
#pragma once

#include "db/training_sets.h"

#include <jansson.h>

/* Indexed by kw_fit_method, and NULL-terminated. */
extern const char *const kw_method_names[];

/* Every pointer may be NULL, and the lists are NULL-terminated. */
typedef struct {
    const char *device, *scope; /* use only the rows of this device and scope */
    const char *const *groups;  /* use only the rows of these groups */
    const char *const *runs;    /* use only the rows of these run numbers or names */
    kw_fit_method method;
    const char *const *features; /* use only these terms, units or counters */
    const json_t *base_model;    /* adapt this model document, and keep its terms */
    const json_t *sweep_model; /* a document whose sweep is the prior, instead of the database's */
    const char *output_path;   /* also write a model file; needs a single device and scope */
} kw_training_options;

/* The predictor with the lowest mean error on the held-out rows. */
typedef enum { KW_BEST_TRAINED, KW_BEST_BUNDLED, KW_BEST_CONSTANT } kw_best_predictor;

typedef struct {
    kw_training_set *set; /* the rows and the fitted model */
    kw_fit_report report;
    json_t *document;       /* shared by the models of one device and scope */
    kw_best_predictor best; /* the model is the default only if this is KW_BEST_TRAINED */
    /* Mean relative errors on the held-out rows that the bundled model can predict; NAN if none. */
    double bundled_error, trained_error;
} kw_trained_model;

typedef struct {
    GPtrArray *sets;    /* kw_training_set; NULL if no row matched the options */
    GArray *models;     /* kw_trained_model */
    GArray *log_models; /* kw_log_model */
} kw_trained_models;

/* A set that cannot be fitted is logged and skipped. Fails if no set can be fitted. Clear `result`
 * after a failure too. */
bool kw_train_models(kw_db *db, const kw_training_options *options, kw_trained_models *result,
                     kw_error *err);

/* A kw_writer of the JSON `document`. */
bool kw_write_model_document(FILE *out, void *document, kw_error *err);

void kw_trained_models_clear(kw_trained_models *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_trained_models, kw_trained_models_clear)

/* Returns the kw_training_set sets that match `options`, without their rows. NULL if there is none.
 */
GPtrArray *kw_select_training_sets(kw_db *db, const kw_training_options *options, kw_error *err);

/* Chooses the terms of set->model, reads the rows, and logs those that are skipped. */
bool kw_load_training_set(kw_db *db, kw_training_set *set, const kw_training_options *options,
                          kw_error *err);

/* Sets options->sweep_model if `document` has nothing but a sweep, and else options->base_model. */
void kw_set_base_model(kw_training_options *options, const json_t *document);

/* Sets the options of the fit of `set`. The prior of its voltage curve is options->sweep_model, or
 * else a fit to the device's sweep in the database, if it has one. fit->sweep_model then points to
 * `prior`. */
bool kw_choose_fit_options(kw_db *db, const kw_training_set *set,
                           const kw_training_options *options, kw_model *prior, kw_fit_options *fit,
                           kw_error *err);

/* Logs that a row of `set` is excluded as an outlier. */
void kw_log_outlier(const kw_training_set *set, guint row_index);

/* Like kw_model_extract, but also fails if the model's scope is not `scope`. */
bool kw_pick_scoped_model(const json_t *document, const char *counter_source, const char *scope,
                          kw_model *model, kw_error *err);
