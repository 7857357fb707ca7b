#include "import/power_logs/column_names.h"

#include "import/reader/units.h"

#include <math.h>
#include <stdint.h>
#include <string.h>

constexpr size_t MAX_WORDS = 24;
constexpr size_t MAX_WORD_BYTES = 32;
constexpr size_t NO_WORD = SIZE_MAX;

/* Word lists. Each word has a space on both sides; case and trailing digits are ignored. */
#define POWER_WORDS " power pwr wattage "
#define DRAW_WORDS " draw drawn usage used use consumption consumed load reading value p "
#define AVERAGE_WORDS " avg average mean "
#define INSTANT_WORDS " instant instantaneous inst current actual measured active real in "
#define TOTAL_WORDS " total totals sum all overall combined "
#define SYSTEM_WORDS " system sys node machine server host platform psys wall rack cluster "
/* Sources with these words contain others, and those with the next are parts of others. */
#define OUTER_WORDS SYSTEM_WORDS " psu ps pdu outlet supply ac input board module "
#define INNER_WORDS " core cores uncore pp ia gt soc chip memory mem vram hbm out output dc rail "
#define DEVICE_WORDS " gpu cpu dram ram package pkg socket card device sensor channel ch meter "
#define NOT_POWER_WORDS                                                                            \
    " factor limit cap cycle max min maximum minimum peak apparent reactive state status per "     \
    "mode "                                                                                        \
    "management budget target default std stddev delta "
#define FRACTION_WORDS " deci centi tenth tenths hundredths "
#define TIME_WORDS " time timestamp t ts datetime epoch elapsed seconds date "
#define TIME_QUALIFIERS " stamp utc gmt unix posix local wall since start relative rel in of the "
#define ID_WORDS                                                                                   \
    " gpu index idx id uuid sensor device dev card host hostname node channel socket outlet "      \
    "meter rail psu supply zone domain serial pci bus name source no num number "

typedef struct {
    char text[MAX_WORD_BYTES];
    int group; /* the number of the brackets that it is in, from 1; 0 outside brackets */
} name_word;

typedef struct {
    name_word words[MAX_WORDS];
    size_t count;
} split_name;

static size_t get_stem_length(const char *word)
{
    size_t length = strlen(word);
    while (length && g_ascii_isdigit(word[length - 1]))
        length--;
    return length;
}

static bool is_listed(const char *word, const char *list)
{
    char pattern[MAX_WORD_BYTES + 2] = " ";
    const size_t length = get_stem_length(word);
    memcpy(pattern + 1, word, length);
    pattern[length + 1] = ' ';
    return length && strcasestr(list, pattern);
}

static size_t find_word(const split_name *name, const char *list)
{
    for (size_t i = 0; i < name->count; i++)
        if (is_listed(name->words[i].text, list))
            return i;
    return NO_WORD;
}

static bool has_word(const split_name *name, const char *list)
{
    return find_word(name, list) != NO_WORD;
}

/* Joins the two words of a unit, as in "milli watts", "mWatts" and "watt hours". */
static void append_word(split_name *name, const char *text, size_t length, int group)
{
    name_word word = {.group = group};
    memcpy(word.text, text, MIN(length, MAX_WORD_BYTES - 1));
    if (name->count && length > 2) {
        name_word *previous = &name->words[name->count - 1];
        char joined[2 * MAX_WORD_BYTES];
        g_strlcpy(joined, previous->text, sizeof joined);
        g_strlcat(joined, word.text, sizeof joined);
        if (previous->group == group && kw_parse_unit(joined).quantity != KW_QUANTITY_UNKNOWN) {
            g_strlcpy(previous->text, joined, sizeof previous->text);
            return;
        }
    }
    if (name->count < MAX_WORDS)
        name->words[name->count++] = word;
}

static bool is_word_byte(char byte)
{
    return g_ascii_isalnum(byte) || (unsigned char)byte >= 0x80;
}

/* True at the "D" of "powerDraw", and not at the "W" of "kWh". */
static bool is_camel_case_boundary(const char *position)
{
    return !g_ascii_isupper(position[-1]) && g_ascii_isupper(position[0]) &&
           g_ascii_islower(position[1]) && g_ascii_islower(position[2]);
}

/* "/" and "%" are words; other punctuation separates words. */
static split_name split_words(const char *text)
{
    split_name name = {};
    int group = 0, group_count = 0;
    while (*text && name.count < MAX_WORDS) {
        size_t length = 1;
        while (is_word_byte(*text) && is_word_byte(text[length]) &&
               !is_camel_case_boundary(text + length))
            length++;
        if (is_word_byte(*text) || *text == '/' || *text == '%')
            append_word(&name, text, length, group);
        else if (strchr("([{", *text))
            group = ++group_count;
        else if (strchr(")]}", *text))
            group = 0;
        text += length;
    }
    return name;
}

