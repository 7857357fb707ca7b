/* The header that users of a kernwatt database include. */
#pragma once

#include "db/connection.h"
#include "db/runs.h"
