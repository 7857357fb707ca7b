#include "analysis/measurement.h"
#include "models/attribution/meter_fit.h"
#include "profiler/capture/reader_state.h"
#include "tests/unit/unit.h"

constexpr int64_t ORIGIN_NS = 100 * KW_S;
constexpr double IDLE_W = 100;
constexpr double COUNTING_W = 40; /* the prior is 28 */

static kw_span make_span(double start_s, double end_s)
{
    return (kw_span){ORIGIN_NS + kw_s_to_ns(start_s), ORIGIN_NS + kw_s_to_ns(end_s)};
}

/* Power that is added from start_s to end_s. */
typedef struct {
    double start_s, end_s, power_w;
} load;

typedef struct {
    load items[4];
} load_list;

#define LOADS(...) ((load_list){{__VA_ARGS__}})

typedef struct {
    kw_capture_gpu gpu;
    GPtrArray *arrays, *notes;
    kw_measurement result;
} fixture;

static void clear_fixture(fixture *self)
{
    kw_measurement_clear(&self->result);
    g_ptr_array_unref(self->arrays);
    g_ptr_array_unref(self->notes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(fixture, clear_fixture)

static GArray *add_array(fixture *self, size_t element_bytes)
{
    GArray *array = kw_create_array(element_bytes);
    g_ptr_array_add(self->arrays, array);
    return array;
}

/* A GPU with 100 ms ticks from -1 to 70 s. Its clock is low before full_clock_s. */
static fixture create_fixture(load_list loads, double full_clock_s)
{
    fixture self = {.arrays = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                    .notes = g_ptr_array_new_with_free_func(g_free)};
    self.gpu =
        (kw_capture_gpu){.device = "A GPU",
                         .attributes = {.max_core_mhz = 2000, .power_limit_mw = 700000},
                         .ticks = add_array(&self, sizeof(kw_rec_tick)),
                         .states = add_array(&self, sizeof(kw_rec_state)),
                         .launches = add_array(&self, sizeof(kw_rec_launch)),
                         .untraced_spans = add_array(&self, sizeof(kw_span)),
                         .counting_intervals = add_array(&self, sizeof(kw_counting_interval)),
                         .process_samples = add_array(&self, sizeof(kw_process_sample)),
                         .process_activities = add_array(&self, sizeof(kw_process_activity))};
    for (int i = -10; i <= 700; i++) {
        const double t_s = i / 10.0;
        double energy_j = IDLE_W * (t_s + 1);
        for (const load *item = loads.items; item < loads.items + KW_COUNT(loads.items); item++)
            energy_j += item->power_w * fmax(0, fmin(t_s, item->end_s) - item->start_s);
        const int64_t t_ns = ORIGIN_NS + 100 * KW_MS * i;
        const kw_rec_tick tick = {t_ns, t_ns, .energy_mj = (uint64_t)llround(1000 * energy_j)};
        const kw_rec_state state = {t_ns, .core_mhz = t_s < full_clock_s ? 300 : 2000};
        g_array_append_val(self.gpu.ticks, tick);
        g_array_append_val(self.gpu.states, state);
    }
    return self;
}

static void add_burst(fixture *self, double on_s, double off_s)
{
    const kw_counting_interval burst = {make_span(on_s - 0.02, on_s + 0.02),
                                        make_span(off_s - 0.02, off_s + 0.02)};
    g_array_append_val(self->gpu.counting_intervals, burst);
}

static const kw_metered_total *measure_run(fixture *self, double start_s, double end_s,
                                           double delay_s)
{
    self->result = kw_measure_gpu(&self->gpu, self->gpu.ticks->len, make_span(start_s, end_s),
                                  delay_s, self->notes);
    return &self->result.total;
}

TEST(subtracts_the_power_measured_at_the_switches)
{
    g_auto(fixture) self = create_fixture(
        LOADS({0, 60, 300}, {-1, 4, COUNTING_W}, {20, 20.5, COUNTING_W}, {40, 40.5, COUNTING_W}),
        -1);
    add_burst(&self, -2, 4);
    add_burst(&self, 20, 20.5);
    add_burst(&self, 40, 40.5);
    const kw_metered_total *total = measure_run(&self, 0, 60, 0);
    assert_near(total->counting_w, COUNTING_W, 0.2);
    assert_near(kw_get_measured_energy_j(total), 60 * 400, 1);
}

TEST(ignores_a_step_at_which_the_program_changed)
{
    g_auto(fixture) self = create_fixture(
        LOADS({0, 60, 300}, {20, 60, 150}, {-1, 4, COUNTING_W}, {20, 20.5, COUNTING_W}), -1);
    add_burst(&self, -2, 4);
    add_burst(&self, 20, 20.5);
    assert_near(measure_run(&self, 0, 60, 0)->counting_w, COUNTING_W, 0.5);
}

TEST(subtracts_little_at_the_idle_clock)
{
    g_auto(fixture) self =
        create_fixture(LOADS({10, 60, 300}, {-1, 10, 3}, {10, 14, COUNTING_W}), 10);
    add_burst(&self, -2, 14);
    assert_near(measure_run(&self, 0, 60, 0)->energy_j, 60 * 100 + 50 * 300, 5);
}

TEST(a_run_with_no_switch_has_only_an_interval)
{
    g_auto(fixture) self = create_fixture(LOADS({0, 2, 300}, {-1, 70, COUNTING_W}), -1);
    add_burst(&self, -2, 80);
    const kw_metered_total *total = measure_run(&self, 0, 2, 0);
    assert_true(isnan(kw_get_measured_energy_j(total)));
    assert_near(total->energy_j, 800, total->half_width_j);
    assert_true(total->half_width_j < 60);
}

TEST(a_busy_block_keeps_the_energy_of_its_edge_ticks)
{
    g_auto(fixture) self = create_fixture(LOADS({1.05, 2.05, 300}), -1);
    const kw_rec_launch launch = {make_span(1.051, 2).start_ns, 998 * KW_MS, 0, 0};
    g_array_append_val(self.gpu.launches, launch);
    assert_near(measure_run(&self, 1.05, 2.05, 0)->energy_j, 400, 0.5);
}

/* Appends a sample every 0.2 s. It names pid 1 or 2 by the characters of `pattern` in turn. */
static void add_samples(fixture *self, double start_s, double end_s, const char *pattern,
                        uint8_t memory_percent)
{
    for (size_t i = 0; start_s + 0.2 * (double)i < end_s - 0.01; i++) {
        const uint32_t pid = (uint32_t)(pattern[i % strlen(pattern)] - '0');
        const kw_process_sample sample = {
            make_span(start_s + 0.2 * (double)i, start_s + 0.2 * (double)(i + 1)),
            {pid, 100, memory_percent, pid == 1}};
        g_array_append_val(self->gpu.process_samples, sample);
    }
}

static const kw_process_energy *get_process(const fixture *self, guint index)
{
    assert_true(index < self->result.split.processes->len);
    return &g_array_index(self->result.split.processes, kw_process_energy, index);
}

/* Process 1 adds 150 W alone, and process 2 adds 450 W. They share the GPU from 10 to 50 s. */
#define SHARED_LOADS LOADS({2, 10, 150}, {10, 50, 300})

TEST(a_process_that_never_runs_alone_gets_what_the_other_leaves)
{
    g_auto(fixture) self = create_fixture(SHARED_LOADS, -1);
    add_samples(&self, 2, 10, "1", 40);
    add_samples(&self, 10, 50, "21121212122211", 20);
    const kw_metered_total *total = measure_run(&self, 0, 60, 0);
    assert_true(get_process(&self, 0)->is_own && !get_process(&self, 1)->is_own);
    assert_near(get_process(&self, 0)->energy_j, 28 * 150, 0.03 * 28 * 150);
    assert_near(get_process(&self, 1)->energy_j, 20 * 450, 0.03 * 20 * 450);
    double sum_j = get_process(&self, 0)->energy_j + get_process(&self, 1)->energy_j;
    for (guint i = 0; i < self.result.split.segments->len; i++)
        sum_j += g_array_index(self.result.split.segments, kw_gpu_segment, i).idle_j;
    assert_near(sum_j, total->energy_j, 1e-6);
}

TEST(a_gap_in_the_samples_is_a_pause_only_if_the_utilisation_changes)
{
    for (int is_pause = 0; is_pause <= 1; is_pause++) {
        g_auto(fixture) self = create_fixture(LOADS({2, 22, 300}), -1);
        add_samples(&self, 2, 10, "12", 20);
        add_samples(&self, 10, 14, "1", is_pause ? 40 : 20);
        add_samples(&self, 14, 22, "21", 20);
        measure_run(&self, 0, 30, 0);
        assert_near(get_process(&self, 1)->busy_s, is_pause ? 8 : 10, 0.4);
    }
}

TEST(a_process_of_another_namespace_is_recognised_by_its_launches)
{
    g_auto(fixture) self = create_fixture(SHARED_LOADS, -1);
    add_samples(&self, 2, 10, "3", 40);
    add_samples(&self, 10, 50, "43", 20);
    const kw_process_activity launches = {make_span(10, 50 + kw_ns_to_s(KW_ACTIVITY_LAG_NS)), 1};
    g_array_append_val(self.gpu.process_activities, launches);
    measure_run(&self, 0, 60, 0);
    assert_true(!get_process(&self, 0)->is_own && get_process(&self, 1)->is_own);
}

TEST(subtracts_the_tracers_delay_at_the_measured_idle_power)
{
    g_auto(fixture) self = create_fixture(LOADS({2, 10, 150}), -1);
    add_samples(&self, 2, 10, "1", 40);
    assert_near(measure_run(&self, 0, 12, 0.5)->energy_j, 11.5 * IDLE_W + 8 * 150, 0.01);
}

/* Item 0 runs alone in block 0. Items 1 and 2 run together in block 1. */
TEST(the_meter_separates_phases_and_the_model_separates_concurrent_items)
{
    kw_fitted_part parts[] = {{0, 100, 10, {10}}, {1, 30, 3, {3}}, {2, 30, 3, {3}}};
    const kw_block_share shares[] = {{0, 0, 1}, {1, 1, 1}, {2, 1, 1}};
    const kw_meter_block blocks[] = {{.measured_j = 60}, {.measured_j = 80}};
    kw_meter_fit fit = {parts, shares, blocks, 3, 3, 2, 3};
    double sds_j[3];
    assert_true(kw_fit_to_meter(&fit, sds_j));
    assert_near(parts[0].energy_j, 60, 1e-6);
    assert_near(parts[1].energy_j, 40, 1e-6);
    assert_near(parts[2].energy_j, 40, 1e-6);
    assert_true(sds_j[0] < 2 && sds_j[1] > 3 / sqrt(2) && sds_j[1] < 3);
    parts[0].item_sd_j = NAN;
    assert_false(kw_fit_to_meter(&fit, sds_j));
}

RUN_TESTS(CASE(subtracts_the_power_measured_at_the_switches),
          CASE(ignores_a_step_at_which_the_program_changed),
          CASE(subtracts_little_at_the_idle_clock), CASE(a_run_with_no_switch_has_only_an_interval),
          CASE(a_busy_block_keeps_the_energy_of_its_edge_ticks),
          CASE(a_process_that_never_runs_alone_gets_what_the_other_leaves),
          CASE(a_gap_in_the_samples_is_a_pause_only_if_the_utilisation_changes),
          CASE(a_process_of_another_namespace_is_recognised_by_its_launches),
          CASE(subtracts_the_tracers_delay_at_the_measured_idle_power),
          CASE(the_meter_separates_phases_and_the_model_separates_concurrent_items))
