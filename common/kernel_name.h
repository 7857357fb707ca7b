/* Shortens a demangled kernel name for display. */
#pragma once

#include <glib.h>

constexpr int KW_SHORT_NAME_LENGTH = 60;

/* Drops the return type, namespaces, parameters and lambdas. Free it with g_free. */
char *kw_shorten_kernel_name(const char *name);

/* Returns a table from each of `names` to a short name that no other has. Names that would be
 * shortened alike show the words in which they differ. NULL and repeated elements are ignored. */
GHashTable *kw_shorten_kernel_names(const GPtrArray *names);
