#include "profiler/capture/redact.h"

#include "common/base.h"

#include <string.h>

#define REPLACEMENT "REDACTED"

/* The end of a credential's name. The short words also end other words (monkey, bypass), so they
 * must follow a separator or a change of case. "pass" with a small number is a pass count. */
#define SHORT_WORD "(?:key|pwd?|auth|pat|jwt|pass(?![= ]\\d\\d?(?![^\\s'\"])))"
#define NAME_END                                                                                   \
    "(?:password|passwd|passphrase|passcode|secret|token|credentials?|authorization|cookie|"       \
    "(?:api|access|secret|private|auth|license)key|"                                               \
    "(?:(?<![a-z])|(?-i:(?<=[a-z])(?=[A-Z])))" SHORT_WORD ")"
#define NAME "[\\w.-]*?" NAME_END

/* An option that takes a credential as its next word, and the start of an option in its place. */
#define OPTION "(?<![\\w-])--?(?!-?no-)" NAME
#define NEXT_OPTION "(?:--|-[a-z](?!\\S))"

/* One shell word. A quote that is followed by a space closes an enclosing string. */
#define QUOTED "(?:'[^']*+'|\"(?:\\\\.|[^\"\\\\])*+\"|\\\\\".*?\\\\\"|\\$\\([^)]*+\\))"
#define WORD_PART "(?:(?!['\"]\\s)" QUOTED "|\\\\.|[^\\s'\";&|)\\\\]++)"
#define WORD "(?:" QUOTED "|['\"]?" WORD_PART ")" WORD_PART "*+"

/* In each alternative, \K marks the start of the credential. */
// clang-format off
#define TEXT_PATTERN                                                                               \
    "://\\K(?:[^\\s/]+|[^\\s/:@]*:(?!\\d+/|//)\\S+)(?=@)"         /* scheme://user:X@host */       \
    "|(?<!&)[?&]" NAME "=\\K[^\\s&#'\"]+"                               /* ?token=X&page=2 */            \
    "|(?<![\\w=\\\\'])(?<!c )(['\"])" NAME "=\\K(?!['\"]).+?(?=\\1)" /* '--token=X Y' */           \
    "|" NAME_END "(?:=| += *(?=['\"]))\\K" WORD                   /* TOKEN=X, token = 'X' */       \
    "|" OPTION "['\"]?(?:[ \\t]|\\\\\\n)+\\K(?!" NEXT_OPTION ")" WORD /* --token X */              \
    "|" NAME_END "\\\\?\" *: *\\\\?\"\\K[^\"]+?(?=\\\\?\")"       /* "token": "X" */               \
    "|(?:\\bauthorization|[a-z]-" NAME_END "): *\\K(?:(?:bearer|basic|token) +)?[^\\s'\"]+"
// clang-format on

typedef enum {
    IN_TEXT,
    IN_ARGUMENT,
    CREDENTIAL_OPTION,
    OPTION_AND_VALUE,
    SCRIPT_OPTION
} pattern_id;

static const char *const patterns[] = {
    [IN_TEXT] = TEXT_PATTERN,
    [IN_ARGUMENT] = "^(?:-[\\w.-]+=)?" NAME "=\\K.+",
    [CREDENTIAL_OPTION] = "^" OPTION "$",
    [OPTION_AND_VALUE] = "^" OPTION " (?!" NEXT_OPTION ")",
    [SCRIPT_OPTION] = "^-[a-z]*c$", /* as in sh -c */
};

static const GRegex *get_regex(pattern_id id)
{
    static GRegex *regexes[KW_COUNT(patterns)];
    if (!regexes[id])
        regexes[id] =
            g_regex_new(patterns[id], G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_DOTALL, 0, nullptr);
    return regexes[id];
}

/* If matching fails, as at PCRE's backtracking limit, all of `text` is replaced. */
static char *replace_matches(pattern_id id, const char *text)
{
    char *redacted = g_regex_replace_literal(get_regex(id), text, -1, 0, REPLACEMENT, 0, nullptr);
    return redacted ? redacted : g_strdup(REPLACEMENT);
}

static bool is_match(pattern_id id, const char *text)
{
    return g_regex_match(get_regex(id), text, 0, nullptr);
}

char *kw_redact_text(const char *text)
{
    return text ? replace_matches(IN_TEXT, text) : nullptr;
}

static char *redact_argument(const char *previous, const char *argument)
{
    g_autofree char *pair = g_strconcat(previous, " ", argument, nullptr);
    if (is_match(CREDENTIAL_OPTION, previous) && is_match(OPTION_AND_VALUE, pair))
        return g_strdup(REPLACEMENT);
    if (is_match(SCRIPT_OPTION, previous) && strchr(argument, ' '))
        return kw_redact_text(argument);
    g_autofree char *redacted = replace_matches(IN_ARGUMENT, argument);
    return kw_redact_text(redacted);
}

GStrv kw_redact_arguments(char *const *argv)
{
    GStrv redacted = g_new0(char *, g_strv_length((char **)argv) + 1);
    for (size_t i = 0; argv[i]; i++)
        redacted[i] = redact_argument(i ? argv[i - 1] : "", argv[i]);
    return redacted;
}

char *kw_format_redacted_command(char *const *argv)
{
    static const char unquoted_characters[] = G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-+=/.,:@%";
    g_auto(GStrv) arguments = kw_redact_arguments(argv);
    for (char **argument = arguments; *argument; argument++) {
        if (**argument && !(*argument)[strspn(*argument, unquoted_characters)])
            continue;
        g_autofree char *unquoted = *argument;
        *argument = g_shell_quote(unquoted);
    }
    return g_strjoinv(" ", arguments);
}
