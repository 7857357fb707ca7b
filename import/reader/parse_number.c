#include "import/reader/parse_number.h"

constexpr int MAX_DIGITS = 60;
constexpr int EXPONENT_BYTES = 16;
constexpr int MAX_EXACT_DIGITS = 15; /* a double represents any integer of this length exactly */

/* The digits of a number, and the separators between them. */
typedef struct {
    char *digits;      /* capacity: MAX_DIGITS + EXPONENT_BYTES */
    uint64_t mantissa; /* the value of `digits`, modulo 2^64 */
    size_t digit_count, separator_count, first_group_length, last_group_length;
    char first_separator, last_separator; /* '.', ',' or, for any other, ' ' */
    bool is_malformed; /* the separators before the last do not delimit groups of digits */
} number_token;

/* The length in bytes of the separator at `cursor`, or 0. A space or an apostrophe is a separator
 * only before exactly three digits. */
static size_t get_separator_length(const char *cursor)
{
    static const char *const spaces[] = {" ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};
    if (*cursor == '.' || *cursor == ',')
        return g_ascii_isdigit(cursor[1]);
    for (size_t i = 0; *cursor && i < KW_COUNT(spaces); i++) {
        const size_t length = strlen(spaces[i]);
        if (strncmp(cursor, spaces[i], length) == 0 && strspn(cursor + length, G_CSET_DIGITS) == 3)
            return length;
    }
    return 0;
}

/* Returns the text after the last digit. */
static const char *scan_number(const char *cursor, number_token *token)
{
    for (;;) {
        size_t count = token->digit_count;
        uint64_t mantissa = token->mantissa;
        for (char *digits = token->digits;
             *cursor >= '0' && *cursor <= '9' && count < MAX_DIGITS;) {
            mantissa = 10 * mantissa + (uint64_t)(*cursor - '0');
            digits[count++] = *cursor++;
        }
        token->last_group_length = count - token->digit_count;
        token->digit_count = count;
        token->mantissa = mantissa;
        const size_t length = get_separator_length(cursor);
        const char separator = (char)(*cursor == '.' || *cursor == ',' ? *cursor : ' ');
        const bool allows_space =
            token->separator_count ? token->last_separator == ' ' : count >= 1 && count <= 3;
        if (!length || (separator == ' ' && !allows_space))
            return cursor;
        if (token->separator_count) { /* Indian notation has groups of two digits */
            token->is_malformed |= token->last_separator != token->first_separator ||
                                   token->last_group_length < 2 || token->last_group_length > 3;
        } else {
            token->first_separator = separator;
            token->first_group_length = count;
        }
        token->separator_count++;
        token->last_separator = separator;
        cursor += length;
    }
}

static bool has_exponent(const char *suffix)
{
    return (*suffix == 'e' || *suffix == 'E') &&
           g_ascii_isdigit(suffix[1 + (suffix[1] == '-' || suffix[1] == '+')]);
}

static void set_location_once(const kw_line_reader *reader, kw_number_location *location,
                              const char *field)
{
    if (!location->source_line) {
        location->source_line = reader->line_number;
        g_strlcpy(location->text, field, sizeof location->text);
    }
}

/* Records that `field` has the decimal separator `separator`, or rejects the file if an earlier
 * number was parsed with the other one. */
static void set_decimal_separator(kw_line_reader *reader, char separator, const char *field)
{
    kw_decimal_separator *state = &reader->separator;
    const bool is_comma = separator == ',', is_determined = state->evidence.source_line;
    const kw_number_location *earlier = is_determined ? &state->evidence : &state->ambiguous;
    if (is_comma != state->is_comma && earlier->source_line && !reader->failed) {
        state->needs_second_pass = !is_determined;
        kw_reject_file(reader,
                       "has \"%s\" on line %zu and \"%.40s\" on line %zu; use one decimal "
                       "mark, and no thousands separators",
                       earlier->text, earlier->source_line, field, reader->line_number);
    }
    if (!is_determined)
        state->is_comma = is_comma;
    set_location_once(reader, &state->evidence, field);
}

/* The number of digits after the decimal separator; -1 if the separators are invalid. `end` is the
 * text after the token's digits. */
static int count_decimals(kw_line_reader *reader, const number_token *token, const char *field,
                          const char *end)
{
    const char last = token->last_separator;
    const bool has_several = token->separator_count > 1,
               starts_grouped = token->first_group_length && token->first_group_length <= 3 &&
                                token->digits[0] != '0',
               may_be_grouped =
                   starts_grouped && token->last_group_length == 3 && !has_exponent(end);
    if (token->is_malformed || (has_several && !starts_grouped))
        return -1;
    if (last == ' ' || (has_several && last == token->first_separator)) {
        if (may_be_grouped && last != ' ')
            set_decimal_separator(reader, last == ',' ? '.' : ',', field);
        return may_be_grouped ? 0 : -1;
    }
    if (has_several || !may_be_grouped)
        set_decimal_separator(reader, last, field);
    else
        set_location_once(reader, &reader->separator.ambiguous, field);
    return (last == ',') == reader->separator.is_comma ? (int)token->last_group_length : 0;
}

/* The token's digits times 10^exponent. */
static double token_to_double(number_token *token, long exponent)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    /* One division of exact operands rounds as strtod does. Calling g_ascii_strtod for every number
     * misses the target of tests/bench/imports.py, the speed of sqlite3's .import: 500 MB of ncu's
     * raw page then takes 1.2 times as long as that, and 0.7 times with this path. */
    if (token->digit_count <= MAX_EXACT_DIGITS && exponent <= 0 &&
        -exponent < (long)KW_COUNT(powers))
        return (double)(int64_t)token->mantissa / powers[-exponent];
    g_snprintf(token->digits + token->digit_count, EXPONENT_BYTES, "e%ld", exponent);
    return g_ascii_strtod(token->digits, nullptr);
}

