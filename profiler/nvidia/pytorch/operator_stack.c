#include "profiler/nvidia/pytorch/operator_stack.h"

#include "common/base.h"
#include "profiler/logging/open_range.h"
#include "profiler/nvidia/pytorch/label_log.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

constexpr int MAX_DEPTH = 32;
constexpr int MAX_DEFERRED_CALLS = 256;
constexpr size_t NODE_TABLE_SIZE = 1 << 17; /* a forward pass with more nodes overwrites some */
/* The costs outside this file, in PyTorch's dispatcher and in CUPTI, which it cannot time. */
constexpr int64_t FUNCTION_COST_NS = 400;
constexpr int64_t LAUNCH_COST_NS = 2000;
/* A query can wait 5 ms for the GIL. One that takes longer was preempted, or collected garbage. */
constexpr int64_t MAX_QUERY_COST_NS = 10 * KW_MS;

#define ENGINE_PREFIX "autograd::engine::evaluate_function"
#define REGION_PREFIX "Torch-Compiled Region"

typedef enum {
    OPERATOR, /* nested functions are ignored */
    SCOPE,    /* such as a custom autograd function: operators in it have their own labels */
    REGION,
    BACKWARD, /* an autograd node, or the engine's work around one */
} frame_kind;

typedef struct {
    const kw_record_function *function;
    frame_kind kind;
    kw_label label;
    kw_node_id first_node; /* the next at its start */
} stack_frame;

typedef struct {
    uint32_t correlation;
    bool is_graph_launch;
    const kw_registered_range *range;
} deferred_call;

typedef struct {
    kw_node_id node;
    kw_label label;
} node_entry;

static thread_local struct {
    unsigned generation;
    stack_frame frames[MAX_DEPTH];
    int depth;
    kw_label latest_node_label;
    uint32_t latest_correlation;
} thread_stack;

static atomic_uint generation; /* odd while tracking is enabled */
static atomic_bool is_capturing;
static _Atomic int64_t cost_ns;

static pthread_mutex_t node_lock = PTHREAD_MUTEX_INITIALIZER;
static node_entry node_table[NODE_TABLE_SIZE];

/* Only the main thread uses these. */
static deferred_call deferred_calls[MAX_DEFERRED_CALLS];
static int deferred_count;

static void add_cost_since(int64_t start_ns)
{
    const int64_t elapsed_ns = kw_get_time_ns() - start_ns;
    cost_ns += elapsed_ns < MAX_QUERY_COST_NS ? elapsed_ns : MAX_QUERY_COST_NS;
}

static bool is_main_thread(void)
{
    return syscall(SYS_gettid) == getpid(); /* glibc 2.28 has no gettid */
}

void kw_set_operator_tracking(bool is_enabled)
{
    if (generation % 2 != is_enabled)
        generation++;
}

/* Returns false if tracking is disabled. */
static bool update_generation(void)
{
    const unsigned current = generation;
    if (thread_stack.generation != current) {
        thread_stack.generation = current;
        thread_stack.depth = 0;
        thread_stack.latest_node_label = (kw_label){};
    }
    return current % 2;
}

static stack_frame *get_top_frame(void)
{
    return thread_stack.depth ? &thread_stack.frames[thread_stack.depth - 1] : nullptr;
}

static void push_frame(const kw_record_function *function, frame_kind kind, kw_label label)
{
    if (thread_stack.depth < MAX_DEPTH)
        thread_stack.frames[thread_stack.depth++] =
            (stack_frame){function, kind, label, kw_peek_node_id()};
}

static node_entry *find_node_entry(kw_node_id node)
{
    return &node_table[(node.sequence + node.thread * 40503) % NODE_TABLE_SIZE];
}

static bool has_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The compiler's operators are on fake tensors, or are trials of a kernel's variants. */
static kw_label get_compiler_label(kw_call_site site)
{
    site.owner = nullptr;
    return (kw_label){.operator_name = "compilation", .site = site, .is_region = true};
}

/* The label of the function `name`, which starts within `parent`, if that is not NULL. */
static kw_label find_label(const char *name, frame_kind kind, const stack_frame *parent)
{
    const bool is_in_node = parent && parent->kind == BACKWARD;
    /* In a node, only a forward pass that activation checkpointing repeats has gradients on. */
    if (is_in_node && !kw_is_grad_enabled()) {
        kw_label label = parent->label;
        if (label.operator_name &&
            strstr(name, "c10d")) /* a collective, from a hook of DDP or FSDP */
            label.operator_name = kw_intern_operator_name(name);
        return label;
    }
    if (kind != REGION && parent && parent->label.is_region && !is_in_node)
        return parent->label;
    const int64_t start_ns = kw_get_time_ns();
    const char *region_name = kind == REGION ? kw_name_compiled_region(name) : nullptr;
    const kw_label label = {.operator_name =
                                region_name ? region_name : kw_intern_operator_name(name),
                            .site = kw_find_call_site(is_capturing),
                            .is_backward = is_in_node || (parent && parent->label.is_backward),
                            .is_region = kind == REGION};
    if (label.site.is_compiling) /* which takes far longer than labelling it, so it is free */
        return get_compiler_label(label.site);
    add_cost_since(start_ns);
    return is_in_node && !label.site.owner ? parent->label : label;
}

