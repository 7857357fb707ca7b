#include "common/log.h"

#include <glib.h>

static kw_log_handler *log_handler;

void kw_log_set_handler(kw_log_handler *handler)
{
    log_handler = handler;
}

void kw_log_message(const char *format, ...)
{
    if (!log_handler)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    log_handler(message);
}
