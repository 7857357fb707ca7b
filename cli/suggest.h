/* Suggests the correction of a mistyped command, option or value. */
#pragma once

/* Returns ". Did you mean PREFIXCANDIDATE?" for the nearest of the NULL-terminated `candidates`, or
 * an empty string if none is close to `input`. Free it with g_free. */
char *kw_suggest_correction(const char *prefix, const char *input, const char *const *candidates);
