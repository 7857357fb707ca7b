/* Writes tables and captions as Markdown or LaTeX, for documents. */
#pragma once

#include <glib.h>
#include <stdio.h>

typedef enum { KW_MARKUP_NONE, KW_MARKUP_MARKDOWN, KW_MARKUP_LATEX } kw_markup;

/* The cells of a table in row-major order. Text is valid UTF-8 with no control characters. */
typedef struct {
    guint column_count, cell_count;
    char *const *column_names, *const *cell_texts;
    const bool *is_number; /* for each column */
} kw_text_table;

/* `markup` is not KW_MARKUP_NONE in these two. */
void kw_write_markup_table(FILE *out, kw_markup markup, const kw_text_table *table);
void kw_write_markup_caption(FILE *out, kw_markup markup, const char *text);
