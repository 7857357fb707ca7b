/* The fake's primary contexts, and a launch function for programs in Python. A context becomes
 * active with its first launch. */
#include "common/base.h"
#include "profiler/nvidia/libraries.h"
#include "tests/fakes/fake_gpu.h"

#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t queue_end_ns[FAKE_GPU_COUNT];

static int compare_names(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* CUPTI's records point to the name, and the last ones are read after Python has freed its own. */
static const char *intern_name(const char *name)
{
    static void *names;
    char *copy = strdup(name), *const *interned = tsearch(copy, &names, compare_names);
    if (*interned != copy)
        free(copy);
    return *interned;
}

/* Queues `launch_count` consecutive launches behind the earlier ones, and returns at once. */
void fake_launch_kernels(int ordinal, const char *name, int launch_count, int64_t time_ns,
                         double instructions, double bytes);

void fake_launch_kernels(int ordinal, const char *name, int launch_count, int64_t time_ns,
                         double instructions, double bytes)
{
    /* The sampler waits while the log is locked, so a delayed process loses no counts. */
    const char *log_path = getenv("FAKE_GPU_LOG");
    const int fd = log_path ? open(log_path, O_RDONLY | O_CREAT | O_CLOEXEC, 0600) : -1;
    if (fd < 0 || cuInit(0) != CUDA_SUCCESS)
        abort();
    fcntl(fd, F_OFD_SETLK, &(struct flock){.l_type = F_RDLCK});
    name = intern_name(name);
    int64_t *end_ns = &queue_end_ns[ordinal];
    const int64_t now_ns = kw_get_time_ns();
    *end_ns = *end_ns > now_ns ? *end_ns : now_ns;
    for (int i = 0; i < launch_count; i++, *end_ns += time_ns)
        fake_launch_work(ordinal, name,
                         (fake_work){.start_ns = *end_ns,
                                     .end_ns = *end_ns + time_ns,
                                     .instructions = instructions,
                                     .bytes = bytes});
    close(fd);
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    *active = queue_end_ns[device] != 0;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device)
{
    *context = (CUcontext)&queue_end_ns[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device)
{
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    return CUDA_SUCCESS;
}
