/* Tracks the PyTorch operator that each thread is executing, and labels its launch calls.
 *
 * The outermost operator is the label: aten::linear, not the aten::addmm that it calls. A compiled
 * region labels all operators in it, and an autograd node has the label of its forward operator. */
#pragma once

#include "profiler/nvidia/pytorch/torch_api.h"

extern const kw_torch_observer kw_operator_observer;

/* Call it before the observer is enabled, and with false once it must do nothing. Enabling discards
 * the threads' stacks, which are stale. */
void kw_set_operator_tracking(bool is_enabled);

/* Call it from the thread of the launch call. */
void kw_label_launch_call(uint32_t correlation, bool is_graph_launch);

/* Call them from the thread that captures a CUDA graph, with tracking enabled. */
void kw_begin_graph_capture(void);
void kw_end_graph_capture(void);

/* Returns the time by which tracking has delayed the program's threads since the previous call. */
int64_t kw_consume_tracking_cost_ns(void);
