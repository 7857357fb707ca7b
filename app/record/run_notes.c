#include "app/record/run_notes.h"

#include "common/log.h"

void kw_log_run_notes(kw_db *db, int64_t run)
{
    sqlite3_stmt *note =
        kw_db_query(db, "SELECT text FROM note WHERE run = ?", KW_VALUES(KW_INT(run)));
    while (kw_db_step(db, note))
        kw_log_message("%s", kw_get_column_text(note, 0));
}

sqlite3_stmt *kw_query_run_summary(kw_db *db, int64_t run)
{
    return kw_db_query(
        db,
        "SELECT run, device, time_s,"
        "  (SELECT count(DISTINCT kernel) FROM kernels WHERE run = ?1) AS kernels,"
        "  (SELECT coalesce(sum(launches), 0) FROM kernels WHERE run = ?1) AS launches,"
        "  counter_source, measured_energy_j, scope FROM runs WHERE run = ?1",
        KW_VALUES(KW_INT(run)));
}
