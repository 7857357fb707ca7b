/* Reads a text file line by line in bounded memory. It accepts LF, CRLF and CR line endings and a
 * byte order mark, and removes terminal escape sequences and NUL bytes.
 *
 * Errors are sticky: after the first one no more lines are returned, and kw_line_reader_check
 * reports it. An importer therefore needs no error checks between calls. */
#pragma once

#include "common/base.h"
#include "common/error.h"
#include "import/reader/input_channel.h"

constexpr int KW_MAX_LINE_MIB = 4;
/* The head is the start of the file. It stays buffered, so that even a pipe can be rewound. */
constexpr int KW_HEAD_MIB = 8;

/* A number as it is written in the file. `source_line` is 0 if there is none. */
typedef struct {
    size_t source_line;
    char text[48];
} kw_number_location;

/* The file's decimal separator, which parse_number.c infers. */
typedef struct {
    bool is_comma;
    bool needs_second_pass;       /* `ambiguous` was parsed with the wrong separator */
    kw_number_location evidence;  /* the first number that determined the separator */
    kw_number_location ambiguous; /* the first number of the form 1.234 or 1,234 */
} kw_decimal_separator;

typedef struct {
    const char *path;
    size_t line_number;     /* of the last line returned, from 1 */
    bool is_line_truncated; /* that line has no line ending, so it may be incomplete */
    size_t head_bytes;      /* a caller may raise it, to be able to rewind a longer file */
    kw_decimal_separator separator;
    bool failed;
    bool has_no_results; /* the error is from kw_reject_empty_output */

    /* Private. */
    kw_error error;
    kw_input_channel *channel;
    GString *current_line, *segment;
} kw_line_reader;

/* Never NULL: if `path` cannot be opened, the reader has failed. */
kw_line_reader *kw_line_reader_open(const char *path);
void kw_line_reader_close(kw_line_reader *reader);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(kw_line_reader, kw_line_reader_close)

/* The next line, which the caller may modify. NULL at the end of the file or after an error. */
char *kw_read_line(kw_line_reader *reader);

/* Like kw_read_line, but NULL past the head, so that kw_line_reader_rewind still succeeds. */
char *kw_read_head_line(kw_line_reader *reader);

/* Returns to the first line. False if the head has been discarded. */
bool kw_line_reader_rewind(kw_line_reader *reader);

/* Rejects the file if the buffered part of it is not valid UTF-8. */
void kw_require_utf8(kw_line_reader *reader);

/* These set the error to "PATH MESSAGE" and to "PATH line NUMBERMESSAGE". */
void kw_reject_file(kw_line_reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);
void kw_reject_line(kw_line_reader *reader, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Rejects the file as output of `tool` that contains no results. `hint` is the remedy. */
void kw_reject_empty_output(kw_line_reader *reader, const char *tool, const char *hint);

bool kw_line_reader_check(const kw_line_reader *reader, kw_error *err);

/* Interns a trimmed, valid UTF-8 copy of `text` in `strings`. NULL if that copy is empty. */
const char *kw_intern_text(GStringChunk *strings, const char *text);

/* The rest of `line` after `prefix`, or NULL if it does not start with it. Case and surrounding
 * blanks are ignored, and a space in `prefix` matches any number of blanks. */
const char *kw_skip_prefix(const char *line, const char *prefix);
