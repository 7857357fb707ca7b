#include "models/power/terms.h"

#include "common/base.h"

#include <glib.h>
#include <math.h>

typedef struct {
    const char *numerator[2], *denominator;
    double max_ratio, exponent;
    bool is_optional;
} ratio;

/* The energy of an arithmetic instruction is proportional to its active lanes. */
static const ratio active_lanes = {.numerator = {"sm__thread_inst_executed_pred_on"},
                                   .denominator = "sm__inst_executed",
                                   .max_ratio = 32,
                                   .exponent = 1,
                                   .is_optional = true};
/* Light traffic keeps DRAM out of its power-down states, so power is concave in the traffic. */
static const ratio sqrt_dram_traffic = {.numerator = {"dram__bytes_read", "dram__bytes_write"},
                                        .denominator = "gr__cycles_active",
                                        .max_ratio = 1e9,
                                        .exponent = 0.5};

static const ratio sqrt_gpm_traffic = {.numerator = {"gpm_dram_cycles"},
                                       .denominator = "gpm_busy_cycles",
                                       .max_ratio = 1e9,
                                       .exponent = 0.5};
static const ratio sqrt_memory_time = {.numerator = {"nvml_memory_cycles"},
                                       .denominator = "nvml_busy_cycles",
                                       .max_ratio = 1e9,
                                       .exponent = 0.5};

/* DURATION: the counter measures active time, so it cannot be a kernel's bottleneck. UTILISATION:
 * the counter is a fraction of cycles or a rate, not a count per call. */
enum { OFF_CORE = 0, ON_CORE = 1, DURATION = 2, UTILISATION = 4 };

/* A term's events are `counter` minus those of `subtrahends` that the chip has. prior_sd_pj is the
 * physical energy of one event rounded up to a power of ten, or 0 for no prior. */
