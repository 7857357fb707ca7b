#include "app/run_queries.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

bool kw_is_database_read_only(const char *path)
{
    g_autofree char *target = realpath(path, nullptr),
                    *directory = target ? g_path_get_dirname(target) : nullptr;
    return target && (access(target, W_OK) != 0 || access(directory, W_OK) != 0);
}

bool kw_run_has_gpu(kw_db *db, int64_t run)
{
    return kw_db_query_integer(db, "SELECT count(gpu) FROM card WHERE run = ?",
                               KW_VALUES(KW_INT(run)));
}

double kw_read_measured_energy_j(kw_db *db, int64_t run, char **scope)
{
    enum { SCOPE, ENERGY_J };
    double energy_j = NAN;
    sqlite3_stmt *row = kw_db_query(
        db, "SELECT scope, measured_energy_j FROM runs WHERE run = ? AND counter_source NOT NULL",
        KW_VALUES(KW_INT(run)));
    while (kw_db_step(db, row)) {
        *scope = g_strdup(kw_get_column_text(row, SCOPE));
        energy_j = kw_get_column_real(row, ENERGY_J);
    }
    return energy_j;
}
