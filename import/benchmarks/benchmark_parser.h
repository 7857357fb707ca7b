/* The state that the benchmarks' parsers share. One file may contain several benchmarks' output. */
#pragma once

#include "db/benchmarks.h"
#include "import/reader/csv_fields.h"
#include "import/reader/parse_number.h"

#define KW_GFLOPS "GFLOP/s"

typedef struct {
    kw_benchmark_result result;
    const char *device; /* NULL if the output does not name it */
    double wall_s;      /* the start time as in kw_timestamp.wall_s; 0 if unknown */
} kw_parsed_result;

typedef struct {
    kw_line_reader *reader;
    GTimeZone *zone;    /* as for kw_parse_timestamp */
    const char *format; /* the name of the first parser that matched */
    GArray *results;    /* kw_parsed_result */
    GStringChunk *strings;

    /* The active parser's state, which is reset when another parser becomes active. */
    kw_csv_record *header, *row; /* `row` splits at whitespace, unless the parser replaces it */
    kw_benchmark_result pending;
    const char *device;
    bool is_in_section; /* the line is in the section of the output that has results */
} kw_benchmark_output;

/* A parser gets every line from its signature until another parser's signature. */
typedef struct {
    const char *name;
    bool (*is_signature)(const char *line);
    void (*parse_line)(kw_benchmark_output *output, const char *line);
} kw_benchmark_parser;

extern const kw_benchmark_parser kw_hpl_parser, kw_linpack_parser, kw_hpcg_parser, kw_npb_parser,
    kw_shoc_log_parser, kw_shoc_table_parser;

bool kw_is_benchmark_line(const char *line);

/* Parses the whole file, and rejects it if it has no results. */
kw_benchmark_output kw_parse_benchmarks(kw_line_reader *reader, GTimeZone *zone);
void kw_benchmark_output_clear(kw_benchmark_output *output);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(kw_benchmark_output, kw_benchmark_output_clear)

/* If `result` has gflops and no throughput_unit, gflops is also its throughput. */
void kw_append_result(kw_benchmark_output *output, kw_benchmark_result result);

/* NULL if there is no result yet. */
kw_benchmark_result *kw_get_last_result(const kw_benchmark_output *output);

/* A trimmed copy of `text` that `output` owns; NULL if it is empty. */
const char *kw_intern_output_text(const kw_benchmark_output *output, const char *text);
