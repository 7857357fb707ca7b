/* The fake's work log, CUDA driver and NVML. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr int64_t TICK_NS = 20 * KW_MS;
constexpr uint64_t INITIAL_ENERGY_MJ = 5'000'000'000; /* since the driver was loaded */
constexpr int BEFORE_WRAP_MJ = 150000;
constexpr int MAX_LOG_WAIT_MS = 2000;

/* For each GPU, the times at which counting was switched: on, off, on and so forth. */
static int64_t switch_times_ns[FAKE_GPU_COUNT][4096];
static _Atomic size_t switch_counts[FAKE_GPU_COUNT];
static bool is_initialised;
static int64_t powered_on_ns;

/* $FAKE_GPU_FAULT is a comma-separated list. If $FAKE_GPU_WHILE is set, the faults are active only
 * while that file exists. */
bool fake_has_fault(const char *name)
{
    const char *fault = getenv("FAKE_GPU_FAULT"), *file = getenv("FAKE_GPU_WHILE");
    for (size_t length; fault && *fault; fault += length + (fault[length] == ',')) {
        length = strcspn(fault, ",");
        if (length == strlen(name) && strncmp(fault, name, length) == 0)
            return !file || access(file, F_OK) == 0;
    }
    return false;
}

int fake_get_setting(const char *name, int default_value)
{
    const char *text = getenv(name);
    return text ? (int)strtol(text, nullptr, 10) : default_value;
}

void fake_block_while_fault(const char *fault)
{
    if (fake_has_fault(fault) && strstr(fault, "abling"))
        close(open(fault, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    while (fake_has_fault(fault))
        poll(nullptr, 0, 10);
}

int fake_get_gpu_index(int ordinal)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    visible = visible ? visible : "0,1";
    return ordinal >= 0 && 2 * (size_t)ordinal < strlen(visible)
               ? visible[2 * (size_t)ordinal] - '0'
               : -1;
}

void fake_get_uuid(int gpu, unsigned char bytes[16])
{
    memset(bytes, gpu ? 0xbb : 0xaa, 16);
}

static int open_log(int flags)
{
    const char *path = getenv("FAKE_GPU_LOG");
    const int fd = path ? open(path, flags | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0)
        abort();
    return fd;
}

/* A program holds a lock on the byte offsets of the log that equal the times for which it may still
 * log work. The lock ends with the program. */
void fake_reserve_time(int64_t from_ns)
{
    static int fd = -1;
    if (fd < 0) {
        fd = open_log(O_RDONLY);
        fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK, .l_start = from_ns});
    }
    fcntl(fd, F_OFD_SETLK,
          &(struct flock){.l_type = F_UNLCK, .l_len = from_ns == INT64_MAX ? 0 : from_ns});
}

/* Waits for programs that the test machine's load has delayed, so that a reading is still exact. */
static void wait_for_logged_work(int fd, int64_t until_ns)
{
    for (int waited_ms = 0; waited_ms < MAX_LOG_WAIT_MS; waited_ms++) {
        struct flock lock = {.l_type = F_WRLCK, .l_start = until_ns - 1, .l_len = 1};
        if (fcntl(fd, F_OFD_GETLK, &lock) != 0 || lock.l_type == F_UNLCK)
            return;
        poll(nullptr, 0, 1);
    }
}

fake_totals fake_sum_work(int gpu, int64_t from_ns, int64_t to_ns)
{
    /* Queries mostly advance in time, so each thread skips the work that ended before from_ns. */
    static thread_local struct {
        size_t skipped_count;
        int64_t from_ns;
    } readers[FAKE_GPU_COUNT];
    size_t *skipped_count = &readers[gpu].skipped_count;
    if (from_ns < readers[gpu].from_ns)
        *skipped_count = 0;
    readers[gpu].from_ns = from_ns;

    fake_totals sum = {};
    const int fd = open_log(O_RDONLY);
    wait_for_logged_work(fd, to_ns);
    struct stat file;
    fstat(fd, &file);
    fake_work *entries = mmap(nullptr, (size_t)file.st_size, PROT_READ, MAP_SHARED, fd, 0);
    close(fd);
    for (size_t i = *skipped_count; i < (size_t)file.st_size / sizeof *entries; i++) {
        const fake_work *work = &entries[i];
        *skipped_count += i == *skipped_count && work->end_ns <= from_ns;
        const int64_t overlap_ns = (work->end_ns < to_ns ? work->end_ns : to_ns) -
                                   (work->start_ns > from_ns ? work->start_ns : from_ns);
        if (work->gpu != gpu || overlap_ns <= 0)
            continue;
        const double fraction = (double)overlap_ns / (double)(work->end_ns - work->start_ns);
        sum.busy_ns += work->stream ? 0 : (double)overlap_ns;
        sum.instructions += fraction * work->instructions;
        sum.launch_count += fraction;
        sum.bytes += fraction * work->bytes;
        size_t p = 0;
        while (p + 1 < FAKE_MAX_PROCESSES && sum.pids[p] && sum.pids[p] != work->pid)
            p++;
        sum.pids[p] = work->pid;
    }
    munmap(entries, (size_t)file.st_size);
    return sum;
}

