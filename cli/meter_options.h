/* Parses --meter and --meter-command. */
#pragma once

#include "app/record/meter_selection.h"
#include "cli/command.h"

extern struct poptOption kw_meter_options[];

kw_meter_config kw_get_meter_config(void);