// clang-format off
static const struct definition {
    const char *name, *unit;
    int traits;
    double prior_sd_pj;
    const char *counter, *subtrahends[2];
    const ratio *ratio;
} definitions[] = {
    {"busy", "issue", ON_CORE | DURATION, 1e5, .counter = "gr__cycles_active"},
    {"blocks", "issue", ON_CORE, 1e5, .counter = "gr__ctas_launched"},
    {"instructions", "issue", ON_CORE, 1e3, .counter = "sm__inst_executed"},
    {"lanes", "issue", ON_CORE, 1e2, .counter = "sm__thread_inst_executed_pred_on"},
    {"uniform", "integer", ON_CORE, 1e3, .counter = "sm__inst_executed_pipe_uniform"},
    {"integer", "integer", ON_CORE, 1e2, "sm__inst_executed_pipe_alu", .ratio = &active_lanes},
    {"fp32", "fp32", ON_CORE, 1e2, "sm__inst_executed_pipe_fma", {"sm__inst_executed_pipe_fmaheavy"}, &active_lanes},
    {"fma_heavy", "fp32", ON_CORE, 1e2, "sm__inst_executed_pipe_fmaheavy", .ratio = &active_lanes},
    {"special", "fp32", ON_CORE, 1e2, "sm__inst_executed_pipe_xu", .ratio = &active_lanes},
    {"fp64", "fp64", ON_CORE, 1e3, "sm__pipe_fp64_cycles_active", .ratio = &active_lanes},
    {"tensor_half", "tensor", ON_CORE, 1e4, .counter = "sm__pipe_tensor_op_hmma_cycles_active"},
    {"tensor_integer", "tensor", ON_CORE, 1e4, .counter = "sm__pipe_tensor_op_imma_cycles_active"},
    {"tensor", "tensor", ON_CORE, 1e4, "sm__pipe_tensor_cycles_active",
     .subtrahends = {"sm__pipe_tensor_op_hmma_cycles_active", "sm__pipe_tensor_op_imma_cycles_active"}},
    {"shared", "shared", ON_CORE, 1e4, .counter = "l1tex__data_pipe_lsu_wavefronts_mem_shared"},
    {"l1", "l1", ON_CORE, 1e4, "l1tex__data_pipe_lsu_wavefronts", .subtrahends = {"l1tex__data_pipe_lsu_wavefronts_mem_shared"}},
    {"l1_writeback", "l1", ON_CORE, 1e4, .counter = "l1tex__lsu_writeback_active"},
    {"memory_instructions", "l1", ON_CORE, 1e4, .counter = "sm__inst_executed_pipe_l1tex"},
    {"l1_request", "l2", ON_CORE, 1e4, .counter = "l1tex__m_l1tex2xbar_req_cycles_active"},
    {"l2_request", "l2", ON_CORE, 1e4, .counter = "lts__t_requests"},
    {"l2_from_sm", "l2", ON_CORE, 1e4, .counter = "lts__t_sectors_srcnode_gpc"},
    {"l2", "l2", ON_CORE, 1e4, "lts__t_sectors", .subtrahends = {"lts__t_sectors_srcnode_gpc"}},
    {"dram_read", "dram", OFF_CORE, 1e3, .counter = "dram__bytes_read"},
    {"dram_write", "dram", OFF_CORE, 1e3, .counter = "dram__bytes_write"},
    {"dram_awake", "dram", OFF_CORE | DURATION, 1e5, "gr__cycles_active", .ratio = &sqrt_dram_traffic},
    {"pcie_read", "pcie", OFF_CORE, 1e3, .counter = "pcie__read_bytes"},
    {"pcie_write", "pcie", OFF_CORE, 1e3, .counter = "pcie__write_bytes"},

    /* NVML's GPM, in cycles of the unit at full utilisation. */
    {"busy", "issue", ON_CORE | DURATION, .counter = "gpm_busy_cycles"},
    {"sm_active", "issue", ON_CORE | DURATION, .counter = "gpm_sm_cycles"},
    {"warps", "issue", ON_CORE | DURATION, .counter = "gpm_occupancy_cycles"},
    {"integer", "integer", ON_CORE, .counter = "gpm_integer_cycles"},
    {"fp16", "fp32", ON_CORE, .counter = "gpm_fp16_cycles"},
    {"fp32", "fp32", ON_CORE, .counter = "gpm_fp32_cycles"},
    {"fp64", "fp64", ON_CORE, .counter = "gpm_fp64_cycles"},
    {"tensor_half", "tensor", ON_CORE, .counter = "gpm_hmma_cycles"},
    {"tensor_integer", "tensor", ON_CORE, .counter = "gpm_imma_cycles"},
    {"tensor", "tensor", ON_CORE, .counter = "gpm_tensor_cycles", .subtrahends = {"gpm_hmma_cycles", "gpm_imma_cycles"}},
    {"dram", "dram", OFF_CORE, .counter = "gpm_dram_cycles"},
    {"dram_awake", "dram", OFF_CORE | DURATION, .counter = "gpm_busy_cycles", .ratio = &sqrt_gpm_traffic},
    {"pcie_read", "pcie", OFF_CORE, 1e3, .counter = "gpm_pcie_rx_bytes"},
    {"pcie_write", "pcie", OFF_CORE, 1e3, .counter = "gpm_pcie_tx_bytes"},

    /* NVML's utilisation, also in cycles. */
    {"busy", "issue", ON_CORE | DURATION, .counter = "nvml_busy_cycles"},
    {"sm_active", "issue", ON_CORE | DURATION, .counter = "traced_sm_cycles"},
    {"dram", "dram", OFF_CORE, .counter = "nvml_memory_cycles"},
    {"dram_awake", "dram", OFF_CORE | DURATION, .counter = "nvml_busy_cycles", .ratio = &sqrt_memory_time},

    /* nvprof. */
    {"sm_active", "issue", ON_CORE | DURATION | UTILISATION, .counter = "sm_efficiency"},
    {"instructions", "issue", ON_CORE, .counter = "inst_executed"},
    {"integer", "integer", ON_CORE, .counter = "inst_integer"},
    {"fp32", "fp32", ON_CORE, .counter = "inst_fp_32"},
    {"fma", "fp32", ON_CORE, .counter = "flop_count_sp_fma"},
    {"special", "fp32", ON_CORE, .counter = "flop_count_sp_special"},
    {"fp64", "fp64", ON_CORE, .counter = "inst_fp_64"},
    {"shared_read", "shared", ON_CORE, .counter = "shared_load_transactions"},
    {"shared_write", "shared", ON_CORE, .counter = "shared_store_transactions"},
    {"l1", "l1", ON_CORE, .counter = "tex_cache_transactions"},
    {"l2_read", "l2", ON_CORE, .counter = "l2_read_transactions"},
    {"l2_write", "l2", ON_CORE, .counter = "l2_write_transactions"},
    {"dram_read", "dram", OFF_CORE, .counter = "dram_read_transactions"},
    {"dram_write", "dram", OFF_CORE, .counter = "dram_write_transactions"},

    /* DCGM's activities. */
    {"sm_active", "issue", ON_CORE | DURATION | UTILISATION, .counter = "sm_active"},
    {"warps", "issue", ON_CORE | DURATION | UTILISATION, .counter = "sm_occupancy"},
    {"fp16", "fp32", ON_CORE | UTILISATION, .counter = "fp16_active"},
    {"fp32", "fp32", ON_CORE | UTILISATION, .counter = "fp32_active"},
    {"fp64", "fp64", ON_CORE | UTILISATION, .counter = "fp64_active"},
    {"tensor", "tensor", ON_CORE | UTILISATION, .counter = "tensor_active"},
    {"dram", "dram", OFF_CORE | UTILISATION, .counter = "dram_active"},

    /* Utilisations of units. */
    {"control", "issue", ON_CORE | UTILISATION, .counter = "util_cf"},
    {"integer", "integer", ON_CORE | UTILISATION, .counter = "util_int"},
    {"fp32", "fp32", ON_CORE | UTILISATION, .counter = "util_sp"},
    {"special", "fp32", ON_CORE | UTILISATION, .counter = "util_sfu"},
    {"fp64", "fp64", ON_CORE | UTILISATION, .counter = "util_dp"},
    {"shared", "shared", ON_CORE | UTILISATION, .counter = "util_shared"},
    {"l2", "l2", ON_CORE | UTILISATION, .counter = "util_l2"},
    {"dram", "dram", OFF_CORE | UTILISATION, .counter = "util_dram"},

    /* Rates of Tegra's events. */
    {"busy", "issue", ON_CORE | DURATION | UTILISATION, .counter = "gpu_busy"},
    {"sm_active", "issue", ON_CORE | DURATION | UTILISATION, .counter = "sm_active_cycles"},
    {"warps", "issue", ON_CORE | DURATION | UTILISATION, .counter = "sm_active_warps"},
    {"threads", "issue", ON_CORE | UTILISATION, .counter = "threads_launched"},
    {"instructions", "issue", ON_CORE | UTILISATION, .counter = "inst_executed_cs"},
    {"texture", "l1", ON_CORE | UTILISATION, .counter = "sm_inst_executed_texture"},
    {"loads", "l1", ON_CORE | UTILISATION, .counter = "sm_inst_executed_global_loads"},
    {"stores", "l1", ON_CORE | UTILISATION, .counter = "sm_inst_executed_global_stores"},
    {"l2_read", "l2", ON_CORE | UTILISATION, .counter = "l2_read_bytes"},
    {"l2_write", "l2", ON_CORE | UTILISATION, .counter = "l2_write_bytes"},
};

