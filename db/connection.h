/* Opens a kernwatt database, checks its version and schema, and migrates it. */
#pragma once

#include "db/statement.h"

typedef enum {
    KW_DB_READ,
    KW_DB_COPY, /* writes go to a private temporary copy, and the file is only read */
    KW_DB_WRITE,
    KW_DB_CREATE,
} kw_db_mode;

/* Returns NULL on failure. A file that is not a kernwatt database, or has a newer version, is not
 * modified. An older version is migrated, and modified or missing views are recreated; for
 * KW_DB_READ that happens in a temporary copy. */
kw_db *kw_db_open(const char *path, kw_db_mode mode, kw_error *err);

/* Wraps the caller's connection for reading. It is neither migrated nor closed. Returns NULL if
 * its main database is not kernwatt's, or has a newer version. */
kw_db *kw_db_borrow(sqlite3 *handle, kw_error *err);
