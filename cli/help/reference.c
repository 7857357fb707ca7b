#include "cli/help/reference.h"

GPtrArray *kw_list_options(const struct poptOption *table)
{
    GPtrArray *options = g_ptr_array_new();
    g_auto(GQueue) tables = G_QUEUE_INIT;
    for (; table; table = g_queue_pop_head(&tables)) {
        for (const struct poptOption *option = table;
             option->longName || option->shortName || option->arg; option++) {
            if ((option->argInfo & POPT_ARG_MASK) == POPT_ARG_INCLUDE_TABLE)
                g_queue_push_tail(&tables, option->arg);
            else if (!(option->argInfo & POPT_ARGFLAG_DOC_HIDDEN))
                g_ptr_array_add(options, (void *)option);
        }
    }
    return options;
}

GPtrArray *kw_list_option_names(const struct poptOption *table)
{
    g_autoptr(GPtrArray) options = kw_list_options(table);
    GPtrArray *names = g_ptr_array_new();
    for (guint i = 0; i < options->len; i++) {
        const struct poptOption *option = options->pdata[i];
        if (option->longName)
            g_ptr_array_add(names, (void *)option->longName);
    }
    g_ptr_array_add(names, nullptr);
    return names;
}
