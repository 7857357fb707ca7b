/* Prints the command reference as a man page or as Markdown. */
#include "cli/help/reference.h"
#include "common/embed.h"
#include "config.h"

KW_EMBED(man_page_ending, "cli/help/man_page_ending.roff");

/* The printf formats and escapes of one markup language.  */
typedef struct {
    const char *command;        /* name, usage, summary, example */
    const char *option_header;  /* precedes a list of options; no arguments */
    const char *option;         /* syntax, description */
    const char *const *escapes; /* pairs of a substring and its replacement, NULL-terminated */
} markup;

static const markup roff = {
    .command = ".SS %1$s\n\\fBkernwatt %1$s\\fR %2$s\n.PP\n\\&%3$s For example:\n.IP\n\\&%4$s\n",
    .option_header = "",
    .option = ".TP\n\\fB%s\\fR\n\\&%s\n",
    .escapes = (const char *const[]){"\\", "\\e", "-", "\\-", "'", "\\(aq", nullptr}};

static const markup markdown = {
    .command = "\n## %1$s\n\n%3$s\n\n    kernwatt %1$s %2$s\n\nFor example:\n\n    %4$s\n",
    .option_header = "\n| option | meaning |\n|---|---|\n",
    .option = "| `%s` | %s |\n",
    .escapes = (const char *const[]){"|", "\\|", nullptr}};

static char *escape_text(const char *text, const char *const *escapes)
{
    GString *escaped = g_string_new(text);
    for (; escapes && *escapes; escapes += 2)
        g_string_replace(escaped, escapes[0], escapes[1], 0);
    return g_string_free(escaped, FALSE);
}

static void print_options(const markup *language, const struct poptOption *table)
{
    g_autoptr(GPtrArray) options = kw_list_options(table);
    fputs(options->len ? language->option_header : "", stdout);
    for (guint i = 0; i < options->len; i++) {
        const struct poptOption *option = options->pdata[i];
        g_autoptr(GString) syntax = g_string_new("");
        if (option->shortName)
            g_string_append_printf(syntax, "-%c%s", option->shortName,
                                   option->longName ? ", " : "");
        if (option->longName)
            g_string_append_printf(syntax, "--%s", option->longName);
        if (option->argDescrip)
            g_string_append_printf(syntax, " %s", option->argDescrip);
        g_autofree char *term = escape_text(syntax->str, language->escapes),
                        *description = escape_text(option->descrip, language->escapes);
        printf(language->option, term, description);
    }
}

/* `escapes` applies to the usage, summary and example, and may be NULL. */
static void print_commands(const markup *language, const char *const *escapes,
                           const kw_reference *reference)
{
    for (size_t i = 0; i < reference->command_count; i++) {
        const kw_command *command = reference->commands[i];
        g_autofree char *usage = escape_text(command->usage, escapes),
                        *summary = escape_text(command->summary, escapes),
                        *example = escape_text(command->example, escapes);
        printf(language->command, command->name, usage, summary, example);
        print_options(language, command->options);
    }
}

void kw_print_man_page(const kw_reference *reference)
{
    puts(".TH KERNWATT 1 \"\" \"" PACKAGE_STRING "\"\n.nh\n.ad l\n"
         ".SH NAME\nkernwatt \\- energy of GPU kernels, with no power meter\n"
         ".SH SYNOPSIS\n\\fBkernwatt\\fR \\fICOMMAND\\fR [\\fIOPTION\\fR...]\n"
         ".SH DESCRIPTION\n" KW_PURPOSE "\n"
         "A machine with a meter trains a model from hardware counters, any machine with the same "
         "kind of GPU predicts with it, and every number is a row in an SQLite database.\n"
         ".SH OPTIONS\nEvery command accepts these options.");
    print_options(&roff, reference->common_options);
    puts(".SH COMMANDS");
    print_commands(&roff, roff.escapes, reference);
    fputs(man_page_ending, stdout);
}

void kw_print_markdown_reference(const kw_reference *reference)
{
    puts("\n## Common options\n\nEvery command accepts these options.");
    print_options(&markdown, reference->common_options);
    print_commands(&markdown, nullptr, reference); /* a bar needs escaping only inside a table */
}
