/* Parses one line of a meter command's output. */
#pragma once

#include <stdint.h>

/* What a line's label describes. A command's readings are its lines of the highest kind. */
typedef enum {
    KW_LINE_STATISTIC, /* a limit, a minimum or a maximum, which is never a reading */
    KW_LINE_AVERAGE,
    KW_LINE_POWER,
    KW_LINE_TOTAL,
} kw_line_kind;

typedef struct {
    int64_t t_ns;
    double power_w; /* NAN for a placeholder such as "[N/A]" */
    kw_line_kind kind;
    char label[64];  /* the lowercase words before the number, without digits and single letters */
    char source[32]; /* identifiers such as "gpu 0" or "psu a" before the number; may be empty */
} kw_power_line;

/* Returns false if `text` has neither a power value nor a placeholder. Leaves t_ns at 0. */
bool kw_parse_power_line(const char *text, kw_power_line *line);
