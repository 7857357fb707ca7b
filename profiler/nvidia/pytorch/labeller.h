/* Labels a sample of a PyTorch program's launches with their operator, module and line.
 *
 * A thread waits until the process has imported torch. It then opens windows, in which an observer
 * tracks operators and CUPTI reports launch calls. Between windows the program is undisturbed. */
#pragma once

#include "profiler/capture/writer.h"
#include "profiler/logging/detail_schedule.h"

/* Does nothing unless KW_ENV_OPERATORS is set. Labels and failures are written to `stream`. Windows
 * are open only while launches are logged individually, and within a part of KW_ENV_OVERHEAD if
 * that is positive. Returns whether it started. It can be started again after kw_labeller_stop. */
bool kw_labeller_start(kw_stream *stream, const kw_schedule *schedule);

/* Does nothing unless the labeller is started. */
void kw_labeller_stop(void);

/* For the Python package. Returns 1 once launches are being labelled, or 0 if they will not be
 * soon. The caller must not hold the GIL. */
__attribute__((visibility("default"))) int kernwatt_wait_for_labels(void);
