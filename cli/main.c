/* The entry point: selects the command, and parses the options that all commands accept. */
#include "app/record/empty_database.h"
#include "cli/commands/store_excerpt.h"
#include "cli/help/reference.h"
#include "cli/suggest.h"
#include "common/atomic_file.h"
#include "common/base.h"
#include "config.h"

#include <errno.h>
#include <glob.h>

static const kw_command *const commands[] = {
    &kw_doctor_command,   &kw_calibrate_command, &kw_record_command,  &kw_train_command,
    &kw_validate_command, &kw_predict_command,   &kw_advise_command,  &kw_matmul_command,
    &kw_bench_command,    &kw_sweep_command,     &kw_compare_command, &kw_report_command,
    &kw_export_command,   &kw_monitor_command,   &kw_import_command,  &kw_merge_command,
    &kw_delete_command,   &kw_sql_command};
/* The values of kw_format, and then the markups of KW_FORMAT_TABLE. */
static const char *const format_names[] = {[KW_FORMAT_TABLE] = "table",
                                           [KW_FORMAT_CSV] = "csv",
                                           [KW_FORMAT_JSON] = "json",
                                           [KW_FORMAT_JSON + KW_MARKUP_MARKDOWN] = "markdown",
                                           [KW_FORMAT_JSON + KW_MARKUP_LATEX] = "latex",
                                           nullptr};

static char *db_path, *format_name, *output_path;
static int shows_help;

static struct poptOption common_options[] = {
    {"db", 0, POPT_ARG_STRING, &db_path, 0, "the SQLite database (default: kernwatt.db)", "FILE"},
    {"format", 0, POPT_ARG_STRING, &format_name, 0, "the format of the results (default: table)",
     "table|csv|json|markdown|latex"},
    {"output", 0, POPT_ARG_STRING, &output_path, 0,
     "write the results to this file, which is replaced only if the command succeeds", "FILE"},
    {"help", 'h', POPT_ARG_NONE, &shows_help, 0, "show the command's options and an example",
     nullptr},
    POPT_TABLEEND};

static void print_commands(FILE *out)
{
    fputs("Usage: kernwatt COMMAND [OPTION...]\n" KW_PURPOSE "\n\n", out);
    for (size_t i = 0; i < KW_COUNT(commands); i++)
        fprintf(out, "  %-10s %s\n", commands[i]->name, commands[i]->summary);
    fputs("\nkernwatt COMMAND --help shows a command's options and an example.\n", out);
}

/* Appends the files that `option` names, according to its argDescrip. */
static void add_option_paths(GPtrArray *paths, const struct poptOption *option)
{
    const char *description = option->argDescrip ? option->argDescrip : "";
    const bool is_path =
        g_str_has_prefix(description, "FILE") || g_str_has_prefix(description, "MODEL");
    const unsigned type = option->argInfo & POPT_ARG_MASK;
    char *value = type == POPT_ARG_STRING ? *(char **)option->arg : nullptr;
    char **values = type == POPT_ARG_ARGV ? *(char ***)option->arg : (char *[]){value, nullptr};
    /* If no such file exists, the value of --model or --from is a bundled model's name. */
    const bool may_be_name =
        option->longName &&
        g_strv_contains((const char *[]){"model", "from", nullptr}, option->longName);
    for (; is_path && values && *values; values++)
        if (!may_be_name || g_file_test(*values, G_FILE_TEST_EXISTS))
            g_ptr_array_add(paths, *values);
    if (value && strcmp(description, "PATTERN") == 0) {
        glob_t matches = {};
        glob(value, 0, nullptr, &matches);
        for (size_t i = 0; i < matches.gl_pathc; i++)
            g_ptr_array_add(paths, (char *)g_intern_string(matches.gl_pathv[i]));
        globfree(&matches);
    }
}

/* Returns standard input, the values of the file options, and the existing files that `operands`
 * name, alone or as NAME=FILE. The array does not own the strings. */
