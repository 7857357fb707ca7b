/* Writes GPU power and energy as Prometheus text, for node_exporter's textfile collector. */
#pragma once

#include "app/monitor/live_energy.h"

/* Replaces `path` atomically. NAN values are omitted. `job` may be NULL. */
bool kw_write_prometheus(const char *path, const GPtrArray *gpus, const char *job, kw_error *err);
