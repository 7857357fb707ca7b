/* A fake machine with two GPUs. One library replaces the driver, NVML and CUPTI.
 *
 * Processes share the file $FAKE_GPU_LOG, which lists all work so far. Counters and energy are
 * computed from it, so tests know the exact values. $FAKE_GPU_FAULT lists the faults to inject. */
#ifndef FAKE_GPU_H
#define FAKE_GPU_H

#include <nvml.h>
#include <stdint.h>

constexpr int FAKE_GPU_COUNT = 2;
constexpr int FAKE_MAX_PROCESSES = 4;
#define FAKE_IDLE_W(gpu) (100.0 + 50 * (gpu))
constexpr int FAKE_CORE_MHZ = 1000;
constexpr int FAKE_MEM_MHZ = 2000;
constexpr int FAKE_BUS_WIDTH_BITS = 4096;
constexpr int FAKE_COUNTING_W = 30;
constexpr double FAKE_J_PER_INSTRUCTION = 300e-12;
constexpr double FAKE_J_PER_BYTE = 100e-12;

typedef struct {
    int32_t gpu, stream;
    int64_t start_ns, end_ns;
    double instructions, bytes;
    int64_t pid;
} fake_work;

typedef struct {
    double busy_ns; /* of stream 0 */
    double instructions, bytes, launch_count;
    int64_t pids[FAKE_MAX_PROCESSES]; /* of the processes that did the work; zero-padded */
} fake_totals;

struct nvmlDevice_st {
    int gpu;
    int64_t ticked_ns;
    double energy_j;
};

bool fake_has_fault(const char *name);

/* If it blocks in "enabling-hangs" or "disabling-hangs", it first creates a file of that name. */
void fake_block_while_fault(const char *fault);

/* Returns the value of the environment variable `name`, or `default_value` if it is unset. */
int fake_get_setting(const char *name, int default_value);

/* NVML_SUCCESS if $FAKE_GPU_NVML lists `feature`, and otherwise NVML_ERROR_NOT_SUPPORTED. */
nvmlReturn_t fake_check_feature(const char *feature);

/* Returns the GPU index of `ordinal` under CUDA_VISIBLE_DEVICES, or -1. */
int fake_get_gpu_index(int ordinal);
void fake_get_uuid(int gpu, unsigned char bytes[16]);

typedef enum { FAKE_CORE_CLOCK, FAKE_MEMORY_CLOCK } fake_clock;
unsigned fake_get_clock_mhz(fake_clock clock);

fake_totals fake_sum_work(int gpu, int64_t from_ns, int64_t to_ns);

/* $FAKE_GPU_DATA_PERCENT scales the work's energy and not its counts, as other data values do. */
double fake_compute_energy_j(int gpu, int64_t from_ns, int64_t to_ns);
nvmlReturn_t fake_read_memory_temperature(int gpu, unsigned *celsius);

/* Declares that this process will log no more work before from_ns, and makes fake_sum_work wait for
 * later times. from_ns must not decrease; INT64_MAX ends the reservation. */
void fake_reserve_time(int64_t from_ns);

/* Logs work that starts now or later. A NULL `name` means a copy. Returns the nanoseconds by which
 * a replay or tracing delays the following work. */
int64_t fake_launch_work(int ordinal, const char *name, fake_work work);

/* Each traced launch gets $FAKE_GPU_TRACER_INSTRUCTIONS more instructions, and is followed by
 * $FAKE_GPU_TRACER_NS of idle time. */
bool fake_is_tracing(void);
void fake_trace_launch(int ordinal, const char *name, fake_work work);
uint32_t fake_get_next_correlation(void);
uint64_t fake_convert_to_cupti_time(int64_t t_ns);

/* PM sampling draws FAKE_COUNTING_W, which only the sampling process sees. */
void fake_set_counting(int gpu, bool is_on);

/* Runs the callbacks of a launch, and returns whether it was replayed. */
bool fake_try_replay(int ordinal, const char *name, fake_work work);
double fake_get_replayed_count(const char *metric, size_t metrics);

/* Runs the callbacks of the driver call `name`. */
void fake_call_driver(const char *name);

#define FAKE_SUCCEEDS(function, type, ...)                                                         \
    CUptiResult function(type##_Params *p)                                                         \
    {                                                                                              \
        __VA_ARGS__;                                                                               \
        return CUPTI_SUCCESS;                                                                      \
    }

#endif
