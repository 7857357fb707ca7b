/* Tests the date and time parser. */
#include "import/reader/parse_time.h"
#include "tests/unit/unit.h"

constexpr double EXPECTED_S = 1710511079; /* 2024-03-15 13:57:59 UTC */

/* The Unix time of `text` in the zone `zone_name`; NAN unless all of `text` is a timestamp. */
static double parse_unix_time(const char *text, const char *zone_name, double previous_s)
{
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(zone_name);
    kw_timestamp timestamp;
    const char *rest = kw_parse_timestamp(text, zone, false, previous_s, &timestamp);
    return rest && !*rest ? timestamp.utc_s : NAN;
}

TEST(test_date_layouts)
{
    static const char *const texts[] = {
        "2024-03-15T13:57:59",  "2024/03/15 13:57:59",  "03-15-2024 13:57:59",
        "3/15/2024 1:57:59 PM", "15.03.2024 13:57:59",  "20240315 13:57:59",
        "2024-Mar-15 13:57:59", "15-Mar-2024 13:57:59", "Fri Mar 15 13:57:59 2024"};
    for (size_t i = 0; i < KW_COUNT(texts); i++)
        assert_near(parse_unix_time(texts[i], "UTC", NAN), EXPECTED_S, 0);
}

TEST(test_times_to_the_minute)
{
    static const char *const texts[] = {"2024-03-15 13:57", "3/15/2024 1:57 PM", "3/15/2024 1:57pm",
                                        "2024-03-15T14:57+01:00"};
    for (size_t i = 0; i < KW_COUNT(texts); i++)
        assert_near(parse_unix_time(texts[i], "UTC", NAN), EXPECTED_S - 59, 0);
    static const char *const invalid[] = {"2024-03-15 13:5",
                                          "2024-03-15 13:57:", "2024-03-15 13:57.5"};
    for (size_t i = 0; i < KW_COUNT(invalid); i++)
        assert_null(kw_parse_timestamp(invalid[i], nullptr, false, NAN, &(kw_timestamp){}));
}

TEST(test_day_first_dates)
{
    kw_timestamp timestamp;
    assert_null(kw_parse_timestamp("15/03/2024 13:57:59", nullptr, false, NAN, &timestamp));
    assert_non_null(kw_parse_timestamp("15/03/2024 13:57:59", nullptr, true, NAN, &timestamp));
    assert_near(timestamp.wall_s, EXPECTED_S, 0);
}

TEST(test_suffix_overrides_the_zone)
{
    assert_near(parse_unix_time("2024-03-15 15:57:59", "+02:00", NAN), EXPECTED_S, 0);
    assert_near(parse_unix_time("2024-03-15T13:57:59.25Z", "+02:00", NAN), EXPECTED_S + 0.25, 0);
    assert_near(parse_unix_time("2024-03-15 13:57:59 UTC", "+02:00", NAN), EXPECTED_S, 0);
    assert_near(parse_unix_time("2024-03-15T08:57:59-05:00", "+02:00", NAN), EXPECTED_S, 0);
}

TEST(test_repeated_hour_follows_the_previous_time)
{
    const double first_s = parse_unix_time("2024-10-27 02:10:00", "Europe/Paris", NAN);
    assert_near(first_s, 1729987800, 0);
    assert_near(parse_unix_time("2024-10-27 02:10:00", "Europe/Paris", first_s + 3000),
                first_s + 3600, 0);
}

TEST(test_time_of_day)
{
    double seconds = NAN;
    assert_string_equal(kw_parse_time_of_day("01:02:03,5 GPU", &seconds), " GPU");
    assert_near(seconds, 3723.5, 0);
    assert_string_equal(kw_parse_time_of_day("12:00:01 AM", &seconds), "");
    assert_near(seconds, 1, 0);
    assert_null(kw_parse_time_of_day("25:00:00", &seconds));
    assert_null(kw_parse_time_of_day("12:34", &seconds)); /* could be minutes and seconds */
}

TEST(test_unix_time_to_ns)
{
    assert_int_equal(kw_unix_time_to_ns(EXPECTED_S + 0.001), INT64_C(1710511079001000000));
    assert_int_equal(kw_unix_time_to_ns(NAN), 0);
    assert_int_equal(kw_unix_time_to_ns(1e12), 0);
}

RUN_TESTS(CASE(test_date_layouts), CASE(test_times_to_the_minute), CASE(test_day_first_dates),
          CASE(test_suffix_overrides_the_zone), CASE(test_repeated_hour_follows_the_previous_time),
          CASE(test_time_of_day), CASE(test_unix_time_to_ns))
