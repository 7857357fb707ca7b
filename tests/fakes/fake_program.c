/* A program for the fake GPU.
 *
 *   fake-program SECONDS [NAME,MICROSECONDS,INSTRUCTIONS,BYTES[,ORDINAL[,STREAM]] | ACTION]...
 *
 * It repeats the kernels in order within each stream, and prints the number of rounds. The counts
 * are per launch, and the name "copy" is a copy. Actions: window=NAME declares the loop as a
 * window, cuNAME first makes that driver call, and fork, _exit, crash or exit=STATUS ends the
 * program. then=SECONDS starts another phase, with the kernels that follow it; the number of rounds
 * of each phase is printed. "profile" starts a CUPTI profiler at half time, and prints its record
 * count.
 * "synchronize" runs the callbacks of cuStreamSynchronize after each round. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Work is logged this far ahead, as on a real queue. */
constexpr int64_t QUEUE_NS = 150 * KW_MS;

typedef struct {
    const char *name;
    double fields[5];
} kernel;

typedef struct {
    double time_s;
    size_t kernel_count;
    kernel kernels[32];
} phase;

enum { MICROSECONDS, INSTRUCTIONS, BYTES, ORDINAL, STREAM };

static int64_t queue_round(const kernel *kernels, size_t count, int64_t start_ns)
{
    int64_t free_ns[FAKE_GPU_COUNT][4] = {{}}, length_ns = KW_MS * !count;
    for (const kernel *k = kernels; k < kernels + count; k++) {
        int64_t *at_ns = &free_ns[(int)k->fields[ORDINAL]][(int)k->fields[STREAM]];
        /* A kernel with instructions scales with the core clock, and any other with the memory
         * clock. */
        const double slowdown = k->fields[INSTRUCTIONS] > 0
                                    ? (double)FAKE_CORE_MHZ / fake_get_clock_mhz(FAKE_CORE_CLOCK)
                                    : (double)FAKE_MEM_MHZ / fake_get_clock_mhz(FAKE_MEMORY_CLOCK);
        const int64_t from_ns = *at_ns,
                      to_ns = from_ns + (int64_t)(1e3 * slowdown * k->fields[MICROSECONDS]);
        *at_ns = to_ns;
        start_ns += fake_launch_work((int)k->fields[ORDINAL],
                                     strcmp(k->name, "copy") == 0 ? nullptr : k->name,
                                     (fake_work){.stream = (int32_t)k->fields[STREAM],
                                                 .start_ns = start_ns + from_ns,
                                                 .end_ns = start_ns + to_ns,
                                                 .instructions = k->fields[INSTRUCTIONS],
                                                 .bytes = k->fields[BYTES]});
        length_ns = to_ns > length_ns ? to_ns : length_ns;
    }
    return start_ns + length_ns;
}

static size_t profiled_count;

static void CUPTIAPI on_buffer_requested(uint8_t **buffer, size_t *bytes, size_t *max_records)
{
    *bytes = 1 << 16;
    *buffer = malloc(*bytes);
}

static void CUPTIAPI on_buffer_completed(CUcontext context, uint32_t stream, uint8_t *buffer,
                                         size_t bytes, size_t valid_bytes)
{
    for (CUpti_Activity *record = nullptr;
         cuptiActivityGetNextRecord(buffer, valid_bytes, &record) == CUPTI_SUCCESS;)
        profiled_count++;
    free(buffer);
}

static int run_exit_action(const char *action)
{
    if (strcmp(action, "profile") == 0 && cuptiActivityFlushAll(0) == CUPTI_SUCCESS)
        printf("%zu\n", profiled_count);
    fflush(stdout);
    if (strcmp(action, "fork") == 0 && fork() > 0)
        wait(nullptr);
    if (strcmp(action, "_exit") == 0)
        _exit(0);
    if (strcmp(action, "crash") == 0)
        raise(SIGSEGV);
    return strncmp(action, "exit=", 5) == 0 ? (int)strtol(action + 5, nullptr, 10) : 0;
}

/* Advances `at_ns` to the end of the phase, and returns its number of rounds. */
static int64_t run_phase(const phase *current, int64_t *at_ns, const char *action)
{
    const int64_t start_ns = *at_ns, until_ns = start_ns + kw_s_to_ns(current->time_s);
    int64_t rounds = 0;
    for (bool will_profile = strcmp(action, "profile") == 0; *at_ns < until_ns; rounds++) {
        if (will_profile && *at_ns - start_ns >= until_ns - *at_ns) {
            cuptiActivityFlushAll(0);
            cuptiActivityRegisterCallbacks(on_buffer_requested, on_buffer_completed);
            cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL);
            will_profile = false;
        }
        kw_sleep_ns(*at_ns - QUEUE_NS - kw_get_time_ns());
        *at_ns = queue_round(current->kernels, current->kernel_count, *at_ns);
        fake_reserve_time(*at_ns);
        if (strcmp(action, "synchronize") == 0)
            fake_call_driver("cuStreamSynchronize");
    }
    return rounds;
}

int main(int argc, char **argv)
{
    static phase phases[8];
    phase *last = phases;
    const char *window = nullptr, *action = "", *call = "";
    for (int i = 2; i < argc; i++) {
        if (strncmp(argv[i], "window=", 7) == 0) {
            window = argv[i] + 7;
        } else if (strncmp(argv[i], "then=", 5) == 0) {
            (++last)->time_s = strtod(argv[i] + 5, nullptr);
        } else if (strncmp(argv[i], "cu", 2) == 0) {
            call = argv[i];
        } else if (strchr(argv[i], ',')) {
            kernel *added = &last->kernels[last->kernel_count++];
            added->name = strsep(&argv[i], ",");
            for (size_t f = 0; argv[i]; f++)
                added->fields[f] = strtod(strsep(&argv[i], ","), nullptr);
        } else {
            action = argv[i];
        }
    }
    if (argc < 2 || cuInit(0) != CUDA_SUCCESS)
        return 99;
    fake_call_driver(call);

    phases->time_s = strtod(argv[1], nullptr);
    fake_reserve_time(kw_get_time_ns());
    const int64_t start_ns = kw_get_time_ns() + 30 * KW_MS;
    int64_t at_ns = start_ns;
    for (const phase *current = phases; current < last; current++)
        printf("%" PRId64 "\n", run_phase(current, &at_ns, ""));
    const int64_t rounds = run_phase(last, &at_ns, action);
    fake_reserve_time(INT64_MAX);
    kw_sleep_ns(at_ns + 5 * KW_MS - kw_get_time_ns());
    printf("%" PRId64 "\n", rounds);
    const char *path = getenv("KERNWATT_WINDOWS");
    FILE *windows = window && path ? fopen(path, "a") : nullptr;
    if (windows) {
        fprintf(windows, "%" PRId64 " %" PRId64 " %" PRId64 " %s\n", start_ns, at_ns, rounds,
                window);
        fclose(windows);
    }
    return run_exit_action(action);
}
