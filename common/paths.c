#include "common/paths.h"

#include <glib.h>

static char *get_prefix_path(const char *relative)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", nullptr);
    g_autofree char *from_self = g_build_filename("../..", relative, nullptr);
    return g_canonicalize_filename(from_self, self);
}

char *kw_find_helper(const char *name, kw_error *err)
{
    g_autofree char *relative = g_build_filename("libexec/kernwatt", name, nullptr);
    g_autofree char *path = get_prefix_path(relative);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return g_steal_pointer(&path);
    kw_error_set(err,
                 "this kernwatt cannot use a GPU: it was built without CUDA (there is no %s); "
                 "install the CUDA toolkit and build it again",
                 path);
    return nullptr;
}
