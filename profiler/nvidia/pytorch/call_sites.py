"""Names the modules, source files and compiled regions on a Python stack, for call_site.c.

The tracer embeds this file, and runs it in a private namespace. It changes nothing in the program.
call_site.c reads the caches, and calls a function only after a miss. It keeps pointers into the
results, so each is an interned bytes object.
"""

import functools
import os
import sys
import weakref
from collections.abc import Iterator
from types import CodeType
from typing import Any

torch: Any = sys.modules["torch"]

# These are read by call_site.c.
MODULE_TYPE: Any = torch.nn.Module
OPTIMIZER_TYPE: Any = torch.optim.Optimizer
GRAPH_TYPE: Any = torch.cuda.CUDAGraph
ERROR_TYPE = Exception
SELF_NAME = "self"
set_eval_frame = torch._C._dynamo.eval_frame.set_eval_frame
code_descriptions: dict[int, bytes] = {}  # by the code object's id
owner_names: dict[tuple[int, int], bytes] = {}  # by the ids of the outermost and innermost owners
region_names: dict[bytes, bytes] = {}
captured_owners: set[bytes] = set()  # of the operators in the CUDA graph that is being captured

# The bits of a code description's first byte.
IS_LIBRARY, IS_USER, IS_METHOD, IS_COMPILER = 1, 2, 4, 8

RUNTIME_PREFIXES = (
    "<frozen ",
    "<kernwatt",
    "<eval_with_key>",
    os.path.dirname(torch.__file__) + os.sep,
)
COMPILER_FILES = (
    "torch/_dynamo/convert_frame.py",
    "torch/_inductor/compile_fx.py",
    "torch/_inductor/runtime/benchmarking.py",
)
STANDARD_LIBRARY = os.path.dirname(functools.__file__) + os.sep

_interned: dict[bytes, bytes] = {}
_retained_code: list[CodeType] = []  # keeps the ids in code_descriptions unique
_references: dict[object, list[weakref.ref[Any]]] = {}
_known_names: dict[int, tuple[str, str, str]] = {}  # root, path and source, by the owner's id


def intern_text(*fields: str) -> bytes:
    """Joins `fields` with NUL characters."""
    text = "\0".join(field.replace("\0", " ") for field in fields).encode(errors="replace")
    return _interned.setdefault(text, text)


def cache_while_alive(cache: dict[Any, Any], key: object, value: object, *owners: object) -> None:
    """Sets cache[key] until one of `owners` is freed, since its id can then be reused."""
    cache[key] = value
    _references[key] = [weakref.ref(owner, functools.partial(cache.pop, key)) for owner in owners]


def classify_file(path: str) -> tuple[int, str]:
    """Returns IS_USER, IS_LIBRARY or 0 for the file, and its short name."""
    if path.startswith(RUNTIME_PREFIXES) or "torchinductor_" in path:
        return 0, ""
    for directory in ("site-packages", "dist-packages"):
        if directory + os.sep in path:
            return IS_LIBRARY, path.rpartition(directory + os.sep)[2]
    if path.startswith(STANDARD_LIBRARY):
        return 0, ""
    return IS_USER, path.removeprefix(os.path.join(os.getcwd(), ""))


def describe_code(code: CodeType) -> bytes:
    """Returns a byte of flags, followed by the short name of the file."""
    flags, name = classify_file(code.co_filename)
    if code.co_argcount and code.co_varnames[0] == SELF_NAME:
        flags |= IS_METHOD
    if code.co_filename.endswith(COMPILER_FILES):
        flags |= IS_COMPILER
    _retained_code.append(code)
    code_descriptions[id(code)] = intern_text(chr(flags | 0x40) + name)
    return code_descriptions[id(code)]


def walk_modules(root: Any, path: str) -> Iterator[tuple[Any, str]]:
    """Like named_modules, but runs no override, and omits the wrappers of torch.compile."""
    pending, visited = [(root, path)], {id(root)}
    for module, prefix in pending:
        yield module, prefix
        for name, child in vars(module).get("_modules", {}).items():
            if child is not None and id(child) not in visited:
                visited.add(id(child))
                suffix = "" if name == "_orig_mod" else name
                pending.append((child, ".".join(filter(None, (prefix, suffix)))))


def get_known_name(owner: Any) -> tuple[str, str, str]:
    """A module that no other has contained yet is a root, which is named after its class."""
    modules = vars(owner).get("_modules", {})
    unwrapped = modules["_orig_mod"] if "_orig_mod" in modules else owner
    return _known_names.get(id(owner), (type(unwrapped).__name__, "", ""))


def name_owner(outermost: Any, innermost: Any) -> bytes:
    """Returns the root, the path and the source, if it is fixed, of the owner `innermost`.

    An owner is the `self` of a frame, if that is a module, an optimizer or a CUDA graph.
    """
    if isinstance(innermost, GRAPH_TYPE):
        return intern_text(*_known_names.get(id(innermost), ("", "", "")))
    if not isinstance(innermost, MODULE_TYPE):
        name = intern_text(*get_known_name(innermost))
        cache_while_alive(owner_names, (id(outermost), id(innermost)), name, outermost, innermost)
        return name
    root, prefix, _ = get_known_name(outermost)
    for module, path in walk_modules(outermost, prefix):
        key = (id(outermost), id(module))
        if key not in owner_names:
            cache_while_alive(owner_names, key, intern_text(root, path, ""), outermost, module)
            cache_while_alive(_known_names, id(module), (root, path, ""), module)
    # An unregistered module is not cached: it may be under construction.
    return owner_names.get((id(outermost), id(innermost))) or intern_text(
        *_known_names.get(id(innermost), (root, prefix, ""))
    )


def name_region(event: bytes) -> bytes:
    """Names the event "Torch-Compiled Region: 0/1" after the function that was compiled."""
    compile_id = event.decode().rpartition(" ")[2]
    function = compile_id
    for metrics in sys.modules["torch._dynamo.utils"].get_compilation_metrics():
        if str(metrics.compile_id) == compile_id and metrics.co_name:
            function = metrics.co_name
    region_names[event] = intern_text(f"torch.compile({function})")
    return region_names[event]


def name_graph(graph: Any, file: bytes | None, line: int) -> bytes:
    """Gives `graph` the innermost module that contains all of captured_owners."""
    names = [name.decode().split("\0") for name in captured_owners]
    captured_owners.clear()
    roots = {root for root, _, _ in names}
    paths = [path.split(".") for _, path, _ in names]
    name = (roots.pop(), ".".join(os.path.commonprefix(paths))) if len(roots) == 1 else ("", "")
    source = f"{file.decode()}:{line}" if file else ""
    if isinstance(graph, GRAPH_TYPE):
        cache_while_alive(_known_names, id(graph), (*name, source), graph)
    return b""
