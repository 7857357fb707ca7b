/* libkernwatt's input validation and thread safety. install.bats checks its predicted values. */
#include "lib/kernwatt.h"
#include "tests/unit/unit.h"

#include <pthread.h>

constexpr int THREAD_COUNT = 4;
constexpr int SETTING_COUNT = 200;

static kernwatt_work make_uniform_work(const kernwatt_model *model,
                                       double counts[KERNWATT_MAX_COUNTERS])
{
    const size_t count = kernwatt_describe(model).counter_count;
    for (size_t c = 0; c < count; c++)
        counts[c] = 1e7;
    return (kernwatt_work){
        .time_s = 1e-3, .core_mhz = 1980, .mem_mhz = 2619, .counts = counts, .count = count};
}

TEST(counter_index_accepts_tool_specific_names)
{
    kernwatt_model *model = kernwatt_load_bundled("NVIDIA H200", nullptr, nullptr);
    const kernwatt_description description = kernwatt_describe(model);
    assert_string_equal(description.device, "NVIDIA H200");
    const int index =
        kernwatt_counter_index(model, "TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime.sum");
    assert_in_range(index, 0, description.counter_count - 1);
    assert_string_equal(description.counters[index], "sm__inst_executed_pipe_fma");
    assert_int_equal(kernwatt_counter_index(model, "sm__no_such_counter.sum"), -1);
    kernwatt_free(model);
}

TEST(load_error_names_the_missing_model)
{
    kernwatt_error error;
    assert_null(kernwatt_load("no-such-model.json", nullptr, &error));
    assert_non_null(strstr(error.message, "no-such-model.json"));
    assert_null(kernwatt_load_bundled("NVIDIA H100", nullptr, &error));
    assert_non_null(strstr(error.message, "no bundled model of NVIDIA H100"));
    assert_null(kernwatt_load_bundled("h100", "nvprof", &error));
    assert_non_null(strstr(error.message, "nvprof"));
    assert_null(kernwatt_load_bundled("", nullptr, nullptr));
}

static void assert_rejected(const kernwatt_model *model, kernwatt_work work,
                            kernwatt_setting setting, const char *cause)
{
    kernwatt_error error;
    assert_false(kernwatt_predict(model, &work, &setting, &(kernwatt_prediction){}, &error));
    assert_non_null(strstr(error.message, cause));
}

TEST(predict_rejects_invalid_input)
{
    kernwatt_model *model = kernwatt_load_bundled("h100", nullptr, nullptr);
    double counts[KERNWATT_MAX_COUNTERS];
    const kernwatt_work valid = make_uniform_work(model, counts);
    const kernwatt_setting no_setting = {};
    assert_rejected(model, (kernwatt_work){.counts = counts, .count = valid.count}, no_setting,
                    "time_s");
    assert_rejected(
        model,
        (kernwatt_work){.time_s = 1, .core_mhz = 1.98, .counts = counts, .count = valid.count},
        no_setting, "MHz");
    assert_rejected(model, (kernwatt_work){.time_s = 1, .counts = counts, .count = 3}, no_setting,
                    "not 3");
    assert_rejected(model, valid, (kernwatt_setting){.mem_mhz = NAN}, "MHz");
    assert_rejected(model, valid, (kernwatt_setting){.core_mhz = 50000}, "50000 MHz");
    assert_rejected(model, valid, (kernwatt_setting){.limit_w = -1}, "limit_w");
    counts[2] = NAN;
    assert_rejected(model, valid, no_setting, kernwatt_describe(model).counters[2]);
    kernwatt_free(model);
}

TEST(unknown_clocks_default_to_the_highest_trained)
{
    kernwatt_model *model = kernwatt_load_bundled("h100", nullptr, nullptr);
    double counts[KERNWATT_MAX_COUNTERS];
    kernwatt_work work = make_uniform_work(model, counts);
    kernwatt_prediction known, unknown;
    assert_true(kernwatt_predict(model, &work, nullptr, &known, nullptr));
    work.core_mhz = work.mem_mhz = 0;
    assert_true(kernwatt_predict(model, &work, nullptr, &unknown, nullptr));
    assert_near(unknown.core_mhz, 1980, 0.01);
    assert_near(unknown.energy_j, known.energy_j, 1e-6 * known.energy_j);
    kernwatt_free(model);
}

typedef struct {
    const kernwatt_model *shared;
    double shared_j, local_j;
} thread_job;

static double sum_energy_over_settings(const kernwatt_model *model)
{
    double counts[KERNWATT_MAX_COUNTERS], sum_j = 0;
    const kernwatt_work work = make_uniform_work(model, counts);
    for (int i = 0; i < SETTING_COUNT; i++) {
        kernwatt_prediction prediction;
        sum_j += kernwatt_predict(model, &work,
                                  &(kernwatt_setting){.core_mhz = 1000 + i, .limit_w = 100 + i},
                                  &prediction, nullptr)
                     ? prediction.energy_j
                     : NAN;
    }
    return sum_j;
}

static void *run_thread_job(void *pointer)
{
    thread_job *job = pointer;
    kernwatt_model *local = kernwatt_load_bundled("h100", nullptr, nullptr);
    job->shared_j = sum_energy_over_settings(job->shared);
    job->local_j = sum_energy_over_settings(local);
    kernwatt_free(local);
    return nullptr;
}

TEST(threads_load_and_share_models)
{
    kernwatt_model *model = kernwatt_load_bundled("h100", nullptr, nullptr);
    pthread_t threads[THREAD_COUNT];
    thread_job jobs[THREAD_COUNT];
    for (size_t t = 0; t < THREAD_COUNT; t++) {
        jobs[t].shared = model;
        assert_int_equal(pthread_create(&threads[t], nullptr, run_thread_job, &jobs[t]), 0);
    }
    const double sum_j = sum_energy_over_settings(model);
    for (size_t t = 0; t < THREAD_COUNT; t++) {
        pthread_join(threads[t], nullptr);
        assert_near(jobs[t].shared_j, sum_j, 0);
        assert_near(jobs[t].local_j, sum_j, 0);
    }
    kernwatt_free(model);
}

RUN_TESTS(CASE(counter_index_accepts_tool_specific_names), CASE(load_error_names_the_missing_model),
          CASE(predict_rejects_invalid_input), CASE(unknown_clocks_default_to_the_highest_trained),
          CASE(threads_load_and_share_models))
