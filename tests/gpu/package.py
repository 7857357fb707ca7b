#!/usr/bin/env python3
"""Measures the Python package against its targets, and fails if a figure passes its limit.

usage: package.py DIRECTORY [SECONDS [STEP...]]

SECONDS is the length of each measurement (default: 4). The steps are tokens, latency, bench and graph.
It needs the package, PyTorch, transformers, Triton and pynvml, and writes captures into DIRECTORY. No
setting of the GPU is changed.
"""

import concurrent.futures
import functools
import itertools
import statistics
import sys
import time
import timeit
import traceback
from pathlib import Path

import kernwatt
import pynvml
import torch
import triton
import triton.language as tl

OUTPUT_DIRECTORY = Path(sys.argv[1])
DURATION_S = float(sys.argv[2]) if len(sys.argv) > 2 else 4
SETTLING_FRACTION = 0.3  # of DURATION_S, before the meter is read
MATRIX_SIZE = 4096
# Rows, columns and depth of a tile; warps; pipeline stages.
TILES = [
    (128, 256, 64, 8, 3),
    (256, 128, 64, 8, 3),
    (128, 128, 64, 4, 4),
    (128, 128, 32, 4, 4),
    (64, 256, 32, 4, 4),
    (128, 64, 32, 4, 4),
    (64, 128, 64, 4, 3),
    (64, 64, 32, 4, 3),
]
failures = []


def report(name, value, limit, unit):
    print(f"{name}: {value:.3g} {unit} (limit: {limit:g})", flush=True)
    if not abs(value) <= limit:
        failures.append(name)


def run_for(call, duration_s):
    """Returns the number of calls. The GPU's queue is never empty, and never long."""
    events, end_s = [], time.perf_counter() + duration_s
    while time.perf_counter() < end_s:
        call()
        events.append(torch.cuda.Event())
        events[-1].record()
        if len(events) > 2:
            events[-3].synchronize()
    torch.cuda.synchronize()
    return len(events)


def wait_for_tick(gpu):
    """Returns the time and the joules of the energy counter's next update."""
    initial_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)
    while (energy_mj := pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)) == initial_mj:
        pass
    return time.perf_counter(), energy_mj / 1e3


def meter_call(call):
    """Returns the joules and seconds per call, with no profiler."""
    kernwatt._recording.shared_recording.close()
    gpu = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")

    def measure_power_w():
        start_s, start_j = wait_for_tick(gpu)
        time.sleep(DURATION_S - 0.3)
        end_s, end_j = wait_for_tick(gpu)
        return (end_j - start_j) / (end_s - start_s)

    run_for(call, SETTLING_FRACTION * DURATION_S)
    with concurrent.futures.ThreadPoolExecutor() as executor:
        power_w, start_s = executor.submit(measure_power_w), time.perf_counter()
        call_count = run_for(call, DURATION_S)
        call_s = (time.perf_counter() - start_s) / call_count
    return power_w.result() * call_s, call_s


@functools.cache
def create_llama():
    """It has the shape of Llama 3.2 1B."""
    import transformers

    configuration = transformers.LlamaConfig(
        hidden_size=2048,
        intermediate_size=8192,
        num_hidden_layers=16,
        num_attention_heads=32,
        num_key_value_heads=8,
        vocab_size=128256,
        max_position_embeddings=4096,
    )
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(configuration, dtype=torch.bfloat16).eval()


def create_tokens(batch_size, length):
    return torch.randint(create_llama().config.vocab_size, (batch_size, length), device="cuda")


def create_decode_call(batch_size, context_length=512):
    model, token = create_llama(), create_tokens(batch_size, 1)
    cache = model(create_tokens(batch_size, context_length), logits_to_keep=1).past_key_values

    def decode():
        model(token, past_key_values=cache)
        cache.crop(-1)

    return decode


def compare_per_token(phases, capture_name, **options):
    """`phases` maps a range's name to its call, the call's tokens, and its metered joules and seconds."""
    capture = OUTPUT_DIRECTORY / f"{capture_name}.kwcap" if capture_name else None
    with kernwatt.profile(capture=capture, **options) as profile:
        for name, (call, token_count, (_, call_s)) in phases.items():
            call_count = round(DURATION_S / call_s)
            with kernwatt.range(name, tokens=call_count * token_count):
                for _ in range(call_count):
                    call()
    print(profile)
    print(profile.sql("select * from ranges").T.to_string())
    for row in profile.ranges.itertuples():
        _, token_count, (call_j, call_s) = phases[row.path]
        print(f"{row.path}: metered {call_j / token_count:.5g} J per token, {call_j / call_s:.1f} W")
        print(f"{row.path}: time {100 * (row.time_s / row.work * token_count / call_s - 1):+.1f}%")
        error_percent = 100 * (row.energy_per_unit_j * token_count / call_j - 1)
        report(f"Joules per token of {row.path}, {options or 'by default'}", error_percent, 3, "%")
    return profile


