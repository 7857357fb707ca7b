#include "profiler/logging/tracing_state.h"

_Atomic int64_t kw_traced_since_ns, kw_burst_start_ns, kw_burst_end_ns;
