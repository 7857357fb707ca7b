/* Reads the calling thread's Python stack, to find the module and the line that it is executing. */
#pragma once

#include "common/error.h"

#include <stdint.h>

/* The strings are interned, and last as long as the interpreter. Unknown ones are NULL. */
typedef struct {
    const char *owner; /* three strings: the root, the module's path, and a source or "" */
    const char *file;
    int32_t line;
    uint32_t is_compiling; /* TorchDynamo or Inductor is compiling or autotuning */
} kw_call_site;

typedef enum { KW_HOOK_READY, KW_HOOK_NOT_READY, KW_HOOK_FAILED } kw_hook_status;

/* Runs call_sites.py, unless `import torch` is incomplete. Python calls `on_exit` before it is
 * finalised, holding the GIL. The other functions are valid from KW_HOOK_READY until then. */
kw_hook_status kw_load_python_hook(void (*on_exit)(void), kw_error *err);

/* These acquire the GIL, so do not call them from a callback of the CUDA driver. With
 * `is_capturing`, the owner is added to those of the CUDA graph that is being captured. */
kw_call_site kw_find_call_site(bool is_capturing);
const char *kw_name_compiled_region(const char *event_name); /* NULL after an error */

/* Names the torch.cuda.CUDAGraph on the stack after what it has captured. */
void kw_name_captured_graph(void);

/* Makes the interpreter call `function` as soon as the main thread returns to it. It needs no GIL.
 * Returns false if the interpreter's queue is full. */
bool kw_defer_to_interpreter(int (*function)(void *));
