/* The interface of a command, and the option checks and messages that all commands share. */
#pragma once

#include "cli/table.h"
#include "common/log.h"

#include <popt.h>

enum { KW_EXIT_FAILURE = 1, KW_EXIT_USAGE = 2 };

/* One invocation of a command. */
typedef struct {
    const char *db_path;
    kw_format format;
    FILE *out;             /* receives the results */
    char *const *operands; /* the arguments after the options; NULL-terminated */
    int exit_status;       /* initially 0; a command that runs a program stores its status here */
    GPtrArray *protected_paths; /* the files that the arguments name; see kw_check_output */
} kw_invocation;

typedef enum {
    KW_NO_OPERANDS,
    KW_REQUIRED_OPERANDS,
    KW_OPTIONAL_OPERANDS,
    KW_REQUIRED_PROGRAM,
    KW_OPTIONAL_PROGRAM
} kw_operand_mode;

typedef struct {
    const char *name, *summary, *usage, *example;
    kw_operand_mode operand_mode;
    struct poptOption *options;
    bool (*run)(kw_invocation *invocation, kw_error *err);
} kw_command;

extern const kw_command kw_advise_command, kw_bench_command, kw_calibrate_command,
    kw_compare_command, kw_sweep_command, kw_doctor_command, kw_export_command, kw_import_command,
    kw_merge_command, kw_delete_command, kw_monitor_command, kw_report_command, kw_matmul_command,
    kw_predict_command, kw_record_command, kw_sql_command, kw_train_command, kw_validate_command;

/* Whether the operands of `command` are a program and its arguments. */
static inline bool kw_accepts_program(const kw_command *command)
{
    return command->operand_mode == KW_REQUIRED_PROGRAM ||
           command->operand_mode == KW_OPTIONAL_PROGRAM;
}

/* Sets `index` to the position of `value` in the NULL-terminated `choices`. A NULL `value` leaves
 * `index` unchanged. Any other value is a usage error that names `option`. */
bool kw_parse_choice(const char *option, const char *value, const char *const *choices,
                     size_t *index, kw_error *err);

/* Fails with a usage error that names `option` unless min_s <= value_s <= max_s. */
bool kw_check_seconds(const char *option, double value_s, double min_s, double max_s,
                      kw_error *err);

/* Checks a file that the command will write: applies kw_check_output_path, and fails if any other
 * argument names the same file. `path` is the option's own string, or NULL. */
bool kw_check_output(const kw_invocation *invocation, const char *path, kw_error *err);

/* The log handler of the executable: prints `message` on standard error. */
void kw_print_log_message(const char *message);

/* Prints a line that explains a table: a paragraph in Markdown, and a comment in LaTeX. With CSV or
 * JSON it goes to standard error. */
[[gnu::format(printf, 2, 3)]] void kw_print_caption(const kw_invocation *invocation,
                                                    const char *format, ...);
