#include "models/thermal/online.h"

#include <math.h>

/* Also consumes the oldest reading if the ring is full. */
static void consume_readings(kw_online_fusion *online, double until_s)
{
    for (; online->consumed_count < online->added_count; online->consumed_count++) {
        const kw_temperature_sample *reading =
            &online->pending[online->consumed_count % KW_MAX_PENDING_READINGS];
        if (reading->t_s > until_s &&
            online->added_count - online->consumed_count < KW_MAX_PENDING_READINGS)
            return;
        kw_add_temperature_sample(&online->history, *reading);
    }
}

void kw_add_online_reading(kw_online_fusion *online, kw_temperature_sample reading)
{
    if (!online->added_count) {
        online->history.period_start_s = reading.t_s;
        const bool has_memory = reading.celsius[KW_MEMORY_SENSOR] > 0;
        online->fusion = (kw_thermal_fusion){
            .thermal = &online->thermal,
            .filter = kw_select_thermal_filter(&online->thermal, has_memory,
                                               kw_has_remote_units(online->model, has_memory))};
    }
    consume_readings(online, -INFINITY);
    online->pending[online->added_count++ % KW_MAX_PENDING_READINGS] = reading;
}

void kw_correct_online_sample(kw_online_fusion *online, double end_s, kw_model_input *input)
{
    if (!online->fusion.filter)
        return;
    kw_estimate estimate;
    kw_predict_energy(online->model, input, 1, NAN, &estimate);
    kw_period_sum_add(&online->sum, online->model, input, &estimate, 1);
    if (online->sum.free.time_s + online->sum.capped.time_s >= KW_THERMAL_PERIOD_S) {
        const kw_counted_period period =
            kw_summarize_period(online->model, &online->sum, online->limit_w);
        consume_readings(online, end_s);
        const kw_thermal_features features = kw_end_thermal_period(&online->history, end_s);
        online->correction = kw_fuse_next_period(&online->fusion, &period, &features);
        online->sum = (kw_period_sum){};
    }
    if (!input->is_capped)
        input->correction = online->correction;
}
