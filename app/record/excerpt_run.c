#include "app/record/excerpt_run.h"

#include "app/record/capture_recovery.h"
#include "app/record/run_energies.h"
#include "prediction/prediction_set.h"
#include "profiler/capture/file.h"

bool kw_store_excerpt(kw_model_resolver *resolver, const kw_excerpt *excerpt,
                      const char *capture_path, int64_t *run, kw_error *err)
{
    kw_stored_run stored;
    if (!kw_write_excerpt(excerpt, err) ||
        !kw_store_capture_directory(resolver->db, excerpt->target_directory, &stored, err))
        return false;
    *run = stored.run;
    if (capture_path && !kw_capture_pack(excerpt->target_directory, capture_path, err))
        return false;
    kw_split_metered_energy(resolver->db, resolver, *run);
    g_auto(kw_prediction_set) predictions = {};
    const kw_predict_options options = {.setting.as_run = true, .stores_rows = true};
    if (kw_predict_run(resolver, *run, options, &predictions, err))
        return true;
    if (!kw_db_query_integer(resolver->db,
                             "SELECT count(*) AND min(split_by NOT NULL) FROM card WHERE run = ?",
                             KW_VALUES(KW_INT(*run))))
        return false;
    kw_add_note(resolver->db, *run, "its measured energy is split, but it has no prediction: %s",
                err->message);
    return kw_db_check(resolver->db, err);
}
