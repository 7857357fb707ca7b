#include "profiler/nvidia/pytorch/call_site.h"

#include "common/base.h"
#include "common/embed.h"
#include "profiler/nvidia/pytorch/python_api.h"

KW_EMBED(hook_source, "profiler/nvidia/pytorch/call_sites.py");

constexpr int MAX_METHOD_FRAMES = 256;
constexpr int PY_FILE_INPUT = 257;
constexpr int METH_NOARGS = 4;
enum { IS_LIBRARY = 1, IS_USER = 2, IS_METHOD = 4, IS_COMPILER = 8 }; /* as in call_sites.py */

/* The globals of call_sites.py. */
// clang-format off
#define HOOK_GLOBALS(X) \
    X(MODULE_TYPE) X(OPTIMIZER_TYPE) X(GRAPH_TYPE) X(ERROR_TYPE) X(SELF_NAME) X(set_eval_frame) \
    X(code_descriptions) X(owner_names) X(region_names) X(captured_owners) \
    X(describe_code) X(name_owner) X(name_region) X(name_graph)
// clang-format on
#define DECLARE_GLOBAL(name) kw_object *(name);
static struct {
    HOOK_GLOBALS(DECLARE_GLOBAL)
} hook;

static void (*exit_handler)(void);

/* The state of the interpreter that a query restores. */
typedef struct {
    int gil_state;
    kw_object *exception;
} interpreter_state;

static interpreter_state enter_interpreter(void)
{
    const int gil_state = kw_python.PyGILState_Ensure();
    return (interpreter_state){gil_state, kw_python.PyErr_GetRaisedException()};
}

static void leave_interpreter(interpreter_state state)
{
    kw_python.PyErr_SetRaisedException(state.exception);
    kw_python.PyGILState_Release(state.gil_state);
}

static int raise_exception(void *exception)
{
    kw_python.PyErr_SetRaisedException(exception);
    return -1;
}

/* Calls `function` with the tuple `arguments`, which it consumes. Returns a borrowed reference to
 * the interned result, or NULL. TorchDynamo's frame hook is off meanwhile, or it would compile the
 * function. A signal handler's KeyboardInterrupt or SystemExit is raised again in the program. */
static kw_object *call_hook(kw_object *function, kw_object *arguments)
{
    kw_object *frame_hook = kw_python.PyObject_CallFunction(hook.set_eval_frame, "(z)", nullptr);
    kw_object *result = frame_hook && arguments
                            ? kw_python.PyObject_CallFunction(function, "O", arguments)
                            : nullptr;
    kw_object *exception = kw_python.PyErr_GetRaisedException();
    if (exception && (kw_python.PyErr_GivenExceptionMatches(exception, hook.ERROR_TYPE) ||
                      kw_python.Py_AddPendingCall(raise_exception, exception) != 0))
        kw_python.Py_DecRef(exception);
    if (frame_hook)
        kw_python.Py_DecRef(
            kw_python.PyObject_CallFunction(hook.set_eval_frame, "(N)", frame_hook));
    kw_python.Py_DecRef(arguments);
    kw_python.Py_DecRef(result);
    return result;
}

/* Consumes `key`. Returns a borrowed reference, or NULL. */
static kw_object *find_cached(kw_object *cache, kw_object *key)
{
    kw_object *value = key ? kw_python.PyDict_GetItem(cache, key) : nullptr;
    kw_python.Py_DecRef(key);
    return value;
}

static const char *get_text(kw_object *bytes)
{
    return bytes ? kw_python.PyBytes_AsString(bytes) : nullptr;
}

static const char *describe_frame(kw_object *frame)
{
    kw_object *code = kw_python.PyFrame_GetCode(frame),
              *description =
                  find_cached(hook.code_descriptions, kw_python.PyLong_FromVoidPtr(code));
    if (!description)
        description = call_hook(hook.describe_code, kw_python.Py_BuildValue("(O)", code));
    kw_python.Py_DecRef(code);
    return description ? get_text(description) : "";
}

/* Returns the frame's `self`, which the frame keeps alive, if it is a module. With
 * `accepts_others` it can also be an optimizer or a CUDA graph. */
static kw_object *get_owner(kw_object *frame, bool accepts_others)
{
    kw_object *self = kw_python.PyFrame_GetVar(frame, hook.SELF_NAME);
    if (!self) {
        kw_python.PyErr_Clear();
        return nullptr;
    }
    kw_object *type = kw_python.PyObject_Type(self);
    const bool is_owner =
        kw_python.PyType_IsSubtype(type, hook.MODULE_TYPE) ||
        (accepts_others && (kw_python.PyType_IsSubtype(type, hook.OPTIMIZER_TYPE) ||
                            kw_python.PyType_IsSubtype(type, hook.GRAPH_TYPE)));
    kw_python.Py_DecRef(type);
    kw_python.Py_DecRef(self);
    return is_owner ? self : nullptr;
}

typedef struct {
    kw_call_site site;                /* without `owner` */
    kw_object *innermost, *outermost; /* the latter is a module, if the stack has one */
} stack_summary;

/* The line is that of the innermost frame in the user's code, or else in a library. A running
 * frame keeps its frame object alive, so no reference is held. */
