"""Launches a known number of kernels from a child process, from many streams and from a graph."""

import os
import subprocess
import sys

import torch


def main():
    child = None if sys.argv[1:] else subprocess.Popen([sys.executable, __file__, "child"])
    x = torch.randn(8, 1 << 20, device="cuda")
    if not child:
        for _ in range(700):
            x.sin_()
        torch.cuda.synchronize()
        return 0
    for row in x:
        with torch.cuda.stream(torch.cuda.Stream()):
            for _ in range(50):
                row.cos_()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        for _ in range(10):
            x.tanh_()
    for _ in range(90):
        graph.replay()
    torch.cuda.synchronize()
    if os.fork() == 0:
        os._exit(0)
    return child.wait()


if __name__ == "__main__":
    sys.exit(main())
