/* Implements a program's NVTX calls. NVTX loads the tracer through NVTX_INJECTION64_PATH at the
 * first call, so a program without NVTX has no overhead from it. */
#include "common/base.h"
#include "profiler/logging/open_range.h"

#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <strings.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

constexpr int MAX_STARTED_RANGES = 1024;

/* These libraries annotate their own calls. Tracing them would add overhead to every program. */
static const char *const library_domains[] = {
    "CCCL",  "NCCL",   "NVSHMEM",  "TSL",      "cuBLAS",   "cuBLASLt",  "cuDNN",
    "cuFFT", "cuFile", "cuSOLVER", "cuSPARSE", "cuTENSOR", "cuSPARSELt"};

/* A domain or string handle is the address of its interned text. All ignored domains share this
 * one. */
static const char ignored_domain[] = "";

typedef struct {
    const void *domain;
    kw_registered_range *range; /* NULL if it is not recorded */
    int64_t start_ns;
    double work;
} open_range;

/* NVTX has one stack for each domain, but a range nests in any open range of its thread. */
static thread_local struct {
    open_range open[KW_MAX_RANGE_DEPTH];
    int count, overflow_depth;
} stack;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the next three variables */
static void *interned_strings;
static open_range started[MAX_STARTED_RANGES]; /* start/end ranges: any thread, in any order */
static size_t next_started;

/* Set in a child forked after CUDA's initialisation, which has no stream. */
static atomic_bool is_child;

static void on_fork_prepare(void)
{
    pthread_mutex_lock(&lock);
    kw_range_log_lock();
}

static void on_fork_parent(void)
{
    kw_range_log_unlock();
    pthread_mutex_unlock(&lock);
}

static void on_fork_child(void)
{
    is_child = kw_range_log_unlock();
    pthread_mutex_unlock(&lock);
}

static bool is_domain_traced(const void *domain)
{
    return domain != ignored_domain && !is_child;
}

typedef char name_buffer[KW_MAX_RANGE_BYTES + 1];

/* Converts `wide` to UTF-8 in `out`, independently of the program's locale. */
static const char *encode_utf8(const wchar_t *wide, name_buffer out)
{
    size_t offset = 0;
    for (; wide && *wide && offset + 4 < sizeof(name_buffer); wide++) {
        const uint32_t code = (uint32_t)*wide;
        int continuation_count = (code > 0x7f) + (code > 0x7ff) + (code > 0xffff);
        out[offset++] = (char)(continuation_count
                                   ? 0xff80u >> continuation_count | code >> 6 * continuation_count
                                   : code);
        while (continuation_count--)
            out[offset++] = (char)(0x80 | (code >> 6 * continuation_count & 0x3f));
    }
    out[offset] = '\0';
    return out;
}

static const char *get_event_message(const nvtxEventAttributes_t *event, name_buffer scratch)
{
    if (!event || event->size < NVTX_EVENT_ATTRIB_STRUCT_SIZE)
        return nullptr;
    switch (event->messageType) {
    case NVTX_MESSAGE_TYPE_ASCII:
        return event->message.ascii;
    case NVTX_MESSAGE_TYPE_UNICODE:
        return encode_utf8(event->message.unicode, scratch);
    case NVTX_MESSAGE_TYPE_REGISTERED:
        return (const char *)event->message.registered;
    default:
        return nullptr;
    }
}

/* Returns NAN unless the event has a numeric payload of 0 or more. */
static double get_event_work(const nvtxEventAttributes_t *event)
{
    double work = NAN;
    switch (event && event->size >= NVTX_EVENT_ATTRIB_STRUCT_SIZE ? event->payloadType
                                                                  : NVTX_PAYLOAD_UNKNOWN) {
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT64:
        work = (double)event->payload.ullValue;
        break;
    case NVTX_PAYLOAD_TYPE_INT64:
        work = (double)event->payload.llValue;
        break;
    case NVTX_PAYLOAD_TYPE_DOUBLE:
        work = event->payload.dValue;
        break;
    case NVTX_PAYLOAD_TYPE_UNSIGNED_INT32:
        work = event->payload.uiValue;
        break;
    case NVTX_PAYLOAD_TYPE_INT32:
        work = event->payload.iValue;
        break;
    case NVTX_PAYLOAD_TYPE_FLOAT:
        work = event->payload.fValue;
        break;
    default:
        break;
    }
    return isgreaterequal(work, 0) ? work : NAN;
}

