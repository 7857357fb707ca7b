/* The loadable extension's entry point, which SQLite derives from the name kernwatt.so. */
#define KW_SQL_EXTENSION 1 /* as in the extension's other translation units */

#include "lib/sqlite/what_if.h"

#define MIN_SQLITE_VERSION 3033000

SQLITE_EXTENSION_INIT1

__attribute__((visibility("default"))) int sqlite3_kernwatt_init(sqlite3 *handle, char **message,
                                                                 const sqlite3_api_routines *api);

int sqlite3_kernwatt_init(sqlite3 *handle, char **message, const sqlite3_api_routines *api)
{
    /* Other threads may be reading sqlite3_api, so assign it only if it changes. */
    if (sqlite3_api != api)
        SQLITE_EXTENSION_INIT2(api)
    if (sqlite3_libversion_number() >= MIN_SQLITE_VERSION)
        return kw_register_what_if(handle);
    *message = sqlite3_mprintf("kernwatt needs SQLite 3.33 or later, and this is %s",
                               sqlite3_libversion());
    return SQLITE_ERROR;
}
