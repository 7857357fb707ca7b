/* kernwatt export: writes a Perfetto trace, folded stacks, or the table that `import` reads. */
#include "cli/model_options.h"
#include "cli/output/workload_table.h"
#include "common/atomic_file.h"
#include "prediction/inputs.h"
#include "report/folded.h"
#include "report/trace.h"

enum { AS_TABLE, AS_TRACE, AS_FOLDED };
static const char *const layout_choices[] = {"table", "trace", "folded", nullptr};

static char *output_path, *run_name, *range, *layout_choice;

static struct poptOption options[] = {
    {nullptr, 'o', POPT_ARG_STRING, &output_path, 0, "the file to write (default: standard output)",
     "FILE"},
    /* Overrides the common --output, since the file name selects the default of --as. */
    {"output", 0, POPT_ARG_STRING | POPT_ARGFLAG_DOC_HIDDEN, &output_path, 0, nullptr, nullptr},
    {"as", 0, POPT_ARG_STRING, &layout_choice, 0,
     "the output (default: a trace if FILE ends in .json or .trace, stacks in microjoules if in "
     ".folded, else a table)",
     "table|trace|folded"},
    {"run", 0, POPT_ARG_STRING, &run_name, 0,
     "a run's number or name (default: all for a table, and otherwise the latest)", "RUN"},
    {"range", 0, POPT_ARG_STRING, &range, 0, "write only this NVTX range", "PATH"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

static bool write_trace(FILE *out, void *context, kw_error *err)
{
    kw_model_resolver *resolver = context;
    int64_t run;
    return kw_find_run(resolver->db, run_name, &run, err) &&
           kw_write_trace(out, resolver, run, range, err);
}

static bool write_folded(FILE *out, void *context, kw_error *err)
{
    kw_model_resolver *resolver = context;
    int64_t run;
    return kw_find_run(resolver->db, run_name, &run, err) &&
           kw_write_folded_stacks(out, resolver, run, range, err);
}

static bool write_table(FILE *out, void *context, kw_error *err)
{
    kw_db *db = ((kw_model_resolver *)context)->db;
    int64_t run = 0;
    return (!run_name || kw_find_run(db, run_name, &run, err)) &&
           kw_write_workload_table(out, db, run, range, err);
}

static size_t infer_layout(kw_format format)
{
    if (format != KW_FORMAT_TABLE)
        return format == KW_FORMAT_JSON ? AS_TRACE : AS_TABLE;
    if (output_path && g_regex_match_simple("\\.folded$", output_path, G_REGEX_CASELESS, 0))
        return AS_FOLDED;
    return output_path && g_regex_match_simple("\\.(json|trace)$", output_path, G_REGEX_CASELESS, 0)
               ? AS_TRACE
               : AS_TABLE;
}

static bool run_export(kw_invocation *invocation, kw_error *err)
{
    size_t layout = infer_layout(invocation->format);
    if (!kw_parse_choice("--as", layout_choice, layout_choices, &layout, err))
        return false;
    if (kw_get_table_markup() ||
        invocation->format == (layout == AS_TRACE ? KW_FORMAT_CSV : KW_FORMAT_JSON))
        return kw_fail_usage(err, "a trace is JSON and a table is CSV; omit --format");
    if (layout == AS_FOLDED && invocation->format != KW_FORMAT_TABLE)
        return kw_fail_usage(err, "folded stacks are plain text; omit --format");
    g_auto(kw_model_resolver) resolver = {.reuses_latest_model = true};
    if (!kw_check_output(invocation, output_path, err) || !kw_parse_model_options(&resolver, err))
        return false;
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_READ, err);
    if (!db)
        return false;
    resolver.db = db;
    kw_writer *writer = layout == AS_TRACE    ? write_trace
                        : layout == AS_FOLDED ? write_folded
                                              : write_table;
    return output_path ? kw_write_file(output_path, writer, &resolver, err)
                       : writer(invocation->out, &resolver, err);
}

const kw_command kw_export_command = {
    .name = "export",
    .summary = "Writes a Perfetto trace, stacks for a flame graph, or the table that import reads.",
    .usage = "[OPTION...] [-o FILE]",
    .example = "kernwatt export --run resnet -o trace.json",
    .operand_mode = KW_NO_OPERANDS,
    .options = options,
    .run = run_export};
