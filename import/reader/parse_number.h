/* Parses numbers in any locale's notation: 1234.5, 1,234.5, 1.234,5, 1 234,5, 1'234.5, 12,34,567.
 *
 * "1,234" and "1.234" are ambiguous. They are parsed with the decimal separator that the file's
 * other numbers determine, and with a decimal point until one does. */
#pragma once

#include "import/reader/line_reader.h"

#include <math.h>

/* The number at the start of `field`, or NAN. `rest` gets the text after it. */
double kw_parse_leading_number(kw_line_reader *reader, const char *field, const char **rest);

/* NAN unless the whole field is a number. */
double kw_parse_field_number(kw_line_reader *reader, const char *field);

/* Like kw_parse_field_number, but rejects the line unless the field is a number or is missing.
 * `name` identifies the field in the error message. */
double kw_require_number(kw_line_reader *reader, const char *field, const char *name);

/* True for an empty field, and for placeholders such as N/A and [Not Supported]. */
bool kw_is_missing(const char *field);

/* True if the field starts with a digit, after any signs and separators. */
bool kw_is_numeric(const char *field);

/* Call it after the last number. It rejects the file if an ambiguous number was parsed and no
 * other determined the decimal separator, unless its separator is among `trusted_separators`. */
void kw_check_decimal_separator(kw_line_reader *reader, const char *trusted_separators);

/* If the file was rejected only because its decimal separator proved to be a comma, clears the
 * error, rewinds the file and returns true. The separator cannot be determined before the first
 * pass, since only the importer knows which fields are numbers in the writer's locale. */
bool kw_start_second_pass(kw_line_reader *reader);
