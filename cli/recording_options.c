#include "cli/recording_options.h"

#include "cli/meter_options.h"
#include "common/counter_source.h"
#include "profiler/capture/capture.h"

#include <float.h>

constexpr double MIN_DETAIL_S = 0.1;
constexpr double MIN_OVERHEAD_PERCENT = 0.01;
constexpr double MAX_OVERHEAD_PERCENT = 100;
constexpr double NOT_GIVEN = -DBL_MAX;
constexpr double MAX_RUN_S = KW_MAX_RUN_DAYS * 86400.0;

static char *name, *group, *capture_path, *source_name;
static double delay_s, duration_s, detail_s = NOT_GIVEN, overhead_percent = NOT_GIVEN;
static int exact, labels_operators, detaches_cupti;

struct poptOption kw_recording_options[] = {
    {"name", 0, POPT_ARG_STRING, &name, 0, "the run's name (default: its command line)", "NAME"},
    {"group", 0, POPT_ARG_STRING, &group, 0,
     "the run's workload group, for training (default: " KW_DEFAULT_GROUP ")", "GROUP"},
    {"exact", 0, POPT_ARG_NONE, &exact, 0,
     "count events by replaying a few launches of each kernel, instead of sampling", nullptr},
    {"operators", 0, POPT_ARG_NONE, &labels_operators, 0,
     "label launches with their PyTorch operator, module and line", nullptr},
    {"delay", 0, POPT_ARG_DOUBLE, &delay_s, 0,
     "start recording this long after the program starts (default: 0)", "SECONDS"},
    {"duration", 0, POPT_ARG_DOUBLE, &duration_s, 0,
     "stop recording after this long; the program continues (default: until it exits)", "SECONDS"},
    {"overhead", 0, POPT_ARG_DOUBLE, &overhead_percent, 0,
     "after the first seconds, record in bursts within this slowdown, such as 0.3", "PERCENT"},
    {"detach", 0, POPT_ARG_NONE, &detaches_cupti, 0,
     "detach CUPTI between bursts, which saves a host-bound program about 1 us a launch", nullptr},
    {"detail", 0, POPT_ARG_DOUBLE, &detail_s, 0,
     "without --overhead, store every launch for this long, and mostly totals afterwards "
     "(default: " G_STRINGIFY(KW_DEFAULT_DETAIL_S) ")",
     "SECONDS"},
    {"capture", 0, POPT_ARG_STRING, &capture_path, 0,
     "also write the raw capture, which kernwatt import reads", "FILE"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_meter_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

struct poptOption kw_source_options[] = {
    {"counters", 0, POPT_ARG_STRING, &source_name, 0,
     "require this counter source (default: the best available one)",
     KW_SOURCE_PM "|" KW_SOURCE_GPM "|" KW_SOURCE_UTILISATION},
    POPT_TABLEEND};

static bool parse_schedule_options(kw_recording *recording, kw_error *err)
{
    if (overhead_percent != NOT_GIVEN && (detail_s != NOT_GIVEN || exact))
        return kw_fail_usage(
            err,
            "--overhead cannot be combined with --detail or --exact, which record continuously");
    if (detaches_cupti && (detail_s != NOT_GIVEN || exact || labels_operators))
        return kw_fail_usage(err, "--detach cannot be combined with --detail, --exact or "
                                  "--operators, which need CUPTI throughout");
    recording->is_continuous = overhead_percent == NOT_GIVEN && !(KW_DEFAULT_OVERHEAD_PERCENT > 0);
    if (detaches_cupti && recording->is_continuous)
        return kw_fail_usage(err, "--detach acts between bursts; pass --overhead PERCENT too");
    recording->detaches_cupti = detaches_cupti;
    if (detail_s != NOT_GIVEN) {
        recording->detail_s = detail_s;
        return kw_check_seconds("--detail", detail_s, MIN_DETAIL_S, MAX_RUN_S, err);
    }
    recording->overhead_percent = overhead_percent != NOT_GIVEN ? overhead_percent
                                  : labels_operators            ? KW_OPERATORS_OVERHEAD_PERCENT
                                                                : KW_DEFAULT_OVERHEAD_PERCENT;
    return overhead_percent == NOT_GIVEN ||
           (overhead_percent >= MIN_OVERHEAD_PERCENT && overhead_percent <= MAX_OVERHEAD_PERCENT) ||
           kw_fail_usage(err, "invalid --overhead %g: expected %g to %g percent", overhead_percent,
                         MIN_OVERHEAD_PERCENT, MAX_OVERHEAD_PERCENT);
}

void kw_imply_operators_option(void)
{
    labels_operators = true;
}

bool kw_parse_recording_options(kw_invocation *invocation, kw_record_config *config, kw_error *err)
{
    if (exact && labels_operators)
        return kw_fail_usage(err, "--exact cannot be combined with --operators, --by operator or "
                                  "--by module, since CUPTI has only one subscriber");
    *config = (kw_record_config){.recording = {.argv = invocation->operands,
                                               .name = name,
                                               .group = group ? group : KW_DEFAULT_GROUP,
                                               .meter = true,
                                               .counters = true,
                                               .exact = exact,
                                               .labels_operators = labels_operators,
                                               .delay_s = delay_s,
                                               .duration_s = duration_s},
                                 .meters = kw_get_meter_config(),
                                 .capture_path = capture_path,
                                 .is_standalone = true};
    return kw_check_seconds("--delay", delay_s, 0, MAX_RUN_S, err) &&
           kw_check_seconds("--duration", duration_s, 0, MAX_RUN_S, err) &&
           parse_schedule_options(&config->recording, err) &&
           kw_check_output(invocation, capture_path, err);
}

bool kw_parse_source_option(const char **source, kw_error *err)
{
    static const char *const sources[] = {KW_SOURCE_PM, KW_SOURCE_GPM, KW_SOURCE_UTILISATION,
                                          nullptr};
    *source = source_name;
    return kw_parse_choice("--counters", source_name, sources, &(size_t){}, err);
}

bool kw_parse_job_options(kw_invocation *invocation, kw_record_config *config, kw_error *err)
{
    kw_recording *recording = &config->recording;
    if (!kw_parse_source_option(&recording->source, err))
        return false;
    if (recording->source && (recording->exact || !recording->counters))
        return kw_fail_usage(err, "--counters cannot be combined with --exact or --no-counters");
    static kw_rank rank;
    rank = kw_detect_rank();
    recording->rank = &rank;
    config->capture_path = kw_get_rank_path(&rank, config->capture_path);
    if (rank.rank >= 0) {
        invocation->db_path = kw_get_rank_path(&rank, invocation->db_path);
        kw_log_message("rank %d of job %s writes %s", rank.rank, rank.job, invocation->db_path);
    }
    return true;
}
