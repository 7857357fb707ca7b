/* Replaces credentials with REDACTED, so that they are never written to a capture or a database.
 *
 * A credential is the user information of a URL, an HTTP authorization header, or the value of an
 * option, NAME=VALUE pair or JSON key whose last word is key, token, secret, password or similar.
 * Redacting twice gives the same result as redacting once. */
#pragma once

#include <glib.h>

/* For a shell command, a run name or a message. Returns a new string, or NULL if `text` is NULL. */
char *kw_redact_text(const char *text);

/* Returns a redacted copy of the NULL-terminated `argv`. Prefer it to kw_redact_text where the
 * argument boundaries are known, since a value can then contain any character. */
GStrv kw_redact_arguments(char *const *argv);

/* Returns the redacted `argv` as one line, with shell quoting where an argument needs it. */
char *kw_format_redacted_command(char *const *argv);
