/* Detects the GPUs for which CUPTI gives no activity records. */
#pragma once

#include "common/error.h"

/* Fails with the cause if the loaded CUPTI is too new for the GPU. Succeeds if that is unknown. */
bool kw_check_tracing_support(int ordinal, kw_error *err);
