/* The timeline and kw_analyze_capture, on captures built in memory with known answers. */
#include "analysis/analysis.h"
#include "profiler/capture/read_bursts.h"
#include "tests/unit/unit.h"

constexpr int RUN_MS = 200;
constexpr int PERIOD_MS =
    10; /* kernel a runs for the first 2 ms of it, and kernel b from 5 to 8 ms */
constexpr float A_COUNT_PER_MS = 1000;
constexpr float B_COUNT_PER_MS = 4000;
enum { KERNEL_A = KW_UNTRACED + 1, KERNEL_B };

#define NEW_ARRAY(type) g_array_new(FALSE, FALSE, sizeof(type))
#define APPEND(array, type, ...) g_array_append_vals(array, (&(type){__VA_ARGS__}), 1)

static kw_capture capture;
static kw_capture_gpu gpus[2], *const gpu = gpus;

static int64_t ms_to_timestamp(int64_t ms)
{
    return KW_S + ms * KW_MS;
}

static int create_capture(void **)
{
    capture = (kw_capture){.name = "job",
                           .group = "real",
                           .span = {ms_to_timestamp(0), ms_to_timestamp(RUN_MS)},
                           .complete = true,
                           .gpus = g_ptr_array_new(),
                           .shapes = NEW_ARRAY(kw_shape),
                           .windows = NEW_ARRAY(kw_window),
                           .ranges = NEW_ARRAY(kw_range),
                           .processes = NEW_ARRAY(kw_nvtx_process),
                           .notes = g_ptr_array_new()};
    APPEND(capture.shapes, kw_shape, .name = "a");
    APPEND(capture.shapes, kw_shape, .name = "_Z1bv");
    for (size_t i = 0; i < KW_COUNT(gpus); i++) {
        gpus[i] = (kw_capture_gpu){.uuid = i ? "GPU-1" : "GPU-0",
                                   .attributes.max_core_mhz = 1000,
                                   .samples = NEW_ARRAY(kw_span),
                                   .is_aggregate = NEW_ARRAY(bool),
                                   .counts = NEW_ARRAY(float),
                                   .replays = NEW_ARRAY(kw_replay),
                                   .gaps = NEW_ARRAY(kw_gap),
                                   .ticks = NEW_ARRAY(kw_rec_tick),
                                   .states = NEW_ARRAY(kw_rec_state),
                                   .temperatures = NEW_ARRAY(kw_rec_temperatures),
                                   .launches = NEW_ARRAY(kw_rec_launch),
                                   .totals = NEW_ARRAY(kw_capture_total),
                                   .sharing_records = NEW_ARRAY(kw_rec_sharing),
                                   .process_samples = NEW_ARRAY(kw_process_sample),
                                   .counting_intervals = NEW_ARRAY(kw_counting_interval),
                                   .untraced_spans = NEW_ARRAY(kw_span),
                                   .process_activities = NEW_ARRAY(kw_process_activity)};
        g_ptr_array_add(capture.gpus, &gpus[i]);
        APPEND(gpus[i].states, kw_rec_state, .t_ns = ms_to_timestamp(0), .core_mhz = 1000,
               .mem_mhz = 2000);
    }
    for (int64_t ms = 0; ms < RUN_MS; ms += PERIOD_MS) {
        APPEND(gpu->launches, kw_rec_launch, .start_ns = ms_to_timestamp(ms), .time_ns = 2 * KW_MS);
        APPEND(gpu->launches, kw_rec_launch, .start_ns = ms_to_timestamp(ms + 5),
               .time_ns = 3 * KW_MS, .shape = 1);
    }
    for (int64_t ms = -PERIOD_MS; ms <= RUN_MS + PERIOD_MS; ms += PERIOD_MS) /* 200 W */
        APPEND(gpu->ticks, kw_rec_tick, .after_ns = ms_to_timestamp(ms),
               .before_ns = ms_to_timestamp(ms), .energy_mj = (uint64_t)(200 * (ms + RUN_MS)));
    return 0;
}

