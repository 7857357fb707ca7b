"""Prints the time of one ResNet-50 iteration in ms and of one tiny launch in us, as medians."""

import statistics
import time

import torch
from workloads import WORKLOADS


def measure_call_time_s(call, calls, rounds):
    times = []
    for _ in range(rounds + 1):
        torch.cuda.synchronize()
        start_s = time.perf_counter()
        for _ in range(calls):
            call()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start_s) / calls)
    return statistics.median(times[1:])


if __name__ == "__main__":
    one = torch.zeros(1, device="cuda")
    print(
        1e3 * measure_call_time_s(WORKLOADS["resnet50_b64"](), 64, 3),
        1e6 * measure_call_time_s(lambda: one.add_(1), 50000, 3),
    )