static stack_summary summarize_stack(void)
{
    stack_summary summary = {};
    kw_object *methods[MAX_METHOD_FRAMES], *source_frame = nullptr;
    int method_count = 0, source_rank = 0;
    for (kw_object *frame = kw_python.PyEval_GetFrame(); frame;) {
        const char *description = describe_frame(frame);
        if ((*description & (IS_USER | IS_LIBRARY)) > source_rank) {
            source_rank = *description & (IS_USER | IS_LIBRARY);
            source_frame = frame;
            summary.site.file = description + 1;
        }
        summary.site.is_compiling |= (*description & IS_COMPILER) != 0;
        if (*description & IS_METHOD && method_count < MAX_METHOD_FRAMES)
            methods[method_count++] = frame;
        frame = kw_python.PyFrame_GetBack(frame);
        kw_python.Py_DecRef(frame);
    }
    summary.site.line = source_frame ? kw_python.PyFrame_GetLineNumber(source_frame) : 0;
    for (int i = 0; !summary.innermost && i < method_count; i++)
        summary.innermost = get_owner(methods[i], true);
    for (int i = method_count - 1; summary.innermost && !summary.outermost && i >= 0; i--)
        summary.outermost = get_owner(methods[i], false);
    if (!summary.outermost)
        summary.outermost = summary.innermost;
    return summary;
}

static kw_object *find_owner_name(const stack_summary *summary)
{
    kw_object *name = find_cached(
        hook.owner_names,
        kw_python.Py_BuildValue("(NN)", kw_python.PyLong_FromVoidPtr(summary->outermost),
                                kw_python.PyLong_FromVoidPtr(summary->innermost)));
    return name ? name
                : call_hook(hook.name_owner, kw_python.Py_BuildValue("(OO)", summary->outermost,
                                                                     summary->innermost));
}

kw_call_site kw_find_call_site(bool is_capturing)
{
    if (!kw_python.Py_IsInitialized() || !kw_python.PyGILState_GetThisThreadState())
        return (kw_call_site){};
    const interpreter_state state = enter_interpreter();
    stack_summary summary = summarize_stack();
    kw_object *name = summary.outermost ? find_owner_name(&summary) : nullptr;
    if (name && is_capturing)
        kw_python.PySet_Add(hook.captured_owners, name);
    summary.site.owner = get_text(name);
    leave_interpreter(state);
    return summary.site;
}

const char *kw_name_compiled_region(const char *event_name)
{
    const interpreter_state state = enter_interpreter();
    kw_object *name = find_cached(hook.region_names, kw_python.Py_BuildValue("y", event_name));
    if (!name)
        name = call_hook(hook.name_region, kw_python.Py_BuildValue("(y)", event_name));
    const char *text = get_text(name);
    leave_interpreter(state);
    return text;
}

void kw_name_captured_graph(void)
{
    const interpreter_state state = enter_interpreter();
    const stack_summary summary = summarize_stack();
    kw_object *owner = summary.innermost ? kw_python.Py_BuildValue("O", summary.innermost)
                                         : kw_python.Py_BuildValue("");
    call_hook(hook.name_graph,
              kw_python.Py_BuildValue("(Nyi)", owner, summary.site.file, summary.site.line));
    leave_interpreter(state);
}

bool kw_defer_to_interpreter(int (*function)(void *))
{
    return kw_python.Py_IsInitialized() && kw_python.Py_AddPendingCall(function, nullptr) == 0;
}

static kw_object *on_python_exit(kw_object *, kw_object *)
{
    exit_handler();
    return kw_python.Py_BuildValue("");
}

/* Returns false after an exception. */
static bool execute_source(const char *source, kw_object *globals)
{
    kw_object *code = kw_python.Py_CompileString(source, "<kernwatt>", PY_FILE_INPUT),
              *result = code ? kw_python.PyEval_EvalCode(code, globals, globals) : nullptr;
    kw_python.Py_DecRef(code);
    kw_python.Py_DecRef(result);
    return result != nullptr;
}

#define READ_GLOBAL(name) hook.name = kw_python.PyDict_GetItemString(globals, #name);

kw_hook_status kw_load_python_hook(void (*on_exit)(void), kw_error *err)
{
    static const char check_source[] = "import sys\n"
                                       "if sys.modules['torch'].__spec__._initializing:\n"
                                       "    raise ImportError\n";
    static struct { /* PyMethodDef */
        const char *name;
        kw_object *(*function)(kw_object *, kw_object *);
        int flags;
        const char *documentation;
    } exit_method = {"stop_kernwatt_labels", on_python_exit, METH_NOARGS, nullptr};
    if (!kw_python_open(err))
        return KW_HOOK_FAILED;
    if (!kw_python.Py_IsInitialized())
        return KW_HOOK_NOT_READY;
    exit_handler = on_exit;
    const interpreter_state state = enter_interpreter();
    kw_object *globals = kw_python.Py_BuildValue(
        "{sN}", "on_exit", kw_python.PyCFunction_NewEx(&exit_method, nullptr, nullptr));
    const kw_hook_status status =
        !globals || !execute_source(check_source, globals) ? KW_HOOK_NOT_READY
        : execute_source(hook_source, globals) &&
                execute_source("import atexit\natexit.register(on_exit)\n", globals)
            ? KW_HOOK_READY
            : KW_HOOK_FAILED;
    if (status == KW_HOOK_READY) {
        HOOK_GLOBALS(READ_GLOBAL)
    } else {
        kw_error_set(err, "this release of PyTorch lacks a Python attribute that kernwatt needs");
        kw_python.Py_DecRef(globals);
    }
    leave_interpreter(state);
    return status;
}
