#include "import/power_logs/column_names.h"
#include "import/reader/units.h"
#include "tests/unit/unit.h"

TEST(parses_symbols_names_and_prefixes)
{
    static const struct {
        const char *text;
        kw_quantity quantity;
        double scale;
    } cases[] = {
        {"W", KW_QUANTITY_POWER, 1},          {"mWatts", KW_QUANTITY_POWER, 1e-3},
        {"MW", KW_QUANTITY_POWER, 1e6},       {"Milliwatts", KW_QUANTITY_POWER, 1e-3},
        {"KW", KW_QUANTITY_POWER, 1e3},       {"\u00b5W", KW_QUANTITY_POWER, 1e-6},
        {"\u03bcW", KW_QUANTITY_POWER, 1e-6}, {"MS", KW_QUANTITY_TIME, 1e-3},
        {"usecond", KW_QUANTITY_TIME, 1e-6},  {"min", KW_QUANTITY_TIME, 60},
        {"mhz", KW_QUANTITY_FREQUENCY, 1e6},  {"kWh", KW_QUANTITY_ENERGY, 3.6e6},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_near(kw_get_unit_scale(cases[i].text, cases[i].quantity) / cases[i].scale, 1, 1e-12);
    assert_int_equal(kw_parse_unit("dBm").quantity, KW_QUANTITY_OTHER);
    assert_int_equal(kw_parse_unit("xW").quantity, KW_QUANTITY_UNKNOWN);
    assert_int_equal(kw_parse_unit("").quantity, KW_QUANTITY_UNKNOWN);
    assert_true(isnan(kw_get_unit_scale("Wh", KW_QUANTITY_POWER)));
}

TEST(scales_ratios_of_units)
{
    assert_near(kw_get_ratio_scale("Kbyte/block", 1024), 1024, 1e-9);
    assert_near(kw_get_ratio_scale("cycle/ns", 1000), 1e9, 1e-3);
    assert_near(kw_get_ratio_scale("%", 1000), 1, 0);
}

TEST(reads_the_unit_in_a_power_column_name)
{
    static const struct {
        const char *name;
        double scale;
    } cases[] = {
        {"power", 1},
        {"socket_power", 1},
        {"Power Draw", 1},
        {"Watts2", 1},
        {"psu_power_a", 1},
        {"Actual Consumption/W", 1},
        {"12V rail [W]", 1},
        {"PowerConsumedWatts", 1},
        {"GPU0_POWER (mWatts)", 1e-3},
        {"POWER_MW", 1e-3},
        {"Power (milli watts)", 1e-3},
        {"power in kilowatts", 1e3},
        {"Power (MW)", 1e6},
        {"power/\u00b5W", 1e-6},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_near(kw_parse_power_name(cases[i].name).scale / cases[i].scale, 1, 1e-12);
}

static void assert_kind(kw_column_kind expected, const char *const *names)
{
    for (; *names; names++)
        if (kw_parse_power_name(*names).kind != expected)
            fail_msg("%s has kind %d, expected %d", *names, kw_parse_power_name(*names).kind,
                     expected);
}

TEST(rejects_column_names_that_are_not_power_in_a_known_unit)
{
    assert_kind(KW_COLUMN_UNKNOWN_UNIT, (const char *[]){"power (foo)", "power_dW", "Power (0.1 W)",
                                                         "watts_x10", "power1_input", "POWER (MW)",
                                                         "POWER (MWATTS)", "Power Mw", nullptr});
    assert_kind(KW_COLUMN_NOT_POWER,
                (const char *[]){"Power (%)", "power_dBm", "power_Wh", "Power [VA]", "Watt hours",
                                 "power.limit [W]", "tokens/W", "Power (W/m2)", "energy_j",
                                 nullptr});
    assert_kind(KW_COLUMN_UNRELATED, (const char *[]){"temperature", "3VSB [V]", nullptr});
}

TEST(reads_the_unit_in_a_time_column_name)
{
    assert_near(kw_get_time_scale("time"), 1, 0);
    assert_near(kw_get_time_scale("Timestamp (UTC)"), 1, 0);
    assert_near(kw_get_time_scale("Time (milliseconds)"), 1e-3, 1e-15);
    assert_near(kw_get_time_scale("elapsed_min"), 60, 0);
    assert_true(isnan(kw_get_time_scale("Time (ticks)")));
}

RUN_TESTS(CASE(parses_symbols_names_and_prefixes), CASE(scales_ratios_of_units),
          CASE(reads_the_unit_in_a_power_column_name),
          CASE(rejects_column_names_that_are_not_power_in_a_known_unit),
          CASE(reads_the_unit_in_a_time_column_name))
