"""Runs a small model eagerly, with a Triton kernel, under torch.compile and in a CUDA graph.

Each model has its own class, and so its own root. Each runs STEP_COUNT times.
"""

import torch
import triton
import triton.language as tl
from torch import nn

STEP_COUNT = 10
WIDTH = 2048


@triton.jit
def double_values(pointer, block_size: tl.constexpr):
    offsets = tl.program_id(0) * block_size + tl.arange(0, block_size)
    tl.store(pointer + offsets, 2 * tl.load(pointer + offsets))


class Doubler(nn.Module):
    def forward(self, x):
        double_values[(x.numel() // 1024,)](x, 1024)


class Eager(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.GELU()) for _ in range(2)))

    def forward(self, x):
        return self.layers(x).square().mean()


class Compiled(Eager):
    pass


class Graphed(Eager):
    pass


def main():
    with torch.device("cuda"):
        x, eager, compiled, graphed = torch.randn(WIDTH, WIDTH), Eager(), Compiled(), Graphed()
    doubler, graph = Doubler(), torch.cuda.CUDAGraph()
    for _ in range(STEP_COUNT):
        with torch.cuda.nvtx.range("forward"):
            loss = eager(x)
        loss.backward()
    with torch.no_grad(), torch.cuda.graph(graph):
        graphed(x)
    for _ in range(STEP_COUNT):
        graph.replay()
    for _ in range(STEP_COUNT):
        doubler(torch.ones_like(x))
    compiled = torch.compile(compiled)
    for _ in range(STEP_COUNT):
        compiled(x).backward()
    torch.cuda.synchronize()


if __name__ == "__main__":
    main()
