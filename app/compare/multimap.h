/* Lists of pointers by string key, in the order of each key's first insertion. */
#pragma once

#include <glib.h>

typedef struct {
    GPtrArray *lists; /* GPtrArray */
    GHashTable *by_key;
} kw_multimap;

kw_multimap kw_multimap_create(void);
void kw_multimap_add(kw_multimap *map, const char *key, const void *member);
void kw_multimap_clear(kw_multimap *map);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_multimap, kw_multimap_clear)
