#include "import/reader/parse_time.h"

#include <math.h>

constexpr int HOUR_S = 3600;

/* Returns the text after the date and its separator, or NULL. g_date_time_new_from_iso8601 reads
 * only the first of these layouts, and cannot stop before the rest of a line. */
static const char *parse_date(const char *text, bool is_day_first, struct tm *date)
{
    const char *const layouts[] = {
        "%Y-%m-%d",                             /* ISO 8601 */
        "%Y/%m/%d",                             /* nvidia-smi --query-gpu */
        is_day_first ? "%d-%m-%Y" : "%m-%d-%Y", /* tegrastats, PTDaemon */
        is_day_first ? "%d/%m/%Y" : "%m/%d/%Y", /* spreadsheets in English locales */
        "%d.%m.%Y",                             /* spreadsheets in German locales */
        "%Y%m%d",                               /* nvidia-smi dmon */
        "%Y-%b-%d",                             /* Boost.Date_Time */
        "%d-%b-%Y",                             /* MATLAB */
    };
    for (size_t i = 0; i < KW_COUNT(layouts); i++) {
        const char *rest = strptime(text, layouts[i], date);
        if (rest && date->tm_year >= 70 && *rest && strchr(" T_,", *rest))
            return rest + 1;
    }
    return nullptr;
}

/* strptime has no conversion for fractions of a second. Returns the text after the fraction. */
static const char *parse_fraction(const char *text, double *fraction_s)
{
    if ((*text != '.' && *text != ',') || !g_ascii_isdigit(text[1]))
        return text;
    const size_t digit_count = strspn(text + 1, G_CSET_DIGITS);
    char number[24] = ".";
    memcpy(number + 1, text + 1, MIN(digit_count, sizeof number - 2));
    *fraction_s = g_ascii_strtod(number, nullptr);
    return text + 1 + digit_count;
}

/* Sets `seconds` to `time`, adjusted by an AM or PM at `suffix`. Returns the text after that. */
static const char *apply_meridiem(const char *suffix, const struct tm *time, double *seconds)
{
    const char *meridiem = suffix + (*suffix == ' ');
    const bool is_am = g_ascii_strncasecmp(meridiem, "AM", 2) == 0,
               is_pm = g_ascii_strncasecmp(meridiem, "PM", 2) == 0;
    const bool has_meridiem = (is_am || is_pm) && !g_ascii_isalpha(meridiem[2]);
    const int hour = has_meridiem ? time->tm_hour % 12 + 12 * is_pm : time->tm_hour;
    *seconds = hour * HOUR_S + time->tm_min * 60 + time->tm_sec;
    return has_meridiem ? meridiem + 2 : suffix;
}

/* Parses H:MM with no seconds. MM:SS.S, which spreadsheets write, does not match. */
static const char *parse_hours_and_minutes(const char *text, double *seconds)
{
    struct tm time = {};
    const char *rest = strptime(text, "%H:%M", &time);
    if (!rest || rest[-3] != ':' || !g_ascii_isdigit(rest[-2]) || g_ascii_isdigit(*rest) ||
        *rest == ':' || *rest == '.')
        return nullptr;
    return apply_meridiem(rest, &time, seconds);
}

const char *kw_parse_time_of_day(const char *text, double *seconds)
{
    struct tm time = {};
    const char *rest = strptime(text, "%H:%M:%S", &time);
    if (!rest)
        return nullptr;
    double fraction_s = 0;
    rest = parse_fraction(rest, &fraction_s);
    rest = apply_meridiem(rest, &time, seconds);
    *seconds += fraction_s;
    return rest;
}

static gint64 wall_time_to_utc(GTimeZone *zone, gint64 wall_s, GTimeType type)
{
    const int interval = g_time_zone_adjust_time(zone, type, &wall_s);
    return wall_s - g_time_zone_get_offset(zone, interval);
}

const char *kw_parse_timestamp(const char *text, GTimeZone *zone, bool is_day_first,
                               double previous_s, kw_timestamp *timestamp)
{
    struct tm date = {}, suffix = {};
    double seconds = 0;
    const char *time = parse_date(text, is_day_first, &date);
    const char *rest = time ? kw_parse_time_of_day(time, &seconds)
                            : strptime(text, "%a %b %d %T %Y", &date); /* ctime(3): HPL, perf */
    if (time && !rest)
        rest = parse_hours_and_minutes(time, &seconds);
    if (!rest)
        return nullptr;
    const gint64 wall_s = timegm(&date) + (gint64)seconds;
    const char *after_suffix = strptime(rest, " UTC", &suffix);
    if (!after_suffix)
        after_suffix = strptime(rest, "%z", &suffix);
    gint64 utc_s = wall_s - suffix.tm_gmtoff;
    if (!after_suffix) {
        g_autoptr(GTimeZone) wall_zone = zone ? g_time_zone_ref(zone) : g_time_zone_new_local();
        utc_s = wall_time_to_utc(wall_zone, wall_s, G_TIME_TYPE_DAYLIGHT);
        if ((double)utc_s < previous_s - HOUR_S / 4.0)
            utc_s = wall_time_to_utc(wall_zone, wall_s, G_TIME_TYPE_STANDARD);
    }
    const double fraction_s = seconds - floor(seconds);
    *timestamp = (kw_timestamp){(double)wall_s + fraction_s, (double)utc_s + fraction_s};
    return after_suffix ? after_suffix : rest;
}

int64_t kw_unix_time_to_ns(double utc_s)
{
    return utc_s > 0 && utc_s < (double)(INT64_MAX / KW_S) ? llround(utc_s * 1e6) * 1000 : 0;
}
