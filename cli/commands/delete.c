/* kernwatt delete: removes runs from the database. */
#include "app/record/capture_recovery.h"
#include "cli/command.h"
#include "db/delete_runs.h"

static bool run_delete(kw_invocation *invocation, kw_error *err)
{
    g_autoptr(kw_db) db = kw_open_writable_db(invocation->db_path, KW_DB_WRITE, err);
    return db && kw_delete_runs(db, invocation->operands, err);
}

const kw_command kw_delete_command = {
    .name = "delete",
    .summary = "Deletes runs, given by id or name, and all that depends on them.",
    .usage = "[OPTION...] RUN...",
    .example = "kernwatt delete 3 solver",
    .operand_mode = KW_REQUIRED_OPERANDS,
    .options = (struct poptOption[]){POPT_TABLEEND},
    .run = run_delete};
