/* Predicts a kernel's energy from its counters with libkernwatt, at the recorded clocks and at two
 * other settings.
 *
 *   cc predict.c $(pkg-config --cflags --libs kernwatt) -o predict
 *   ./predict [MODEL.json]
 */
#include <kernwatt.h>

#include <math.h>
#include <stdio.h>

/* One call of a single-precision FFT on an H100. */
static const struct {
    const char *name;
    double value;
} counter_values[] = {
    {"gpc__cycles_elapsed.sum", 3.419e+06},
    {"sm__pipe_tensor_cycles_active_realtime.sum", 0},
    {"sm__inst_executed_realtime.sum", 5.8239e+07},
    {"dram__bytes_read.sum", 2.6773e+08},
    {"dram__bytes_write.sum", 2.6838e+08},
    {"lts__t_sectors.sum", 2.5421e+07},
    {"gr__cycles_active.sum", 3.0456e+05},
    {"l1tex__data_pipe_lsu_wavefronts.sum", 2.1789e+07},
    {"sm__thread_inst_executed_pred_on_realtime.sum", 1.8636e+09},
    {"sm__inst_executed_pipe_alu_realtime.sum", 8.3508e+06},
    {"sm__inst_executed_pipe_fma_realtime.sum", 3.5762e+07},
    {"sm__pipe_fp64_cycles_active_realtime.sum", 0},
    {"sm__inst_executed_pipe_xu_realtime.sum", 0},
    {"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum", 1.5515e+07},
    {"l1tex__m_l1tex2xbar_req_cycles_active_realtime.sum", 9.4781e+06},
    {"sm__inst_executed_pipe_fmaheavy_realtime.sum", 1.6213e+07},
    {"sm__pipe_tensor_op_hmma_cycles_active_realtime.sum", 0},
    {"sm__pipe_tensor_op_imma_cycles_active_realtime.sum", 0},
    {"sm__inst_executed_pipe_uniform_realtime.sum", 1.3079e+05},
    {"gr__ctas_launched_realtime.sum", 65366},
    {"pcie__read_bytes.sum", 6052.9},
    {"pcie__write_bytes.sum", 22676},
    {"l1tex__lsu_writeback_active.sum", 7.4838e+06},
    {"lts__t_requests.sum", 8.3994e+06},
    {"lts__t_sectors_srcnode_gpc.sum", 1.6783e+07},
    {"sm__inst_executed_pipe_l1tex_realtime.sum", 1.1117e+07},
};

static bool print_prediction(const kernwatt_model *model, const kernwatt_work *work,
                             const char *label, const kernwatt_setting *setting,
                             kernwatt_error *error)
{
    kernwatt_prediction result;
    if (!kernwatt_predict(model, work, setting, &result, error))
        return false;
    printf("%-12s %4.0f MHz  %.4g ms  %.4g W  %.4g J (%.4g to %.4g)%s\n", label, result.core_mhz,
           1e3 * result.time_s, result.power_w, result.energy_j, result.energy_lo_j,
           result.energy_hi_j, result.is_extrapolated ? ", extrapolated" : "");
    return true;
}

static bool predict_example(const kernwatt_model *model, kernwatt_error *error)
{
    const kernwatt_description description = kernwatt_describe(model);
    double counts[KERNWATT_MAX_COUNTERS];
    for (size_t c = 0; c < description.counter_count; c++)
        counts[c] = NAN; /* a missing counter is then an error */
    for (size_t i = 0; i < sizeof counter_values / sizeof counter_values[0]; i++) {
        const int c = kernwatt_counter_index(model, counter_values[i].name);
        if (c >= 0)
            counts[c] = counter_values[i].value;
    }
    const kernwatt_work work = {.time_s = 0.000216381,
                                .core_mhz = 1980,
                                .mem_mhz = 2619,
                                .counts = counts,
                                .count = description.counter_count};
    printf("%s, %s power\n", description.device, description.scope);
    return print_prediction(model, &work, "as it ran", NULL, error) &&
           print_prediction(model, &work, "at 1410 MHz", &(kernwatt_setting){.core_mhz = 1410},
                            error) &&
           print_prediction(model, &work, "under 350 W", &(kernwatt_setting){.limit_w = 350},
                            error);
}

int main(int argc, char **argv)
{
    kernwatt_error error;
    kernwatt_model *model = argc > 1 ? kernwatt_load(argv[1], "pm-sampling", &error)
                                     : kernwatt_load_bundled("h100", "pm-sampling", &error);
    const bool ok = model && predict_example(model, &error);
    if (!ok)
        fprintf(stderr, "%s\n", error.message);
    kernwatt_free(model);
    return !ok;
}