static void on_function_start(const kw_record_function *function)
{
    if (!update_generation())
        return;
    cost_ns += FUNCTION_COST_NS;
    const stack_frame *parent = get_top_frame();
    if (parent && parent->kind == OPERATOR)
        return;
    const char *name = kw_get_function_name(function);
    if (has_prefix(name, ENGINE_PREFIX)) {
        push_frame(function, BACKWARD, thread_stack.latest_node_label);
        return;
    }
    const frame_kind kind = has_prefix(name, REGION_PREFIX) ? REGION
                            : strstr(name, "::")            ? OPERATOR
                                                            : SCOPE;
    push_frame(function, kind, find_label(name, kind, parent));
}

/* AccumulateGrad has no forward operator, and runs right after the node that computed its input.
 * The engine then sums the node's outputs into other gradients, so its frame gets the label too. */
static void on_node_start(const kw_record_function *function)
{
    if (!update_generation())
        return;
    cost_ns += FUNCTION_COST_NS;
    const kw_node_id node = kw_get_node_id(function);
    if (node.sequence != UINT64_MAX) {
        pthread_mutex_lock(&node_lock);
        const node_entry entry = *find_node_entry(node);
        pthread_mutex_unlock(&node_lock);
        const bool is_known = memcmp(&entry.node, &node, sizeof node) == 0;
        thread_stack.latest_node_label = is_known ? entry.label : (kw_label){};
        thread_stack.latest_node_label.is_backward = true;
    }
    stack_frame *parent = get_top_frame();
    if (parent && parent->kind == BACKWARD)
        parent->label = thread_stack.latest_node_label;
    push_frame(function, BACKWARD, thread_stack.latest_node_label);
}

/* Gives the frame's label to the nodes that it created, unless a nested frame labelled them. */
static void label_created_nodes(const stack_frame *frame)
{
    const uint64_t end = kw_peek_node_id().sequence;
    if (frame->first_node.sequence == end)
        return;
    pthread_mutex_lock(&node_lock);
    for (kw_node_id node = frame->first_node;
         node.sequence < end && node.sequence - frame->first_node.sequence < NODE_TABLE_SIZE;
         node.sequence++) {
        node_entry *entry = find_node_entry(node);
        if (memcmp(&entry->node, &node, sizeof node) != 0)
            *entry = (node_entry){node, frame->label};
    }
    pthread_mutex_unlock(&node_lock);
}

/* An asynchronous function can end in any order, or in another thread. */
static void on_end(const kw_record_function *function)
{
    for (int index = update_generation() ? thread_stack.depth - 1 : -1; index >= 0; index--) {
        if (thread_stack.frames[index].function == function) {
            label_created_nodes(&thread_stack.frames[index]);
            thread_stack.depth = index;
            return;
        }
    }
}

const kw_torch_observer kw_operator_observer = {on_function_start, on_node_start, on_end};

static void log_direct_call(const deferred_call *call, kw_call_site site)
{
    const kw_label label = {.operator_name = call->is_graph_launch ? "CUDA graph" : "direct launch",
                            .site = site,
                            .is_region = call->is_graph_launch};
    const kw_label compiler_label = get_compiler_label(site);
    kw_log_labelled_call(call->correlation, site.is_compiling ? &compiler_label : &label,
                         call->range);
}

static int label_deferred_calls(void *)
{
    const int64_t start_ns = kw_get_time_ns();
    const kw_call_site site = kw_find_call_site(is_capturing);
    for (int i = 0; i < deferred_count; i++)
        log_direct_call(&deferred_calls[i], site);
    deferred_count = 0;
    add_cost_since(start_ns);
    return 0;
}

/* A launch outside any operator, as of Triton, needs the Python stack. That needs the GIL, which is
 * not safe to wait for within a call of the driver. */
static void defer_call(deferred_call call)
{
    if (!is_main_thread())
        log_direct_call(&call, (kw_call_site){});
    else if (deferred_count < MAX_DEFERRED_CALLS &&
             (deferred_count || kw_defer_to_interpreter(label_deferred_calls)))
        deferred_calls[deferred_count++] = call;
}

void kw_label_launch_call(uint32_t correlation, bool is_graph_launch)
{
    /* A call of the runtime and its call of the driver share an id. */
    if (!update_generation() || correlation == thread_stack.latest_correlation)
        return;
    thread_stack.latest_correlation = correlation;
    cost_ns += LAUNCH_COST_NS;
    const stack_frame *frame = get_top_frame();
    if (!frame)
        defer_call((deferred_call){correlation, is_graph_launch, kw_get_open_range()});
    else if (frame->label.operator_name)
        kw_log_labelled_call(correlation, &frame->label, kw_get_open_range());
    else /* its forward operator ran before tracking began */
        kw_start_label_window();
}

void kw_begin_graph_capture(void)
{
    is_capturing = true;
}

static int name_captured_graph(void *)
{
    kw_name_captured_graph();
    return 0;
}

void kw_end_graph_capture(void)
{
    is_capturing = false;
    if (is_main_thread())
        kw_defer_to_interpreter(name_captured_graph);
}

int64_t kw_consume_tracking_cost_ns(void)
{
    return atomic_exchange(&cost_ns, 0);
}