static kw_registered_range *find_range(const kw_registered_range *parent, const char *name)
{
    return kw_register_range(parent, name && *name ? name : "unnamed range");
}

static const kw_registered_range *get_innermost_range(void)
{
    return stack.count ? stack.open[stack.count - 1].range : nullptr;
}

static int get_domain_depth(const void *domain)
{
    int depth = stack.overflow_depth;
    for (int i = 0; i < stack.count; i++)
        depth += stack.open[i].domain == domain;
    return depth;
}

static int push_range(const void *domain, const char *name, double work)
{
    if (!is_domain_traced(domain))
        return NVTX_NO_PUSH_POP_TRACKING;
    const int depth = get_domain_depth(domain);
    if (stack.count == KW_MAX_RANGE_DEPTH) {
        stack.overflow_depth++;
        return depth;
    }
    const kw_registered_range *parent = get_innermost_range();
    kw_registered_range *range = stack.count && !parent ? nullptr : find_range(parent, name);
    stack.open[stack.count++] =
        (open_range){.domain = domain, .range = range, .start_ns = kw_get_time_ns(), .work = work};
    kw_set_open_range(get_innermost_range());
    return depth;
}

static int NVTX_API pop_domain_range(nvtxDomainHandle_t domain)
{
    if (!is_domain_traced(domain))
        return NVTX_NO_PUSH_POP_TRACKING;
    if (stack.overflow_depth) {
        stack.overflow_depth--;
        return get_domain_depth(domain);
    }
    int index = stack.count - 1;
    while (index >= 0 && stack.open[index].domain != domain)
        index--;
    if (index < 0)
        return -1;
    if (stack.open[index].range)
        kw_log_range(stack.open[index].range, stack.open[index].start_ns, kw_get_time_ns(),
                     stack.open[index].work);
    for (stack.count--; index < stack.count; index++)
        stack.open[index] = stack.open[index + 1];
    kw_set_open_range(get_innermost_range());
    return get_domain_depth(domain);
}

/* Returns an index into `started` plus 1, or 0 for a range that is not recorded. */
static nvtxRangeId_t start_range(const void *domain, const char *name, double work)
{
    kw_registered_range *range = is_domain_traced(domain) ? find_range(nullptr, name) : nullptr;
    if (!range)
        return 0;
    nvtxRangeId_t id = 0;
    pthread_mutex_lock(&lock);
    for (size_t attempt = 0; !id && attempt < MAX_STARTED_RANGES; attempt++) {
        next_started = (next_started + 1) % MAX_STARTED_RANGES;
        if (!started[next_started].range) {
            started[next_started] = (open_range){
                .domain = domain, .range = range, .start_ns = kw_get_time_ns(), .work = work};
            id = next_started + 1;
        }
    }
    pthread_mutex_unlock(&lock);
    return id;
}

static void NVTX_API end_domain_range(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    if (!is_domain_traced(domain) || !id || id > MAX_STARTED_RANGES)
        return;
    pthread_mutex_lock(&lock);
    const open_range open = started[id - 1];
    started[id - 1].range = nullptr;
    pthread_mutex_unlock(&lock);
    if (open.range)
        kw_log_range(open.range, open.start_ns, kw_get_time_ns(), open.work);
}

static int compare_strings(const void *a, const void *b)
{
    return strncmp(a, b, KW_MAX_RANGE_BYTES);
}

static void *intern_string(const char *string)
{
    if (!string || is_child)
        return nullptr;
    char *copy = strndup(string, KW_MAX_RANGE_BYTES);
    pthread_mutex_lock(&lock);
    char *const *retained = copy ? tsearch(copy, &interned_strings, compare_strings) : nullptr;
    char *handle = retained ? *retained : nullptr;
    pthread_mutex_unlock(&lock);
    if (handle != copy)
        free(copy);
    return handle;
}