/* Another chip's counter, and the counter above that it replaces. A model is for one device, so in training the two need only be
 * proportional. Equivalent ones have equal values, so a trained model accepts either. */
static const struct {
    const char *alias, *counter;
    bool is_equivalent;
} counter_aliases[] = {
    {"sm_activity", "sm_efficiency", .is_equivalent = true},
    {"gpc__cycles_elapsed", .counter = "gr__cycles_active"}, /* replay counts only while a kernel runs */
    {"smsp__thread_inst_executed_pred_on", "sm__thread_inst_executed_pred_on", .is_equivalent = true},
    {"dram__bytes_op_read", "dram__bytes_read", .is_equivalent = true},
    {"dram__bytes_op_write", "dram__bytes_write", .is_equivalent = true},
    {"mcc_dram_read_cycles", .counter = "dram__bytes_read"},
    {"mcc_dram_write_cycles", .counter = "dram__bytes_write"},
    {"lts_sector_cycles", .counter = "lts__t_sectors"},
    {"sm__pipe_fma_cycles_active", .counter = "sm__inst_executed_pipe_fma"},
    {"sm__inst_executed_pipe_fmalite", .counter = "sm__inst_executed_pipe_fma"},
    {"sm__inst_executed_pipe_fp64", .counter = "sm__pipe_fp64_cycles_active"},
    {"sm__pipe_shared_cycles_active", .counter = "sm__pipe_tensor_cycles_active"},
    {"sm__pipe_tensor_subpipe_hmma_cycles_active", "sm__pipe_tensor_op_hmma_cycles_active", .is_equivalent = true},
    {"sm__pipe_tensor_subpipe_imma_cycles_active", "sm__pipe_tensor_op_imma_cycles_active", .is_equivalent = true},
};
// clang-format on

char *kw_normalize_counter_name(const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (g_str_has_suffix(lower, ".sum"))
        *strrchr(lower, '.') = '\0';
    char *key = lower;
    for (char *dot = strchr(key, '.'); dot && strstr(dot, "__"); dot = strchr(key, '.'))
        key = dot + 1;
    if (g_str_has_suffix(key, "_realtime"))
        *strrchr(key, '_') = '\0';
    return g_strdup(key);
}

/* Returns `counter` or its alias, whichever is in `keys`, or NULL. */
static const char *find_counter_key(const char *const *keys, const char *counter)
{
    if (counter && g_strv_contains(keys, counter))
        return counter;
    for (size_t i = 0; counter && i < KW_COUNT(counter_aliases); i++)
        if (strcmp(counter_aliases[i].counter, counter) == 0 &&
            g_strv_contains(keys, counter_aliases[i].alias))
            return counter_aliases[i].alias;
    return nullptr;
}

