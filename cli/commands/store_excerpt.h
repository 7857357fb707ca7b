/* kernwatt --store-excerpt, which only the Python package runs. */
#pragma once

#include "cli/command.h"

extern const kw_command kw_store_excerpt_command;
