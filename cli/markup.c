#include "cli/markup.h"

/* An underscore between two alphanumeric characters never starts emphasis, so time_s stays as is.
 * An escaped colon prevents emoji shortcodes and automatic links. */
static void write_markdown_text(FILE *out, const char *text)
{
    for (const char *c = text; *c; c++) {
        const bool is_inside_word = c > text && g_ascii_isalnum(c[-1]) && g_ascii_isalnum(c[1]);
        if (strchr("\\`*[]<>|&~$#", *c) || (*c == '_' && !is_inside_word) ||
            (*c == ':' && c[1] && c[1] != ' '))
            fputc('\\', out);
        fputc(*c, out);
    }
}

/* Braces keep a row's first character from being read as an argument of the preceding \\, and
 * break ligatures such as -- and !`. */
static void write_latex_text(FILE *out, const char *text)
{
    static const char *const replacements[128] = {['\\'] = "\\textbackslash{}",
                                                  ['~'] = "\\textasciitilde{}",
                                                  ['^'] = "\\textasciicircum{}",
                                                  ['<'] = "\\textless{}",
                                                  ['>'] = "\\textgreater{}",
                                                  ['|'] = "\\textbar{}",
                                                  ['`'] = "\\textasciigrave{}",
                                                  ['"'] = "\\texttt{\"}",
                                                  ['['] = "{[}",
                                                  ['*'] = "{*}"};
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < G_N_ELEMENTS(replacements) && replacements[*c])
            fputs(replacements[*c], out);
        else if (strchr("{}$&#_%", *c))
            fprintf(out, "\\%c", *c);
        else
            fprintf(out, "%c%s", *c, strchr("-',", *c) && c[1] == *c ? "{}" : "");
    }
}

static void write_markdown_row(FILE *out, char *const *cells, guint column_count)
{
    for (guint c = 0; c < column_count; c++) {
        fputs("| ", out);
        write_markdown_text(out, cells[c]);
        fputc(' ', out);
    }
    fputs("|\n", out);
}

static void write_markdown_table(FILE *out, const kw_text_table *table)
{
    write_markdown_row(out, table->column_names, table->column_count);
    for (guint c = 0; c < table->column_count; c++)
        fputs(table->is_number[c] ? "|---:" : "|---", out);
    fputs("|\n", out);
    for (guint i = 0; i < table->cell_count; i += table->column_count)
        write_markdown_row(out, table->cell_texts + i, table->column_count);
    fputc('\n', out);
}

static void write_latex_row(FILE *out, char *const *cells, guint column_count, bool is_header)
{
    for (guint c = 0; c < column_count; c++) {
        const bool is_margin = is_header && g_str_has_prefix(cells[c], "+-");
        fprintf(out, "%s%s", c ? " & " : "", is_margin ? "$\\pm$" : "");
        write_latex_text(out, cells[c] + (is_margin ? strlen("+-") : 0));
    }
    fputs(" \\\\\n", out);
}

static void write_latex_table(FILE *out, const kw_text_table *table)
{
    fputs("\\begin{tabular}{", out);
    for (guint c = 0; c < table->column_count; c++)
        fputc(table->is_number[c] ? 'r' : 'l', out);
    fputs("}\n\\hline\n", out);
    write_latex_row(out, table->column_names, table->column_count, true);
    fputs("\\hline\n", out);
    for (guint i = 0; i < table->cell_count; i += table->column_count)
        write_latex_row(out, table->cell_texts + i, table->column_count, false);
    fputs("\\hline\n\\end{tabular}\n", out);
}

void kw_write_markup_table(FILE *out, kw_markup markup, const kw_text_table *table)
{
    if (markup == KW_MARKUP_MARKDOWN)
        write_markdown_table(out, table);
    else
        write_latex_table(out, table);
}

void kw_write_markup_caption(FILE *out, kw_markup markup, const char *text)
{
    text += strspn(text, " ");
    if (!*text) {
        fputc('\n', out);
    } else if (markup == KW_MARKUP_LATEX) {
        fprintf(out, "%% %s\n", text);
    } else {
        write_markdown_text(out, text);
        fputs("\n\n", out);
    }
}