static int free_capture(void **)
{
    for (const kw_capture_gpu *entry = gpus; entry < gpus + KW_COUNT(gpus); entry++) {
        GArray *arrays[] = {entry->samples,
                            entry->is_aggregate,
                            entry->counts,
                            entry->replays,
                            entry->gaps,
                            entry->ticks,
                            entry->process_samples,
                            entry->counting_intervals,
                            entry->untraced_spans,
                            entry->states,
                            entry->temperatures,
                            entry->launches,
                            entry->totals,
                            entry->sharing_records,
                            entry->process_activities};
        for (size_t i = 0; i < KW_COUNT(arrays); i++)
            g_array_unref(arrays[i]);
    }
    for (guint p = 0; p < capture.processes->len; p++) {
        g_array_unref(g_array_index(capture.processes, kw_nvtx_process, p).instances);
        g_array_unref(g_array_index(capture.processes, kw_nvtx_process, p).launch_requests);
    }
    GArray *arrays[] = {capture.shapes, capture.windows, capture.ranges, capture.processes};
    for (size_t i = 0; i < KW_COUNT(arrays); i++)
        g_array_unref(arrays[i]);
    g_ptr_array_unref(capture.gpus);
    g_ptr_array_unref(capture.notes);
    return 0;
}

static void set_source(const char *source)
{
    gpu->source = source;
    gpu->counters[0] = "events";
    gpu->counter_count = 1;
    kw_finalize_bursts(gpu);
}

/* Adds samples of sample_ms each between start_ms and end_ms, with the kernels' exact counts. */
static void add_samples(int64_t start_ms, int64_t end_ms, int64_t sample_ms)
{
    const float counts[PERIOD_MS] = {A_COUNT_PER_MS, A_COUNT_PER_MS, [5] = B_COUNT_PER_MS,
                                     B_COUNT_PER_MS, B_COUNT_PER_MS};
    for (int64_t ms = start_ms; ms < end_ms; ms += sample_ms) {
        float count = 0;
        for (int64_t i = ms; i < ms + sample_ms; i++)
            count += counts[i % PERIOD_MS];
        APPEND(gpu->samples, kw_span, ms_to_timestamp(ms), ms_to_timestamp(ms + sample_ms));
        APPEND(gpu->is_aggregate, bool, false);
        g_array_append_val(gpu->counts, count);
    }
}

static const kw_gpu_analysis *get_only_result(const kw_analysis *analysis)
{
    assert_int_equal(analysis->gpus->len, 1);
    return &g_array_index(analysis->gpus, kw_gpu_analysis, 0);
}

static const kw_activity *get_activity(const kw_analysis *analysis, int index)
{
    return &g_array_index(get_only_result(analysis)->activities.items, kw_activity, index);
}

static double get_count_per_launch(const kw_analysis *analysis, int index)
{
    const kw_activity *activity = get_activity(analysis, index);
    return activity->state_totals[0]->counts[0] / (double)activity->launch_count;
}

TEST(slots_cover_the_run_and_invalid_samples_become_fillers)
{
    set_source(KW_SOURCE_PM);
    add_samples(0, 20, 20); /* too long to be valid */
    add_samples(20, RUN_MS, 1);
    g_array_index(gpu->counts, float, 11) = -1; /* the sample at 30 ms */
    kw_timeline timeline = kw_timeline_build(&capture, gpu);
    int64_t end_ns = capture.span.start_ns;
    for (guint s = 0; s < timeline.slots->len; s++) {
        const kw_slot *slot = &g_array_index(timeline.slots, kw_slot, s);
        assert_int_equal(slot->start_ns, end_ns);
        assert_int_equal(!slot->counts,
                         end_ns < ms_to_timestamp(20) || end_ns == ms_to_timestamp(30));
        end_ns = slot->end_ns;
    }
    assert_int_equal(end_ns, capture.span.end_ns);
    kw_timeline_free(&timeline);
}

