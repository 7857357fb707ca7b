/* kernwatt merge: merges databases into one, in a single transaction. */
#include "db/merge.h"
#include "app/record/capture_recovery.h"
#include "cli/command.h"
#include "db/jobs.h"

static bool run_merge(kw_invocation *invocation, kw_error *err)
{
    g_autoptr(GArray) inputs = kw_open_merge_inputs(invocation->operands, invocation->db_path, err);
    g_autoptr(kw_db) db =
        inputs ? kw_open_writable_db(invocation->db_path, KW_DB_CREATE, err) : nullptr;
    if (!db || !kw_merge_databases(db, inputs, err))
        return kw_wrap_error(err, "%s. Nothing was merged.", err->message);
    sqlite3_stmt *jobs = kw_query_jobs(db);
    if (jobs) {
        kw_table table = kw_table_open(invocation->out, invocation->format);
        kw_table_add_query(&table, db, jobs);
        kw_table_close(&table);
    }
    return kw_db_check(db, err);
}

const kw_command kw_merge_command = {.name = "merge",
                                     .summary =
                                         "Merges databases into one, and totals energy by job.",
                                     .usage = "[OPTION...] DATABASE...",
                                     .example = "kernwatt merge --db all.db node1.db node2.db",
                                     .operand_mode = KW_REQUIRED_OPERANDS,
                                     .options = (struct poptOption[]){POPT_TABLEEND},
                                     .run = run_merge};
