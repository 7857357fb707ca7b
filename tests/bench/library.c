/* Measures the CPU time of libkernwatt's functions. embedding.py passes the call count. */
#include "lib/kernwatt.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

constexpr int LOAD_COUNT = 200;

static void print_mean_time(const char *label, clock_t start_time, long call_count)
{
    printf("%s, us\t%.2f\n", label,
           1e6 * (double)(clock() - start_time) / CLOCKS_PER_SEC / (double)call_count);
}

static bool time_predictions(const kernwatt_model *model, long call_count, const char *label,
                             const kernwatt_setting *setting)
{
    double counts[KERNWATT_MAX_COUNTERS];
    const kernwatt_work work = {.time_s = 1e-3,
                                .core_mhz = 1980,
                                .mem_mhz = 2619,
                                .counts = counts,
                                .count = kernwatt_describe(model).counter_count};
    for (size_t c = 0; c < work.count; c++)
        counts[c] = 1e7;
    const clock_t start_time = clock();
    for (long i = 0; i < call_count; i++)
        if (!kernwatt_predict(model, &work, setting, &(kernwatt_prediction){}, nullptr))
            return false;
    print_mean_time(label, start_time, call_count);
    return true;
}

int main(int argc, char **argv)
{
    const long call_count = argc == 2 ? strtol(argv[1], nullptr, 10) : 1;
    const clock_t start_time = clock();
    for (int i = 0; i < LOAD_COUNT; i++)
        kernwatt_free(kernwatt_load_bundled("h100", nullptr, nullptr));
    print_mean_time("load a model", start_time, LOAD_COUNT);
    kernwatt_model *model = kernwatt_load_bundled("h100", nullptr, nullptr);
    const bool ok =
        model && time_predictions(model, call_count, "predict at the recorded clocks", nullptr) &&
        time_predictions(model, call_count, "predict at other clocks",
                         &(kernwatt_setting){.core_mhz = 1200}) &&
        time_predictions(model, call_count, "predict under an active power limit",
                         &(kernwatt_setting){.limit_w = 150});
    kernwatt_free(model);
    return !ok;
}
