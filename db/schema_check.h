/* Rejects a database whose schema would make kernwatt's statements evaluate foreign SQL. */
#pragma once

#include "db/statement.h"

/* Fails if a view or virtual table replaces one of kernwatt's tables, or if one of those tables has
 * an expression that the reference schema lacks. Indexes are checked unless db->is_read_only.
 * Objects with other names are allowed, because kernwatt's statements never use them.
 * `has_stale_views` is set if one of kernwatt's views is missing or differs from the reference. */
bool kw_check_schema(kw_db *db, bool *has_stale_views, kw_error *err);
