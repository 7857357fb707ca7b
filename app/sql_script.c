#include "app/sql_script.h"

#include "lib/sqlite/what_if.h"

#include <errno.h>
#include <stdio.h>

#define MAX_SCRIPT_MIB 16

char *kw_read_sql_script(const char *path, kw_error *err)
{
    const size_t max_bytes = (size_t)MAX_SCRIPT_MIB << 20;
    const char *name = path ? path : "standard input";
    FILE *file = path ? fopen(path, "re") : stdin;
    g_autofree char *text = g_malloc0(max_bytes + 2);
    size_t size = file ? fread(text, 1, max_bytes + 1, file) : 0;
    const int error_number = !file || ferror(file) ? errno : 0;
    if (path && file)
        fclose(file);
    if (error_number || size > max_bytes) {
        kw_error_set(err, "cannot read %s: %s; check the file", name,
                     error_number ? g_strerror(error_number)
                                  : "its size is over " G_STRINGIFY(MAX_SCRIPT_MIB) " MiB");
        return nullptr;
    }
    /* PowerShell's redirection writes UTF-16. SQLite itself skips a UTF-8 byte order mark. */
    g_autofree char *script =
        g_str_has_prefix(text, "\xff\xfe")
            ? g_convert(text, (gssize)size, "UTF-8", "UTF-16", nullptr, &size, nullptr)
            : g_steal_pointer(&text);
    if (script && g_utf8_validate_len(script, size, nullptr))
        return g_steal_pointer(&script);
    kw_error_set(err, "%s is not UTF-8 text; save the query as UTF-8", name);
    return nullptr;
}

/* Advances `script` past its first statement. At the end of the script, `statement` is NULL. */
static bool prepare_next_statement(kw_db *db, const char **script, sqlite3_stmt **statement,
                                   kw_error *err)
{
    return sqlite3_prepare_v2(db->handle, *script, -1, statement, script) == SQLITE_OK ||
           kw_fail(err, "%s; docs/sql.md lists the views and their columns",
                   sqlite3_errmsg(db->handle));
}

static bool check_read_only(kw_db *db, const char *script, kw_error *err)
{
    for (sqlite3_stmt *statement; prepare_next_statement(db, &script, &statement, err);) {
        if (!statement)
            return true;
        const bool is_query = sqlite3_stmt_readonly(statement) && sqlite3_column_count(statement);
        sqlite3_finalize(statement);
        if (!is_query)
            return kw_fail(err, "sql only reads: write a SELECT, or pass --write to allow changes");
    }
    return false;
}

static bool run_statements(kw_db *db, const char *script, kw_script_options options, kw_error *err)
{
    for (sqlite3_stmt *statement;
         kw_db_check(db, err) && prepare_next_statement(db, &script, &statement, err);) {
        if (!statement)
            return true;
        options.on_statement(options.context, db, statement);
        sqlite3_finalize(statement);
    }
    return false;
}

/* An SQLite authorizer. A BEGIN, COMMIT or ROLLBACK would end the script's own transaction. */
static int deny_transactions(void *was_denied, int action, const char *, const char *, const char *,
                             const char *)
{
    *(bool *)was_denied |= action == SQLITE_TRANSACTION;
    return action == SQLITE_TRANSACTION ? SQLITE_DENY : SQLITE_OK;
}

bool kw_run_sql_script(kw_db *db, const char *script, kw_script_options options, kw_error *err)
{
    if (kw_register_what_if(db->handle) != SQLITE_OK)
        return kw_fail(err, "cannot register what_if: %s", sqlite3_errmsg(db->handle));
    if (!options.allows_writes)
        return check_read_only(db, script, err) && run_statements(db, script, options, err);
    bool was_denied = false;
    kw_db_begin(db);
    sqlite3_set_authorizer(db->handle, deny_transactions, &was_denied);
    const bool ok = run_statements(db, script, options, err);
    sqlite3_set_authorizer(db->handle, nullptr, nullptr);
    if (was_denied)
        return kw_fail(err, "the statements already run in one transaction, and nothing was "
                            "changed; remove BEGIN, COMMIT and ROLLBACK");
    return ok && kw_db_commit(db, err);
}
