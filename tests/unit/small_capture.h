/* Writes a capture of a few kilobytes: 30 ms from time 1 s, with two kernels on a GPU that draws
 * 200 W, and a host meter that reads 50 W. */
#pragma once

#include "profiler/meters/readings.h"
#include "profiler/recorder/run_records.h"

constexpr int SMALL_MS = 30;
constexpr int SMALL_LAUNCHES = 20;

static inline int64_t ms_to_capture_ns(int64_t ms)
{
    return KW_S + ms * KW_MS;
}

static inline void write_small_gpu_records(kw_stream *stream, bool is_counted)
{
    kw_stream_write_strings(
        stream, KW_REC_GPU,
        &(kw_rec_gpu){.sm_count = 9, .max_core_mhz = 1000, .power_limit_mw = 700000},
        sizeof(kw_rec_gpu), (const char *[]){"GPU-a", "card"}, 2);
    if (is_counted)
        kw_stream_write_counters(stream, 0, 0, KW_SOURCE_PM, (char *[]){"dram__bytes_read.sum"}, 1);
    for (int64_t ms = -2; ms <= SMALL_MS + 2; ms += 2) {
        const int64_t t_ns = ms_to_capture_ns(ms);
        kw_stream_write_record(stream, KW_REC_TICK,
                               &(kw_rec_tick){.after_ns = t_ns,
                                              .before_ns = t_ns,
                                              .energy_mj = (uint64_t)(200 * (ms + 2))},
                               sizeof(kw_rec_tick), nullptr, 0);
        if (is_counted)
            kw_stream_write_record(stream, ms > SMALL_MS - 4 ? KW_REC_SUM : KW_REC_SAMPLE,
                                   &(kw_rec_span){.start_ns = t_ns - 2 * KW_MS, .end_ns = t_ns},
                                   sizeof(kw_rec_span), &(float){1e6F}, sizeof(float));
        if (ms % 10 == 0)
            kw_stream_write_record(
                stream, KW_REC_STATE,
                &(kw_rec_state){
                    .t_ns = t_ns, .core_mhz = 1000, .mem_mhz = 2000, .temperature_c = 40},
                sizeof(kw_rec_state), nullptr, 0);
    }
}

static inline void write_small_launches(kw_stream *stream)
{
    kw_stream_write_strings(stream, KW_REC_DEVICE, &(kw_rec_index){}, sizeof(kw_rec_index),
                            (const char *[]){"GPU-a"}, 1);
    for (uint32_t i = 0; i < SMALL_LAUNCHES; i++) {
        if (i < 2)
            kw_stream_write_strings(stream, KW_REC_SHAPE,
                                    &(kw_rec_shape){.grid = {4, 1, 1}, .block = {32, 1, 1}},
                                    sizeof(kw_rec_shape), (const char *[]){i ? "_Z1bv" : "a"}, 1);
        kw_stream_write_record(stream, KW_REC_LAUNCHES,
                               &(kw_rec_launch){.start_ns = ms_to_capture_ns(5 + i),
                                                .time_ns = KW_MS / 2,
                                                .shape = i % 2},
                               sizeof(kw_rec_launch), nullptr, 0);
        kw_stream_write_record(stream, KW_REC_CORRELATIONS, &i, sizeof i, nullptr, 0);
        kw_stream_write_record(stream, KW_REC_CALLS,
                               &(kw_rec_call){.t_ns = ms_to_capture_ns(4 + i), .correlation = i},
                               sizeof(kw_rec_call), nullptr, 0);
    }
    for (uint32_t i = 0; i < 2; i++) {
        kw_stream_write_strings(stream, KW_REC_RANGE_NAME, &(kw_rec_range_name){i},
                                sizeof(kw_rec_range_name), (const char *[]){"step"}, 1);
        kw_stream_write_record(stream, KW_REC_RANGES,
                               &(kw_rec_range){.start_ns = ms_to_capture_ns(3 + i),
                                               .end_ns = ms_to_capture_ns(20 - i),
                                               .range = i,
                                               .count = 1},
                               sizeof(kw_rec_range), nullptr, 0);
    }
    kw_stream_write_record(
        stream, KW_REC_TOTALS,
        &(kw_rec_period){ms_to_capture_ns(SMALL_MS - 4), ms_to_capture_ns(SMALL_MS)},
        sizeof(kw_rec_period), &(kw_rec_total){.time_ns = 2 * KW_MS, .shape = 1, .launches = 4},
        sizeof(kw_rec_total));
}

/* `windows` is the path of a windows file. */
static inline bool write_small_capture(const char *directory, const char *windows, bool is_counted)
{
    kw_error err;
    kw_stream meter, recorder, sampler, tracer;
    if (!kw_stream_open(&meter, directory, "meter", &err) ||
        !kw_stream_open(&recorder, directory, "recorder", &err) ||
        !kw_stream_open(&sampler, directory, "sampler", &err) ||
        !kw_stream_open(&tracer, directory, "tracer", &err))
        return false;
    kw_write_meter_record(&meter, &(kw_meter){.name = "wall",
                                              .scope = "machine",
                                              .priority = KW_PRIORITY_REQUESTED,
                                              .period_s = 0.004});
    for (int64_t ms = -4; ms <= SMALL_MS; ms += 4)
        kw_write_reading_record(&meter, (kw_rec_reading){.start_ns = ms_to_capture_ns(ms),
                                                         .end_ns = ms_to_capture_ns(ms + 4),
                                                         .power_w = 50});
    kw_write_processor_record(&recorder);
    kw_write_run_records(&recorder,
                         &(kw_recording){.argv = (char *[]){"small", nullptr}, .group = "real"},
                         ms_to_capture_ns(0));
    kw_write_window_records(&recorder, windows);
    kw_stream_write_record(&recorder, KW_REC_RUN_END,
                           &(kw_rec_run_end){.end_ns = ms_to_capture_ns(SMALL_MS)},
                           sizeof(kw_rec_run_end), nullptr, 0);
    write_small_gpu_records(&sampler, is_counted);
    write_small_launches(&tracer);
    return kw_stream_close(&meter, true, &err) && kw_stream_close(&recorder, true, &err) &&
           kw_stream_close(&sampler, true, &err) && kw_stream_close(&tracer, true, &err);
}
