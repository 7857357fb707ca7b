/* Recognises families of GPUs by their device names. */
#pragma once

#include <glib.h>

#define KW_HOPPER_PATTERN "\\b(G?H[12]00|H800)\\b"

/* `pattern` is a regular expression, which ignores case. */
static inline bool kw_device_matches(const char *device, const char *pattern)
{
    return g_regex_match_simple(pattern, device, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

static inline bool kw_is_hopper(const char *device)
{
    return kw_device_matches(device, KW_HOPPER_PATTERN);
}
