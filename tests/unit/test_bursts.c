/* The analysis of a run in bursts, on simulated captures whose true work is known. */
#include "analysis/analysis.h"
#include "profiler/capture/file.h"
#include "profiler/recorder/run_records.h"
#include "tests/unit/unit.h"

constexpr int RUN_MS = 10000;
constexpr int SIGNAL_MS = 100;
constexpr int STEP_LAUNCH_COUNT = 100; /* of the range "step" */
constexpr int WARPS_PER_LAUNCH = 8;

enum { BUSY, INSTRUCTIONS, BYTES, BLOCKS, COUNTER_COUNT };

/* One kernel, launched repeatedly until end_ms. */
typedef struct {
    const char *name;
    int64_t end_ms, launch_ns, gap_ns;
    double instructions, bytes;
} phase;

typedef struct {
    phase phases[3];
    int64_t traced_ms[2][2]; /* the counters stay on for 200 ms after each interval */
    int64_t tracer_gap_ns, tracer_busy_ns, warm_up_ms;
    double tracer_instructions;
    bool lacks_signals;
    bool is_foreign_later; /* tracing stays on, and the work between bursts is another process's */
} scenario;

typedef struct {
    double launch_counts[3], traced_counts[3];
    double counts[RUN_MS + 100][COUNTER_COUNT];
    kw_capture *capture;
    kw_analysis analysis;
    const kw_gpu_analysis *gpu;
} simulated_run;

static int64_t ms_to_ns(int64_t ms)
{
    return KW_S + ms * KW_MS;
}

static bool is_in_burst(const scenario *input, int64_t t_ns, int64_t extra_ms)
{
    bool is_inside = false;
    for (size_t i = 0; i < KW_COUNT(input->traced_ms); i++)
        is_inside |= input->traced_ms[i][1] && t_ns >= ms_to_ns(input->traced_ms[i][0]) &&
                     t_ns < ms_to_ns(input->traced_ms[i][1] + extra_ms);
    return is_inside;
}

static void add_counts(simulated_run *run, kw_rec_launch launch, const double *counts)
{
    const kw_span span = {launch.start_ns, launch.start_ns + launch.time_ns};
    for (int64_t ms = (span.start_ns - KW_S) / KW_MS; ms_to_ns(ms) < span.end_ns; ms++)
        for (int c = 0; c < COUNTER_COUNT; c++)
            run->counts[ms][c] += counts[c] / (double)launch.time_ns *
                                  (double)kw_get_duration_ns(kw_intersect_spans(
                                      span, (kw_span){ms_to_ns(ms), ms_to_ns(ms + 1)}));
}

static void write_launch(kw_stream *stream, kw_rec_launch launch, uint32_t correlation)
{
    kw_stream_write_record(stream, KW_REC_LAUNCHES, &launch, sizeof launch, nullptr, 0);
    kw_stream_write_record(stream, KW_REC_CORRELATIONS, &correlation, sizeof correlation, nullptr,
                           0);
    kw_stream_write_record(stream, KW_REC_CALLS,
                           &(kw_rec_call){.t_ns = launch.start_ns, .correlation = correlation},
                           sizeof(kw_rec_call), nullptr, 0);
}

static void write_range(kw_stream *stream, uint32_t range, int64_t start_ns, int64_t end_ns)
{
    kw_stream_write_record(stream, KW_REC_RANGES, &(kw_rec_range){start_ns, end_ns, range, 1},
                           sizeof(kw_rec_range), nullptr, 0);
}

