/* Error reporting: a function that fails returns false or NULL and fills a kw_error. */
#pragma once

/* Callers branch on the code, never on the message. */
typedef enum {
    KW_ERROR_FAILED,        /* any failure that has no code of its own */
    KW_ERROR_USAGE,         /* an option or operand is invalid */
    KW_ERROR_EMPTY_CAPTURE, /* a capture ends before its run starts, so deleting it loses nothing */
} kw_error_code;

typedef struct {
    kw_error_code code;
    char message[1024]; /* the cause and the remedy */
} kw_error;

/* Sets the code and the message. err->message may be among the arguments. */
[[gnu::format(printf, 3, 4)]] void kw_error_set_code(kw_error *err, kw_error_code code,
                                                     const char *format, ...);

#define kw_error_set(err, ...) kw_error_set_code(err, KW_ERROR_FAILED, __VA_ARGS__)

/* These set the error and evaluate to false. They are macros so that static analysis sees the
 * value. kw_wrap_error keeps the code, and is for adding context to err->message. */
#define kw_fail_code(...) (kw_error_set_code(__VA_ARGS__), false)
#define kw_fail(err, ...) kw_fail_code(err, KW_ERROR_FAILED, __VA_ARGS__)
#define kw_fail_usage(err, ...) kw_fail_code(err, KW_ERROR_USAGE, __VA_ARGS__)
#define kw_wrap_error(err, ...) kw_fail_code(err, (err)->code, __VA_ARGS__)
