"""Kernels on six input distributions, named KERNEL/DISTRIBUTION.

The counters of one kernel are nearly the same on every input, but its power is not. Four kernels may be
used for tuning. The other six are sealed: their errors are reported, and never tuned on.
"""

import torch
import torch.nn.functional as F


def make_smooth_field(*shape):
    phase = torch.linspace(0, 60, torch.Size(shape).numel(), device="cuda", dtype=torch.float64)
    return (2 + phase.sin()).float().reshape(shape)


DISTRIBUTIONS = {
    "normal": lambda *shape: torch.randn(*shape, device="cuda"),
    "relu": lambda *shape: torch.randn(*shape, device="cuda").relu(),
    "sparse": lambda *shape: F.dropout(torch.randn(*shape, device="cuda"), 0.9),
    "integers": lambda *shape: torch.randint(8, shape, device="cuda").float(),
    "smooth": make_smooth_field,
    "zeros": lambda *shape: torch.zeros(*shape, device="cuda"),
}
# Each kernel's function, data type and input shapes.
TUNING_KERNELS = {
    "gemm_fp32": (torch.mm, torch.float32, [(1536, 1536)] * 2),
    "gemm_bf16": (torch.mm, torch.bfloat16, [(1024, 2048), (2048, 1024)]),
    "add_fp32": (torch.add, torch.float32, [(1 << 26,)] * 2),
    "fft_fp64": (torch.fft.rfft, torch.float64, [(32768, 1024)]),
}
SEALED_KERNELS = {
    "convolution_fp16": (F.conv2d, torch.float16, [(32, 64, 112, 112), (64, 64, 3, 3)]),
    "attention_bf16": (F.scaled_dot_product_attention, torch.bfloat16, [(32, 16, 256, 64)] * 3),
    "batched_product_fp32": (torch.bmm, torch.float32, [(256, 256, 256)] * 2),
    "rms_norm_fp32": (lambda x: F.rms_norm(x, (2048,), eps=1e-6), torch.float32, [(16384, 2048)]),
    "fft2_fp32": (torch.fft.rfft2, torch.float32, [(64, 512, 512)]),
    "gemv_fp64": (torch.mv, torch.float64, [(8192, 8192), (8192,)]),
}
KERNELS = TUNING_KERNELS | SEALED_KERNELS


def make_workload(kernel, distribution):
    function, dtype, shapes = KERNELS[kernel]
    inputs = [DISTRIBUTIONS[distribution](*shape).to(dtype) for shape in shapes]
    return lambda: function(*inputs)


def make_workloads(kernels):
    return {
        f"{kernel}/{distribution}": lambda names=(kernel, distribution): make_workload(*names)
        for distribution in DISTRIBUTIONS
        for kernel in kernels
    }


TUNING_DISTRIBUTIONS, SEALED_DISTRIBUTIONS = make_workloads(TUNING_KERNELS), make_workloads(SEALED_KERNELS)
