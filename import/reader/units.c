#include "import/reader/units.h"

#include "common/base.h"

#include <glib.h>
#include <math.h>
#include <string.h>

constexpr int KILO = 1000;

/* The spellings in both tables are separated by spaces, and match in any case. */
static const struct {
    const char *spellings;
    kw_quantity quantity;
    double scale;
    int min_exponent, max_exponent; /* of the prefixes that it takes, as powers of 1000 */
} base_units[] = {
    {"W watt watts", KW_QUANTITY_POWER, 1, -3, 2},
    {"s sec secs second seconds", KW_QUANTITY_TIME, 1, -4, 0},
    {"millis", KW_QUANTITY_TIME, 1e-3, 0, 0},
    {"micros", KW_QUANTITY_TIME, 1e-6, 0, 0},
    {"nanos", KW_QUANTITY_TIME, 1e-9, 0, 0},
    {"min mins minute minutes", KW_QUANTITY_TIME, 60, 0, 0},
    {"h hr hrs hour hours", KW_QUANTITY_TIME, 3600, 0, 0},
    {"day days", KW_QUANTITY_TIME, 86400, 0, 0},
    {"Hz hertz", KW_QUANTITY_FREQUENCY, 1, 0, 4},
    {"J joule joules Ws", KW_QUANTITY_ENERGY, 1, -3, 2},
    {"Wh Whr watthour watthours watthrs", KW_QUANTITY_ENERGY, 3600, -2, 2},
    {"B byte bytes", KW_QUANTITY_BYTES, 1, 0, 5},
    {"V volt volts A amp amps VA var", KW_QUANTITY_OTHER, NAN, -2, 1},
    {"% percent percentage pct dB dBm dBW hp BTU °C", KW_QUANTITY_OTHER, NAN, 0, 0},
};

static const struct {
    const char *spellings;
    int exponent;
} prefixes[] = {
    {"p pico", -4},  {"n nano", -3}, {"u µ μ micro", -2}, /* the micro sign, and Greek mu */
    {"m milli", -1}, {"k kilo", 1},  {"M mega", 2},
    {"G giga", 3},   {"T tera", 4},  {"P peta", 5},
};

/* True if the first `length` bytes of `text` are one of `spellings`. */
static bool has_spelling(const char *spellings, const char *text, size_t length)
{
    while (*spellings) {
        const size_t spelling_length = strcspn(spellings, " ");
        if (spelling_length == length && g_ascii_strncasecmp(spellings, text, length) == 0)
            return true;
        spellings += spelling_length + (spellings[spelling_length] == ' ');
    }
    return false;
}

/* The exponent of the prefix in the first `length` bytes of `text`, among those that the base unit
 * takes; 0 if there is none. Where both m and M apply, the case decides. */
static int find_prefix_exponent(const char *text, size_t length, size_t base_index)
{
    int exponent = 0;
    for (size_t i = 0; i < KW_COUNT(prefixes); i++)
        if (prefixes[i].exponent >= base_units[base_index].min_exponent &&
            prefixes[i].exponent <= base_units[base_index].max_exponent &&
            has_spelling(prefixes[i].spellings, text, length) &&
            (!exponent || *text == *prefixes[i].spellings))
            exponent = prefixes[i].exponent;
    return exponent;
}

static kw_unit find_unit(const char *text, size_t length, double bytes_per_kilobyte)
{
    for (size_t i = 0; i < KW_COUNT(base_units); i++) {
        const kw_quantity quantity = base_units[i].quantity;
        for (const char *spelling = base_units[i].spellings; *spelling;) {
            const size_t base_length = strcspn(spelling, " ");
            if (base_length <= length &&
                g_ascii_strncasecmp(spelling, text + length - base_length, base_length) == 0) {
                const size_t prefix_length = length - base_length;
                const int exponent =
                    prefix_length ? find_prefix_exponent(text, prefix_length, i) : 0;
                const double radix = quantity == KW_QUANTITY_BYTES ? bytes_per_kilobyte : KILO;
                /* "MWATTS" and "Mw" may be milliwatts with the case changed. */
                const bool is_ambiguous = prefix_length == 1 && *text == 'M' &&
                                          base_units[i].min_exponent < 0 && exponent > 0 &&
                                          (base_length > 2 || !g_ascii_isupper(text[1]));
                if ((exponent || !prefix_length) && !is_ambiguous)
                    return (kw_unit){quantity, base_units[i].scale * pow(radix, exponent)};
            }
            spelling += base_length + (spelling[base_length] == ' ');
        }
    }
    return (kw_unit){KW_QUANTITY_UNKNOWN, NAN};
}

kw_unit kw_parse_unit(const char *text)
{
    return find_unit(text, strlen(text), KILO);
}

double kw_get_unit_scale(const char *text, kw_quantity quantity)
{
    const kw_unit unit = kw_parse_unit(text);
    return unit.quantity == quantity ? unit.scale : NAN;
}

static double get_scale_or_one(const char *text, size_t length, double bytes_per_kilobyte)
{
    const double scale = find_unit(text, length, bytes_per_kilobyte).scale;
    return isnan(scale) ? 1 : scale;
}

double kw_get_ratio_scale(const char *text, double bytes_per_kilobyte)
{
    const size_t numerator_length = strcspn(text, "/");
    const char *denominator = text + numerator_length + (text[numerator_length] == '/');
    return get_scale_or_one(text, numerator_length, bytes_per_kilobyte) /
           get_scale_or_one(denominator, strlen(denominator), bytes_per_kilobyte);
}
