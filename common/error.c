#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>

void kw_error_set_code(kw_error *err, kw_error_code code, const char *format, ...)
{
    kw_error result = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(result.message, sizeof result.message, format, args);
    va_end(args);
    *err = result;
}