/* Returns the busy bound of the last slot, after 2 s of full utilisation with one launch. */
static float compute_final_busy_bound(int64_t launch_ms)
{
    constexpr int DURATION_MS = 2000;
    constexpr int SAMPLE_MS = 100;
    const float busy_cycles = 1e6f * SAMPLE_MS;
    set_source(KW_SOURCE_UTILISATION);
    capture.span.end_ns = ms_to_timestamp(DURATION_MS);
    g_array_set_size(gpu->samples, 0);
    g_array_set_size(gpu->is_aggregate, 0);
    g_array_set_size(gpu->counts, 0);
    for (int64_t ms = 0; ms < DURATION_MS; ms += SAMPLE_MS) {
        APPEND(gpu->samples, kw_span, ms_to_timestamp(ms), ms_to_timestamp(ms + SAMPLE_MS));
        APPEND(gpu->is_aggregate, bool, false);
        g_array_append_val(gpu->counts, busy_cycles);
    }
    g_array_set_size(gpu->launches, 0);
    APPEND(gpu->launches, kw_rec_launch, .start_ns = ms_to_timestamp(0),
           .time_ns = (uint32_t)(launch_ms * KW_MS));
    kw_timeline timeline = kw_timeline_build(&capture, gpu);
    const float bound =
        g_array_index(timeline.slots, kw_slot, timeline.slots->len - 1).min_busy_fraction;
    kw_timeline_free(&timeline);
    return bound;
}

TEST(lagging_utilisation_at_the_end_is_untraced_work_only_if_no_launch_explains_it)
{
    assert_near(compute_final_busy_bound(1950), 0, 1e-6);
    assert_near(compute_final_busy_bound(1100), 0.85, 1e-6);
}

TEST(similar_clocks_share_a_clock_state)
{
    APPEND(gpu->states, kw_rec_state, .t_ns = ms_to_timestamp(75), .core_mhz = 1001,
           .mem_mhz = 2000);
    APPEND(gpu->states, kw_rec_state, .t_ns = ms_to_timestamp(175), .core_mhz = 800,
           .mem_mhz = 2000, .capped = 1);
    kw_timeline timeline = kw_timeline_build(&capture, gpu);
    assert_int_equal(timeline.clock_state_count, 2);
    const kw_gpu_state *last =
        &g_array_index(timeline.states, kw_gpu_state, timeline.states->len - 1);
    assert_near(last->core_mhz, 800, 0);
    assert_near(last->capped_fraction, 1, 0);
    kw_timeline_free(&timeline);
}

TEST(fine_samples_separate_the_kernels_across_a_gap)
{
    set_source(KW_SOURCE_PM);
    add_samples(0, 100, 1);
    add_samples(120, RUN_MS, 1);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    assert_string_equal(get_activity(&analysis, KERNEL_B)->name, "b()");
    assert_near(get_count_per_launch(&analysis, KERNEL_A), 2 * A_COUNT_PER_MS, 20);
    assert_near(get_count_per_launch(&analysis, KERNEL_B), 3 * B_COUNT_PER_MS, 120);
    const kw_gpu_analysis *result = get_only_result(&analysis);
    assert_true(isnan(kw_get_measured_energy_j(&result->measurement.total)));
    assert_int_equal(result->gaps->len, 1);
    assert_int_equal(g_array_index(result->gaps, kw_gap, 0).span.start_ns, ms_to_timestamp(100));
    assert_int_equal(g_array_index(result->gaps, kw_gap, 0).span.end_ns, ms_to_timestamp(120));
    assert_int_equal(analysis.notes->len, 1);
}

TEST(coarse_samples_are_split_by_time_and_keep_the_energy)
{
    set_source(KW_SOURCE_GPM);
    add_samples(0, RUN_MS, 100);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    const double count_per_ms = (2 * A_COUNT_PER_MS + 3 * B_COUNT_PER_MS) / 5;
    assert_near(get_count_per_launch(&analysis, KERNEL_A), 2 * count_per_ms, 1);
    assert_near(get_count_per_launch(&analysis, KERNEL_B), 3 * count_per_ms, 1);
    assert_near(get_only_result(&analysis)->measurement.total.energy_j, 40, 1e-6);
}

