#include "profiler/nvidia/pytorch/python_api.h"

#include "common/base.h"

#include <dlfcn.h>
#include <string.h>

kw_python_api kw_python;

#define FUNCTION_NAME(result, name, ...) #name,

bool kw_python_open(kw_error *err)
{
    static const char *const names[] = {KW_PYTHON_FUNCTIONS(FUNCTION_NAME)};
    void *symbols[KW_COUNT(names)];
    for (size_t i = 0; i < KW_COUNT(names); i++) {
        symbols[i] = dlsym(RTLD_DEFAULT, names[i]);
        if (!symbols[i])
            return kw_fail(err, "the process does not run CPython 3.12 or later (it lacks %s)",
                           names[i]);
    }
    memcpy(&kw_python, symbols, sizeof kw_python);
    return true;
}
