#include "profiler/nvidia/metric_set.h"

#include "common/base.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *unit, *aliases[4];
} metric_request;

/* In order of importance to the power model. A quantity's metric name depends on the chip, and can
 * have a group prefix ("TPC.TriageCompute.") or the suffix "_realtime"; any form is accepted.
 * Active SM cycles and active warps are omitted: they do not improve the model, and they triple the
 * hardware's record rate and the sampler's CPU time. */
static const metric_request sampled[] = {
    {"clock", {"gpc__cycles_elapsed"}},
    /* Turing's tensor counter needs two passes. That of the pipe shared with fp16 needs one. */
    {"tensor", {"sm__pipe_tensor_cycles_active", "sm__pipe_shared_cycles_active"}},
    {"instructions", {"sm__inst_executed"}},
    {"dram_read", {"dram__bytes_read", "dram__bytes_op_read"}},
    {"dram_write", {"dram__bytes_write", "dram__bytes_op_write"}},
    {"l2", {"lts__t_sectors"}},
    {"busy", {"gr__cycles_active"}},
    {"l1", {"l1tex__data_pipe_lsu_wavefronts"}},
    {"lanes", {"sm__thread_inst_executed_pred_on"}},
    {"integer", {"sm__inst_executed_pipe_alu"}},
    {"fp32",
     {"sm__inst_executed_pipe_fma", "sm__pipe_fma_cycles_active",
      "sm__inst_executed_pipe_fmalite"}},
    {"fp64", {"sm__pipe_fp64_cycles_active", "sm__inst_executed_pipe_fp64"}},
    {"special", {"sm__inst_executed_pipe_xu"}},
    {"shared", {"l1tex__data_pipe_lsu_wavefronts_mem_shared"}},
    {"l1_request", {"l1tex__m_l1tex2xbar_req_cycles_active"}},
    {"fma_heavy", {"sm__inst_executed_pipe_fmaheavy"}},
    {"tensor_half",
     {"sm__pipe_tensor_op_hmma_cycles_active", "sm__pipe_tensor_subpipe_hmma_cycles_active"}},
    {"tensor_integer",
     {"sm__pipe_tensor_op_imma_cycles_active", "sm__pipe_tensor_subpipe_imma_cycles_active"}},
    {"uniform", {"sm__inst_executed_pipe_uniform"}},
    {"blocks", {"gr__ctas_launched"}},
    {"pcie_read", {"pcie__read_bytes"}},
    {"pcie_write", {"pcie__write_bytes"}},
    {"l1_writeback", {"l1tex__lsu_writeback_active"}},
    {"l2_request", {"lts__t_requests"}},
    {"l2_from_sm", {"lts__t_sectors_srcnode_gpc"}},
    {"memory_instructions", {"sm__inst_executed_pipe_l1tex"}},
};

/* CUPTI before 12.9 samples DRAM and L2 only as throughputs, and so does every CUPTI for a Jetson's
 * DRAM. A throughput is a percentage of the unit's peak rate, so the count is
 * percentage / 100 * `cycles` * `peak_per_cycle`. Where the peak is unknown, the count is in cycles
 * at the peak rate, and has its own name. The first row that fits the pass applies. */
constexpr double BUS_BYTES = 0; /* as peak_per_cycle: the DRAM bus transfers twice in a cycle */
// clang-format off
static const struct kw_conversion {
    const char *unit, *throughput, *cycles;
    double peak_per_cycle;
    char *name;
    const char *chip; /* NULL for any */
} conversions[] = {
    {"dram_read", "dram__read_throughput", "dram__cycles_elapsed.avg", BUS_BYTES, .name = "dram__bytes_read.sum"},
    {"dram_write", "dram__write_throughput", "dram__cycles_elapsed.avg", BUS_BYTES, .name = "dram__bytes_write.sum"},
    {"dram_read", "mcc__dram_throughput_op_read", "mcc__cycles_elapsed.sum", 1, .name = "mcc_dram_read_cycles"},
    {"dram_write", "mcc__dram_throughput_op_write", "mcc__cycles_elapsed.sum", 1, .name = "mcc_dram_write_cycles"},
    {"l2", "lts__t_sector_throughput", "lts__cycles_elapsed.sum", 3, .name = "lts__t_sectors.sum", .chip = "GH100"},
    {"l2", "lts__t_sector_throughput", "lts__cycles_elapsed.sum", 1, .name = "lts_sector_cycles"},
};
// clang-format on

/* On GH100, eight SM counters have negligible cost. With more, the record volume grows with the
 * GPU's load at any interval, and decoding takes 10 to 40 times as long. Other chips are
 * unmeasured. analysis/proxy_counters.c estimates these units when they are omitted. */