static void write_tracer_stream(kw_stream *stream, const scenario *input, simulated_run *run)
{
    kw_stream_write_strings(stream, KW_REC_DEVICE, &(kw_rec_index){}, sizeof(kw_rec_index),
                            (const char *[]){"GPU-a"}, 1);
    for (int i = 0; i < 2; i++)
        kw_stream_write_strings(stream, KW_REC_RANGE_NAME, &(kw_rec_range_name){},
                                sizeof(kw_rec_range_name), (const char *[]){i ? "all" : "step"}, 1);
    int64_t step_start_ns = ms_to_ns(1), t_ns = ms_to_ns(1 + input->warm_up_ms);
    uint32_t correlation = 0;
    for (uint32_t p = 0; p < KW_COUNT(input->phases) && input->phases[p].name; p++) {
        const phase *current = &input->phases[p];
        kw_stream_write_strings(stream, KW_REC_SHAPE,
                                &(kw_rec_shape){.grid = {4, 1, 1}, .block = {64, 1, 1}},
                                sizeof(kw_rec_shape), &current->name, 1);
        while (t_ns < ms_to_ns(current->end_ms - 1)) {
            const bool is_traced = is_in_burst(input, t_ns, 0);
            const kw_rec_launch launch = {
                .start_ns = t_ns, .time_ns = current->launch_ns, .shape = p};
            add_counts(run, launch,
                       (double[]){(double)(launch.time_ns + is_traced * input->tracer_busy_ns),
                                  current->instructions + is_traced * input->tracer_instructions,
                                  current->bytes, 4});
            if (is_traced)
                write_launch(stream, launch, correlation);
            run->launch_counts[p]++;
            run->traced_counts[p] += is_traced;
            t_ns += current->launch_ns + current->gap_ns + is_traced * input->tracer_gap_ns;
            if (++correlation % STEP_LAUNCH_COUNT == 0) {
                write_range(stream, 0, step_start_ns - 1, t_ns - 1);
                step_start_ns = t_ns;
            }
        }
    }
    write_range(stream, 1, ms_to_ns(0), ms_to_ns(RUN_MS));
    for (size_t i = 0; i < KW_COUNT(input->traced_ms) && input->traced_ms[i][1]; i++) {
        if (input->is_foreign_later)
            break;
        const int64_t end_ms = !i && input->traced_ms[1][1] ? input->traced_ms[1][0] : RUN_MS;
        kw_stream_write_record(stream, KW_REC_UNTRACED,
                               &(kw_rec_period){ms_to_ns(input->traced_ms[i][1]), ms_to_ns(end_ms)},
                               sizeof(kw_rec_period), nullptr, 0);
    }
}

static void write_sample(kw_stream *stream, const simulated_run *run, uint32_t track, int first_ms,
                         int length_ms)
{
    /* The signals are the first three counters, in cycles at 1 GHz. */
    float counts[COUNTER_COUNT] = {};
    for (int ms = first_ms; ms < first_ms + length_ms; ms++)
        for (int c = 0; c < COUNTER_COUNT; c++)
            counts[c] += (float)(run->counts[ms][c] * (track && c != BUSY ? 1e-3 : 1));
    kw_stream_write_record(
        stream, KW_REC_SAMPLE,
        &(kw_rec_span){ms_to_ns(first_ms), ms_to_ns(first_ms + length_ms), 0, track},
        sizeof(kw_rec_span), counts, (track ? BLOCKS : COUNTER_COUNT) * sizeof(float));
}

static void write_sampler_stream(kw_stream *stream, const scenario *input, const simulated_run *run)
{
    kw_stream_write_strings(stream, KW_REC_GPU,
                            &(kw_rec_gpu){.sm_count = 900, .max_core_mhz = 1000},
                            sizeof(kw_rec_gpu), (const char *[]){"GPU-a", "card"}, 2);
    kw_stream_write_counters(stream, 0, 0, KW_SOURCE_PM,
                             (char *[]){"gr__cycles_active.sum", "sm__inst_executed_realtime.sum",
                                        "dram__bytes_read.sum", "gr__ctas_launched_realtime.sum"},
                             COUNTER_COUNT);
    kw_stream_write_counters(stream, 0, KW_TRACK_GPM_SIGNALS, KW_SOURCE_GPM,
                             (char *[]){"gpm_busy_cycles", "gpm_fp32_cycles", "gpm_dram_cycles"},
                             BLOCKS);
    bool was_counting = true;
    for (int ms = 0; ms < RUN_MS; ms++) {
        const bool is_counting = is_in_burst(input, ms_to_ns(ms), 200);
        if (is_counting != was_counting)
            kw_stream_write_record(stream, KW_REC_SWITCH,
                                   &(kw_rec_switch){ms_to_ns(ms), ms_to_ns(ms), 0, is_counting},
                                   sizeof(kw_rec_switch), nullptr, 0);
        was_counting = is_counting;
        if (is_counting)
            write_sample(stream, run, 0, ms, 1);
        if (ms % SIGNAL_MS == 0 && !input->lacks_signals)
            write_sample(stream, run, KW_TRACK_GPM_SIGNALS, ms, SIGNAL_MS);
    }
}

