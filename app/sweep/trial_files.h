/* Writes a trial's input files from templates, and reads its benchmark results. */
#pragma once

#include "app/sweep/grid.h"
#include "db/db.h"

/* Returns the contents of the template `path`, which is named FILE.in. Returns NULL if it is not
 * text, or if FILE fails kw_check_output_path. */
char *kw_template_read(const char *path, const char *db_path, kw_error *err);

/* Writes `text`, with the scenario's values substituted, to the FILE of the template `path`. */
bool kw_template_write(const char *path, const char *text, const kw_scenario *scenario,
                       kw_error *err);

/* Returns the state of the files that match `pattern`, which may be NULL. Call it before a trial.
 */
GHashTable *kw_snapshot_result_files(const char *pattern);

/* Stores the benchmark results that were written to the files matching `pattern` since `snapshot`.
 * If `pattern` is NULL, it stores those in `output`, the program's standard output. */
bool kw_store_trial_results(kw_db *db, int64_t run, const char *pattern, GHashTable *snapshot,
                            const GString *output, kw_error *err);
