#include "profiler/meters/power_line.h"

#include "common/base.h"

#include <glib.h>
#include <math.h>

#define NUMBER "(?<![\\w.,+-])(\\d+(?:\\.\\d*|,\\d\\d?|,\\d{4,})?(?:[eE][+-]?\\d+)?)"

typedef enum { VALUE, SOURCE, WORD, STATISTIC, AVERAGE, TOTAL } pattern_id;
enum { PREFIX_GROUP = 1, NUMBER_GROUP, SI_PREFIX_GROUP };

static const char *const patterns[] = {
    /* A number alone, the first number with a power unit, or a placeholder. "1,234" is ambiguous,
     * and does not match. */
    [VALUE] = "(?|^()\\s*" NUMBER "()\\s*$|^(.*?)" NUMBER "\\s*([mk]?)(?i:W|watts?)\\b|"
              "^(.*?)(?i:\\bN/A|Not Supported|Unknown Error|GPU is lost|no reading)\\b()())",
    [SOURCE] = "(?<![a-z])(?:gpu|card|device|mic|psu?|supply|outlet|socket|package|node)"
               "(?:[ _#[-]*\\d\\d?(?![\\d.]| ?[%c])|[ _][a-z]\\b)",
    [WORD] = "[a-z]{2,}",
    [STATISTIC] = "\\b(?:min|minimum|max|maximum|peak|limit|cap|threshold|rated|tdp)\\b",
    [AVERAGE] = "\\b(?:average|avg|mean)\\b",
    [TOTAL] = "\\b(?:total|sum)\\b",
};

static const GRegex *get_regex(pattern_id id)
{
    static GRegex *regexes[KW_COUNT(patterns)];
    if (!regexes[id])
        regexes[id] = g_regex_new(patterns[id], 0, 0, nullptr);
    return regexes[id];
}

/* Appends all matches in `text` to `output`, separated by spaces. */
static void join_matches(pattern_id id, const char *text, char *output, size_t output_size)
{
    g_autoptr(GMatchInfo) match = nullptr;
    for (g_regex_match(get_regex(id), text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, nullptr)) {
        g_autofree char *word = g_match_info_fetch(match, 0);
        g_strlcat(output, *output ? " " : "", output_size);
        g_strlcat(output, word, output_size);
    }
}

static kw_line_kind classify_label(const char *label)
{
    if (g_regex_match(get_regex(STATISTIC), label, 0, nullptr))
        return KW_LINE_STATISTIC;
    if (g_regex_match(get_regex(AVERAGE), label, 0, nullptr))
        return KW_LINE_AVERAGE;
    return g_regex_match(get_regex(TOTAL), label, 0, nullptr) ? KW_LINE_TOTAL : KW_LINE_POWER;
}

bool kw_parse_power_line(const char *text, kw_power_line *line)
{
    g_autoptr(GMatchInfo) match = nullptr;
    if (!g_regex_match(get_regex(VALUE), text, 0, &match))
        return false;
    g_auto(GStrv) groups = g_match_info_fetch_all(match);
    const char si_prefix = *groups[SI_PREFIX_GROUP];
    const double scale = si_prefix == 'm' ? 1e-3 : si_prefix == 'k' ? 1e3 : 1;
    const char *number = g_strdelimit(groups[NUMBER_GROUP], ",", '.');
    *line = (kw_power_line){.power_w = *number ? scale * g_ascii_strtod(number, nullptr) : NAN};
    g_autofree char *prefix = g_ascii_strdown(groups[PREFIX_GROUP], -1);
    join_matches(WORD, prefix, line->label, sizeof line->label);
    join_matches(SOURCE, prefix, line->source, sizeof line->source);
    line->kind = classify_label(line->label);
    return true;
}
