/* kernwatt report: writes a self-contained HTML page with charts of the database. */
#include "cli/model_options.h"
#include "common/atomic_file.h"
#include "config.h"
#include "prediction/inputs.h"
#include "report/page.h"

#include <unistd.h>

static char *output_path, **run_names;

static struct poptOption options[] = {
    {nullptr, 'o', POPT_ARG_STRING, &output_path, 0, "the HTML file to write", "FILE.html"},
    {"run", 0, POPT_ARG_ARGV, &run_names, 0,
     "show only this run in detail; repeat it to compare runs (default: up to 24 of the latest)",
     "RUN"},
    {nullptr, 0, POPT_ARG_INCLUDE_TABLE, kw_model_options, 0, nullptr, nullptr},
    POPT_TABLEEND};

#ifdef KW_REPORT_PROBLEM
static bool run_report(kw_invocation *, kw_error *err)
{
    return kw_fail(err, "report was left out of this build, since " KW_REPORT_PROBLEM
                        "; run ./bootstrap where the npm registry is reachable, or build from a "
                        "tarball of make dist, which contains the page's script");
}
#else
/* Comparisons load a run several times, and each load logs the same warnings. */
static void print_message_once(const char *message)
{
    static GHashTable *printed_messages;
    if (!printed_messages)
        printed_messages = g_hash_table_new(nullptr, nullptr);
    if (g_hash_table_add(printed_messages, (char *)g_intern_string(message)))
        kw_print_log_message(message);
}

static bool write_page(FILE *out, void *context, kw_error *err)
{
    kw_model_resolver *resolver = context;
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(int64_t));
    int64_t run;
    if (!kw_find_run(resolver->db, nullptr, &run, err))
        return false;
    for (char **name = run_names; name && *name; name++) {
        if (!kw_find_run(resolver->db, *name, &run, err))
            return false;
        g_array_append_val(runs, run);
    }
    kw_log_set_handler(print_message_once);
    return kw_write_page(out, resolver, runs, err);
}

/* A name without an extension, such as /dev/stdout, is accepted. */
static bool check_html_extension(const char *path, kw_error *err)
{
    return !path ||
           !g_regex_match_simple("[^/]\\.(?!html?$)[[:alpha:]]+$", path, G_REGEX_CASELESS, 0) ||
           kw_fail_usage(err,
                         "invalid -o %s: a report is HTML; name a file that ends in .html, and use "
                         "a browser to print it",
                         path);
}

static bool run_report(kw_invocation *invocation, kw_error *err)
{
    if (!output_path && isatty(fileno(invocation->out)))
        return kw_fail_usage(err, "missing output file; usage: kernwatt report -o FILE.html");
    if (invocation->format != KW_FORMAT_TABLE || kw_get_table_markup())
        return kw_fail_usage(err, "a report is HTML; for another --format, use export or sql");
    g_auto(kw_model_resolver) resolver = {.reuses_latest_model = true};
    if (!kw_check_output(invocation, output_path, err) || !check_html_extension(output_path, err) ||
        !kw_parse_model_options(&resolver, err))
        return false;
    g_autoptr(kw_db) db = kw_db_open(invocation->db_path, KW_DB_READ, err);
    resolver.db = db;
    return db && (output_path ? kw_write_file(output_path, write_page, &resolver, err)
                              : write_page(invocation->out, &resolver, err));
}
#endif

const kw_command kw_report_command = {.name = "report",
                                      .summary =
                                          "Writes charts of the database as one offline HTML page.",
                                      .usage = "[OPTION...] -o FILE.html",
                                      .example = "kernwatt report -o report.html",
                                      .operand_mode = KW_NO_OPERANDS,
                                      .options = options,
                                      .run = run_report};
