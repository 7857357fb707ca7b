/* Lists the device types for which a model exists. */
#pragma once

#include "db/db.h"

/* Appends a copy of `device` to `devices`, unless it is already there. */
void kw_add_unique_device(GPtrArray *devices, const char *device);

/* Appends the devices of the models trained in `db`, which may be NULL, and of the bundled ones. */
void kw_add_modelled_devices(GPtrArray *devices, kw_db *db);
