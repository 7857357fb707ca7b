/* Allocates, generates and releases the data of the running benchmark. */
#include "kernels/bench/benchmark.h"

#include <glib.h>

typedef struct {
    void *resource;
    void (*release)(void *);
} deferred_release;

static GSList *deferred_releases; /* most recent first */

void *kw_defer_release(void *resource, void (*release)(void *))
{
    deferred_releases =
        g_slist_prepend(deferred_releases, g_memdup2(&(deferred_release){resource, release},
                                                     sizeof(deferred_release)));
    return resource;
}

static void release_resource(void *pointer)
{
    deferred_release *deferred = pointer;
    deferred->release(deferred->resource);
    g_free(deferred);
}

void kw_release_resources(void)
{
    g_slist_free_full(g_steal_pointer(&deferred_releases), release_resource);
}

static void reset_scratch(void *scratch)
{
    *(kw_scratch *)scratch = (kw_scratch){};
}

void *kw_reserve_scratch(kw_scratch *scratch, const kw_machine *machine, size_t bytes)
{
    if (!scratch->memory || bytes > scratch->bytes) {
        *scratch = (kw_scratch){machine->allocate(MAX(bytes, 1)), bytes};
        kw_defer_release(scratch, reset_scratch);
    }
    return scratch->memory;
}

void *kw_upload_data(const kw_machine *machine, void *data, size_t bytes)
{
    if (machine == &kw_host)
        return data;
    void *copy = machine->allocate(bytes);
    machine->copy(copy, data, bytes);
    machine->wait();
    return copy;
}

void *kw_allocate_output(kw_job *job, size_t bytes)
{
    void *output = job->device->allocate(bytes);
    job->output = output;
    job->output_bytes = bytes;
    return output;
}

double *kw_generate_reals(uint64_t stream, size_t count)
{
    double *reals = KW_NEW(&kw_host, double, count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++)
        reals[i] = kw_draw_uniform(stream, i);
    return reals;
}

uint32_t *kw_generate_words(uint64_t stream, size_t count)
{
    uint32_t *words = KW_NEW(&kw_host, uint32_t, count);
#pragma omp parallel for
    for (size_t i = 0; i < count; i++)
        words[i] = (uint32_t)kw_draw_bits(stream, i);
    return words;
}

size_t kw_pick_sample_index(size_t sample, size_t count)
{
    return sample == KW_SAMPLE_COUNT - 1 ? count - 1 : kw_draw_bits(99, sample) % count;
}