static const struct {
    const char *chip, *units[8];
} costly[] = {
    {"GH100",
     {"special", "shared", "l1_request", "tensor_half", "tensor_integer", "uniform", "l1_writeback",
      "memory_instructions"}},
};

/* Nsight Compute uses the same metric names, so one model works for both. */
static const metric_request replayed[] = {
    {"time", {"gpu__time_duration"}},
    {"clock", {"gpc__cycles_elapsed"}},
    {"dram_read", {"dram__bytes_read", "dram__bytes_op_read"}},
    {"dram_write", {"dram__bytes_write", "dram__bytes_op_write"}},
    {"l2", {"lts__t_sectors"}},
    {"instructions", {"sm__inst_executed"}},
    {"tensor", {"sm__pipe_tensor_cycles_active"}},
    {"l1", {"l1tex__data_pipe_lsu_wavefronts"}},
    {"shared", {"l1tex__data_pipe_lsu_wavefronts_mem_shared"}},
    {"lanes", {"smsp__thread_inst_executed_pred_on"}},
    {"integer", {"sm__inst_executed_pipe_alu"}},
    {"fp32", {"sm__inst_executed_pipe_fma"}},
    {"fp64", {"sm__inst_executed_pipe_fp64"}},
    {"special", {"sm__inst_executed_pipe_xu"}},
    {"fma_heavy", {"sm__inst_executed_pipe_fmaheavy"}},
    {"tensor_half",
     {"sm__pipe_tensor_op_hmma_cycles_active", "sm__pipe_tensor_subpipe_hmma_cycles_active"}},
    {"l2_fabric", {"lts__t_sectors_srcunit_ltcfabric"}},
    {"l2_write", {"lts__t_sectors_op_write"}},
};

static const metric_request cache_hits[] = {
    {"time", {"gpu__time_duration"}},
    {"l2_hits", {"lts__t_sectors_lookup_hit"}},
    {"l1_sectors", {"l1tex__t_sectors"}},
    {"l1_hits", {"l1tex__t_sectors_lookup_hit"}},
};

static const struct {
    CUpti_ProfilerType type;
    const metric_request *requests;
    size_t count;
} purposes[] = {
    [KW_FOR_SAMPLING] = {CUPTI_PROFILER_TYPE_PM_SAMPLING, sampled, KW_COUNT(sampled)},
    [KW_FOR_REPLAY] = {CUPTI_PROFILER_TYPE_RANGE_PROFILER, replayed, KW_COUNT(replayed)},
    [KW_FOR_CACHE_HITS] = {CUPTI_PROFILER_TYPE_RANGE_PROFILER, cache_hits, KW_COUNT(cache_hits)},
};

static void free_host_object(CUpti_Profiler_Host_Object *host)
{
    KW_PARAMS(CUpti_Profiler_Host_Deinitialize_Params, params, .pHostObject = host);
    if (host)
        kw_cupti.cuptiProfilerHostDeinitialize(&params);
}

static void free_config(kw_metric_set *set)
{
    free_host_object(set->host);
    free(set->config);
    set->host = nullptr;
    set->config = nullptr;
}

static CUpti_Profiler_Host_Object *create_host_object(const kw_metric_set *set, kw_error *err)
{
    KW_PARAMS(CUpti_Profiler_Host_Initialize_Params, params, .profilerType = set->type,
              .pChipName = set->chip.name,
              .pCounterAvailabilityImage = set->chip.availability_image);
    return KW_CUPTI(cuptiProfilerHostInitialize, &params, err) ? params.pHostObject : nullptr;
}

static bool is_costly(const char *chip, const char *unit)
{
    for (size_t i = 0; i < KW_COUNT(costly); i++)
        for (size_t u = 0; u < KW_COUNT(costly[i].units) && costly[i].units[u]; u++)
            if (strcmp(costly[i].chip, chip) == 0 && strcmp(costly[i].units[u], unit) == 0)
                return true;
    return false;
}

/* Sets `names`, `metrics` and `costly_mask` from `counters`. */
static void list_metrics(kw_metric_set *set)
{
    set->metric_count = set->count;
    set->costly_mask = 0;
    for (size_t i = 0; i < set->count; i++) {
        kw_counter *counter = &set->counters[i];
        set->metrics[i] = counter->metric;
        set->names[i] = counter->conversion ? counter->conversion->name : counter->metric;
        set->costly_mask |= (uint64_t)is_costly(set->chip.name, counter->unit) << i;
        if (!counter->conversion)
            continue;
        const char *cycles = counter->conversion->cycles;
        size_t index = set->count;
        while (index < set->metric_count && strcmp(set->metrics[index], cycles) != 0)
            index++;
        set->metric_count += index == set->metric_count;
        set->metrics[index] = cycles;
        counter->cycles_index = index;
    }
}

