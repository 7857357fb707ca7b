#include "db/sweeps.h"

#include "models/numeric/confidence_interval.h"

#include <math.h>

int64_t kw_find_sweep(kw_db *db, const char *plan, bool *is_complete)
{
    const int64_t id = kw_db_query_integer(db, "SELECT max(id) FROM sweep WHERE plan = ?",
                                           KW_VALUES(KW_TEXT(plan)));
    *is_complete =
        kw_db_query_integer(db, "SELECT complete FROM sweep WHERE id = ?", KW_VALUES(KW_INT(id)));
    return id;
}

int64_t kw_store_sweep(kw_db *db, const kw_sweep_plan *plan)
{
    return kw_db_execute(
        db,
        "INSERT INTO sweep (plan, name, command, host_power_w, complete) VALUES (?, ?, ?, ?, 0)",
        KW_VALUES(KW_TEXT(plan->plan), KW_TEXT(plan->name), KW_TEXT(plan->command),
                  KW_REAL(plan->host_power_w)));
}

void kw_set_sweep_complete(kw_db *db, int64_t sweep, bool is_complete)
{
    kw_db_execute(db, "UPDATE sweep SET complete = ? WHERE id = ?",
                  KW_VALUES(KW_INT(is_complete), KW_INT(sweep)));
}

void kw_read_completed_trials(kw_db *db, int64_t sweep, size_t scenario_count, size_t repeat_count,
                              bool *is_completed)
{
    sqlite3_stmt *row = kw_db_query(
        db,
        "SELECT (t.repeat - 1) * ?2 + s.position FROM scenario s JOIN trial t ON t.scenario = s.id "
        "WHERE s.sweep = ?1 AND NOT t.exit_status AND s.position BETWEEN 0 AND ?2 - 1"
        "  AND t.repeat BETWEEN 1 AND ?3",
        KW_VALUES(KW_INT(sweep), KW_INT(scenario_count), KW_INT(repeat_count)));
    while (kw_db_step(db, row))
        is_completed[sqlite3_column_int64(row, 0)] = true;
}

static int64_t store_scenario(kw_db *db, const kw_trial *trial)
{
    int64_t id = kw_db_query_integer(db, "SELECT id FROM scenario WHERE sweep = ? AND position = ?",
                                     KW_VALUES(KW_INT(trial->sweep), KW_INT(trial->scenario)));
    if (id)
        return id;
    id = kw_db_execute(
        db, "INSERT INTO scenario (sweep, position, label) VALUES (?, ?, ?)",
        KW_VALUES(KW_INT(trial->sweep), KW_INT(trial->scenario), KW_TEXT(trial->label)));
    for (size_t p = 0; trial->names[p]; p++) {
        char *end;
        const double number = g_ascii_strtod(trial->values[p], &end);
        kw_db_execute(db,
                      "INSERT INTO parameter (scenario, position, name, value, number) "
                      "VALUES (?, ?, ?, ?, ?)",
                      KW_VALUES(KW_INT(id), KW_INT(p), KW_TEXT(trial->names[p]),
                                KW_TEXT(trial->values[p]), KW_REAL(*end ? NAN : number)));
    }
    return id;
}

int64_t kw_store_trial(kw_db *db, const kw_trial *trial, int64_t first_run, int64_t last_run)
{
    const int64_t id =
        kw_db_execute(db, "INSERT INTO trial (scenario, repeat, exit_status) VALUES (?, ?, ?)",
                      KW_VALUES(KW_INT(store_scenario(db, trial)), KW_INT(trial->repeat),
                                KW_INT(trial->exit_status)));
    kw_db_execute(
        db,
        "INSERT OR IGNORE INTO trial_run (run, trial) SELECT id, ?1 FROM run "
        "WHERE id BETWEEN ?2 AND ?3 AND coalesce(host, ?4) = ?4",
        KW_VALUES(KW_INT(id), KW_INT(first_run), KW_INT(last_run), KW_TEXT(g_get_host_name())));
    return kw_db_query_integer(db, "SELECT max(run) FROM trial_run WHERE trial = ?",
                               KW_VALUES(KW_INT(id)));
}

void kw_prorate_energy(kw_db *db, int64_t run)
{
    kw_db_execute(
        db,
        "UPDATE benchmark_result AS b SET energy_j = r.energy_j * b.time_s / r.time_s,"
        "  energy_from = replace(r.energy_from, 'measured', 'prorated'), scope = r.scope,"
        "  energy_sd_j = CASE r.energy_from WHEN 'predicted' THEN b.time_s / r.time_s / ?2 *"
        "    (SELECT sum(energy_hi_j - energy_j) FROM prediction WHERE forecast ="
        "      (SELECT forecast FROM runs WHERE run = ?1)) END "
        "FROM (SELECT * FROM sweep_runs WHERE run = ?1) AS r "
        "WHERE b.card IN (SELECT id FROM card WHERE run = ?1) AND b.energy_j IS NULL"
        "  AND b.time_s NOT NULL AND r.energy_j NOT NULL",
        KW_VALUES(KW_INT(run), KW_REAL(KW_NORMAL_QUANTILE)));
}
