#include "db/jobs.h"

void kw_store_job(kw_db *db, int64_t run, const kw_rank *rank)
{
    if (rank->job)
        kw_db_execute(db,
                      "INSERT INTO job_run (run, cluster, job, step, rank, user, account) "
                      "VALUES (?, ?, ?, ?, ?, ?, ?)",
                      KW_VALUES(KW_INT(run), KW_TEXT(rank->cluster), KW_TEXT(rank->job),
                                KW_TEXT(rank->step), rank->rank < 0 ? KW_NULL : KW_INT(rank->rank),
                                KW_TEXT(rank->user), KW_TEXT(rank->account)));
}

sqlite3_stmt *kw_query_jobs(kw_db *db)
{
    return kw_db_query_integer(db, "SELECT 1 FROM job_run LIMIT 1", nullptr)
               ? kw_db_query(db, "SELECT * FROM jobs", nullptr)
               : nullptr;
}
