#include "profiler/logging/burst_control.h"

#include "profiler/capture/format.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

constexpr uint64_t MAGIC = 0x31545352'5542574b; /* "KWBURST1" */
constexpr int64_t HEARTBEAT_TIMEOUT_NS = 5 * KW_S;

static kw_burst_control *map_control(int fd)
{
    void *memory =
        mmap(nullptr, sizeof(kw_burst_control), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return memory == MAP_FAILED ? nullptr : memory;
}

/* The memory is no file in the directory, because a store to a mapped file raises SIGBUS in the
 * program if the disk is full. The descriptor stays open, as the link's target. */
kw_burst_control *kw_burst_control_create(const char *directory, double overhead_fraction)
{
    const int fd = memfd_create("kernwatt-bursts", MFD_CLOEXEC);
    kw_burst_control *control =
        fd >= 0 && ftruncate(fd, sizeof *control) == 0 ? map_control(fd) : nullptr;
    char path[PATH_MAX], target[64];
    snprintf(path, sizeof path, "%s/" KW_BURST_CONTROL_FILE, directory);
    snprintf(target, sizeof target, "/proc/%d/fd/%d", (int)getpid(), fd);
    if (control) {
        *control = (kw_burst_control){.magic = MAGIC,
                                      .overhead_fraction = overhead_fraction,
                                      .heartbeat_ns = kw_get_time_ns(),
                                      .requires_tracing = true,
                                      .counting_end_ns = INT64_MAX};
        unlink(path);
        if (symlink(target, path) == 0)
            return control;
    }
    kw_burst_control_close(control);
    if (fd >= 0)
        close(fd);
    return nullptr;
}

/* After the sampler has ended, or in another PID namespace, the link can lead to any file. */
kw_burst_control *kw_burst_control_open(const char *directory)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" KW_BURST_CONTROL_FILE, directory);
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) ||
        file.st_size != sizeof(kw_burst_control))
        return nullptr;
    const int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return nullptr;
    uint64_t magic = 0;
    kw_burst_control *control = pread(fd, &magic, sizeof magic, 0) == sizeof magic && magic == MAGIC
                                    ? map_control(fd)
                                    : nullptr;
    close(fd);
    return control;
}

bool kw_is_burst_control_alive(const kw_burst_control *control, int64_t now_ns)
{
    return control && now_ns - control->heartbeat_ns < HEARTBEAT_TIMEOUT_NS;
}

void kw_burst_control_close(kw_burst_control *control)
{
    if (control)
        munmap(control, sizeof *control);
}
