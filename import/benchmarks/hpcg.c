/* Parses HPCG's report: "Section::Key=value" from version 3.1 on, and YAML before it. */
#include "import/benchmarks/benchmark_parser.h"

static bool is_signature(const char *line)
{
    return kw_skip_prefix(line, "Distributed Processes:") ||
           kw_skip_prefix(line, "Machine Summary ::Distributed Processes") ||
           strstr(line, "HPCG result is");
}

/* If `entry` has `key` and a number, sets `value` and returns true. */
static bool parse_entry(kw_benchmark_output *output, const char *entry, const char *key,
                        double *value)
{
    const char *rest = kw_skip_prefix(entry, key);
    if (rest)
        rest += strspn(rest, ":= \"'");
    if (!rest || !kw_is_numeric(rest))
        return false;
    *value = kw_parse_leading_number(output->reader, rest, &rest);
    return true;
}

static void parse_line(kw_benchmark_output *output, const char *line)
{
    kw_benchmark_result *result = &output->pending;
    const char *last_section = g_strrstr(line, "::"),
               *entry = last_section ? last_section + 2 : line,
               *verdict = strstr(line, "HPCG result is");
    if (kw_skip_prefix(entry, "Distributed Processes"))
        *result = kw_make_benchmark_result(nullptr);
    if (isnan(result->size)) /* later entries are for coarser grids */
        parse_entry(output, entry, "Number of Equations", &result->size);
    output->is_in_section |= kw_skip_prefix(line, "Benchmark Time Summary") != nullptr;
    if (output->is_in_section && parse_entry(output, entry, "Total", &result->time_s))
        output->is_in_section = false;
    /* The last entry with this key is in GFLOP/s. An invalid run has no other rating. */
    parse_entry(output, entry, "Total with convergence and optimization phase overhead",
                &result->gflops);
    if (!verdict)
        return;
    result->benchmark = "HPCG";
    result->passed = !strstr(verdict, "INVALID");
    parse_entry(output, verdict, "HPCG result is VALID with a GFLOP/s rating of", &result->gflops);
    if (!isnan(result->gflops))
        kw_append_result(output, *result);
    *result = kw_make_benchmark_result(nullptr);
}

const kw_benchmark_parser kw_hpcg_parser = {
    .name = "hpcg", .is_signature = is_signature, .parse_line = parse_line};
