"""The sealed whole programs that are solvers, or Triton or JAX code. Nothing is calibrated or tuned on them.

Each function sets a program up and returns one step of it.
"""

import cupy
import jax
import jax.numpy as jnp
import torch
import triton
import triton.language as tl
from workloads import DOUBLE, HALF, compile_kernel, make_integers, make_normal


def make_pulse(size, dimension_count, dtype=torch.float32):
    axes = torch.meshgrid(
        [torch.linspace(-2, 2, size, device="cuda", dtype=dtype)] * dimension_count, indexing="ij"
    )
    return torch.exp(-sum((axis - 0.3 * index) ** 2 for index, axis in enumerate(axes)))


def alternate_buffers(name, body, thread_count, first, second):
    kernels = [compile_kernel(name, body, thread_count, *pair) for pair in ((first, second), (second, first))]
    return lambda: [kernel() for kernel in 10 * kernels]


def set_up_acoustic_wave():
    body = """
        const float weights[] = {1.6f, -0.2f, 0.025397f, -0.001786f};
        float sum = -8.541667f * a[i];
        for (int r = 1; r <= 4; r++)
            for (int shift = 0; shift <= 16; shift += 8)
                sum += weights[r - 1] * (a[(i + (r << shift)) & 0xffffff] + a[(i - (r << shift)) & 0xffffff]);
        b[i] = 2 * a[i] - b[i] + 0.05f * sum;"""
    return alternate_buffers("acoustic_wave", body, 1 << 24, make_pulse(256, 3), make_pulse(256, 3))


def set_up_lattice_boltzmann():
    body = """
        const double *from = (double *)a;
        double f[9], density = 0, ux = 0, uy = 0;
        for (int q = 0; q < 9; q++) {
            f[q] = from[(q << 22) + ((i - (q % 3 - 1) - (q / 3 - 1) * 2048) & 0x3fffff)];
            density += f[q], ux += (q % 3 - 1) * f[q], uy += (q / 3 - 1) * f[q];
        }
        ux /= density, uy /= density;
        for (int q = 0; q < 9; q++) {
            double u = (q % 3 - 1) * ux + (q / 3 - 1) * uy;
            double weight = (q % 3 == 1 ? 4 : 1) * (q / 3 == 1 ? 4 : 1) / 36.0;
            double settled = weight * density * (1 + 3 * u + 4.5 * u * u - 1.5 * (ux * ux + uy * uy));
            ((double *)b)[(q << 22) + i] = f[q] + 1.2 * (settled - f[q]);
        }"""
    weights = torch.tensor([1, 4, 1, 4, 16, 4, 1, 4, 1], device="cuda", dtype=DOUBLE) / 36
    populations = weights[:, None, None] * (1 + 0.05 * make_pulse(2048, 2, DOUBLE))
    return alternate_buffers("lattice_boltzmann", body, 1 << 22, populations, populations.clone())


def set_up_ising_lattice():
    spins = cupy.asarray(2 * make_integers(2, 8192, 8192, dtype=torch.int8) - 1)
    is_black = ((cupy.arange(8192)[:, None] + cupy.arange(8192)) % 2).astype(bool)

    def step():
        for mask in (is_black, ~is_black):
            field = sum(cupy.roll(spins, shift, axis) for shift in (1, -1) for axis in (0, 1))
            threshold = cupy.exp((field * spins).astype("f4") * cupy.float32(-0.9))
            flips = mask & (cupy.random.random(spins.shape, dtype="f4") < threshold)
            cupy.copyto(spins, -spins, where=flips)

    return step


def set_up_poisson_solver():
    source = make_pulse(3072, 2, DOUBLE)

    def step():
        x, residual, direction = torch.zeros_like(source), source.clone(), source.clone()
        norm = residual.square().sum()
        for _ in range(40):
            product = 4 * direction - sum(direction.roll(shift, axis) for shift in (1, -1) for axis in (0, 1))
            product += 1e-3 * direction
            length = norm / (direction * product).sum()
            x += length * direction
            residual -= length * product
            previous_norm, norm = norm, residual.square().sum()
            direction = residual + norm / previous_norm * direction

    return step


