/* The fields of dcgmi dmon that kernwatt interprets. */
#pragma once

#include <stddef.h>

typedef enum {
    KW_DCGM_OTHER,
    KW_DCGM_POWER,
    KW_DCGM_POWER_LIMIT,
    KW_DCGM_CORE_CLOCK,
    KW_DCGM_MEM_CLOCK,
    KW_DCGM_CORE_TEMPERATURE,
    KW_DCGM_MEMORY_TEMPERATURE,
    KW_DCGM_PROFILING, /* read from the performance counters */
} kw_dcgm_role;

typedef struct {
    int id;
    const char *short_name;
    kw_dcgm_role role;
    const char *counter; /* the name of an activity in `dcgm` models; NULL for other fields */
} kw_dcgm_field;

/* Looks up a column heading, which is a short name or, from DCGM 4.8, a field id. For a field that
 * is not in the table, short_name is `heading`. */
kw_dcgm_field kw_find_dcgm_field(const char *heading);