static nvtxDomainHandle_t NVTX_API create_domain(const char *name)
{
    for (size_t i = 0; name && i < KW_COUNT(library_domains); i++)
        if (strcasecmp(name, library_domains[i]) == 0)
            return (void *)ignored_domain;
    return intern_string(name);
}

static nvtxStringHandle_t NVTX_API register_string(nvtxDomainHandle_t domain, const char *string)
{
    return is_domain_traced(domain) ? intern_string(string) : nullptr;
}

// clang-format off
static int NVTX_API push_ascii_range(const char *name) { return push_range(nullptr, name, NAN); }
static int NVTX_API push_wide_range(const wchar_t *name) { return push_range(nullptr, encode_utf8(name, (name_buffer){}), NAN); }
static int NVTX_API push_domain_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) { name_buffer scratch; return push_range(domain, get_event_message(event, scratch), get_event_work(event)); }
static int NVTX_API push_event_range(const nvtxEventAttributes_t *event) { return push_domain_range(nullptr, event); }
static int NVTX_API pop_range(void) { return pop_domain_range(nullptr); }
static nvtxRangeId_t NVTX_API start_ascii_range(const char *name) { return start_range(nullptr, name, NAN); }
static nvtxRangeId_t NVTX_API start_wide_range(const wchar_t *name) { return start_range(nullptr, encode_utf8(name, (name_buffer){}), NAN); }
static nvtxRangeId_t NVTX_API start_domain_range(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event) { name_buffer scratch; return start_range(domain, get_event_message(event, scratch), get_event_work(event)); }
static nvtxRangeId_t NVTX_API start_event_range(const nvtxEventAttributes_t *event) { return start_domain_range(nullptr, event); }
static void NVTX_API end_range(nvtxRangeId_t id) { end_domain_range(nullptr, id); }
static nvtxDomainHandle_t NVTX_API create_wide_domain(const wchar_t *name) { return create_domain(encode_utf8(name, (name_buffer){})); }
static nvtxStringHandle_t NVTX_API register_wide_string(nvtxDomainHandle_t domain, const wchar_t *string) { return register_string(domain, encode_utf8(string, (name_buffer){})); }
// clang-format on

#define HANDLER(module, call, function)                                                            \
    {NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, (NvtxFunctionPointer)(function)}

static const struct {
    NvtxCallbackModule module;
    unsigned id;
    NvtxFunctionPointer function;
} handlers[] = {HANDLER(CORE, RangePushA, push_ascii_range),
                HANDLER(CORE, RangePushW, push_wide_range),
                HANDLER(CORE, RangePushEx, push_event_range),
                HANDLER(CORE, RangePop, pop_range),
                HANDLER(CORE, RangeStartA, start_ascii_range),
                HANDLER(CORE, RangeStartW, start_wide_range),
                HANDLER(CORE, RangeStartEx, start_event_range),
                HANDLER(CORE, RangeEnd, end_range),
                HANDLER(CORE2, DomainRangePushEx, push_domain_range),
                HANDLER(CORE2, DomainRangePop, pop_domain_range),
                HANDLER(CORE2, DomainRangeStartEx, start_domain_range),
                HANDLER(CORE2, DomainRangeEnd, end_domain_range),
                HANDLER(CORE2, DomainCreateA, create_domain),
                HANDLER(CORE2, DomainCreateW, create_wide_domain),
                HANDLER(CORE2, DomainRegisterStringA, register_string),
                HANDLER(CORE2, DomainRegisterStringW, register_wide_string)};

static void register_fork_handlers(void)
{
    pthread_atfork(on_fork_prepare, on_fork_parent, on_fork_child);
}

/* Each library in the process has a copy of NVTX, and each copy calls this. */
__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_fork_handlers);
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
    for (size_t i = 0; callbacks && i < KW_COUNT(handlers); i++) {
        NvtxFunctionTable table = nullptr;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(handlers[i].module, &table, &size) &&
            handlers[i].id < size && table[handlers[i].id])
            *table[handlers[i].id] = handlers[i].function;
    }
    return callbacks != nullptr;
}