static bool build_config_image(kw_metric_set *set, kw_error *err)
{
    list_metrics(set);
    /* Metrics cannot be removed from a host object, so each attempt needs a new object. */
    free_config(set);
    set->host = create_host_object(set, err);
    if (!set->host)
        return false;
    KW_PARAMS(CUpti_Profiler_Host_ConfigAddMetrics_Params, add, .pHostObject = set->host,
              .ppMetricNames = set->metrics, .numMetrics = set->metric_count);
    KW_PARAMS(CUpti_Profiler_Host_GetConfigImageSize_Params, size, .pHostObject = set->host);
    if (!KW_CUPTI(cuptiProfilerHostConfigAddMetrics, &add, err) ||
        !KW_CUPTI(cuptiProfilerHostGetConfigImageSize, &size, err))
        return false;
    set->config_bytes = size.configImageSize;
    set->config = malloc(set->config_bytes);
    KW_PARAMS(CUpti_Profiler_Host_GetConfigImage_Params, image, .pHostObject = set->host,
              .configImageSize = set->config_bytes, .pConfigImage = set->config);
    KW_PARAMS(CUpti_Profiler_Host_GetNumOfPasses_Params, passes,
              .configImageSize = set->config_bytes, .pConfigImage = set->config);
    if (!KW_CUPTI(cuptiProfilerHostGetConfigImage, &image, err) ||
        !KW_CUPTI(cuptiProfilerHostGetNumOfPasses, &passes, err))
        return false;
    set->passes = passes.numOfPasses;
    return true;
}

static bool try_add_metric(kw_metric_set *set, kw_counter counter, const char *metric)
{
    kw_error ignored;
    if (asprintf(&counter.metric, "%s.%s", metric,
                 counter.conversion ? "avg.pct_of_peak_sustained_elapsed" : "sum") < 0)
        return false;
    set->counters[set->count++] = counter;
    if (build_config_image(set, &ignored) && set->passes == 1)
        return true;
    free(set->counters[--set->count].metric);
    return false;
}

/* A chip's metrics of one type. Listing them is slow, so it is done once, when they are needed. */
typedef struct {
    CUpti_MetricType type;
    CUpti_Profiler_Host_Object *host; /* owns `names` */
    const char **names;
    size_t count;
    bool is_loaded;
} metric_catalogue;

static void load_catalogue(metric_catalogue *catalogue, const kw_metric_set *set)
{
    kw_error ignored;
    if (catalogue->is_loaded)
        return;
    catalogue->is_loaded = true;
    catalogue->host = create_host_object(set, &ignored);
    KW_PARAMS(CUpti_Profiler_Host_GetBaseMetrics_Params, base, .pHostObject = catalogue->host,
              .metricType = catalogue->type);
    if (catalogue->host && kw_cupti.cuptiProfilerHostGetBaseMetrics(&base) == CUPTI_SUCCESS) {
        catalogue->names = base.ppMetricNames;
        catalogue->count = base.numMetrics;
    }
}

static bool try_add_alias(kw_metric_set *set, kw_counter counter, const char *alias,
                          metric_catalogue *catalogue)
{
    /* In order of preference: realtime and ungrouped counters use the fewest hardware slots. */
    static const struct {
        const char *suffix;
        bool grouped;
    } forms[] = {{"_realtime", false}, {"_realtime", true}, {"", false}, {"", true}};
    load_catalogue(catalogue, set);
    const size_t length = strlen(alias);
    for (size_t f = 0; f < KW_COUNT(forms); f++) {
        for (size_t i = 0; i < catalogue->count; i++) {
            const char *metric = catalogue->names[i], *dot = strrchr(metric, '.');
            const char *name = dot ? dot + 1 : metric;
            if ((dot != nullptr) == forms[f].grouped && strncmp(name, alias, length) == 0 &&
                strcmp(name + length, forms[f].suffix) == 0 && try_add_metric(set, counter, metric))
                return true;
        }
    }
    return false;
}

