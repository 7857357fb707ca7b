/* Calls the RecordFunction observer API (ATen/record_function.h) of the libtorch that the process
 * has loaded. It is a C++ API, so this finds its symbols by their mangled names. */
#pragma once

#include "common/error.h"

#include <stdint.h>

typedef struct kw_record_function kw_record_function; /* at::RecordFunction */

/* The functions must be the same in each call of kw_torch_open. Any thread can call them. */
typedef struct {
    void (*on_function_start)(const kw_record_function *function);
    void (*on_node_start)(const kw_record_function *function); /* of an autograd node */
    void (*on_end)(const kw_record_function *function);
} kw_torch_observer;

/* Identifies an autograd node by the thread that created it, and its index in that thread. */
typedef struct {
    uint64_t thread, sequence;
} kw_node_id;

bool kw_is_torch_loaded(void);

/* The functions below are valid once this has succeeded. */
bool kw_torch_open(const kw_torch_observer *observer, kw_error *err);

/* Adds or removes the observer in all threads. Callers must serialise this. */
void kw_set_observer_enabled(bool is_enabled);

const char *kw_get_function_name(const kw_record_function *function);

/* `function` is the argument of on_node_start. */
kw_node_id kw_get_node_id(const kw_record_function *function);

/* Returns the id that this thread's next autograd node will get. */
kw_node_id kw_peek_node_id(void);

bool kw_is_grad_enabled(void);