TEST(replayed_counts_apply_to_each_launch_of_the_shape)
{
    set_source(KW_SOURCE_REPLAY);
    g_array_remove_index(gpu->launches, 0);
    APPEND(gpu->replays, kw_replay, .span = {ms_to_timestamp(0), ms_to_timestamp(4)},
           .time_ns = 2 * KW_MS);
    APPEND(gpu->counts, float, 777);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    assert_int_equal(get_activity(&analysis, KERNEL_A)->launch_count, RUN_MS / PERIOD_MS);
    assert_near(get_count_per_launch(&analysis, KERNEL_A), 777, 0.1);
    assert_true(isnan(get_activity(&analysis, KERNEL_B)->uncertainty));
    assert_string_equal(g_array_index(get_only_result(&analysis)->gaps, kw_gap, 0).reason,
                        "replay");
}

TEST(declared_window_gives_power_and_time_per_call)
{
    APPEND(capture.windows, kw_window, .span = {ms_to_timestamp(50), ms_to_timestamp(150)},
           .calls = 10, .name = "loop");
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    const GArray *observations = get_only_result(&analysis)->observations;
    assert_int_equal(observations->len, 1);
    assert_near(g_array_index(observations, kw_observation, 0).power_w, 200, 1e-6);
    assert_near(g_array_index(observations, kw_observation, 0).time_s, 0.01, 1e-9);
}

TEST(secondary_track_has_no_energy)
{
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_SECONDARY_TRACK);
    assert_true(isnan(get_only_result(&analysis)->measurement.total.energy_j));
}

TEST(all_gpus_are_kept_if_none_has_launches)
{
    g_array_set_size(gpu->launches, 0);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    assert_int_equal(analysis.gpus->len, 2);
    assert_non_null(strstr(analysis.notes->pdata[0], "no launch was traced"));
}

/* Adds a process that requested each launch of `gpu` at its start, and a range with no instance. */
static kw_nvtx_process *add_nvtx_process(void)
{
    APPEND(capture.ranges, kw_range, .name = "step", .path = "step");
    APPEND(capture.processes, kw_nvtx_process, .instances = NEW_ARRAY(kw_nvtx_instance),
           .launch_requests = NEW_ARRAY(kw_launch_request), .gpus = {gpus[0].uuid, gpus[1].uuid});
    kw_nvtx_process *process = &g_array_index(capture.processes, kw_nvtx_process, 0);
    for (guint i = 0; i < gpu->launches->len; i++) {
        const kw_rec_launch *launch = &g_array_index(gpu->launches, kw_rec_launch, i);
        APPEND(process->launch_requests, kw_launch_request, .call_ns = launch->start_ns,
               .end_ns = launch->start_ns + launch->time_ns, .time_ns = launch->time_ns,
               .shape = launch->shape);
    }
    return process;
}

static void add_instance(const kw_nvtx_process *process, int64_t start_ms, int64_t end_ms,
                         uint32_t count)
{
    APPEND(process->instances, kw_nvtx_instance,
           .span = {ms_to_timestamp(start_ms), ms_to_timestamp(end_ms)}, .count = count, .work = 8,
           .summed_work = 8.0 * count);
}

/* Returns the range's shares of one activity, summed over the clock states in the bit mask. */
static kw_slice_share sum_shares(const kw_analysis *analysis, uint32_t activity_index,
                                 unsigned state_mask)
{
    const kw_gpu_analysis *result = get_only_result(analysis);
    kw_slice_share sum = {};
    for (guint i = 0; i < result->ranges.slices->len; i++) {
        const kw_slice_share *share =
            &g_array_index(result->ranges.slices, kw_range_slice, i).share;
        const kw_slice *slice = result->activities.slices->pdata[share->slice_index];
        if (slice->activity_index == activity_index && state_mask >> slice->clock_state & 1)
            kw_slice_share_add(&sum, share, 1);
    }
    return sum;
}

