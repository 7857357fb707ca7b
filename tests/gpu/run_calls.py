"""Does a fixed amount of work: calls test workloads in turn, so many times.

usage: run_calls.py CALLS NAME...
"""

import sys

import torch
from workloads import WORKLOADS

if __name__ == "__main__":
    calls = [WORKLOADS[name]() for name in sys.argv[2:]]
    for _ in range(int(sys.argv[1])):
        for call in calls:
            call()
    torch.cuda.synchronize()
