"""Trains a Llama-style model with random weights, then decodes with it, and writes the timings.

usage: run_llama.py OUTPUT.json TRAINING_S DECODING_S [LOOP_S PROFILED_S]

It first waits for the end of standard input, so that its imports can overlap another measurement.
With LOOP_S, that input is a JSON list of [module, operator]. Each is then looped and metered alone,
and both phases are repeated under the PyTorch profiler.
"""

import collections
import itertools
import json
import sys
import threading
import time
from pathlib import Path

import pynvml
import torch
from transformers import LlamaConfig, LlamaForCausalLM

DEVICE = "cuda"
CONFIG = LlamaConfig(
    vocab_size=32000,
    hidden_size=2048,
    intermediate_size=8192,
    num_hidden_layers=16,
    num_attention_heads=32,
    num_key_value_heads=8,
)
BATCH_SHAPE = (4, 1024)
DECODED_TOKENS = 16
WARM_UP_CALLS = 2


class Decoder(torch.nn.Module):
    """Gives decoding a root of its own."""

    def __init__(self, model):
        super().__init__()
        self.llama = model

    def forward(self, prompt):
        return self.llama.generate(
            prompt,
            attention_mask=torch.ones_like(prompt),
            pad_token_id=0,
            do_sample=False,
            min_new_tokens=DECODED_TOKENS,
            max_new_tokens=DECODED_TOKENS,
        )


def time_calls(call, seconds):
    """Returns the duration of each call, the warm-up calls first."""
    durations_s, total_s = [], 0
    while total_s < seconds:
        start_s = time.perf_counter()
        call()
        durations_s.append(time.perf_counter() - start_s)
        total_s += durations_s[-1] if len(durations_s) > WARM_UP_CALLS else 0
    return durations_s


def record_operator_calls(model, tokens, selected):
    """Returns the function and arguments of each call of a selected (module, operator)."""
    calls, paths = collections.defaultdict(list), []

    class Recorder(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, _types, arguments=(), options=None):
            key = (paths[-1] if paths else "", "aten::" + function.__name__.strip("_"))
            if key in selected:
                calls[key].append((function, arguments, options or {}))
            return function(*arguments, **(options or {}))

    def leave_module(*_):
        paths.pop()

    handles = []
    for path, module in model.named_modules():
        handles.append(module.register_forward_pre_hook(lambda *_, path=path: paths.append(path)))
        handles.append(module.register_forward_hook(leave_module))
    with torch.no_grad(), Recorder():
        model(tokens, use_cache=False)
    for handle in handles:
        handle.remove()
    return calls


def log_meter_ticks(ticks, stop_event):
    gpu = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{torch.cuda.get_device_properties(0).uuid}")
    previous_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)
    while not stop_event.wait(0.001):
        energy_mj = pynvml.nvmlDeviceGetTotalEnergyConsumption(gpu)
        if energy_mj != previous_mj:
            ticks.append((time.perf_counter(), energy_mj))
        previous_mj = energy_mj


def meter_calls(calls, seconds):
    """Loops `calls` in a CUDA graph, and meters the last 60% of `seconds` between ticks."""
    repeat_count, graph = 100, torch.cuda.CUDAGraph()
    with torch.no_grad(), torch.cuda.graph(graph):
        for _, (function, arguments, options) in itertools.product(range(repeat_count), calls):
            function(*arguments, **options)

    def replay():
        graph.replay()
        torch.cuda.synchronize()

    time_calls(replay, 0.4 * seconds)
    ticks, stop_event = [], threading.Event()
    thread = threading.Thread(target=log_meter_ticks, args=(ticks, stop_event))
    thread.start()
    durations_s = time_calls(replay, 0.6 * seconds)
    stop_event.set()
    thread.join()
    power_w = 1e-3 * (ticks[-1][1] - ticks[0][1]) / (ticks[-1][0] - ticks[0][0])
    return {"power_w": power_w, "time_s": sum(durations_s) / len(durations_s) / repeat_count}


def main(output_path, training_s, decoding_s, loop_s=0, profiled_s=0):
    selected = [tuple(pair) for pair in json.loads(sys.stdin.read() or "[]")]
    results = {}

    def save_result(name, value):
        results[name] = value
        output_path.write_text(json.dumps(results))

    torch.manual_seed(1)
    with torch.device(DEVICE):
        model = LlamaForCausalLM(CONFIG).to(torch.bfloat16)
        tokens = torch.randint(CONFIG.vocab_size, BATCH_SHAPE)
    optimizer, decoder = torch.optim.AdamW(model.parameters(), 1e-6), Decoder(model)

    def train():
        optimizer.zero_grad()
        loss = model(tokens, labels=tokens, use_cache=False).loss
        loss.backward()
        optimizer.step()
        loss.item()

    phases = {"training": train, "decoding": lambda: decoder(tokens[:, :128]).tolist()}
    for (name, call), seconds in zip(phases.items(), (training_s, decoding_s), strict=True):
        save_result(name, time_calls(call, seconds))
    if loop_s:
        pynvml.nvmlInit()
        calls = record_operator_calls(model, tokens, selected)
        save_result("loops", {" ".join(key): meter_calls(calls[key], loop_s) for key in calls})
        for name, call in phases.items():
            with torch.profiler.profile(with_modules=True, with_stack=True):
                save_result(f"profiled {name}", time_calls(call, profiled_s))


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(float, sys.argv[2:]))
