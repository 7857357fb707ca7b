#!/usr/bin/env python3
"""Checks on a GPU that programs which fork, crash or compile behave the same under kernwatt.

usage: faults.py [CASE...]

It needs kernwatt in PATH, and PyTorch and JAX. The cases run side by side into one database, so one
gets PM sampling and the others fall back. No setting of the GPU is changed.
"""

import os
import sqlite3
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

START = """
import os, sys, time, torch
x = torch.ones(1 << 20, device="cuda")
with torch.cuda.nvtx.range("work"):
    for _ in range(100):
        x.sin_()
print(f"{x.sum():.3f}", flush=True)
time.sleep(1.2)
"""
# Each case's program, and whether its run is complete.
CASES = {
    "fork": (START + "if not os.fork(): sys.exit(3)\nprint(os.wait()[1])", True),
    "exec": (START + "os.execvp('sh', ['sh', '-c', 'echo replaced; exit 4'])", False),
    "_exit": (START + "os._exit(5)", False),
    "crash": (START + "import ctypes; ctypes.string_at(0)", False),
    "device assert": (START + "x[torch.tensor([1 << 30], device='cuda')].item()", True),
    "DataLoader": (
        START + "loader = torch.utils.data.DataLoader(range(640), 8, num_workers=4, pin_memory=True)\n"
        "print([sum(b.cuda().sum().item() for b in loader) for _ in range(2)])",
        True,
    ),
    "graph": (
        START + "g = torch.cuda.CUDAGraph()\nwith torch.cuda.graph(g): x.cos_()\n"
        "for _ in range(2000): g.replay()\nprint('queued')",
        True,
    ),
    "torch.compile": (
        START + "f = torch.compile(lambda a: (a.sin() + 1).sum(), mode='reduce-overhead')\n"
        "print([f'{f(x):.0f}' for _ in range(4)])",
        True,
    ),
    "JAX": (
        "import jax, jax.numpy as j\nf = jax.jit(lambda a: j.sin(a @ a).sum())\n"
        "print([f'{f(j.ones((512, 512))):.0f}' for _ in range(4)])",
        True,
    ),
}


def run_program(*arguments):
    settings = {**os.environ, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    done = subprocess.run(arguments, capture_output=True, text=True, env=settings, timeout=100)
    return done.stdout, done.returncode if done.returncode >= 0 else 128 - done.returncode


def main():
    names = sys.argv[1:] or list(CASES)
    with tempfile.TemporaryDirectory() as directory, ThreadPoolExecutor(2 * len(names)) as pool:
        db = f"{directory}/faults.db"
        jobs = {
            name: [
                pool.submit(run_program, *before, "python3", "-c", CASES[name][0])
                for before in ([], ["kernwatt", "record", "--db", db, "--name", name, "--"])
            ]
            for name in names
        }
        failures = 0
        for name, (plain, recorded) in jobs.items():
            same = plain.result() == recorded.result()
            query = "SELECT complete, (SELECT total(launches) FROM kernels WHERE run = runs.run) FROM runs"
            results = sqlite3.connect(db).execute(f"{query} WHERE name = ?", [name]).fetchall()
            ok = same and len(results) == 1 and results[0][0] == CASES[name][1] and results[0][1] >= 4
            failures += not ok
            print(f"{name:15}{'ok' if ok else 'FAILED':8}{plain.result()} {recorded.result()} {results}")
        return failures or sqlite3.connect(db).execute("PRAGMA integrity_check").fetchone() != ("ok",)


if __name__ == "__main__":
    sys.exit(main())