/* As kw_parse_unit, but "watts2" is watts. */
static kw_unit parse_word_unit(const name_word *word)
{
    name_word stem = *word;
    if (get_stem_length(stem.text) >= strlen("watt"))
        stem.text[get_stem_length(stem.text)] = '\0';
    return kw_parse_unit(stem.text);
}

static size_t find_last_unit(const split_name *name, kw_quantity quantity)
{
    for (size_t i = name->count; i--;)
        if (parse_word_unit(&name->words[i]).quantity == quantity)
            return i;
    return NO_WORD;
}

/* True for an index, as in "power_2" or "psu_power_a". */
static bool is_index_word(const name_word *word)
{
    return !word->group && (!get_stem_length(word->text) ||
                            (strlen(word->text) == 1 && strchr("abAB", *word->text)));
}

/* True for a word that can follow "power" and is no unit. hwmon's "power1_input" is in microwatts,
 * so "input" is excluded. */
static bool is_power_qualifier(const name_word *word)
{
    return is_index_word(word) ||
           (!is_listed(word->text, " input ") &&
            is_listed(word->text, POWER_WORDS DRAW_WORDS AVERAGE_WORDS INSTANT_WORDS TOTAL_WORDS
                                      OUTER_WORDS INNER_WORDS DEVICE_WORDS));
}

/* True if the name scales the unit at `unit_index`, as in "(0.1 W)" and "watts_x10". */
static bool has_multiplier(const split_name *name, size_t unit_index)
{
    const int group = name->words[unit_index].group;
    for (size_t i = 0; i < name->count; i++) {
        const name_word *word = &name->words[i];
        if ((group && word->group == group && g_ascii_isdigit(*word->text)) ||
            (i > unit_index && is_listed(word->text, " x ")))
            return true;
    }
    return has_word(name, FRACTION_WORDS);
}

/* True if a word is a unit such as %, dBm or kWh. A single letter counts only in last position. */
static bool has_other_unit(const split_name *name)
{
    for (size_t i = 0; i < name->count; i++) {
        const name_word *word = &name->words[i];
        const kw_quantity quantity = kw_parse_unit(word->text).quantity;
        if ((quantity == KW_QUANTITY_ENERGY || quantity == KW_QUANTITY_OTHER) &&
            !is_index_word(word) && (word->text[1] || *word->text == '%' || i + 1 == name->count))
            return true;
    }
    return false;
}

static kw_power_name classify_with_unit(const split_name *name, size_t unit_index, bool has_case)
{
    const name_word *unit = &name->words[unit_index];
    const name_word *next = unit_index + 1 < name->count ? unit + 1 : nullptr;
    /* "Consumption/W" is power, but "tokens/W", "W/m2" and "watt h" are not. */
    if ((unit_index && *unit[-1].text == '/' && !has_word(name, POWER_WORDS DRAW_WORDS)) ||
        (next && (*next->text == '/' || kw_parse_unit(next->text).quantity == KW_QUANTITY_TIME)))
        return (kw_power_name){KW_COLUMN_NOT_POWER, NAN};
    /* In a name that has no lower case, "POWER_MW" is milliwatts, and "(MW)" is ambiguous. */
    const bool is_caseless_prefix = !has_case && strcmp(unit->text, "MW") == 0;
    if (has_multiplier(name, unit_index) || (is_caseless_prefix && unit->group))
        return (kw_power_name){KW_COLUMN_UNKNOWN_UNIT, NAN};
    const double scale = (is_caseless_prefix ? kw_parse_unit("mW") : parse_word_unit(unit)).scale;
    return (kw_power_name){KW_COLUMN_POWER, scale};
}

kw_power_name kw_parse_power_name(const char *text)
{
    const split_name name = split_words(text);
    const size_t unit_index = find_last_unit(&name, KW_QUANTITY_POWER);
    const size_t power_index = find_word(&name, POWER_WORDS);
    if (unit_index == NO_WORD && power_index == NO_WORD) {
        const bool is_related = find_last_unit(&name, KW_QUANTITY_ENERGY) != NO_WORD ||
                                has_word(&name, " energy dbm dbw ");
        return (kw_power_name){is_related ? KW_COLUMN_NOT_POWER : KW_COLUMN_UNRELATED, NAN};
    }
    if (has_word(&name, NOT_POWER_WORDS) || (unit_index == NO_WORD && has_other_unit(&name)))
        return (kw_power_name){KW_COLUMN_NOT_POWER, NAN};
    if (unit_index != NO_WORD)
        return classify_with_unit(&name, unit_index, strpbrk(text, G_CSET_a_2_z) != nullptr);
    for (size_t i = power_index + 1; i < name.count; i++)
        if (!is_power_qualifier(&name.words[i]))
            return (kw_power_name){KW_COLUMN_UNKNOWN_UNIT, NAN};
    return (kw_power_name){KW_COLUMN_POWER, 1};
}

