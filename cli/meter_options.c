#include "cli/meter_options.h"

static char *filter, **commands;

struct poptOption kw_meter_options[] = {
    {"meter", 0, POPT_ARG_STRING, &filter, 0,
     "read only the host meters with this scope or these names, instead of the GPU's meter; "
     "kernwatt doctor lists them",
     "SCOPE|NAME,..."},
    {"meter-command", 0, POPT_ARG_ARGV, &commands, 0,
     "read watts, one value per line, from this shell command; repeatable (default scope: machine)",
     "[SCOPE:]COMMAND"},
    POPT_TABLEEND};

kw_meter_config kw_get_meter_config(void)
{
    return (kw_meter_config){.filter = filter, .commands = commands};
}
