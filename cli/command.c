#include "cli/command.h"

#include "cli/suggest.h"
#include "common/atomic_file.h"

static void print_line(FILE *out, const char *prefix, const char *text)
{
    g_autofree char *printable = kw_escape_control_characters(text);
    fprintf(out, "%s%s\n", prefix, printable);
}

void kw_print_log_message(const char *message)
{
    print_line(stderr, "kernwatt: ", message);
}

void kw_print_caption(const kw_invocation *invocation, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (!kw_get_table_markup()) {
        print_line(invocation->format == KW_FORMAT_TABLE ? invocation->out : stderr, "", text);
        return;
    }
    g_autofree char *printable = kw_escape_control_characters(text);
    kw_write_markup_caption(invocation->out, kw_get_table_markup(), printable);
}

bool kw_parse_choice(const char *option, const char *value, const char *const *choices,
                     size_t *index, kw_error *err)
{
    if (!value)
        return true;
    for (size_t i = 0; choices[i]; i++) {
        if (strcmp(choices[i], value) == 0) {
            *index = i;
            return true;
        }
    }
    g_autofree char *list = g_strjoinv("|", (char **)choices);
    g_autofree char *hint = kw_suggest_correction("", value, choices);
    return kw_fail_usage(err, "%s is one of %s, not %s%s", option, list, value, hint);
}

bool kw_check_seconds(const char *option, double value_s, double min_s, double max_s, kw_error *err)
{
    return (value_s >= min_s && value_s <= max_s) ||
           kw_fail_usage(err, "invalid %s %g: expected %g to %.0f seconds", option, value_s, min_s,
                         max_s);
}

bool kw_check_output(const kw_invocation *invocation, const char *path, kw_error *err)
{
    if (!kw_check_output_path(path, invocation->db_path, err))
        return false;
    for (guint i = 0; path && i < invocation->protected_paths->len; i++) {
        const char *other_path = invocation->protected_paths->pdata[i];
        if (other_path != path && kw_is_same_file(path, other_path))
            return kw_fail(err,
                           "the output %s would overwrite %s, which this command also uses; choose "
                           "another output path",
                           path, other_path);
    }
    return true;
}
