#include "profiler/meters/line_grouper.h"
#include "tests/unit/unit.h"

typedef struct {
    kw_line_grouper grouper;
    int64_t now_ns;
    int reading_count, warning_count;
    double min_w, max_w;
    bool has_failed;
    kw_error err;
} simulation;

static void on_reading(void *context, int64_t, double power_w)
{
    simulation *self = context;
    self->reading_count++;
    self->min_w = fmin(self->min_w, power_w);
    self->max_w = fmax(self->max_w, power_w);
}

static void on_warning(void *context, const char *)
{
    ((simulation *)context)->warning_count++;
}

static void start_simulation(simulation *self)
{
    *self = (simulation){
        .grouper = {.on_reading = on_reading, .on_warning = on_warning, .context = self},
        .now_ns = KW_S,
        .min_w = NAN,
        .max_w = NAN};
}

/* `script` has steps separated by ";": "+MILLISECONDS" sleeps, "exit" exits, and others print. */
static void run_script(simulation *self, const char *script, int repeat_count)
{
    g_auto(GStrv) steps = g_strsplit(script, ";", -1);
    for (int i = 0; i < repeat_count; i++) {
        for (char **step = steps; *step && !self->has_failed; step++) {
            kw_power_line line;
            if (**step == '+') {
                self->now_ns += g_ascii_strtoll(*step, nullptr, 10) * KW_MS;
                while (!self->has_failed &&
                       kw_line_grouper_get_deadline_ns(&self->grouper) <= self->now_ns)
                    self->has_failed = !kw_line_grouper_advance(
                        &self->grouper, kw_line_grouper_get_deadline_ns(&self->grouper),
                        &self->err);
            } else if (strcmp(*step, "exit") == 0) {
                self->has_failed = !kw_line_grouper_finish_run(&self->grouper, &self->err);
            } else if (kw_parse_power_line(*step, &line)) {
                line.t_ns = self->now_ns;
                self->has_failed = !kw_line_grouper_add(&self->grouper, &line, &self->err);
            }
        }
    }
}

TEST(sums_the_lines_of_each_reading)
{
    static const char *const scripts[] = {
        "400;+20",
        "400;+10000",
        "400;exit;+1000",
        "100.00 W;300.00 W;exit;+1000",
        "100;+3;300;+20;exit;+1000",
        "200;200;+100",
        "0, 100 W;1, 300 W;+1000",
        "100;+200;300;+1000",
        "GPU 0: 100 W;+500;GPU 1: 300 W;+500",
        "PSU A: 100 W;+900;PSU B: 0 W;+900;PSU C: 0.3 kW;exit;+1",
        "PS1 | 100 Watts;PS2 | 300 Watts;Total | 400 Watts;exit;+1000",
        "Power Limit: 700 W;Average Power: 390 W;Power: 400 W;Memory: N/A;+100",
        "mic0 Total Power: 100 W;High Power Limit: 300 W;mic1 Total Power: 300 W;+100",
    };
    for (size_t i = 0; i < KW_COUNT(scripts); i++) {
        simulation result;
        start_simulation(&result);
        run_script(&result, scripts[i], 100);
        kw_line_grouper_clear(&result.grouper);
        if (result.has_failed || result.reading_count < 99 || result.warning_count ||
            result.min_w != 400 || result.max_w != 400)
            fail_msg("%s gives %d readings of %g to %g W: %s", scripts[i], result.reading_count,
                     result.min_w, result.max_w, result.err.message);
    }
}

TEST(reports_no_reading_while_a_source_fails)
{
    static const char *const scripts[][2] = {
        {"100;300;+100", "100;+100"},
        {"100;300;+100", "100;0;+100"},
        {"100;300;+100", "100;[N/A];+100"},
        {"100;300;+100", "100;300;100;300;+200"},
        {"100;300;exit;+1000", "300;exit;+1000"},
        {"GPU 0: 100 W;GPU 1: 300 W;+100", "GPU 1: 300 W;+100"},
    };
    for (size_t i = 0; i < KW_COUNT(scripts); i++) {
        simulation result;
        start_simulation(&result);
        run_script(&result, scripts[i][0], 20);
        run_script(&result, scripts[i][1], 5);
        run_script(&result, scripts[i][0], 20);
        kw_line_grouper_clear(&result.grouper);
        assert_in_range(result.reading_count, 39, 41);
        assert_true(result.warning_count && result.min_w == 400 && result.max_w == 400);
    }
}

TEST(tolerates_a_delay_while_the_layout_is_unknown)
{
    simulation result;
    start_simulation(&result);
    for (int i = 0; i < 5; i++) {
        run_script(&result, "50;+20", 15);
        run_script(&result, "+200;50;50;+20", 1);
    }
    kw_line_grouper_clear(&result.grouper);
    assert_true(result.reading_count >= 70 && result.min_w == 50 && result.max_w == 50);
}

TEST(rejects_ambiguous_output)
{
    static const char *const scripts[][2] = {
        {"100;+200;300;exit", "sources or samples"},
        {"50;+100;50;+100;50;+100;50;+100;exit", "sources or samples"},
        {"Input: 110 W;Output: 100 W;+100", "several labels"},
        {"50", "without regular pauses"},
    };
    for (size_t i = 0; i < KW_COUNT(scripts); i++) {
        simulation result;
        start_simulation(&result);
        run_script(&result, scripts[i][0], 5000);
        kw_line_grouper_clear(&result.grouper);
        assert_int_equal(result.reading_count, 0);
        assert_non_null(strstr(result.err.message, scripts[i][1]));
    }
}

RUN_TESTS(CASE(sums_the_lines_of_each_reading), CASE(reports_no_reading_while_a_source_fails),
          CASE(tolerates_a_delay_while_the_layout_is_unknown), CASE(rejects_ambiguous_output))
