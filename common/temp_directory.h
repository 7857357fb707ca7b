/* Creates a private temporary directory. */
#pragma once

#include "common/error.h"

#include <glib.h>

/* NULL on error. The caller removes it, and frees the path with g_free. */
static inline char *kw_create_temp_directory(kw_error *err)
{
    g_autoptr(GError) error = nullptr;
    char *directory = g_dir_make_tmp("kernwatt-XXXXXX", &error);
    if (!directory)
        kw_error_set(err, "%s; set TMPDIR to a writable directory", error->message);
    return directory;
}
