/* kernwatt sql: runs the user's SQL statements and prints their results. */
#include "app/record/capture_recovery.h"
#include "app/sql_script.h"
#include "cli/command.h"

#include <unistd.h>

static char *script_path;
static int allows_writes;

static struct poptOption options[] = {
    {"file", 0, POPT_ARG_STRING, &script_path, 0,
     "read the query from a file (default: standard input)", "FILE"},
    {"write", 0, POPT_ARG_NONE, &allows_writes, 0,
     "allow statements that change the database; they run in one transaction", nullptr},
    POPT_TABLEEND};

typedef struct {
    const kw_invocation *invocation;
    bool has_printed;
} result_printer;

static bool check_operands(const kw_invocation *invocation, kw_error *err)
{
    const char *query = invocation->operands[0];
    if (query && (invocation->operands[1] || script_path))
        return kw_fail_usage(err, "sql takes one query, in quotes, or --file");
    if (query && g_file_test(query, G_FILE_TEST_IS_REGULAR))
        return kw_fail_usage(
            err, "%s is a file; name a query file with --file, and a database with --db", query);
    return query || script_path || !isatty(STDIN_FILENO) ||
           kw_fail_usage(err, "missing query; pass it as an argument, with --file, or on standard "
                              "input");
}

static char *get_script(const char *query, kw_error *err)
{
    if (g_strcmp0(query ? query : script_path, "-") == 0)
        return kw_read_sql_script(nullptr, err);
    return query ? g_strdup(query) : kw_read_sql_script(script_path, err);
}

static void print_result(void *context, kw_db *db, sqlite3_stmt *statement)
{
    result_printer *printer = context;
    if (sqlite3_column_count(statement)) {
        fputs(printer->has_printed ? "\n" : "", printer->invocation->out);
        printer->has_printed = true;
    }
    kw_table table = kw_table_open(printer->invocation->out, printer->invocation->format);
    table.significant_digits = 6;
    kw_table_add_query(&table, db, statement);
    kw_table_close(&table);
}

static bool run_sql(kw_invocation *invocation, kw_error *err)
{
    g_autofree char *script =
        check_operands(invocation, err) ? get_script(invocation->operands[0], err) : nullptr;
    if (!script)
        return false;
    if (!script[strspn(script, " \t\r\n;")])
        return kw_fail_usage(err, "the query is empty; for example: %s", kw_sql_command.example);
    g_autoptr(kw_db) db = allows_writes ? kw_open_writable_db(invocation->db_path, KW_DB_WRITE, err)
                                        : kw_db_open(invocation->db_path, KW_DB_READ, err);
    const kw_script_options script_options = {.allows_writes = allows_writes,
                                              .on_statement = print_result,
                                              .context = &(result_printer){invocation, false}};
    return db && kw_run_sql_script(db, script, script_options, err);
}

const kw_command kw_sql_command = {
    .name = "sql",
    .summary = "Queries the database, and predicts at other clocks with what_if().",
    .usage = "[OPTION...] [QUERY]",
    .example =
        "kernwatt sql \"select kernel, energy_j from latest_predictions order by 2 desc limit 10\"",
    .operand_mode = KW_OPTIONAL_OPERANDS,
    .options = options,
    .run = run_sql};
