/* Checks that replay is permitted before the program starts. The tracer performs the replays. */
#include "common/base.h"
#include "profiler/nvidia/sampler/probe.h"

static void *open_replay(const kw_probe *, const kw_gpu *gpu, kw_stream *stream, kw_error *status)
{
    KW_PARAMS(CUpti_Profiler_Initialize_Params, initialize, .pPriv = nullptr);
    if (!kw_check_replay_support((int)gpu->attributes.gpu, status) || !kw_cupti_open(status) ||
        !KW_CUPTI(cuptiProfilerInitialize, &initialize, status))
        return nullptr;
    kw_error_set(status, "CUPTI's range profiler");
    return stream;
}

static bool close_replay(void *, kw_error *)
{
    return true;
}

static bool poll_replay(void *, int64_t *wait_ns, kw_error *)
{
    *wait_ns = KW_S;
    return true;
}

const kw_probe kw_probe_replay = {
    .name = "replay", .open = open_replay, .poll = poll_replay, .close = close_replay};
