/* Generates the man page, the Markdown reference and bash completion from the option tables. */
#pragma once

#include "cli/command.h"

#define KW_PURPOSE "Estimates the joules that each GPU kernel of a program uses."

typedef struct {
    const kw_command *const *commands;
    size_t command_count;
    const struct poptOption *common_options;
} kw_reference;

/* Returns each documented struct poptOption of `table` and of the tables that it includes. */
GPtrArray *kw_list_options(const struct poptOption *table);

/* Returns the long names of those options, NULL-terminated. */
GPtrArray *kw_list_option_names(const struct poptOption *table);

/* These print to standard output. */
void kw_print_man_page(const kw_reference *reference);
void kw_print_markdown_reference(const kw_reference *reference);
void kw_print_completion(const kw_reference *reference);
