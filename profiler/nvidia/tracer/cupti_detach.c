#include "profiler/nvidia/tracer/cupti_detach.h"

#include "common/base.h"
#include "profiler/nvidia/libraries.h"

#include <stdatomic.h>
#include <string.h>

typedef enum { ATTACHED, REQUESTED, DETACHING, DETACHED } attachment_state;

static _Atomic attachment_state state;
static atomic_bool has_used_graph;
static CUpti_SubscriberHandle subscriber;

/* cuptiFinalize belongs at the exit of an API call, and waits for the GPU. After a synchronisation
 * the program has just waited itself. */
static void CUPTIAPI on_call(void *, CUpti_CallbackDomain domain, CUpti_CallbackId,
                             const void *data)
{
    const CUpti_CallbackData *call = data;
    if (domain != CUPTI_CB_DOMAIN_RUNTIME_API && domain != CUPTI_CB_DOMAIN_DRIVER_API)
        return;
    if (!strstr(call->functionName, "Synchronize"))
        has_used_graph = true;
    if (has_used_graph || call->callbackSite != CUPTI_API_EXIT ||
        !atomic_compare_exchange_strong(&state, &(attachment_state){REQUESTED}, DETACHING))
        return;
    kw_cupti.cuptiActivityFlushAll(0);
    kw_cupti.cuptiFinalize();
    subscriber = nullptr;
    state = DETACHED;
}

static void enable_callbacks(CUpti_CallbackDomain domain, CUpti_CallbackId id_count)
{
    static const char *const patterns[] = {"StreamSynchronize", "CtxSynchronize",
                                           "DeviceSynchronize", "BeginCapture",
                                           "GraphInstantiate",  "GraphLaunch"};
    for (CUpti_CallbackId id = 1; id < id_count; id++) {
        const char *name = nullptr;
        kw_cupti.cuptiGetCallbackName(domain, id, &name);
        for (size_t i = 0; name && i < KW_COUNT(patterns); i++)
            if (strstr(name, patterns[i]))
                kw_cupti.cuptiEnableCallback(true, subscriber, domain, id);
    }
}

bool kw_prepare_detach(void)
{
    if (subscriber)
        return true;
    CUpti_SubscriberHandle handle;
    if (!kw_cupti.cuptiFinalize ||
        kw_cupti.cuptiSubscribe(&handle, on_call, nullptr) != CUPTI_SUCCESS)
        return false;
    subscriber = handle;
    enable_callbacks(CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_RUNTIME_TRACE_CBID_SIZE);
    enable_callbacks(CUPTI_CB_DOMAIN_DRIVER_API, CUPTI_DRIVER_TRACE_CBID_SIZE);
    state = ATTACHED;
    return true;
}

void kw_request_detach(void)
{
    if (subscriber && !has_used_graph)
        state = REQUESTED;
}

bool kw_is_detaching(void)
{
    return state != ATTACHED;
}

bool kw_cancel_detach(void)
{
    atomic_compare_exchange_strong(&state, &(attachment_state){REQUESTED}, ATTACHED);
    while (state == DETACHING)
        kw_sleep_ns(KW_MS);
    return state == ATTACHED;
}