TEST(range_shares_follow_instance_weights_and_overlaps)
{
    const kw_nvtx_process *process = add_nvtx_process();
    add_instance(process, 9, 19, 1);
    add_instance(process, 14, 19, 3);   /* overlaps the first, and has only kernel b */
    add_instance(process, 190, 300, 4); /* is only counted, which doubles the others' weights */
    APPEND(process->launch_requests, kw_launch_request, .gpu = 1);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    assert_near(sum_shares(&analysis, KERNEL_A, ~0u).launch_count, 2, 1e-9);
    assert_near(sum_shares(&analysis, KERNEL_B, ~0u).launch_count, 8, 1e-9);
    assert_near(sum_shares(&analysis, KERNEL_B, ~0u).time_s, 8 * 3e-3, 1e-6);
    assert_near(sum_shares(&analysis, KW_IDLE, ~0u).time_s, 2 * (5e-3 + 3 * 2e-3), 1e-6);
    const kw_range_count *total = get_only_result(&analysis)->ranges.totals;
    assert_near(total->work, 64, 1e-9);
    assert_near(total->apportioned_count, 4, 1e-9); /* the process used two GPUs */
}

TEST(range_shares_are_in_the_clock_state_of_their_launches)
{
    set_source(KW_SOURCE_PM);
    add_samples(0, RUN_MS, 1);
    APPEND(gpu->states, kw_rec_state, .t_ns = ms_to_timestamp(99), .core_mhz = 1000,
           .mem_mhz = 2000);
    APPEND(gpu->states, kw_rec_state, .t_ns = ms_to_timestamp(100), .core_mhz = 500,
           .mem_mhz = 2000);
    add_instance(add_nvtx_process(), 89, 129, 1);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    assert_near(sum_shares(&analysis, KERNEL_B, 1).launch_count, 1, 1e-9);
    assert_near(sum_shares(&analysis, KERNEL_B, 2).launch_count, 3, 1e-9);
}

TEST(launch_totals_are_shared_by_time)
{
    g_array_set_size(gpu->launches, gpu->launches->len / 2);
    const kw_span period = {ms_to_timestamp(RUN_MS / 2), ms_to_timestamp(RUN_MS)};
    APPEND(gpu->totals, kw_capture_total, .span = period, .time_ns = 20 * KW_MS, .shape = 0,
           .launches = 10);
    APPEND(gpu->totals, kw_capture_total, .span = period, .time_ns = 30 * KW_MS, .shape = 1,
           .launches = 10);
    const kw_nvtx_process *process = add_nvtx_process();
    add_instance(process, 110, 130, 1);
    add_instance(process, 150, 160, 2);
    g_auto(kw_analysis) analysis = kw_analyze_capture(&capture, KW_PRIMARY_TRACK);
    assert_near(sum_shares(&analysis, KERNEL_A, ~0u).launch_count, 4, 1e-5);
    assert_near(sum_shares(&analysis, KERNEL_B, ~0u).time_s, 12e-3, 1e-6);
    assert_near(sum_shares(&analysis, KW_IDLE, ~0u).time_s, 20e-3, 1e-6);
}

#define CAPTURE_CASE(test) cmocka_unit_test_setup_teardown(test, create_capture, free_capture)

RUN_TESTS(
    CAPTURE_CASE(slots_cover_the_run_and_invalid_samples_become_fillers),
    CAPTURE_CASE(lagging_utilisation_at_the_end_is_untraced_work_only_if_no_launch_explains_it),
    CAPTURE_CASE(similar_clocks_share_a_clock_state),
    CAPTURE_CASE(fine_samples_separate_the_kernels_across_a_gap),
    CAPTURE_CASE(coarse_samples_are_split_by_time_and_keep_the_energy),
    CAPTURE_CASE(replayed_counts_apply_to_each_launch_of_the_shape),
    CAPTURE_CASE(declared_window_gives_power_and_time_per_call),
    CAPTURE_CASE(range_shares_follow_instance_weights_and_overlaps),
    CAPTURE_CASE(range_shares_are_in_the_clock_state_of_their_launches),
    CAPTURE_CASE(launch_totals_are_shared_by_time), CAPTURE_CASE(secondary_track_has_no_energy),
    CAPTURE_CASE(all_gpus_are_kept_if_none_has_launches))
