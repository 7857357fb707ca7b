/* Selects the host meters that a recording reads. */
#pragma once

#include "profiler/meters/meters.h"

/* All zeros selects every readable meter, in addition to the GPUs' own. */
typedef struct {
    const char *filter;    /* a scope or comma-separated meter names, or NULL */
    char *const *commands; /* NULL-terminated [SCOPE:]COMMAND strings, or NULL */
    bool is_single_scope;  /* `filter` defaults to the scope of commands[0] */
} kw_meter_config;

typedef struct {
    kw_meter_config config;  /* records with these meters */
    const char *scope;       /* NULL if the GPUs' own meters are used */
    const char *description; /* " SCOPE:NAME" for each meter; an interned string */
    double period_s;         /* the longest update period among the meters */
} kw_meter_selection;

static inline bool kw_has_meter_request(kw_meter_config config)
{
    return config.filter || config.commands;
}

/* Returns the readable kw_meter that `config` selects, or NULL on failure. */
GPtrArray *kw_open_meters(kw_meter_config config, kw_error *err);

/* Whether `meters` were requested explicitly, and so replace the GPUs' own meters. */
bool kw_replaces_gpu_meters(const GPtrArray *meters);

/* Selects the meters of one scope. Reads them briefly, so that a faulty meter fails early. */
bool kw_select_meter(kw_meter_config config, kw_meter_selection *selection, kw_error *err);