static bool are_equivalent(const char *first_key, const char *second_key)
{
    const char *keys[] = {first_key, second_key};
    for (size_t k = 0; k < KW_COUNT(keys); k++)
        for (size_t i = 0; i < KW_COUNT(counter_aliases); i++)
            if (counter_aliases[i].is_equivalent && strcmp(counter_aliases[i].alias, keys[k]) == 0)
                keys[k] = counter_aliases[i].counter;
    return strcmp(keys[0], keys[1]) == 0;
}

int kw_find_model_counter(const kw_model *model, const char *name)
{
    g_autofree char *key = kw_normalize_counter_name(name);
    int index = -1;
    for (size_t c = 0; c < model->counter_count; c++)
        if (strcmp(model->counters[c], key) == 0 ||
            (index < 0 && are_equivalent(model->counters[c], key)))
            index = (int)c;
    return index;
}

static void add_if_found(kw_model *model, kw_counter_sum *sum, const char *key, double weight)
{
    if (!key)
        return;
    sum->addends[sum->addend_count].counter_index = kw_model_add_counter(model, key);
    sum->addends[sum->addend_count++].weight = weight;
}

static kw_term *add_term(kw_model *model, const char *name, const char *unit, kw_basis basis,
                         int traits)
{
    kw_term *term = &model->terms[model->term_count++];
    *term = (kw_term){.basis = basis,
                      .follows_voltage = traits & ON_CORE,
                      .is_throughput = basis == KW_BASIS_COUNTERS && !(traits & DURATION),
                      .coefficient_lo = NAN,
                      .coefficient_hi = NAN};
    g_strlcpy(term->name, name, sizeof term->name);
    g_strlcpy(term->unit, unit, sizeof term->unit);
    return term;
}

static bool matches_feature(const struct definition *definition, const char *name)
{
    g_autofree char *key = kw_normalize_counter_name(name);
    return strcmp(key, definition->name) == 0 || strcmp(key, definition->unit) == 0 ||
           strcmp(key, definition->counter) == 0;
}

void kw_model_select_terms(kw_model *model, const char *const *keys, const char *const *features)
{
    model->term_count = 0;
    model->counter_count = 0;
    memset(model->counter_bases, 0, sizeof model->counter_bases);
    add_term(model, "static", "static", KW_BASIS_CONSTANT, OFF_CORE);
    add_term(model, "core_clock", "static", KW_BASIS_CORE_CLOCK, ON_CORE);
    add_term(model, "mem_clock", "static", KW_BASIS_MEM_CLOCK, OFF_CORE);
    for (const struct definition *definition = definitions;
         definition < definitions + KW_COUNT(definitions); definition++) {
        bool is_requested = !features;
        for (const char *const *name = features; name && *name; name++)
            is_requested |= matches_feature(definition, *name);
        const ratio *term_ratio = definition->ratio;
        const bool has_ratio = term_ratio && find_counter_key(keys, term_ratio->numerator[0]) &&
                               find_counter_key(keys, term_ratio->denominator);
        if (!is_requested || !find_counter_key(keys, definition->counter) ||
            (term_ratio && !has_ratio && !term_ratio->is_optional) ||
            model->term_count == KW_MAX_TERMS)
            continue;
        kw_term *term = add_term(model, definition->name, definition->unit, KW_BASIS_COUNTERS,
                                 definition->traits);
        term->prior_sd = 1e-12 * definition->prior_sd_pj *
                         (term_ratio && !has_ratio ? term_ratio->max_ratio : 1);
        add_if_found(model, &term->events, find_counter_key(keys, definition->counter), 1);
        if (definition->traits & UTILISATION)
            model->counter_bases[term->events.addends[0].counter_index] =
                definition->traits & ON_CORE ? KW_BASIS_CORE_CLOCK : KW_BASIS_MEM_CLOCK;
        for (size_t i = 0; i < 2; i++)
            add_if_found(model, &term->events, find_counter_key(keys, definition->subtrahends[i]),
                         -1);
        if (!has_ratio)
            continue;
        for (size_t i = 0; i < 2; i++)
            add_if_found(model, &term->numerator, find_counter_key(keys, term_ratio->numerator[i]),
                         1);
        add_if_found(model, &term->denominator, find_counter_key(keys, term_ratio->denominator), 1);
        term->max_ratio = term_ratio->max_ratio;
        term->exponent = term_ratio->exponent;
    }
}

bool kw_is_feature(const char *name)
{
    for (size_t i = 0; i < KW_COUNT(definitions); i++)
        if (matches_feature(&definitions[i], name))
            return true;
    return false;
}