bool kw_is_time_name(const char *text)
{
    const split_name name = split_words(text);
    return has_word(&name, TIME_WORDS) && !has_word(&name, POWER_WORDS) &&
           find_last_unit(&name, KW_QUANTITY_POWER) == NO_WORD;
}

double kw_get_time_scale(const char *text)
{
    const split_name name = split_words(text);
    const size_t unit_index = find_last_unit(&name, KW_QUANTITY_TIME);
    if (unit_index != NO_WORD)
        return has_multiplier(&name, unit_index) ? NAN
                                                 : parse_word_unit(&name.words[unit_index]).scale;
    const size_t time_index = find_word(&name, TIME_WORDS);
    for (size_t i = 0; i < name.count; i++)
        if ((i > time_index || name.words[i].group) &&
            !is_listed(name.words[i].text, TIME_WORDS TIME_QUALIFIERS))
            return NAN;
    return 1;
}

bool kw_is_id_name(const char *text)
{
    const split_name name = split_words(text);
    for (size_t i = 0; i < name.count; i++)
        if (!is_listed(name.words[i].text, ID_WORDS) ||
            get_stem_length(name.words[i].text) < strlen(name.words[i].text))
            return false;
    return name.count > 0;
}

/* In order of preference: only the names of the first level that occurs are added up. */
typedef enum { LEVEL_TOTAL, LEVEL_SUBTOTAL, LEVEL_SYSTEM, LEVEL_PART } source_level;

/* What a column or id measures: its name without the words for power, units and averaging. */
typedef struct {
    char key[MAX_WORDS * MAX_WORD_BYTES + 2]; /* lower case, with a space around each word */
    source_level level;
    bool is_average, is_outer, is_inner, is_cpu, is_package;
} source_name;

static source_name parse_source_name(const char *text)
{
    const split_name name = split_words(text);
    source_name source = {.key = " ",
                          .is_average = has_word(&name, AVERAGE_WORDS),
                          .is_outer = has_word(&name, OUTER_WORDS),
                          .is_inner = has_word(&name, INNER_WORDS),
                          .is_cpu = has_word(&name, " cpu "),
                          .is_package = has_word(&name, " package pkg socket ")};
    bool is_system = true;
    for (size_t i = 0; i < name.count; i++) {
        const char *word = name.words[i].text;
        if (*word != '/' && parse_word_unit(&name.words[i]).quantity != KW_QUANTITY_POWER &&
            !is_listed(word, POWER_WORDS DRAW_WORDS AVERAGE_WORDS INSTANT_WORDS TOTAL_WORDS)) {
            is_system &= is_listed(word, SYSTEM_WORDS) && !word[get_stem_length(word)];
        } else {
            word += get_stem_length(word); /* the "2" of "power2" */
        }
        if (*word) {
            g_strlcat(source.key, word, sizeof source.key);
            g_strlcat(source.key, " ", sizeof source.key);
        }
    }
    for (char *byte = source.key; *byte; byte++)
        *byte = g_ascii_tolower(*byte);
    is_system &= !strpbrk(source.key, G_CSET_DIGITS);
    if (has_word(&name, TOTAL_WORDS))
        source.level = is_system ? LEVEL_TOTAL : LEVEL_SUBTOTAL;
    else
        source.level = is_system && source.key[1] ? LEVEL_SYSTEM : LEVEL_PART;
    return source;
}

static bool may_overlap(const source_name *first, const source_name *second)
{
    return first->is_outer != second->is_outer || first->is_inner != second->is_inner ||
           (first->is_package != second->is_package &&
            (first->is_package ? second : first)->is_cpu) ||
           strstr(first->key, second->key) || strstr(second->key, first->key);
}

bool kw_select_summands(const GPtrArray *names, bool *is_summand, guint overlap[2])
{
    g_autofree source_name *sources = g_new(source_name, names->len);
    source_level level = LEVEL_PART;
    for (guint i = 0; i < names->len; i++) {
        sources[i] = parse_source_name(names->pdata[i]);
        level = MIN(level, sources[i].level);
    }
    bool is_disjoint = true;
    for (guint i = 0; i < names->len; i++) {
        is_summand[i] = sources[i].level == level;
        for (guint j = 0; j < i && is_summand[i]; j++) {
            if (!is_summand[j])
                continue;
            if (strcmp(sources[i].key, sources[j].key) == 0) {
                is_summand[i] = sources[j].is_average && !sources[i].is_average;
                is_summand[j] = !is_summand[i];
            } else if (is_disjoint && may_overlap(&sources[i], &sources[j])) {
                is_disjoint = false;
                overlap[0] = j;
                overlap[1] = i;
            }
        }
    }
    return is_disjoint;
}
