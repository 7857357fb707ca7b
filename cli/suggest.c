#include "cli/suggest.h"

#include <glib.h>
#include <stdint.h>

constexpr int MAX_COMPARED_LENGTH = 40;
constexpr int MIN_SUBSTRING_LENGTH = 3;

/* The optimal string alignment distance: insertions, deletions, substitutions and transpositions.
 */
static size_t compute_edit_distance(const char *a, const char *b)
{
    size_t distances[MAX_COMPARED_LENGTH + 1][MAX_COMPARED_LENGTH + 1] = {};
    const size_t a_length = strnlen(a, MAX_COMPARED_LENGTH),
                 b_length = strnlen(b, MAX_COMPARED_LENGTH);
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            size_t distance = i + j;
            if (i && j)
                distance = MIN(MIN(distances[i - 1][j], distances[i][j - 1]) + 1,
                               distances[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                distance = MIN(distance, distances[i - 2][j - 2] + 1);
            distances[i][j] = distance;
        }
    }
    return distances[a_length][b_length];
}

char *kw_suggest_correction(const char *prefix, const char *input, const char *const *candidates)
{
    g_autofree char *lower_case = g_ascii_strdown(input, -1);
    const char *nearest = nullptr;
    size_t min_distance = SIZE_MAX;
    for (const char *const *candidate = candidates; *lower_case && *candidate; candidate++) {
        const size_t distance = compute_edit_distance(lower_case, *candidate);
        const bool is_near =
            distance <= (strlen(*candidate) + 1) / 3 ||
            (strlen(lower_case) >= MIN_SUBSTRING_LENGTH && strstr(*candidate, lower_case)) ||
            (strlen(*candidate) >= MIN_SUBSTRING_LENGTH &&
             g_str_has_prefix(lower_case, *candidate));
        if (is_near && distance < min_distance) {
            nearest = *candidate;
            min_distance = distance;
        }
    }
    return nearest ? g_strdup_printf(". Did you mean %s%s?", prefix, nearest) : g_strdup("");
}