def measure_tokens():
    model, prompt = create_llama(), create_tokens(4, 2048)
    calls = {
        "prefill": (lambda: model(prompt, logits_to_keep=1), prompt.numel()),
        "decode": (create_decode_call(32), 32),
    }
    phases = {}
    for name, (call, token_count) in calls.items():
        call()
        phases[name] = (call, token_count, meter_call(call))
    compare_per_token(phases, "tokens", operators=False)
    profile = compare_per_token(phases, None)
    print(profile.operators.head(8).drop(columns=["run", "gpu"]).to_string())


def measure_graph():
    """Decodes with a CUDA graph, as inference servers do. The graph is older than the profile."""
    decode, graph = create_decode_call(32), torch.cuda.CUDAGraph()
    decode()
    with torch.cuda.graph(graph):
        decode()
    compare_per_token({"graph decode": (graph.replay, 32, meter_call(graph.replay))}, None)


def time_empty_profile():
    start_s = time.perf_counter()
    with kernwatt.profile():
        pass
    return time.perf_counter() - start_s


def measure_latency():
    torch.zeros(1, device="cuda")
    kernwatt._recording.shared_recording.close()
    print(f"The first profile: {time_empty_profile():.3f} s")
    report("Entering and leaving again", max(time_empty_profile() for _ in range(3)), 0.3, "s")
    time.sleep(kernwatt._recording.COUNTERS_IDLE_TIMEOUT_S + 0.3)
    report("The same once the counters are off", time_empty_profile(), 0.3, "s")

    def enter_range():
        with kernwatt.range("decode", tokens=256):
            pass

    with kernwatt.profile():
        range_s = statistics.median(timeit.repeat(enter_range, number=10000)) / 10000
    report("kernwatt.range", 1e6 * range_s, 2, "us")


@triton.jit
def multiply(a, b, c, size: tl.constexpr, rows: tl.constexpr, columns: tl.constexpr, depth: tl.constexpr):
    i = tl.program_id(0) * rows + tl.arange(0, rows)[:, None]
    j = tl.program_id(1) * columns + tl.arange(0, columns)[None, :]
    total = tl.zeros((rows, columns), tl.float32)
    for offset in range(0, size, depth):
        k = offset + tl.arange(0, depth)
        total = tl.dot(tl.load(a + i * size + k[None, :]), tl.load(b + k[:, None] * size + j), total)
    tl.store(c + i * size + j, total.to(tl.float16))


def create_tile_calls():
    matrices = [torch.randn(MATRIX_SIZE, MATRIX_SIZE, device="cuda", dtype=torch.float16) for _ in range(3)]
    calls = {}
    for rows, columns, depth, warp_count, stage_count in TILES:
        call = calls[f"{rows}x{columns}x{depth}"] = functools.partial(
            multiply[MATRIX_SIZE // rows, MATRIX_SIZE // columns],
            *(*matrices, MATRIX_SIZE, rows, columns, depth),
            num_warps=warp_count,
            num_stages=stage_count,
        )
        call()
    return calls


def measure_bench():
    calls, batch_size = create_tile_calls(), 20
    results, durations_s = {}, []
    time_empty_profile()
    for name, call in calls.items():
        start_s = time.perf_counter()
        results[name] = kernwatt.do_bench(call)
        durations_s.append(time.perf_counter() - start_s)
        print(f"{name}: {results[name]}, in {durations_s[-1]:.3f} s", flush=True)
    report("do_bench, the median", statistics.median(durations_s), 0.5, "s")
    metered_j = {}
    for name, call in calls.items():
        batch_j, batch_s = meter_call(lambda call=call: [call() for _ in itertools.repeat(0, batch_size)])
        metered_j[name] = batch_j / batch_size
        print(f"{name}: metered {metered_j[name]:.4g} J per call, {batch_j / batch_s:.1f} W")
    excess = metered_j[min(results, key=results.get)] / min(metered_j.values()) - 1
    report("do_bench's choice above the metered best", 100 * excess, 2, "%")


def main():
    OUTPUT_DIRECTORY.mkdir(parents=True, exist_ok=True)
    pynvml.nvmlInit()
    torch.set_grad_enabled(False)
    steps = {
        "tokens": measure_tokens,
        "latency": measure_latency,
        "bench": measure_bench,
        "graph": measure_graph,
    }
    for name in sys.argv[3:] or steps:
        try:
            steps[name]()
        except Exception:
            traceback.print_exc()
            failures.append(name)
    sys.exit(f"Failed: {'; '.join(failures)}" if failures else 0)


if __name__ == "__main__":
    main()
