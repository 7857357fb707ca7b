#include "profiler/nvidia/pytorch/torch_api.h"

#include "common/base.h"

#include <dlfcn.h>
#include <stddef.h>
#include <string.h>

#define TORCH_LIBRARY "libtorch_cpu.so" /* also in CUDA builds */

enum { FUNCTION_SCOPE, BACKWARD_FUNCTION_SCOPE, SCOPE_COUNT }; /* at::RecordScope */
constexpr size_t MAX_FUNCTION_WORDS = 512;                     /* of an at::RecordFunction */

/* at::RecordFunctionCallback. It is passed in memory, so a longer struct is compatible: the array
 * `scopes` also zeroes the flags that follow it. */
typedef struct {
    void (*start)(void);
    void (*end)(const kw_record_function *function, void *context);
    double sampling_probability;
    bool scopes[104];
} torch_callback;

static struct torch_functions {
    uint64_t (*add_callback)(torch_callback callback);
    void (*remove_callback)(uint64_t handle);
    void (*construct_function)(void *function, uint8_t scope);
    void (*destroy_function)(void *function);
    const char *(*get_name)(const kw_record_function *function);
    uint64_t (*get_thread_id)(void);
    uint64_t (*peek_sequence)(void);
    bool (*is_grad_enabled)(void);
} torch;

/* In the order of torch_functions. */
static const char *const symbol_names[] = {"_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE",
                                           "_ZN2at14removeCallbackEm",
                                           "_ZN2at14RecordFunctionC1ENS_11RecordScopeE",
                                           "_ZN2at14RecordFunctionD1Ev",
                                           "_ZNK2at14RecordFunction4nameEv",
                                           "_ZN2at14RecordFunction15currentThreadIdEv",
                                           "_ZN2at15sequence_number4peekEv",
                                           "_ZN3c108GradMode10is_enabledEv"};
static_assert(sizeof symbol_names == sizeof torch);

static kw_torch_observer observer;
static size_t sequence_word, forward_thread_word; /* indexes in an at::RecordFunction */
static uint64_t handles[SCOPE_COUNT];             /* 0 while the observer is disabled */

/* A start callback returns a null std::unique_ptr, through a hidden pointer. AArch64 passes that in
 * x8, which C cannot name; x86-64 passes it as the first argument. */
#ifdef __aarch64__
#define DEFINE_START_CALLBACK(name, member)                                                        \
    [[gnu::visibility("hidden")]] void name(void);                                                 \
    [[gnu::visibility("hidden")]] void name##_body(const kw_record_function *function);            \
    [[gnu::used]] void name##_body(const kw_record_function *function)                             \
    {                                                                                              \
        observer.member(function);                                                                 \
    }                                                                                              \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.hidden " #name "\n" #name ":\n"     \
            "hint 34\n" /* bti c */                                                                \
            "str xzr, [x8]\nb " #name "_body\n.popsection")
#else
#define DEFINE_START_CALLBACK(name, member)                                                        \
    static void *name(void **result, const kw_record_function *function)                           \
    {                                                                                              \
        observer.member(function);                                                                 \
        *result = nullptr;                                                                         \
        return result;                                                                             \
    }                                                                                              \
    static_assert(true)
#endif

DEFINE_START_CALLBACK(kw_on_torch_function, on_function_start);
DEFINE_START_CALLBACK(kw_on_torch_node, on_node_start);

static void on_end(const kw_record_function *function, void *)
{
    observer.on_end(function);
}

bool kw_is_torch_loaded(void)
{
    void *library = dlopen(TORCH_LIBRARY, RTLD_LAZY | RTLD_NOLOAD);
    return library && dlclose(library) == 0;
}

/* The getters of sequence_nr_ and fwd_thread_id_ are inline, and the offsets differ by release. In
 * a new object only sequence_nr_ and debug_handle_ are -1, and fwd_thread_id_ precedes the latter
 * by three words. */
static bool find_field_offsets(void)
{
    alignas(max_align_t) int64_t words[MAX_FUNCTION_WORDS] = {};
    size_t indexes[2] = {}, match_count = 0;
    torch.construct_function(words, FUNCTION_SCOPE);
    for (size_t i = 0; i < KW_COUNT(words); i++)
        if (words[i] == -1 && match_count++ < KW_COUNT(indexes))
            indexes[match_count - 1] = i;
    torch.destroy_function(words);
    sequence_word = indexes[0];
    forward_thread_word = indexes[1] - 3;
    return match_count == 2 && indexes[1] > indexes[0] + 3;
}

bool kw_torch_open(const kw_torch_observer *functions, kw_error *err)
{
    void *library = dlopen(TORCH_LIBRARY, RTLD_LAZY | RTLD_NOLOAD),
         *symbols[KW_COUNT(symbol_names)];
    for (size_t i = 0; i < KW_COUNT(symbols); i++) {
        symbols[i] = library ? dlsym(library, symbol_names[i]) : nullptr;
        if (!symbols[i])
            return kw_fail(err, "this release of PyTorch lacks the symbol %s", symbol_names[i]);
    }
    memcpy(&torch, symbols, sizeof torch);
    observer = *functions;
    return find_field_offsets() ||
           kw_fail(err, "at::RecordFunction has an unknown layout in this release of PyTorch");
}

void kw_set_observer_enabled(bool is_enabled)
{
    void (*const start_callbacks[SCOPE_COUNT])(void) = {(void (*)(void))kw_on_torch_function,
                                                        (void (*)(void))kw_on_torch_node};
    for (size_t scope = 0; scope < SCOPE_COUNT; scope++) {
        if (is_enabled && !handles[scope]) {
            torch_callback callback = {
                .start = start_callbacks[scope], .end = on_end, .sampling_probability = 1};
            callback.scopes[scope] = true;
            handles[scope] = torch.add_callback(callback);
        } else if (!is_enabled && handles[scope]) {
            torch.remove_callback(handles[scope]);
            handles[scope] = 0;
        }
    }
}

const char *kw_get_function_name(const kw_record_function *function)
{
    return torch.get_name(function);
}

kw_node_id kw_get_node_id(const kw_record_function *function)
{
    const uint64_t *words = (const void *)function;
    return (kw_node_id){words[forward_thread_word], words[sequence_word]};
}

kw_node_id kw_peek_node_id(void)
{
    return (kw_node_id){torch.get_thread_id(), torch.peek_sequence()};
}

bool kw_is_grad_enabled(void)
{
    return torch.is_grad_enabled();
}
