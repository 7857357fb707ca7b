#include "db/benchmarks.h"

#include <math.h>

kw_benchmark_result kw_make_benchmark_result(const char *benchmark)
{
    return (kw_benchmark_result){.benchmark = benchmark,
                                 .level = NAN,
                                 .size = NAN,
                                 .repeats = NAN,
                                 .host_share = NAN,
                                 .time_s = NAN,
                                 .time_sd_s = NAN,
                                 .gflops = NAN,
                                 .throughput = NAN,
                                 .energy_j = NAN,
                                 .energy_sd_j = NAN,
                                 .passed = NAN};
}

void kw_store_benchmark(kw_db *db, int64_t gpu_id, const kw_benchmark_result *result)
{
    kw_db_execute(
        db,
        "INSERT INTO benchmark_result (card, benchmark, variant, dwarf, level, size, repeats,"
        "  time_s, time_sd_s, gflops, throughput, throughput_unit, energy_j, energy_sd_j,"
        "  energy_from, scope, passed, started_ns, host_share) "
        "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, nullif(?, 0), ?)",
        KW_VALUES(KW_INT(gpu_id), KW_TEXT(result->benchmark), KW_TEXT(result->variant),
                  KW_TEXT(result->dwarf), KW_REAL(result->level), KW_REAL(result->size),
                  KW_REAL(result->repeats), KW_REAL(result->time_s), KW_REAL(result->time_sd_s),
                  KW_REAL(result->gflops), KW_REAL(result->throughput),
                  KW_TEXT(result->throughput_unit), KW_REAL(result->energy_j),
                  KW_REAL(result->energy_sd_j), KW_TEXT(result->energy_from),
                  KW_TEXT(result->scope), KW_REAL(result->passed), KW_INT(result->started_ns),
                  KW_REAL(result->host_share)));
}
