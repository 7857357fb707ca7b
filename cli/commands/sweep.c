/* kernwatt sweep: runs a program once for each scenario of a grid and each repeat. */
#include "app/sweep/sweep.h"
#include "cli/host_power_option.h"
#include "cli/meter_options.h"
#include "cli/model_options.h"
#include "cli/output/compare/sweep.h"

#include <math.h>

constexpr int BAR_WIDTH = 20;

static kw_sweep_config config = {.repeat_count = 1};
static int resume, restart, records_itself, host_only;

static struct poptOption options[] = {
    {"param", 0, POPT_ARG_ARGV, &config.parameters, 0,
     "add a parameter, whose value replaces {NAME} and is set in the environment; repeatable",
     "NAME=A,B..."},
    {"repeat", 0, POPT_ARG_INT, &config.repeat_count, 0,
     "the number of runs of each scenario (default: 1)", "N"},
    {"env", 0, POPT_ARG_ARGV, &config.variables, 0,
     "set an environment variable, such as OMP_NUM_THREADS={threads}; repeatable", "NAME=TEXT"},
    {"template", 0, POPT_ARG_ARGV, &config.template_paths, 0,
     "before each run, substitute the parameters in FILE.in and write FILE; repeatable", "FILE.in"},
    {"results", 0, POPT_ARG_STRING, &config.results_pattern, 0,
     "read benchmark results from the files that match this glob, instead of standard output",
     "PATTERN"},
    {"name", 0, POPT_ARG_STRING, &config.name, 0, "the sweep's name (default: its command line)",
     "NAME"},
    {"resume", 0, POPT_ARG_NONE, &resume, 0,
     "retry the failed runs of a completed sweep, and add repeats up to --repeat", nullptr},
    {"restart", 0, POPT_ARG_NONE, &restart, 0,
     "start a new sweep instead of resuming an interrupted one", nullptr},
    {"records-itself", 0, POPT_ARG_NONE, &records_itself, 0,
     "do not record the program, which runs kernwatt to store its own runs", nullptr},
    {"host-only", 0, POPT_ARG_NONE, &host_only, 0, "record no GPU, for a program that uses none",
     nullptr},
    {"device", 0, POPT_ARG_STRING, &config.device, 0,
     "like --host-only, and store the runs under this device name", "NAME"},
    {"lock-core", 0, POPT_ARG_STRING, &config.gpu_settings[KW_GPU_CORE_CLOCK], 0,
     "lock the core clock at each value in turn (default leaves it unlocked); needs root",
     "MHZ,..."},
    {"lock-memory", 0, POPT_ARG_STRING, &config.gpu_settings[KW_GPU_MEMORY_CLOCK], 0,
     "lock the memory clock at each value in turn (default leaves it unlocked); needs root",
     "MHZ,..."},
    {"cap-power", 0, POPT_ARG_STRING, &config.gpu_settings[KW_GPU_POWER_LIMIT], 0,
     "set the power limit to each value in turn (default leaves it unchanged); needs root",
     "WATTS,..."},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_host_power_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_meter_options, 0, nullptr, nullptr},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

/* Prints a new line for each trial, because the program's output comes between them. */
static void on_progress(const char *label, size_t done_count, size_t trial_count,
                        double remaining_s)
{
    char bar[BAR_WIDTH + 1] = "", remaining[40] = "";
    for (size_t i = 0; i < BAR_WIDTH; i++)
        bar[i] = i < done_count * BAR_WIDTH / trial_count ? '#' : '.';
    if (isfinite(remaining_s))
        snprintf(remaining, sizeof remaining,
                 remaining_s < 120 ? ", %.0f s left" : ", %.0f min left",
                 remaining_s < 120 ? remaining_s : remaining_s / 60);
    kw_log_message("[%s] %zu/%zu%s  %s", bar, done_count + 1, trial_count, remaining, label);
}

static bool run_sweep(kw_invocation *invocation, kw_error *err)
{
    if (resume && restart)
        return kw_fail_usage(err, "--resume cannot be combined with --restart");
    g_auto(kw_model_resolver) resolver = {};
    if (!kw_parse_host_power(&config.host_power_w, err) || !kw_parse_model_options(&resolver, err))
        return false;
    config.db_path = invocation->db_path;
    config.argv = invocation->operands;
    config.resume_mode = resume    ? KW_RESUME_ALWAYS
                         : restart ? KW_RESUME_NEVER
                                   : KW_RESUME_INTERRUPTED;
    config.records_itself = records_itself;
    config.is_host_only = host_only;
    config.meters = kw_get_meter_config();
    config.program_output = stdout;
    config.on_progress = on_progress;
    kw_sweep_result result;
    const bool ok = kw_run_sweep(&config, &resolver, &result, err);
    invocation->exit_status = result.exit_status;
    return ok && kw_print_sweep_summary(invocation, result.sweep_id, err);
}

const kw_command kw_sweep_command = {
    .name = "sweep",
    .summary = "Runs a program over a grid of parameters, and ranks the scenarios.",
    .usage = "[OPTION...] --param NAME=A,B... -- PROGRAM {NAME}...",
    .example = "kernwatt sweep --param batch=32,64,128 --repeat 3 -- python3 train.py {batch}",
    .operand_mode = KW_REQUIRED_PROGRAM,
    .options = options,
    .run = run_sweep};