def set_up_spectral_flow():
    vorticity = torch.fft.fft2(torch.sin(9 * make_pulse(2048, 2)))
    k = torch.fft.fftfreq(2048, 1 / 2048, device="cuda")
    kx, ky = 1j * k[:, None], 1j * k[None, :]
    squares = (k[:, None] ** 2 + k**2).clamp(min=1)

    def step():
        for _ in range(10):
            stream = vorticity / squares
            u, v, dx, dy = (
                torch.fft.ifft2(f).real for f in (ky * stream, -kx * stream, kx * vorticity, ky * vorticity)
            )
            vorticity.sub_(1e-4 * torch.fft.fft2(u * dx + v * dy)).div_(1 + 1e-7 * squares)

    return step


def set_up_option_pricing():
    def step():
        returns = cupy.random.standard_normal((1 << 18, 128), dtype="f4") * cupy.float32(0.02)
        return cupy.maximum(cupy.exp(returns.cumsum(1)).mean(1) - 1, 0).mean()

    return step


@triton.jit
def multiply_and_rectify(a, b, c, size: tl.constexpr, tile: tl.constexpr):
    rows, columns = (
        tl.program_id(0) * tile + tl.arange(0, tile),
        tl.program_id(1) * tile + tl.arange(0, tile),
    )
    total = tl.zeros((tile, tile), tl.float32)
    for start in range(0, size, 32):
        inner = start + tl.arange(0, 32)
        left = tl.load(a + rows[:, None] * size + inner[None, :])
        total += tl.dot(left, tl.load(b + inner[:, None] * size + columns[None, :]))
    tl.store(c + rows[:, None] * size + columns[None, :], tl.maximum(total, 0).to(tl.float16))


@triton.jit
def normalise_and_gate(x, y, width: tl.constexpr):
    offsets = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(x + offsets).to(tl.float32)
    row *= tl.rsqrt(tl.sum(row * row) / width + 1e-6)
    tl.store(y + offsets, (row * tl.sigmoid(row)).to(tl.float16))


def set_up_triton_products():
    a, b, c = (make_normal(1024, 1024, dtype=HALF) for _ in range(3))
    large = [make_normal(2048, 2048, dtype=HALF).relu() for _ in range(3)]

    def step():
        for _ in range(20):
            multiply_and_rectify[16, 16](a, b, c, 1024, 64)
            multiply_and_rectify[32, 32](*large, 2048, 64)

    return step


def set_up_triton_normalisation():
    x, y = (make_normal(8192, 4096, dtype=HALF) for _ in range(2))
    return lambda: [normalise_and_gate[(8192,)](x, y, 4096) for _ in range(50)]


def make_jax_step(update, state):
    states = [state]
    compiled = jax.jit(lambda start: jax.lax.fori_loop(0, 20, lambda _, value: update(value), start))
    return lambda: states.append(jax.block_until_ready(compiled(states.pop())))


def set_up_jax_reaction_diffusion():
    def diffuse(field):
        return sum(jnp.roll(field, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * field

    def update(fields):
        u, v = fields
        reaction = u * v * v
        return u + 0.16 * diffuse(u) - reaction + 0.035 * (1 - u), v + 0.08 * diffuse(
            v
        ) + reaction - 0.095 * v

    seeds = jnp.from_dlpack(torch.sin(300 * make_pulse(4096, 2)).relu())
    return make_jax_step(update, (1 - seeds / 2, seeds / 4))


def set_up_jax_perceptron_training():
    inputs = jnp.from_dlpack(make_normal(4096, 1024)).copy()

    def compute_loss(weights):
        x = inputs
        for weight in weights:
            x = jax.nn.relu(x @ weight)
        return jnp.mean((x - inputs) ** 2)

    def update(weights):
        return jax.tree.map(lambda w, slope: w - 1e-3 * slope, weights, jax.grad(compute_loss)(weights))

    return make_jax_step(update, [jnp.from_dlpack(make_normal(1024, 1024)) / 23 for _ in range(4)])
