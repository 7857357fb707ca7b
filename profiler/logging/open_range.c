#include "profiler/logging/open_range.h"

#include <stdatomic.h>

static thread_local const kw_registered_range *thread_range;
static const kw_registered_range *_Atomic latest_range;

void kw_set_open_range(const kw_registered_range *range)
{
    thread_range = range;
    atomic_store_explicit(&latest_range, range, memory_order_release);
}

const kw_registered_range *kw_get_open_range(void)
{
    return thread_range ? thread_range : atomic_load_explicit(&latest_range, memory_order_acquire);
}
