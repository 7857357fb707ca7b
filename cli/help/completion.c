#include "cli/help/reference.h"
#include "common/embed.h"

KW_EMBED(completion_script, "cli/help/completion.bash");

/* Prints the completions of an option's value in the syntax of completion.bash. `description` is
 * its argDescrip: alternatives between bars, of which the lower-case ones are literal values. */
static void print_values(const char *description)
{
    g_auto(GStrv) choices = g_strsplit(description ? description : "", "|", -1);
    for (char **choice = choices; *choice; choice++) {
        if (g_strv_contains((const char *[]){"FILE", "MODEL", "DIR", "PREFIX", nullptr}, *choice))
            fputs("/,", stdout);
        else if (!(*choice)[strspn(*choice, G_CSET_a_2_z G_CSET_DIGITS "-")])
            printf("%s,", *choice);
    }
}

static void print_option(const char *dashes, const char *name, const struct poptOption *option)
{
    if (!name || !*name)
        return;
    printf(" %s%s%s", dashes, name, (option->argInfo & POPT_ARG_MASK) == POPT_ARG_NONE ? "" : "=");
    print_values(option->argDescrip);
}

static void print_options(const struct poptOption *table)
{
    g_autoptr(GPtrArray) options = kw_list_options(table);
    for (guint i = 0; i < options->len; i++) {
        const struct poptOption *option = options->pdata[i];
        print_option("--", option->longName, option);
        print_option("-", (char[]){option->shortName, '\0'}, option);
    }
}

void kw_print_completion(const kw_reference *reference)
{
    printf("%s\ndeclare -gA _kernwatt_commands=(\n", completion_script);
    for (size_t i = 0; i < reference->command_count; i++) {
        const kw_command *command = reference->commands[i];
        printf("    [%s]='%s", command->name,
               kw_accepts_program(command)               ? "program"
               : command->operand_mode == KW_NO_OPERANDS ? "none"
                                                         : "operands");
        print_options(command->options);
        print_options(reference->common_options);
        puts("'");
    }
    puts(")");
}
