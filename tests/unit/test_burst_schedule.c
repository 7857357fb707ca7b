/* The burst schedule and the change detector, on simulated time. */
#include "profiler/logging/burst_schedule.h"
#include "profiler/logging/change_detector.h"
#include "tests/unit/unit.h"

constexpr int64_t STEP_NS = 20 * KW_MS;
constexpr double BUDGET = 0.003;

/* A program's rates, as fractions of the time. Tracers report them only during a burst. */
typedef struct {
    double work, novel, cost, busy;
    bool has_changed;
} behaviour;

typedef struct {
    kw_burst_schedule schedule;
    kw_burst_input input;
    int burst_count;
    int64_t counting_ns;
} simulation;

static const behaviour steady = {.work = 1, .cost = 0.08, .busy = 1};

static simulation start_simulation(unsigned short seed)
{
    simulation run = {.schedule = {.overhead_fraction = BUDGET, .random = {seed, seed, seed}},
                      .input = {.now_ns = 1000 * KW_S, .is_counting = true}};
    kw_restart_burst_schedule(&run.schedule, run.input);
    return run;
}

static kw_burst_phase simulate(simulation *run, behaviour program, double time_s)
{
    for (int64_t t_ns = 0; t_ns < kw_s_to_ns(time_s); t_ns += STEP_NS) {
        const kw_burst_phase previous = run->schedule.phase;
        const double traced_ns = kw_phase_traces(previous) ? (double)STEP_NS : 0;
        run->input.now_ns += STEP_NS;
        run->input.work_ns += (int64_t)(program.work * traced_ns);
        run->input.novel_ns += (int64_t)(program.novel * traced_ns);
        run->input.cost_ns += (int64_t)(program.cost * traced_ns);
        run->input.busy_fraction = program.busy;
        run->input.has_changed = program.has_changed;
        const kw_burst_phase phase = kw_advance_burst_schedule(&run->schedule, run->input);
        run->burst_count += phase == KW_LATER_BURST && previous != phase;
        run->counting_ns += kw_phase_counts(phase) * STEP_NS;
    }
    return run->schedule.phase;
}

static simulation finish_first_burst(unsigned short seed)
{
    simulation run = start_simulation(seed);
    assert_int_equal(simulate(&run, steady, 3.5), KW_BETWEEN_BURSTS);
    run.counting_ns = 0;
    return run;
}

TEST(first_burst_waits_for_three_seconds_of_work)
{
    simulation run = start_simulation(1);
    assert_int_equal(simulate(&run, (behaviour){}, 100), KW_FIRST_BURST);
    assert_int_equal(simulate(&run, (behaviour){.work = 5, .busy = 0.3}, 2.9), KW_FIRST_BURST);
    assert_int_equal(simulate(&run, steady, 0.2), KW_UNTRACED_TAIL);
}

TEST(first_burst_lasts_longer_while_kernels_are_new)
{
    simulation run = start_simulation(1);
    const behaviour compiling = {.work = 1, .novel = 0.5, .busy = 1};
    assert_int_equal(simulate(&run, compiling, 9.9), KW_FIRST_BURST);
    assert_int_equal(simulate(&run, compiling, 0.2), KW_UNTRACED_TAIL);
}

TEST(random_bursts_stay_within_the_budget)
{
    int64_t previous_start_ns = 0;
    for (unsigned short seed = 1; seed < 10; seed++) {
        simulation run = finish_first_burst(seed);
        assert_true(run.schedule.next_burst_ns != previous_start_ns);
        previous_start_ns = run.schedule.next_burst_ns;
        const int64_t first_cost_ns = run.input.cost_ns;
        simulate(&run, steady, 600);
        assert_in_range(run.burst_count, 12, 30);
        assert_true(kw_ns_to_s(run.input.cost_ns - first_cost_ns) < BUDGET * 600 / 2);
        assert_true(kw_ns_to_s(run.counting_ns) < 0.03 * 600);
    }
}

TEST(an_idle_gpu_gets_no_burst)
{
    simulation run = finish_first_burst(1);
    simulate(&run, (behaviour){}, 600);
    assert_int_equal(run.counting_ns, 0);
}

TEST(a_change_starts_a_burst_once_the_counters_are_on)
{
    simulation run = finish_first_burst(1);
    behaviour changed = steady;
    changed.has_changed = true;
    run.input.is_counting = false;
    assert_int_equal(simulate(&run, changed, 0.3), KW_ENABLING_COUNTERS);
    run.input.is_counting = true;
    assert_int_equal(simulate(&run, steady, 0.2), KW_LATER_BURST);
    assert_int_equal(simulate(&run, steady, 0.1), KW_UNTRACED_TAIL);
}

TEST(constant_change_spends_one_minute_in_advance_at_most)
{
    simulation run = finish_first_burst(1);
    const int64_t first_cost_ns = run.input.cost_ns;
    simulate(&run, (behaviour){.work = 1, .cost = 0.3, .busy = 1, .has_changed = true}, 600);
    assert_true(run.burst_count > 15);
    assert_true(kw_ns_to_s(run.input.cost_ns - first_cost_ns) < BUDGET * (600 + 60));
}

static bool observe_twice(kw_change_detector *detector, kw_signature signature)
{
    kw_observe_signature(detector, &signature, false);
    kw_observe_signature(detector, &signature, false);
    return kw_has_behaviour_changed(detector);
}

TEST(only_a_lasting_unrecorded_signature_is_a_change)
{
    static kw_change_detector detector;
    const kw_signature memory_bound = {{1, 0.1F, 0.9F}}, compute_bound = {{1, 0.8F, 0.1F}};
    kw_observe_signature(&detector, &memory_bound, true);
    assert_false(observe_twice(&detector, (kw_signature){{0.8F, 0.08F, 0.72F}}));
    assert_false(observe_twice(&detector, (kw_signature){}));
    kw_observe_signature(&detector, &compute_bound, false);
    assert_false(kw_has_behaviour_changed(&detector));
    assert_true(observe_twice(&detector, compute_bound));
    kw_acknowledge_change(&detector, KW_S);
    assert_false(observe_twice(&detector, compute_bound));
    assert_false(observe_twice(&detector, memory_bound));
}

TEST(a_step_in_temperature_or_power_is_a_change)
{
    static kw_change_detector detector;
    kw_observe_signature(&detector, &(kw_signature){{1}}, true);
    kw_acknowledge_change(&detector, 0);
    const struct {
        int32_t temperature_c, power_w;
        bool is_change;
    } cases[] = {
        {40, 200, false}, {50, 300, false}, {54, 330, false}, {57, 300, true}, {50, 240, true}};
    for (size_t i = 0; i < KW_COUNT(cases); i++) {
        kw_observe_state(&detector, &(kw_rec_state){.t_ns = (int64_t)(i + 1) * KW_S,
                                                    .temperature_c = cases[i].temperature_c,
                                                    .power_mw = 1000 * cases[i].power_w});
        assert_int_equal(kw_has_behaviour_changed(&detector), cases[i].is_change);
    }
}

RUN_TESTS(CASE(first_burst_waits_for_three_seconds_of_work),
          CASE(first_burst_lasts_longer_while_kernels_are_new),
          CASE(random_bursts_stay_within_the_budget), CASE(an_idle_gpu_gets_no_burst),
          CASE(a_change_starts_a_burst_once_the_counters_are_on),
          CASE(constant_change_spends_one_minute_in_advance_at_most),
          CASE(only_a_lasting_unrecorded_signature_is_a_change),
          CASE(a_step_in_temperature_or_power_is_a_change))