static GPtrArray *list_protected_paths(const struct poptOption *table, char *const *operands)
{
    GPtrArray *paths = g_ptr_array_new();
    g_ptr_array_add(paths, "/dev/stdin");
    g_autoptr(GPtrArray) options = kw_list_options(table);
    for (guint i = 0; i < options->len; i++)
        add_option_paths(paths, options->pdata[i]);
    for (; *operands; operands++) {
        char *equals = strchr(*operands, '=');
        if (g_file_test(*operands, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, *operands);
        else if (equals && g_file_test(equals + 1, G_FILE_TEST_IS_REGULAR))
            g_ptr_array_add(paths, equals + 1);
    }
    return paths;
}

static bool parse_common_options(const kw_command *command, kw_invocation *invocation,
                                 kw_error *err)
{
    size_t format = KW_FORMAT_TABLE;
    if (!kw_parse_choice("--format", format_name, format_names, &format, err))
        return false;
    const bool is_markup = format > KW_FORMAT_JSON;
    invocation->format = is_markup ? KW_FORMAT_TABLE : (kw_format)format;
    kw_set_table_markup(is_markup ? (kw_markup)(format - KW_FORMAT_JSON) : KW_MARKUP_NONE);
    invocation->db_path = db_path ? db_path : "kernwatt.db";
    const char *first_operand = *invocation->operands;
    if (command->operand_mode == KW_NO_OPERANDS && first_operand)
        return kw_fail_usage(err, "%s takes only options, not %s", command->name, first_operand);
    if ((command->operand_mode == KW_REQUIRED_OPERANDS ||
         command->operand_mode == KW_REQUIRED_PROGRAM) &&
        !first_operand)
        return kw_fail_usage(err, "%1$s: missing operand; usage: kernwatt %1$s %2$s", command->name,
                             command->usage);
    return kw_check_output(invocation, output_path, err);
}

typedef struct {
    const kw_command *command;
    kw_invocation *invocation;
} command_context;

static bool write_results(FILE *out, void *user_data, kw_error *err)
{
    const command_context *context = user_data;
    kw_invocation *invocation = context->invocation;
    invocation->out = out;
    /* A rank of a job switches to a database of its own, which is new. */
    const char *existing_db =
        g_file_test(invocation->db_path, G_FILE_TEST_EXISTS) ? invocation->db_path : nullptr;
    if (context->command->run(invocation, err))
        return true;
    if (kw_accepts_program(context->command) && invocation->db_path != existing_db)
        kw_remove_empty_database(invocation->db_path);
    return false;
}

static bool run_with_output(const kw_command *command, kw_invocation *invocation, kw_error *err)
{
    command_context context = {command, invocation};
    if (output_path)
        return kw_write_file(output_path, write_results, &context, err);
    /* If a program is run, standard output is the program's alone. */
    FILE *out = kw_accepts_program(command) && *invocation->operands ? stderr : stdout;
    return write_results(out, &context, err) &&
           ((fflush(out) == 0 && !ferror(out)) ||
            kw_fail(err, "cannot write the results: %s", g_strerror(errno)));
}

static bool reject_option(const kw_command *command, const struct poptOption *options,
                          const char *argument, int popt_error, kw_error *err)
{
    g_autoptr(GPtrArray) names = kw_list_option_names(options);
    g_autofree char *name = g_strndup(argument, strcspn(argument, "="));
    g_autofree char *hint = popt_error != POPT_ERROR_BADOPT
                                ? g_strdup("")
                                : kw_suggest_correction("--", name + strspn(name, "-"),
                                                        (const char *const *)names->pdata);
    return kw_fail_usage(err, "%s: %s; see kernwatt %s --help%s", argument,
                         poptStrerror(popt_error), command->name, hint);
}

static int run_command(const kw_command *command, int argc, const char **argv)
{
    struct poptOption options[] = {
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, command->options, 0, nullptr, nullptr},
        {nullptr, 0, POPT_ARG_INCLUDE_TABLE, common_options, 0, nullptr, nullptr},
        POPT_TABLEEND};
    g_autofree char *usage = g_strdup_printf("%s %s", command->name, command->usage);
    /* POSIXMEHARDER stops at the first operand, so options after a program's name are its own. */
    poptContext context = poptGetContext(
        nullptr, argc, argv, options, kw_accepts_program(command) ? POPT_CONTEXT_POSIXMEHARDER : 0);
    poptSetOtherOptionHelp(context, usage);
    const int popt_result = poptGetNextOpt(context);
    char *const *operands = (char *const *)poptGetArgs(context);
    kw_invocation invocation = {.operands = operands ? operands : (char *const[]){nullptr}};
    g_autoptr(GPtrArray) protected_paths = list_protected_paths(options, invocation.operands);
    invocation.protected_paths = protected_paths;
    kw_error err;
    bool ok = popt_result == -1 ||
              reject_option(command, options, poptBadOption(context, 0), popt_result, &err);
    if (ok && shows_help) {
        poptPrintHelp(context, stdout, 0);
        printf("\n%s For example:\n  %s\n", command->summary, command->example);
    } else {
        ok = ok && parse_common_options(command, &invocation, &err) &&
             run_with_output(command, &invocation, &err);
    }
    if (!ok)
        kw_log_message("%s", err.message);
    poptFreeContext(context);
    if (!ok && err.code == KW_ERROR_USAGE)
        return KW_EXIT_USAGE;
    return ok || invocation.exit_status ? invocation.exit_status : KW_EXIT_FAILURE;
}

