/* Finds kernwatt's own files relative to the executable, so a build tree and a moved prefix work.
 */
#pragma once

#include "common/error.h"

/* NULL in a build without CUDA, which has no helpers. Free it with g_free. */
char *kw_find_helper(const char *name, kw_error *err);
