/* Imports tegrastats logs. A rail is "NAME current/mean", in milliwatts, with or without "mW". */
#include "import/power_logs/log.h"
#include "profiler/meters/meter.h"

static bool has_signature(const char *line)
{
    const char *memory = strstr(line, "RAM ");
    return memory && strstr(memory, "MB (lfb ");
}

/* Parses "current/mean"; NAN if `field` has another form. */
static double parse_rail_power_w(const char *field)
{
    const size_t digit_count = strspn(field, G_CSET_DIGITS);
    const bool is_reading = digit_count && field[digit_count] && strchr("/m", field[digit_count]) &&
                            !field[strspn(field, G_CSET_DIGITS "/mW")];
    return is_reading ? g_ascii_strtod(field, nullptr) / 1000 : NAN;
}

static kw_source get_rail_attributes(const char *name)
{
    const kw_meter rail = kw_classify_jetson_rail(name);
    return (kw_source){
        .name = name, .scope = rail.scope, .rank = KW_PRIORITY_MACHINE - (int)rail.priority};
}

static void import_log(kw_import_job *job)
{
    g_autoptr(kw_log) log = kw_log_new(job);
    g_autoptr(kw_csv_record) fields = kw_csv_record_new(KW_WHITESPACE);
    log->date_order = log->date_order ? log->date_order : "mdy";
    for (const char *line; (line = kw_read_line(job->reader));) {
        if (!has_signature(line))
            continue;
        const double t_s = kw_log_parse_timestamp(log, line, &line);
        kw_split_line(fields, line);
        for (size_t w = 1; w < kw_count_fields(fields); w++) {
            const char *name = kw_get_field(fields, w - 1);
            const double power_w = parse_rail_power_w(kw_get_field(fields, w));
            if (!isnan(power_w) && g_ascii_isupper(*name) && strcmp(name, "NC") != 0)
                kw_log_add_power(log, kw_log_get_source(log, get_rail_attributes(name)), t_s,
                                 power_w);
        }
    }
    kw_log_store(log, "it has no power rails; run tegrastats as root");
}

const kw_importer kw_tegrastats_importer = {
    .name = "tegrastats", .has_signature = has_signature, .import_file = import_log};