double kw_parse_leading_number(kw_line_reader *reader, const char *field, const char **rest)
{
    *rest = field;
    char digits[MAX_DIGITS + EXPONENT_BYTES];
    number_token token = {.digits = digits};
    const char *end = scan_number(field + (*field == '-' || *field == '+'), &token);
    if (!token.digit_count || token.digit_count == MAX_DIGITS)
        return NAN;
    end += *end == '.' && !token.separator_count;
    const int decimal_count =
        token.separator_count ? count_decimals(reader, &token, field, end) : 0;
    if (decimal_count < 0)
        return NAN;
    const long exponent = has_exponent(end) ? strtol(end + 1, (char **)&end, 10) : 0;
    const double value = token_to_double(&token, CLAMP(exponent, -9999, 9999) - decimal_count);
    if (!isfinite(value))
        return NAN;
    while (*end == ' ')
        end++;
    *rest = end;
    return *field == '-' ? -value : value;
}

double kw_parse_field_number(kw_line_reader *reader, const char *field)
{
    const char *rest;
    const double value = kw_parse_leading_number(reader, field, &rest);
    return *rest ? NAN : value;
}

double kw_require_number(kw_line_reader *reader, const char *field, const char *name)
{
    const double value = kw_parse_field_number(reader, field);
    if (isnan(value) && !kw_is_missing(field))
        kw_reject_line(reader,
                       ": %.80s is \"%.40s\", which is not a plain number; correct or remove it",
                       name, field);
    return value;
}

bool kw_is_missing(const char *field)
{
    static const char *const placeholders[] = {"",     "-",       "_",      "NA",   "N/A",
                                               "#N/A", "NaN",     "-NaN",   "NULL", "None",
                                               "ERR!", "(!) n/a", "no data"};
    for (size_t i = 0; i < KW_COUNT(placeholders); i++)
        if (g_ascii_strcasecmp(field, placeholders[i]) == 0)
            return true;
    /* For example, nvidia-smi's [Not Supported] and perf's <not counted>. */
    return (*field == '[' || *field == '<') && g_ascii_isalpha(field[1]);
}

bool kw_is_numeric(const char *field)
{
    return g_ascii_isdigit(field[strspn(field, "+-.,")]);
}

void kw_check_decimal_separator(kw_line_reader *reader, const char *trusted_separators)
{
    const kw_number_location *ambiguous = &reader->separator.ambiguous;
    if (ambiguous->source_line && !reader->separator.evidence.source_line &&
        !strpbrk(ambiguous->text, trusted_separators))
        kw_reject_file(reader,
                       "line %zu: \"%s\" could have a decimal mark or a thousands separator; "
                       "write the file with commas between fields, decimal points and no "
                       "digit grouping",
                       ambiguous->source_line, ambiguous->text);
}

bool kw_start_second_pass(kw_line_reader *reader)
{
    if (!reader->separator.needs_second_pass || !kw_line_reader_rewind(reader))
        return false;
    reader->separator.needs_second_pass = reader->failed = false;
    return true;
}
