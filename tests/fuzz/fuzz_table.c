/* A libFuzzer harness for the importer of workload tables. */
#include "import/workload_table.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    kw_db *db = begin_transaction();
    g_autoptr(GArray) stored_runs = g_array_new(FALSE, FALSE, sizeof(kw_stored_run));
    import_twice(db, write_input_file(data, size),
                 &(kw_import_options){.format = kw_table_importer.name}, stored_runs);
    return roll_back_transaction(db);
}
