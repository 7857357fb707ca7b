#include "profiler/meters/sysfs.h"

#include <errno.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

constexpr int LINE_BYTES = 128;
constexpr double MAX_POWER_W = 1e5;
constexpr int MAX_WRAP_POWER_W = 5000; /* a decrease that implies more is a reset */

/* The polling interval is the elapsed time / INTERVAL_DIVISOR, between period_s and MAX_INTERVAL_S.
 */
constexpr double MAX_INTERVAL_S = 0.5;
constexpr int INTERVAL_DIVISOR = 10000;

/* A counter has stalled if it is unchanged for MIN_STALL_NS and for STALL_PERIODS of its previous
 * update interval. It lost energy if it then gives under MIN_STALL_POWER_FRACTION of the previous
 * power. */
constexpr int64_t MIN_STALL_NS = 250 * KW_MS;
constexpr int STALL_PERIODS = 5;
constexpr double MIN_STALL_POWER_FRACTION = 0.6;

GStrv kw_sysfs_find_paths(const char *sysfs, const char *pattern)
{
    g_autofree char *full_pattern = g_build_filename(sysfs, pattern, nullptr);
    glob_t match;
    GStrv paths = glob(full_pattern, GLOB_BRACE, nullptr, &match) == 0 ? g_strdupv(match.gl_pathv)
                                                                       : g_new0(char *, 1);
    globfree(&match);
    return paths;
}

/* Opens `path` on each call, because the driver can be reloaded during a run. */
static char *read_line(const char *path, char line[LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    const bool was_read = file && fgets(line, LINE_BYTES, file);
    if (file)
        fclose(file);
    return was_read && *g_strstrip(line) ? line : nullptr;
}

const char *kw_sysfs_read_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *path = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_intern_string(read_line(path, (char[LINE_BYTES]){}));
}

double kw_sysfs_parse_number(const char *text)
{
    return text && g_ascii_isdigit(*text) ? g_ascii_strtod(text, nullptr) : NAN;
}

void kw_sysfs_add_meter(GPtrArray *meters, kw_meter meter)
{
    g_autofree char *error_message =
        access(meter.address, R_OK) == 0
            ? nullptr
            : g_strdup_printf("%s; run as root, or have root run: chmod a+r %s", g_strerror(errno),
                              meter.address);
    meter.error_message = error_message;
    kw_meter_add(meters, meter);
}

double kw_sysfs_read_value(const kw_meter *meter)
{
    char line[LINE_BYTES];
    const double value = kw_sysfs_parse_number(read_line(meter->address, line));
    return meter->factor_path ? value * kw_sysfs_parse_number(read_line(meter->factor_path, line))
                              : value;
}

typedef struct {
    double value;                /* NAN before the first read */
    int64_t changed_ns, read_ns; /* times of the first and the latest read of `value` */
    int64_t interval_ns;         /* duration of the latest step; 0 before the first */
    double power_w;              /* mean power of the latest step */
} counter_state;

/* An unchanged value means that the counter was not updated, so the next step includes that time.
 */
static void handle_counter_value(const kw_meter *meter, kw_meter_reader *reader,
                                 counter_state *last, int64_t now_ns, double value)
{
    if (value == last->value) {
        last->read_ns = now_ns;
        return;
    }
    const bool has_decreased = value < last->value;
    const int64_t interval_ns = now_ns - last->changed_ns,
                  stall_ns = last->read_ns - last->changed_ns;
    const double power_w = (value - last->value + (has_decreased ? meter->wrap_range : 0)) *
                           meter->scale / kw_ns_to_s(interval_ns);
    const bool is_valid = power_w > 0 && power_w < (has_decreased ? MAX_WRAP_POWER_W : MAX_POWER_W);
    if (is_valid && stall_ns > MAX(MIN_STALL_NS, STALL_PERIODS * last->interval_ns) &&
        power_w < MIN_STALL_POWER_FRACTION * last->power_w)
        kw_meter_reader_write_note(reader, KW_METER_WARNING, "stopped counting for %.3g s",
                                   kw_ns_to_s(stall_ns));
    else if (is_valid)
        kw_meter_reader_write_power(reader, last->changed_ns, now_ns, power_w);
    else if (!isnan(last->value))
        kw_meter_reader_write_note(reader, KW_METER_WARNING,
                                   "was reset, so some of its energy is unknown");
    *last = (counter_state){.value = value,
                            .changed_ns = now_ns,
                            .read_ns = now_ns,
                            .interval_ns = is_valid ? interval_ns : 0,
                            .power_w = is_valid ? power_w : NAN};
}

/* A rail that is switched off draws 0 W. For any other scope, 0 W is a failed reading. */
static bool is_valid_power(const kw_meter *meter, double power_w)
{
    return power_w < MAX_POWER_W && (power_w > 0 || strcmp(meter->scope, "rail") == 0);
}

void kw_sysfs_poll_meter(const kw_meter *meter, kw_meter_reader *reader)
{
    const int64_t start_ns = kw_get_time_ns();
    for (counter_state last = {.value = NAN};;) {
        const double value = kw_sysfs_read_value(meter);
        const int64_t now_ns = kw_get_time_ns();
        if (meter->is_counter && !isnan(value))
            handle_counter_value(meter, reader, &last, now_ns, value);
        else if (is_valid_power(meter, value * meter->scale))
            kw_meter_reader_write_power(reader, now_ns, now_ns, value * meter->scale);
        if (!isnan(value) || now_ns - start_ns > kw_s_to_ns(MAX_INTERVAL_S))
            kw_meter_reader_set_ready(reader);
        const double interval_s =
            fmax(meter->period_s, kw_ns_to_s(now_ns - start_ns) / INTERVAL_DIVISOR);
        kw_sleep_ns(kw_s_to_ns(fmin(interval_s, MAX_INTERVAL_S)));
    }
}
