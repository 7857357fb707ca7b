/* Tests the number parser. */
#include "import/reader/parse_number.h"
#include "tests/unit/unit.h"

static kw_line_reader *open_empty_reader(void)
{
    kw_line_reader *reader = kw_line_reader_open("/dev/null");
    reader->line_number = 1;
    return reader;
}

TEST(test_unambiguous_notations)
{
    static const struct {
        const char *text;
        double expected;
    } cases[] = {{"1234.5", 1234.5},
                 {"1,234.5", 1234.5},
                 {"1.234,5", 1234.5},
                 {"1 234,5", 1234.5},
                 {"1'234.5", 1234.5},
                 {"1\u202f234", 1234},
                 {"12,34,567", 1234567},
                 {"1.234.567", 1234567},
                 {"0,125", 0.125},
                 {"-.5", -0.5},
                 {"+7.", 7},
                 {"1,500E+03", 1500},
                 {"25e-12", 25e-12}};
    for (size_t i = 0; i < KW_COUNT(cases); i++) {
        g_autoptr(kw_line_reader) reader = open_empty_reader();
        assert_near(kw_parse_field_number(reader, cases[i].text), cases[i].expected, 0);
        kw_check_decimal_separator(reader, "");
        assert_false(reader->failed);
    }
}

TEST(test_rounding_equals_strtod)
{
    g_autoptr(kw_line_reader) reader = open_empty_reader();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 100000; i++) {
        char text[64];
        g_snprintf(text, sizeof text, "%.*f", i % 20, exp(g_rand_double_range(random, -9, 40)));
        assert_near(kw_parse_field_number(reader, text), g_ascii_strtod(text, nullptr), 0);
    }
}

TEST(test_invalid_numbers_are_rejected)
{
    static const char *const texts[] = {"inf", "0x10", "1e999", "1.2.3", "1,2,345", "12 34", "5 W"};
    for (size_t i = 0; i < KW_COUNT(texts); i++) {
        g_autoptr(kw_line_reader) reader = open_empty_reader();
        assert_true(isnan(kw_require_number(reader, texts[i], "power_w")));
        kw_error err;
        assert_false(kw_line_reader_check(reader, &err));
        assert_non_null(strstr(err.message, "line 1: power_w"));
    }
}

TEST(test_placeholders_are_missing_values)
{
    static const char *const texts[] = {"", "n/a", "NaN", "[Not Supported]", "<not counted>"};
    g_autoptr(kw_line_reader) reader = open_empty_reader();
    for (size_t i = 0; i < KW_COUNT(texts); i++)
        assert_true(isnan(kw_require_number(reader, texts[i], "power_w")));
    assert_false(reader->failed);
}

TEST(test_leading_number_returns_the_unit)
{
    g_autoptr(kw_line_reader) reader = open_empty_reader();
    const char *rest;
    assert_near(kw_parse_leading_number(reader, "71.25 W", &rest), 71.25, 0);
    assert_string_equal(rest, "W");
}

TEST(test_ambiguous_number_needs_a_trusted_separator)
{
    g_autoptr(kw_line_reader) reader = open_empty_reader();
    assert_near(kw_parse_field_number(reader, "1,234"), 1234, 0);
    kw_check_decimal_separator(reader, ",");
    assert_false(reader->failed);
    kw_check_decimal_separator(reader, ".");
    assert_true(reader->failed);
}

TEST(test_late_decimal_comma_starts_a_second_pass)
{
    g_autoptr(kw_line_reader) reader = open_empty_reader();
    kw_parse_field_number(reader, "1.234");
    kw_parse_field_number(reader, "0,5");
    assert_true(kw_start_second_pass(reader));
    assert_near(kw_parse_field_number(reader, "1.234"), 1234, 0);
    assert_false(reader->failed);
}

TEST(test_mixed_decimal_separators_are_rejected)
{
    g_autoptr(kw_line_reader) reader = open_empty_reader();
    kw_parse_field_number(reader, "0.5");
    kw_parse_field_number(reader, "0,5");
    assert_false(kw_start_second_pass(reader));
    assert_true(reader->failed);
}

RUN_TESTS(CASE(test_unambiguous_notations), CASE(test_rounding_equals_strtod),
          CASE(test_invalid_numbers_are_rejected), CASE(test_placeholders_are_missing_values),
          CASE(test_leading_number_returns_the_unit),
          CASE(test_ambiguous_number_needs_a_trusted_separator),
          CASE(test_late_decimal_comma_starts_a_second_pass),
          CASE(test_mixed_decimal_separators_are_rejected))