int64_t fake_launch_work(int ordinal, const char *name, fake_work work)
{
    if (name && fake_try_replay(ordinal, name, work)) {
        fake_trace_launch(ordinal, name, (fake_work){});
        return kw_get_time_ns() - work.end_ns;
    }
    work.gpu = fake_get_gpu_index(ordinal);
    work.pid = getpid();
    const bool is_traced = fake_is_tracing();
    work.instructions += is_traced * fake_get_setting("FAKE_GPU_TRACER_INSTRUCTIONS", 0);
    const int fd = open_log(O_WRONLY | O_APPEND);
    if (write(fd, &work, sizeof work) != sizeof work)
        abort();
    close(fd);
    fake_trace_launch(ordinal, name, work);
    return is_traced ? fake_get_setting("FAKE_GPU_TRACER_NS", 0) : 0;
}

CUresult cuInit(unsigned flags)
{
    const char *injection = getenv("CUDA_INJECTION64_PATH");
    if (fake_get_gpu_index(0) < 0)
        return CUDA_ERROR_NO_DEVICE;
    if (injection && !is_initialised) {
        // NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the real driver does the same
        void *entry = dlsym(dlopen(injection, RTLD_NOW), "InitializeInjection");
        int (*initialise)(void);
        memcpy(&initialise, &entry, sizeof entry);
        initialise();
    }
    is_initialised = true;
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult error, const char **text)
{
    *text = "no CUDA-capable device is detected";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    for (*count = 0; fake_get_gpu_index(*count) >= 0;)
        ++*count;
    return is_initialised ? CUDA_SUCCESS : CUDA_ERROR_NOT_INITIALIZED;
}