static int reject_command(const char *name)
{
    const char *names[KW_COUNT(commands) + 1] = {};
    for (size_t i = 0; i < KW_COUNT(commands); i++)
        names[i] = commands[i]->name;
    g_autofree char *hint =
        *name == '-' ? kw_suggest_correction("--", name + strspn(name, "-"),
                                             (const char *[]){"help", "version", nullptr})
                     : kw_suggest_correction("", name, names);
    if (*name)
        kw_log_message("%s is not a command%s", name,
                       !*hint && *name == '-' ? "; the command comes first, and options after it"
                                              : hint);
    if (!*hint)
        print_commands(stderr);
    return KW_EXIT_USAGE;
}

int main(int argc, const char **argv)
{
    kw_log_set_handler(kw_print_log_message);
    const char *name = argc > 1 ? argv[1] : "";
    const bool is_help = g_strv_contains((const char *[]){"--help", "-h", "help", nullptr}, name);
    if (is_help && argc > 2) {
        name = argv[2];
        argv[2] = "--help";
    }
    for (size_t i = 0; i < KW_COUNT(commands); i++) {
        if (strcmp(name, commands[i]->name) == 0) {
            argv[1] = "kernwatt";
            return run_command(commands[i], argc - 1, argv + 1);
        }
    }
    if (strcmp(name, kw_store_excerpt_command.name) == 0)
        return run_command(&kw_store_excerpt_command, argc - 1, argv + 1);
    const kw_reference reference = {.commands = commands,
                                    .command_count = KW_COUNT(commands),
                                    .common_options = common_options};
    if (strcmp(name, "--version") == 0)
        puts(PACKAGE_STRING);
    else if (strcmp(name, "--man-page") == 0)
        kw_print_man_page(&reference);
    else if (strcmp(name, "--markdown-reference") == 0)
        kw_print_markdown_reference(&reference);
    else if (strcmp(name, "--bash-completion") == 0)
        kw_print_completion(&reference);
    else if (is_help && argc == 2)
        print_commands(stdout);
    else
        return reject_command(name);
    return fflush(stdout) != 0 || ferror(stdout) ? KW_EXIT_FAILURE : 0;
}
