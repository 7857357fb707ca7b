"""Trains ResNet-18, then replays a graph, and prints the mean time of each in ms.

usage: steps.py STEPS [marked]

With "marked" each is an NVTX range. Without, each loop is a window, for a metered run to compare with.
"""

import contextlib
import os
import sys
import time

import torch
import torchvision

marked = torch.cuda.nvtx.range if sys.argv[2:] else lambda name: contextlib.nullcontext()


def run_loop(name, call, calls):
    for _ in range(10):
        call()
    torch.cuda.synchronize()
    start_ns = time.time_ns()
    for _ in range(calls):
        with marked(name):
            call()
    torch.cuda.synchronize()
    end_ns = time.time_ns()
    print(1e-6 * (end_ns - start_ns) / calls)
    if not sys.argv[2:] and "KERNWATT_WINDOWS" in os.environ:
        with open(os.environ["KERNWATT_WINDOWS"], "a") as windows:
            print(start_ns, end_ns, calls, name, file=windows)


def main():
    with torch.device("cuda"):
        model = torchvision.models.resnet18()
        images, labels, x = torch.randn(128, 3, 224, 224), torch.randint(1000, (128,)), torch.randn(1 << 26)
        one = torch.zeros(1)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3)

    def run_training_step():
        optimizer.zero_grad()
        with marked("forward"):
            loss = torch.nn.functional.cross_entropy(model(images), labels)
        with marked("backward"):
            loss.backward()
        optimizer.step()

    run_loop("step", run_training_step, int(sys.argv[1]))
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            x.sin_()
    run_loop("graph", graph.replay, 8 * int(sys.argv[1]))
    run_loop("tiny", lambda: [one.add_(1) for _ in range(100)], 8 * int(sys.argv[1]))


if __name__ == "__main__":
    main()