CUresult cuDeviceGetUuid_v2(CUuuid *uuid, CUdevice device)
{
    fake_get_uuid(fake_get_gpu_index(device), (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device)
{
    snprintf(name, (size_t)length, "Fake GPU");
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR
                 ? (fake_has_fault("volta") ? 7 : 9)
             : attribute == CU_DEVICE_ATTRIBUTE_INTEGRATED              ? fake_has_fault("jetson")
             : attribute == CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH ? FAKE_BUS_WIDTH_BITS
             : attribute == CU_DEVICE_ATTRIBUTE_MPS_ENABLED             ? fake_has_fault("mps")
                                                                        : 9;
    return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *version)
{
    *version = fake_get_setting("FAKE_GPU_DRIVER_VERSION", 13000);
    return CUDA_SUCCESS;
}

nvmlReturn_t nvmlInit_v2(void)
{
    fake_block_while_fault("nvml-hangs");
    powered_on_ns = kw_get_time_ns();
    return fake_has_fault("no-nvml") ? NVML_ERROR_DRIVER_NOT_LOADED : NVML_SUCCESS;
}

const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_NOT_SUPPORTED        ? "Not Supported"
           : result == NVML_ERROR_GPU_IS_LOST        ? "GPU is lost"
           : result == NVML_ERROR_FUNCTION_NOT_FOUND ? "Function Not Found"
                                                     : "Unknown Error";
}

static struct nvmlDevice_st nvml_devices[FAKE_GPU_COUNT] = {{.gpu = 0}, {.gpu = 1}};

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    if (index >= FAKE_GPU_COUNT)
        return NVML_ERROR_INVALID_ARGUMENT;
    *device = &nvml_devices[index];
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    static const char *const uuids[FAKE_GPU_COUNT] = {"GPU-aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa",
                                                      "GPU-bbbbbbbb-bbbb-bbbb-bbbb-bbbbbbbbbbbb"};
    for (int gpu = 0; gpu < FAKE_GPU_COUNT; gpu++) {
        if (strcmp(uuid, uuids[gpu]) == 0) {
            *device = &nvml_devices[gpu];
            nvml_devices[gpu].ticked_ns = powered_on_ns;
            return NVML_SUCCESS;
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

void fake_set_counting(int gpu, bool is_on)
{
    const size_t count = switch_counts[gpu];
    if (count % 2 == is_on || count == KW_COUNT(switch_times_ns[gpu]))
        return;
    switch_times_ns[gpu][count] = kw_get_time_ns();
    switch_counts[gpu]++;
}

static double sum_counting_s(int gpu, int64_t from_ns, int64_t to_ns)
{
    const int64_t *times_ns = switch_times_ns[gpu];
    double sum_s = 0;
    for (size_t i = 0, count = switch_counts[gpu]; i < count; i += 2) {
        const int64_t start_ns = times_ns[i] > from_ns ? times_ns[i] : from_ns,
                      end_ns = i + 1 < count && times_ns[i + 1] < to_ns ? times_ns[i + 1] : to_ns;
        sum_s += end_ns > start_ns ? kw_ns_to_s(end_ns - start_ns) : 0;
    }
    return sum_s;
}

double fake_compute_energy_j(int gpu, int64_t from_ns, int64_t to_ns)
{
    const fake_totals work = fake_sum_work(gpu, from_ns, to_ns);
    return kw_ns_to_s(to_ns - from_ns) * FAKE_IDLE_W(gpu) +
           sum_counting_s(gpu, from_ns, to_ns) * FAKE_COUNTING_W +
           (work.instructions * FAKE_J_PER_INSTRUCTION + work.bytes * FAKE_J_PER_BYTE) *
               fake_get_setting("FAKE_GPU_DATA_PERCENT", 100) / 100;
}

/* Reads the mean power of the latest `window_ns`, if `feature` is enabled. */
static nvmlReturn_t read_power(int gpu, const char *feature, int64_t window_ns, unsigned *power_mw)
{
    if (fake_has_fault("meter-forbidden"))
        abort();
    const nvmlReturn_t result = fake_check_feature(feature);
    const int64_t now_ns = kw_get_time_ns();
    *power_mw = result != NVML_SUCCESS || fake_has_fault("power-zero")
                    ? 0
                    : (unsigned)(1000 * fake_compute_energy_j(gpu, now_ns - window_ns, now_ns) /
                                 kw_ns_to_s(window_ns));
    return result;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power_mw)
{
    return read_power(device->gpu, "average-power", KW_S, power_mw);
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++)
        field->nvmlReturn =
            field->fieldId == NVML_FI_DEV_POWER_INSTANT
                ? read_power(device->gpu, "instant-power", TICK_NS, &field->value.uiVal)
            : field->fieldId == NVML_FI_DEV_MEMORY_TEMP
                ? fake_read_memory_temperature(device->gpu, &field->value.uiVal)
                : NVML_ERROR_NOT_SUPPORTED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device, unsigned long long *energy)
{
    if (fake_has_fault("meter-forbidden"))
        abort();
    fake_block_while_fault("meter-hangs");
    if (fake_has_fault("gpu-lost"))
        return NVML_ERROR_GPU_IS_LOST;
    if (fake_has_fault("no-meter") || fake_check_feature("no-energy-counter") == NVML_SUCCESS ||
        (fake_has_fault("meter-dies") && kw_get_time_ns() - powered_on_ns > 600 * KW_MS))
        return NVML_ERROR_NOT_SUPPORTED;
    static _Atomic int calls;
    if (fake_has_fault("meter-stumbles") && ++calls == 40)
        kw_sleep_ns(19 * TICK_NS / 10);
    const int64_t now_ns = kw_get_time_ns(), tick_ns = now_ns - (now_ns - powered_on_ns) % TICK_NS;
    if (fake_has_fault("meter-freezes"))
        device->ticked_ns = tick_ns;
    if (tick_ns > device->ticked_ns && !fake_has_fault("meter-stalls")) {

        const char *scale =
            fake_has_fault("meter-scaled") ? getenv("FAKE_GPU_ENERGY_SCALE") : nullptr;
        device->energy_j += (scale ? strtod(scale, nullptr) : 1) *
                            fake_compute_energy_j(device->gpu, device->ticked_ns, tick_ns);
        device->ticked_ns = tick_ns;
    }
    *energy = (fake_has_fault("meter-wraps")    ? 0ULL - BEFORE_WRAP_MJ
               : fake_has_fault("meter-resets") ? 0
                                                : INITIAL_ENERGY_MJ) +
              (unsigned long long)(1000 * device->energy_j);
    return NVML_SUCCESS;
}

static nvmlReturn_t return_value(unsigned *output, unsigned value)
{
    *output = value;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return fake_has_fault("gpu-lost")
               ? NVML_ERROR_GPU_IS_LOST
               : return_value(mhz, fake_get_clock_mhz(type == NVML_CLOCK_MEM ? FAKE_MEMORY_CLOCK
                                                                             : FAKE_CORE_CLOCK));
}

nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *mhz)
{
    return return_value(mhz, type == NVML_CLOCK_MEM ? FAKE_MEM_MHZ : FAKE_CORE_MHZ);
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    return return_value(count, fake_has_fault("one-gpu") ? 1 : FAKE_GPU_COUNT);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    *reasons = fake_get_clock_mhz(FAKE_CORE_CLOCK) < FAKE_CORE_MHZ
                   ? nvmlClocksEventReasonApplicationsClocksSetting
                   : 0;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetSupportedMemoryClocks(nvmlDevice_t device, unsigned *count, unsigned *mhz)
{
    *count = 2;
    mhz[1] = FAKE_MEM_MHZ / 2;
    return return_value(mhz, FAKE_MEM_MHZ);
}

nvmlReturn_t nvmlDeviceGetSupportedGraphicsClocks(nvmlDevice_t device, unsigned mem_mhz,
                                                  unsigned *count, unsigned *mhz)
{
    *count = 2;
    mhz[1] = FAKE_CORE_MHZ / 2;
    return return_value(mhz, FAKE_CORE_MHZ);
}
