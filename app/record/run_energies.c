#include "app/record/run_energies.h"

#include "app/apportion.h"
#include "common/log.h"
#include "prediction/prediction_set.h"

typedef bool energy_step(kw_model_resolver *resolver, int64_t run, kw_error *err);

/* Opens a separate connection, because a kw_db stays failed after its first error. */
static bool run_step(energy_step *step, const kw_db *db, const kw_model_resolver *options,
                     int64_t run, kw_error *err)
{
    g_autoptr(kw_db) connection =
        kw_db_open(sqlite3_db_filename(db->handle, "main"), KW_DB_WRITE, err);
    g_auto(kw_model_resolver)
        resolver = {.db = connection,
                    .named = options ? json_incref(options->named) : nullptr,
                    .any_device = options && options->any_device,
                    .ignores_temperatures = options && options->ignores_temperatures};
    return connection && step(&resolver, run, err);
}

void kw_split_metered_energy(kw_db *db, const kw_model_resolver *resolver, int64_t run)
{
    kw_error error;
    if (kw_db_query_integer(db, "SELECT count(metered_j) FROM card WHERE run = ?",
                            KW_VALUES(KW_INT(run))) &&
        !run_step(kw_apportion_run, db, resolver, run, &error))
        kw_log_message("the measured energy of run %lld is not split by kernel: %s", (long long)run,
                       error.message);
}

static bool store_prediction(kw_model_resolver *resolver, int64_t run, kw_error *err)
{
    g_auto(kw_prediction_set) predictions = {};
    const kw_predict_options options = {.setting.as_run = true, .stores_rows = true};
    return kw_predict_run(resolver, run, options, &predictions, err);
}

void kw_store_run_energies(kw_db *db, const kw_model_resolver *resolver, int64_t run)
{
    kw_split_metered_energy(db, resolver, run);
    kw_error error;
    if (kw_db_query_integer(db,
                            "SELECT count(counter_source) FROM card WHERE run = ? AND metered_j "
                            "IS NULL",
                            KW_VALUES(KW_INT(run))) &&
        !run_step(store_prediction, db, resolver, run, &error))
        kw_log_message("run %lld has no joules until it is predicted: %s", (long long)run,
                       error.message);
}
