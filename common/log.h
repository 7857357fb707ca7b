/* Progress messages and warnings. Library code does not print, so the program sets a handler. */
#pragma once

/* `message` is one line without a newline, and may contain text from the user's files. */
typedef void kw_log_handler(const char *message);

/* Call it before any thread starts. With no handler, messages are discarded. */
void kw_log_set_handler(kw_log_handler *handler);

[[gnu::format(printf, 1, 2)]] void kw_log_message(const char *format, ...);