static simulated_run *simulate_run(const scenario *input)
{
    simulated_run *run = g_new0(simulated_run, 1);
    g_autofree char *directory = g_dir_make_tmp("kernwatt-XXXXXX", nullptr);
    kw_error err;
    kw_stream recorder, sampler, tracer;
    assert_true(kw_stream_open(&recorder, directory, "recorder", &err));
    assert_true(kw_stream_open(&sampler, directory, "sampler", &err));
    assert_true(kw_stream_open(&tracer, directory, "tracer", &err));
    kw_write_run_records(
        &recorder, &(kw_recording){.argv = (char *[]){"a", nullptr}, .group = "real"}, ms_to_ns(0));
    kw_stream_write_record(&recorder, KW_REC_RUN_END, &(kw_rec_run_end){.end_ns = ms_to_ns(RUN_MS)},
                           sizeof(kw_rec_run_end), nullptr, 0);
    write_tracer_stream(&tracer, input, run);
    write_sampler_stream(&sampler, input, run);
    assert_true(kw_stream_close(&recorder, true, &err) && kw_stream_close(&sampler, true, &err) &&
                kw_stream_close(&tracer, true, &err));
    run->capture = kw_capture_read(directory, &err);
    kw_capture_remove(directory);
    assert_non_null(run->capture);
    run->analysis = kw_analyze_capture(run->capture, KW_PRIMARY_TRACK);
    run->gpu = &g_array_index(run->analysis.gpus, kw_gpu_analysis, 0);
    return run;
}

