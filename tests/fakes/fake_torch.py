"""A PyTorch program for the fake GPU: some CPU operators also launch a fake kernel.

usage: fake_torch.py MODE STEPS

A matrix product launches `gemm` for 400 us, tanh and its gradient launch `activation` for 200 us,
and an in-place addition launches `update` for 100 us. The mode "brief" divides those
times by 100. It prints a checksum of its results.
"""

import contextlib
import ctypes
import os
import sys
import threading

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

driver = ctypes.CDLL("libcuda.so.1")
driver.fake_launch_kernels.argtypes = [
    *(ctypes.c_int, ctypes.c_char_p, ctypes.c_int),
    *(ctypes.c_int64, ctypes.c_double, ctypes.c_double),
]
KERNELS = {
    "mm": (b"gemm", 400),
    "addmm": (b"gemm", 400),
    "tanh": (b"activation", 200),
    "tanh_backward": (b"activation", 200),
    "add_.Tensor": (b"update", 100),
}
library = torch.library.Library("aten", "IMPL")
is_capturing = False


def launch_kernel(name, time_us):
    if not is_capturing:
        driver.fake_launch_kernels(0, name, 1, 1000 * time_us, 1e6 * time_us, 0)


def intercept_operator(name, kernel):
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    key = torch._C.DispatchKey.BackendSelect

    def launch_and_redispatch(keys, *arguments, **options):
        launch_kernel(*kernel)
        return operator.redispatch(keys.remove(key), *arguments, **options)

    library.impl(name, launch_and_redispatch, key.name, with_keyset=True)


collectives = torch.library.Library("c10d_fake", "DEF")
collectives.define("allreduce(Tensor x) -> ()")
collectives.impl("allreduce", lambda _: launch_kernel(b"nccl", 300), "CompositeExplicitAutograd")


@contextlib.contextmanager
def open_range(name):
    driver.fake_push_range(name)
    yield
    driver.fake_pop_range()


class Mlp(nn.Module):
    def __init__(self):
        super().__init__()
        self.up = nn.Linear(4, 4)
        self.down = nn.Linear(4, 4, bias=False)

    def forward(self, x):
        return self.down(torch.tanh(self.up(x)))  # the line of Mlp


class Layer(nn.Module):
    def __init__(self):
        super().__init__()
        self.mlp = Mlp()

    def forward(self, x):
        return x + self.mlp(x)


class Net(nn.Module):
    def __init__(self, mode):
        super().__init__()
        self.mode = mode
        self.layers = nn.ModuleList(Layer() for _ in range(4))

    def forward(self, x):
        for layer in self.layers:
            if self.mode.startswith("checkpoint"):
                x = checkpoint(layer, x, use_reentrant=self.mode == "checkpoint-reentrant")
            else:
                x = layer(x)
        return x


class Extension(nn.Module):
    """Launches outside any operator, as Triton does, and in a custom autograd function."""

    class Fused(torch.autograd.Function):
        @staticmethod
        def forward(_context, x):
            launch_kernel(b"fused", 300)
            return x.clone()

        @staticmethod
        def backward(_context, gradient):
            launch_kernel(b"fused", 300)
            return gradient

    def forward(self, x):
        launch_kernel(b"triton", 300)
        return self.Fused.apply(x)


class Graph(torch.cuda.CUDAGraph):
    """Makes the driver's calls, which a CPU build of PyTorch lacks."""

    def __new__(cls):
        return object.__new__(cls)

    def __init__(self):
        pass

    def capture(self, function):
        global is_capturing
        is_capturing = True
        driver.fake_call_driver(b"cuStreamBeginCapture_v2")
        function()
        driver.fake_call_driver(b"cuStreamEndCapture")
        is_capturing = False

    def replay(self):
        driver.fake_call_driver(b"cuGraphLaunch")  # has the next launch's correlation id
        launch_kernel(b"graphed", 500)


def replay_graph(model, x, step_count):
    graph = Graph()
    graph.capture(lambda: model.layers[2](x))
    for _ in range(step_count):
        graph.replay()


def train(mode, model, x, step_count):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, foreach=False)
    for _ in range(step_count):
        with open_range(b"forward") if mode == "ranges" else contextlib.nullcontext():
            loss = model(x).sum()
        if mode == "thread":
            thread = threading.Thread(target=loss.backward)
            thread.start()
            thread.join()
        else:
            loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        x.grad = None
        if mode == "fork":
            if not os.fork():
                model.layers[0].mlp.down.weight.sum()
                os._exit(0)
            assert os.wait()[1] == 0


def main(mode, step_count):
    torch.manual_seed(0)
    torch.set_num_threads(1)
    model, x = Net(mode), torch.ones(2, 4, requires_grad=True)
    if mode == "extension":
        model.layers[1].mlp = Extension()
        model.layers[2].mlp.up.weight.register_hook(lambda _: torch.ops.c10d_fake.allreduce(x))
    if mode == "compile":
        model.layers[1] = torch.compile(model.layers[1], backend="aot_eager", fullgraph=True)
    for name, (kernel, time_us) in KERNELS.items():
        intercept_operator(name, (kernel, time_us // 100 if mode == "brief" else time_us))
    driver.cuInit(0)
    if "CUDA_INJECTION64_PATH" in os.environ:  # a real GPU takes longer than this to start
        ctypes.CDLL(os.environ["CUDA_INJECTION64_PATH"]).kernwatt_wait_for_labels()
    if mode == "graph":
        model(x)
        replay_graph(model, x, step_count)
    else:
        train(mode, model, x, step_count)
    driver.cuCtxSynchronize()
    if mode == "compile":
        print("graphs", torch._dynamo.utils.counters["stats"]["unique_graphs"])
    print("checksum", sum(parameter.sum().item() for parameter in model.parameters()))


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]))
