/* Writes a profile's totals to the database. */
#pragma once

#include "import/profiles/profile_totals.h"

/* If the run is already stored, rolls back to the savepoint `profile` instead. */
void kw_profile_store(const kw_profile *profile);