static void free_run(simulated_run *run)
{
    kw_analysis_clear(&run->analysis);
    kw_capture_free(run->capture);
    g_free(run);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(simulated_run, free_run)

static const kw_activity *get_activity(const simulated_run *run, guint index)
{
    return &g_array_index(run->gpu->activities.items, kw_activity, index);
}

static const kw_activity *get_kernel(const simulated_run *run, guint index)
{
    return get_activity(run, KW_UNTRACED + 1 + index);
}

static double get_count_per_launch(const kw_activity *kernel, int counter)
{
    return kernel->state_totals[0]->counts[counter] / (double)kernel->launch_count;
}

static double compute_mean_instance_s(const simulated_run *run, uint32_t range_index)
{
    double weight = 0, time_s = 0;
    for (guint i = 0; i < run->gpu->ranges.instances->len; i++) {
        const kw_range_instance *instance =
            &g_array_index(run->gpu->ranges.instances, kw_range_instance, i);
        weight += (instance->range_index == range_index) * instance->weight;
        time_s += (instance->range_index == range_index) * instance->weight * instance->time_s;
    }
    return time_s / weight;
}

static const scenario three_phases = {.phases = {{"compute", 4000, 200000, 0, 1.6e8, 1e7},
                                                 {"memory", 6000, 100000, 25000, 0, 9e7},
                                                 {"compute", RUN_MS, 200000, 0, 1.6e8, 1e7}},
                                      .traced_ms = {{0, 2000}, {4500, 4740}}};

TEST(each_phase_is_estimated_from_the_burst_that_it_resembles)
{
    g_autoptr(simulated_run) run = simulate_run(&three_phases);
    const double compute_count = run->launch_counts[0] + run->launch_counts[2];
    assert_near((double)get_kernel(run, 0)->launch_count, compute_count, 0.002 * compute_count);
    assert_near((double)get_kernel(run, 1)->launch_count, run->launch_counts[1], 50);
    assert_near((double)(get_kernel(run, 1)->launch_count - get_kernel(run, 1)->estimated_count),
                run->traced_counts[1], 0);
    assert_near(get_count_per_launch(get_kernel(run, 0), INSTRUCTIONS), 1.6e8, 1e6);
    assert_near(get_count_per_launch(get_kernel(run, 1), BYTES), 9e7, 5e5);
    assert_near(get_activity(run, KW_IDLE)->time_s, 0.4, 0.02);
    assert_near(get_activity(run, KW_UNTRACED)->time_s, 0, 0);
    assert_int_equal(run->gpu->gaps->len, 0);
    assert_int_equal(run->analysis.notes->len, 0);
}

TEST(a_phase_that_no_burst_recorded_is_noted)
{
    scenario input = three_phases;
    input.traced_ms[1][1] = 0;
    g_autoptr(simulated_run) run = simulate_run(&input);
    assert_int_equal(run->analysis.notes->len, 1);
    assert_non_null(strstr(run->analysis.notes->pdata[0], "2.00 s of work on GPU-a resemble no"));
}

TEST(untraced_time_without_signals_is_unattributed)
{
    scenario input = three_phases;
    input.lacks_signals = true;
    g_autoptr(simulated_run) run = simulate_run(&input);
    assert_int_equal(get_kernel(run, 0)->estimated_count, 0);
    assert_near(get_activity(run, KW_UNTRACED)->time_s, 7.76, 0.05);
}

TEST(signals_show_foreign_work_while_only_the_counters_are_off)
{
    g_autoptr(simulated_run) run =
        simulate_run(&(scenario){.phases = {{"own", 1900, 200000, 0, 1e8, 0},
                                            {"pause", 5000, 1000, 1000 * KW_MS, 0, 0},
                                            {"foreign", RUN_MS, 200000, 0, 1e8, 0}},
                                 .traced_ms = {{0, 2000}},
                                 .is_foreign_later = true});
    assert_near(get_activity(run, KW_UNTRACED)->time_s, 4.1, 0.2);
    assert_near(get_activity(run, KW_IDLE)->time_s, 4, 0.2);
}

/* Tracing slows it by 25%, and adds 20% to its busy signal and its instructions. */
static const scenario host_bound = {.phases = {{"tiny", RUN_MS, 10000, 70000, 400, 0}},
                                    .traced_ms = {{0, 3000}, {7000, 7240}},
                                    .tracer_gap_ns = 20000,
                                    .tracer_busy_ns = 2000,
                                    .tracer_instructions = 10 * WARPS_PER_LAUNCH};

TEST(the_delay_and_instructions_of_tracing_are_removed)
{
    g_autoptr(simulated_run) run = simulate_run(&host_bound);
    const kw_activity *kernel = get_kernel(run, 0);
    const double delay_s = 20e-6 * run->traced_counts[0];
    assert_near((double)kernel->launch_count, run->launch_counts[0], 0.01 * run->launch_counts[0]);
    assert_near(run->gpu->tracer_delay_s, delay_s, 0.05 * delay_s);
    assert_near(get_activity(run, KW_IDLE)->time_s + kernel->time_s + run->gpu->tracer_delay_s,
                1e-3 * RUN_MS, 1e-3);
    assert_near(get_count_per_launch(kernel, INSTRUCTIONS), 400, 4);
    assert_near(compute_mean_instance_s(run, 0), STEP_LAUNCH_COUNT * 80e-6, 1e-4);
    assert_near(compute_mean_instance_s(run, 1), 1e-3 * RUN_MS - delay_s, 0.05);
}

TEST(a_slow_first_instance_of_a_range_is_not_extrapolated)
{
    scenario input = three_phases;
    input.warm_up_ms = 1000;
    g_autoptr(simulated_run) run = simulate_run(&input);
    const double launch_count =
                     run->launch_counts[0] + run->launch_counts[1] + run->launch_counts[2],
                 step_count = floor(launch_count / STEP_LAUNCH_COUNT);
    assert_near((double)run->gpu->ranges.totals[0].instance_count, step_count, 0);
    assert_near(step_count * compute_mean_instance_s(run, 0), 1e-3 * RUN_MS, 0.5);
}

RUN_TESTS(CASE(each_phase_is_estimated_from_the_burst_that_it_resembles),
          CASE(a_phase_that_no_burst_recorded_is_noted),
          CASE(untraced_time_without_signals_is_unattributed),
          CASE(signals_show_foreign_work_while_only_the_counters_are_off),
          CASE(the_delay_and_instructions_of_tracing_are_removed),
          CASE(a_slow_first_instance_of_a_range_is_not_extrapolated))
