/* The command starts with a profiled block, so that the model and the database are loaded by its
 * end. It prints "ready", reads "START_NS END_NS" from standard input, and prints the run's number.
 */
#include "cli/commands/store_excerpt.h"

#include "app/record/capture_recovery.h"
#include "app/record/excerpt_run.h"
#include "app/record/record_run.h"
#include "cli/model_options.h"

#include <inttypes.h>

static char *source_directory, *target_directory, *name, *capture_path;

static struct poptOption options[] = {
    {"source", 0, POPT_ARG_STRING, &source_directory, 0, "the recording's streams", "DIRECTORY"},
    {"target", 0, POPT_ARG_STRING, &target_directory, 0, "the excerpt's streams", "DIRECTORY"},
    {"name", 0, POPT_ARG_STRING, &name, 0, "the run's name", "NAME"},
    {"capture", 0, POPT_ARG_STRING, &capture_path, 0, "also write the raw capture", "FILE"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static bool read_interval(kw_excerpt *excerpt, kw_error *err)
{
    char line[64], *end = line;
    if (!fgets(line, sizeof line, stdin))
        return kw_fail(err, "standard input ended before the excerpt's interval");
    excerpt->start_ns = g_ascii_strtoll(line, &end, 10);
    excerpt->end_ns = g_ascii_strtoll(end, &end, 10);
    return *end == '\n' || kw_fail(err, "invalid interval: expected START_NS END_NS");
}

static bool run_store_excerpt(kw_invocation *invocation, kw_error *err)
{
    if (!source_directory || !target_directory)
        return kw_fail_usage(err, "--store-excerpt needs --source and --target");
    g_auto(kw_model_resolver) resolver = {};
    if (!kw_check_output(invocation, capture_path, err) || !kw_parse_model_options(&resolver, err))
        return false;
    g_autoptr(kw_db) db = kw_open_writable_db(invocation->db_path, KW_DB_CREATE, err);
    if (!db)
        return false;
    resolver.db = db;
    fputs("ready\n", invocation->out);
    fflush(invocation->out);

    kw_excerpt excerpt = {
        .source_directory = source_directory,
        .target_directory = target_directory,
        .run = {.argv = invocation->operands, .name = name, .group = KW_DEFAULT_GROUP}};
    int64_t run = 0;
    const bool ok = read_interval(&excerpt, err) &&
                    kw_store_excerpt(&resolver, &excerpt, capture_path, &run, err);
    if (run)
        fprintf(invocation->out, "%" PRId64 "\n", run);
    return ok;
}

const kw_command kw_store_excerpt_command = {
    .name = "--store-excerpt",
    .summary = "Stores a block that the Python package has profiled.",
    .usage = "[OPTION...] -- COMMAND...",
    .example = "kernwatt --store-excerpt --source recording --target capture -- train.py",
    .operand_mode = KW_REQUIRED_OPERANDS,
    .options = options,
    .run = run_store_excerpt};
