/* what_if(): an SQLite table-valued function that predicts runs at any clocks and power limit. */
#pragma once

#include "db/db.h"

/* Registers the function on the connection `handle`, and returns SQLite's result code. */
int kw_register_what_if(sqlite3 *handle);
