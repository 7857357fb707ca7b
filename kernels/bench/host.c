/* The kw_machine of the host: its memory, and kernels on OpenMP threads. */
#include "kernels/bench/machine.h"

#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

constexpr int PAGE_BYTES = 4096;
constexpr size_t CHUNK_BYTES = (size_t)1 << 18;
constexpr int SPANS_PER_1D_GRID = 1024;
constexpr int MIN_PARALLEL_POINTS = 256;

static size_t allocated_bytes;

/* Clears if `source` is NULL. The parallel first touch also allocates each page on the NUMA node
 * that will use it. */
static void copy_or_clear_memory(void *destination, const void *source, size_t bytes)
{
#pragma omp parallel for if (bytes > CHUNK_BYTES)
    for (size_t offset = 0; offset < bytes; offset += CHUNK_BYTES) {
        if (source)
            memcpy((char *)destination + offset, (const char *)source + offset,
                   MIN(CHUNK_BYTES, bytes - offset));
        else
            memset((char *)destination + offset, 0, MIN(CHUNK_BYTES, bytes - offset));
    }
}

static void clear_memory(void *memory, size_t bytes)
{
    copy_or_clear_memory(memory, nullptr, bytes);
}

static void free_memory(void *memory)
{
    free(memory);
    allocated_bytes = 0; /* kw_release_resources frees all allocations together */
}

static void *allocate_memory(size_t bytes)
{
    /* Linux overcommits memory, and would invoke the OOM killer when the pages are touched. */
    const double max_bytes = 0.75 * (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    void *memory = nullptr;
    allocated_bytes += bytes;
    if ((double)allocated_bytes > max_bytes || posix_memalign(&memory, PAGE_BYTES, bytes) != 0)
        kw_exit_with_error(
            "this size needs at least %.1f GB of host memory, more than is available; "
            "pass a smaller --size",
            1e-9 * (double)allocated_bytes);
    madvise(memory, bytes, MADV_HUGEPAGE);
    clear_memory(memory, bytes);
    return kw_defer_release(memory, free_memory);
}

static void run_kernel(kw_kernel *kernel, kw_grid grid, const void *arguments)
{
    const size_t span = grid.y * grid.z > 1 ? grid.x : (grid.x / SPANS_PER_1D_GRID / 64 + 1) * 64;
#pragma omp parallel for collapse(3) if (grid.x * grid.y * grid.z >= MIN_PARALLEL_POINTS)
    for (size_t z = 0; z < grid.z; z++)
        for (size_t y = 0; y < grid.y; y++)
            for (size_t x = 0; x < grid.x; x += span)
                kernel->run_span(arguments, x, MIN(x + span, grid.x), y, z);
}

static void skip_wait(void)
{
}

static bool is_host_at_power_limit(void)
{
    return false;
}

const kw_machine kw_host = {.allocate = allocate_memory,
                            .allocate_on_host = allocate_memory,
                            .clear = clear_memory,
                            .copy = copy_or_clear_memory,
                            .run = run_kernel,
                            .wait = skip_wait,
                            .is_at_power_limit = is_host_at_power_limit,
                            .libraries = &kw_host_libraries};