static bool try_add_unit(kw_metric_set *set, const metric_request *request,
                         metric_catalogue *counters, metric_catalogue *throughputs)
{
    kw_counter counter = {.unit = request->unit};
    for (const char *const *alias = request->aliases; *alias; alias++)
        if (try_add_alias(set, counter, *alias, counters))
            return true;
    for (size_t i = 0; set->type == CUPTI_PROFILER_TYPE_PM_SAMPLING && i < KW_COUNT(conversions);
         i++) {
        counter.conversion = &conversions[i];
        if (strcmp(conversions[i].unit, request->unit) == 0 &&
            (!conversions[i].chip || strcmp(conversions[i].chip, set->chip.name) == 0) &&
            try_add_alias(set, counter, conversions[i].throughput, throughputs))
            return true;
    }
    return false;
}

/* The clock counts without any activity, so a set needs another counter. */
static bool has_activity_counter(const kw_metric_set *set)
{
    return set->count > 1 || (set->count && strcmp(set->counters[0].unit, "clock") != 0);
}

bool kw_metric_set_select_available(kw_metric_set *set, kw_chip chip, kw_purpose purpose,
                                    kw_error *err)
{
    const metric_request *requests = purposes[purpose].requests;
    *set = (kw_metric_set){.chip = chip, .type = purposes[purpose].type};
    metric_catalogue counters = {.type = CUPTI_METRIC_TYPE_COUNTER},
                     throughputs = {.type = CUPTI_METRIC_TYPE_THROUGHPUT};
    for (size_t i = 0; i < purposes[purpose].count; i++)
        if (!try_add_unit(set, &requests[i], &counters, &throughputs))
            set->missing[set->missing_count++] = requests[i].unit;
    free_host_object(counters.host);
    free_host_object(throughputs.host);
    if (!has_activity_counter(set))
        return kw_fail(err,
                       "CUPTI cannot read the counters of a %s chip; that needs Turing or "
                       "later, and a CUPTI as new as the chip",
                       chip.name);
    return build_config_image(set, err);
}

bool kw_metric_set_select(kw_metric_set *set, const char *chip, kw_purpose purpose, kw_error *err)
{
    return kw_metric_set_select_available(set, (kw_chip){.name = chip}, purpose, err);
}

bool kw_metric_set_remove(kw_metric_set *set, uint64_t mask, kw_error *err)
{
    size_t retained_count = 0;
    for (size_t i = 0; i < set->count; i++) {
        if (mask >> i & 1) {
            set->missing[set->missing_count++] = set->counters[i].unit;
            free(set->counters[i].metric);
        } else {
            set->counters[retained_count++] = set->counters[i];
        }
    }
    set->count = retained_count;
    return has_activity_counter(set)
               ? build_config_image(set, err)
               : kw_fail(err, "none of the counters of the %s chip is available on this GPU",
                         set->chip.name);
}

bool kw_metric_set_reduce(kw_metric_set *reduced, const kw_metric_set *full, kw_error *err)
{
    *reduced = (kw_metric_set){.chip = full->chip, .type = full->type};
    for (size_t i = 0; full->costly_mask && i < full->count; i++) {
        if (full->costly_mask >> i & 1)
            continue;
        kw_counter *counter = &reduced->counters[reduced->count++];
        *counter = full->counters[i];
        counter->metric = strdup(counter->metric);
        if (!counter->metric)
            return kw_fail(err, "out of memory");
    }
    return !reduced->count || build_config_image(reduced, err);
}

static double get_peak_per_cycle(const kw_metric_set *set, const struct kw_conversion *conversion)
{
    if (conversion->peak_per_cycle != BUS_BYTES)
        return conversion->peak_per_cycle;
    return set->chip.bus_width_bits > 0 ? 2 * set->chip.bus_width_bits / 8.0 : NAN;
}

bool kw_metric_set_evaluate(const kw_metric_set *set, const uint8_t *image, size_t image_bytes,
                            size_t index, float *counts, kw_error *err)
{
    double values[KW_COUNT(set->metrics)];
    KW_PARAMS(CUpti_Profiler_Host_EvaluateToGpuValues_Params, evaluate, .pHostObject = set->host,
              .pCounterDataImage = image, .counterDataImageSize = image_bytes, .rangeIndex = index,
              .ppMetricNames = (const char **)set->metrics, .numMetrics = set->metric_count,
              .pMetricValues = values);
    if (!KW_CUPTI(cuptiProfilerHostEvaluateToGpuValues, &evaluate, err))
        return false;
    for (size_t i = 0; i < set->count; i++) {
        const kw_counter *counter = &set->counters[i];
        if (counter->conversion)
            values[i] *=
                values[counter->cycles_index] / 100 * get_peak_per_cycle(set, counter->conversion);
        counts[i] = (float)values[i];
    }
    return true;
}

void kw_metric_set_free(kw_metric_set *set)
{
    free_config(set);
    while (set->count)
        free(set->counters[--set->count].metric);
}
