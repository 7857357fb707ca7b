/* A program for the fake GPU that annotates its work with the real NVTX.
 *
 *   fake-steps STEPS [MODE [PAYLOAD]]
 *
 * A step is a forward kernel, a pause, and a backward kernel that another thread launches. The host
 * runs ahead of the GPU. MODE is "library" (only a library's domain has ranges), "forms" (also uses
 * every other range API), "worker" (a child forked before cuInit does the work), "names" (each step
 * has a distinct name), "empty" (a step launches nothing), "heavy" (the forward kernel does twice
 * the work) or "tuned" (a step is a variant of one kernel, of three in turn). With PAYLOAD, each
 * step has that payload, of each numeric type in turn. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

constexpr int64_t QUEUE_NS = 150 * KW_MS;

static int64_t free_ns;

static void launch_kernel(const char *name, int64_t gap_us, int64_t time_us, double instructions,
                          double bytes)
{
    kw_sleep_ns(free_ns - QUEUE_NS - kw_get_time_ns());
    const int64_t start_ns = free_ns + 1000 * gap_us;
    free_ns = start_ns + 1000 * time_us;
    free_ns += fake_launch_work(
        0, name,
        (fake_work){
            .start_ns = start_ns, .end_ns = free_ns, .instructions = instructions, .bytes = bytes});
    fake_reserve_time(free_ns);
}

static void *launch_backward_kernel(void *unused)
{
    launch_kernel("backward", 1000, 4300, 0, 8e9);
    return nullptr;
}

static nvtxEventAttributes_t make_event_attributes(nvtxMessageType_t type,
                                                   nvtxMessageValue_t message)
{
    return (nvtxEventAttributes_t){.version = NVTX_VERSION,
                                   .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = type,
                                   .message = message};
}

static void push_step_range(const char *name, long step, const char *payload_text)
{
    nvtxEventAttributes_t event =
        make_event_attributes(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = name});
    const int payload = payload_text ? (int)strtol(payload_text, nullptr, 10) : 0;
    const struct {
        nvtxPayloadType_t type;
        union payload_t value;
    } payloads[] = {{NVTX_PAYLOAD_TYPE_INT64, {.llValue = payload}},
                    {NVTX_PAYLOAD_TYPE_UNSIGNED_INT64, {.ullValue = (uint64_t)payload}},
                    {NVTX_PAYLOAD_TYPE_DOUBLE, {.dValue = payload}},
                    {NVTX_PAYLOAD_TYPE_INT32, {.iValue = payload}},
                    {NVTX_PAYLOAD_TYPE_UNSIGNED_INT32, {.uiValue = (uint32_t)payload}},
                    {NVTX_PAYLOAD_TYPE_FLOAT, {.fValue = (float)payload}}};
    event.payloadType = (int32_t)payloads[(size_t)step % KW_COUNT(payloads)].type;
    event.payload = payloads[(size_t)step % KW_COUNT(payloads)].value;
    if (payload_text)
        nvtxRangePushEx(&event);
    else
        nvtxRangePushA(name);
}

static void use_other_range_apis(void)
{
    nvtxDomainHandle_t domain = nvtxDomainCreateA("mine");
    const nvtxEventAttributes_t registered = make_event_attributes(
        NVTX_MESSAGE_TYPE_REGISTERED,
        (nvtxMessageValue_t){.registered = nvtxDomainRegisterStringA(domain, "=registered")});
    const nvtxRangeId_t id = nvtxRangeStartW(L"größe €");
    nvtxDomainRangePushEx(domain, &registered);
    launch_kernel("forward", 0, 2700, 3e9, 0);
    nvtxRangeEnd(id);
    launch_kernel("forward", 0, 2700, 3e9, 0);
    nvtxDomainRangePop(domain);
    nvtxRangePop(); /* with no open range */
    if (fork() == 0) {
        nvtxRangePushA("in a child");
        nvtxRangePop();
        exit(0);
    }
    wait(nullptr);
    nvtxRangePushA("never closed");
}

int main(int argc, char **argv)
{
    const char *mode = argc > 2 ? argv[2] : "";
    const bool has_ranges = strcmp(mode, "library") != 0, is_heavy = strcmp(mode, "heavy") == 0;
    nvtxDomainHandle_t library = nvtxDomainCreateA("CCCL");
    const nvtxEventAttributes_t sort =
        make_event_attributes(NVTX_MESSAGE_TYPE_ASCII, (nvtxMessageValue_t){.ascii = "sort"});
    if (has_ranges)
        nvtxRangePushA("training");
    if (strcmp(mode, "worker") == 0 && fork() > 0)
        return wait(nullptr) < 0;
    if (argc < 2 || cuInit(0) != CUDA_SUCCESS)
        return 99;
    fake_reserve_time(kw_get_time_ns());
    free_ns = kw_get_time_ns() + QUEUE_NS;
    launch_kernel("warm_up", 0, 20000, 1e9, 0);
    for (long step = 0; step < strtol(argv[1], nullptr, 10); step++) {
        char name[32];
        snprintf(name, sizeof name, strcmp(mode, "names") ? "step" : "step %ld", step);
        if (has_ranges)
            push_step_range(name, step, argc > 3 ? argv[3] : nullptr);
        if (strcmp(mode, "tuned") == 0) {
            launch_kernel("tuned", 300, 2700, step % 3 == 1 ? 6e9 : 3e9, step % 3 == 2 ? 4e9 : 0);
        } else if (strcmp(mode, "empty") != 0 && strcmp(mode, "names") != 0) {
            if (has_ranges)
                nvtxRangePushA("forward");
            nvtxDomainRangePushEx(library, &sort);
            launch_kernel("forward", 0, is_heavy ? 5400 : 2700, is_heavy ? 6e9 : 3e9, 0);
            nvtxDomainRangePop(library);
            if (has_ranges)
                nvtxRangePop();
            pthread_t thread;
            pthread_create(&thread, nullptr, launch_backward_kernel, nullptr);
            pthread_join(thread, nullptr);
        }
        if (has_ranges)
            nvtxRangePop();
    }
    if (has_ranges)
        nvtxRangePop();
    if (strcmp(mode, "forms") == 0)
        use_other_range_apis();
    fake_reserve_time(INT64_MAX);
    kw_sleep_ns(free_ns + 5 * KW_MS - kw_get_time_ns());
    return 0;
}
