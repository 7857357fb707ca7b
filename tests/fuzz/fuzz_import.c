/* A libFuzzer harness for every importer, and for attaching the imported logs to a run. */
#include "import/power_logs/attach.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    kw_db *db = begin_transaction();
    kw_db_execute(db,
                  "INSERT INTO run (id, identity, origin, name, time_s, complete) "
                  "VALUES (1, 'target', 'hpl', 'target', 10, 1)",
                  nullptr);
    kw_db_execute(db, "INSERT INTO card (id, run, device) VALUES (1, 1, 'card')", nullptr);
    g_autoptr(GArray) stored_runs = g_array_new(FALSE, FALSE, sizeof(kw_stored_run));
    g_autoptr(GString) report = g_string_new("");
    const kw_import_options options = {.scope = "machine", .period_s = (double)(size % 2)};
    if (import_twice(db, write_input_file(data, size), &options, stored_runs))
        kw_attach_logs(db, &(kw_attach_options){1, NAN, true, nullptr, "real"}, stored_runs, report,
                       &(kw_error){});
    return roll_back_transaction(db);
}
