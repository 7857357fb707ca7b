#include "analysis/proxy_counters.h"

#include "analysis/slot_sums.h"
#include "common/base.h"

/* The ratios are counter / proxy, summed over all calibration workloads on an H100. */
static const struct {
    const char *counter, *proxy;
    double ratio;
} proxy_table[] = {
    {"l1tex__data_pipe_lsu_wavefronts_mem_shared", "l1tex__data_pipe_lsu_wavefronts", 0.63},
    {"l1tex__lsu_writeback_active", "l1tex__data_pipe_lsu_wavefronts", 0.58},
    {"sm__inst_executed_pipe_l1tex", "l1tex__data_pipe_lsu_wavefronts", 0.46},
    {"l1tex__m_l1tex2xbar_req_cycles_active", "lts__t_requests", 0.91},
    {"sm__pipe_tensor_op_hmma_cycles_active", "sm__pipe_tensor_cycles_active", 0.75},
    {"sm__pipe_tensor_op_imma_cycles_active", "sm__pipe_tensor_cycles_active", 0.045},
    {"sm__inst_executed_pipe_xu", "sm__inst_executed", 0.018},
    {"sm__inst_executed_pipe_uniform", "sm__inst_executed", 0.033},
};

void kw_find_proxy_counters(const kw_capture_gpu *gpu, kw_proxy_counter *proxies)
{
    for (size_t c = 0; c < gpu->counter_count; c++)
        proxies[c] = (kw_proxy_counter){.counter_index = c, .prior_ratio = 1};
    for (size_t i = 0; i < KW_COUNT(proxy_table); i++) {
        const size_t c = kw_find_counter_index(gpu, proxy_table[i].counter),
                     proxy = kw_find_counter_index(gpu, proxy_table[i].proxy);
        if (MAX(c, proxy) < gpu->counter_count)
            proxies[c] =
                (kw_proxy_counter){.counter_index = proxy, .prior_ratio = proxy_table[i].ratio};
    }
}

bool kw_is_valid_aggregate(const float *counts, const kw_proxy_counter *proxies,
                           size_t counter_count)
{
    for (size_t c = 0; c < counter_count; c++)
        if (!kw_are_valid_counts(&counts[isnan(counts[c]) ? proxies[c].counter_index : c], 1))
            return false;
    return true;
}
