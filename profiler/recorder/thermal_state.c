#include "profiler/recorder/thermal_state.h"

#define DEFAULT_SITE_DIRECTORY "/var/lib/kernwatt"
constexpr gsize MAX_FILE_BYTES = 1 << 16;

static char *build_path(const char *state_directory, const char *uuid)
{
    return g_strdup_printf("%s/thermal/%s.json", state_directory, uuid);
}

char *kw_get_user_calibration_path(const char *uuid)
{
    g_autofree char *directory = g_build_filename(g_get_user_state_dir(), "kernwatt", nullptr);
    return build_path(directory, uuid);
}

char *kw_find_calibration_path(const char *uuid)
{
    const char *site_directory = g_getenv("KERNWATT_SITE_STATE");
    g_autofree char *user_path = kw_get_user_calibration_path(uuid),
                    *site_path =
                        build_path(site_directory ? site_directory : DEFAULT_SITE_DIRECTORY, uuid);
    return g_file_test(user_path, G_FILE_TEST_IS_REGULAR)   ? g_steal_pointer(&user_path)
           : g_file_test(site_path, G_FILE_TEST_IS_REGULAR) ? g_steal_pointer(&site_path)
                                                            : nullptr;
}

char *kw_read_thermal_calibration(const char *uuid)
{
    g_autofree char *path = kw_find_calibration_path(uuid), *text = nullptr;
    gsize byte_count = 0;
    if (!path)
        return nullptr;
    return g_file_get_contents(path, &text, &byte_count, nullptr) && byte_count <= MAX_FILE_BYTES &&
                   g_utf8_validate_len(text, byte_count, nullptr)
               ? g_steal_pointer(&text)
               : g_strdup("");
}
