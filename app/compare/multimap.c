#include "app/compare/multimap.h"

kw_multimap kw_multimap_create(void)
{
    return (kw_multimap){g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref),
                         g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr)};
}

void kw_multimap_add(kw_multimap *map, const char *key, const void *member)
{
    GPtrArray *list = g_hash_table_lookup(map->by_key, key);
    if (!list) {
        list = g_ptr_array_new();
        g_ptr_array_add(map->lists, list);
        g_hash_table_insert(map->by_key, g_strdup(key), list);
    }
    g_ptr_array_add(list, (void *)member);
}

void kw_multimap_clear(kw_multimap *map)
{
    g_ptr_array_unref(map->lists);
    g_hash_table_unref(map->by_key);
}
