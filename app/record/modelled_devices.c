#include "app/record/modelled_devices.h"

#include "models/power/bundled.h"

void kw_add_unique_device(GPtrArray *devices, const char *device)
{
    if (!g_ptr_array_find_with_equal_func(devices, device, g_str_equal, nullptr))
        g_ptr_array_add(devices, g_strdup(device));
}

void kw_add_modelled_devices(GPtrArray *devices, kw_db *db)
{
    sqlite3_stmt *row =
        db ? kw_db_query(db, "SELECT device FROM model WHERE training", nullptr) : nullptr;
    while (db && kw_db_step(db, row))
        kw_add_unique_device(devices, kw_get_column_text(row, 0));
    for (const char *name = kw_get_next_bundled_name(nullptr); name;
         name = kw_get_next_bundled_name(name)) {
        json_auto_t *document = kw_load_bundled_model(name);
        kw_add_unique_device(devices, json_string_value(json_object_get(document, "device")));
    }
}
