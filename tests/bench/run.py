#!/usr/bin/env python3
"""Times kernwatt's commands, its SQL function and its C call, each against a baseline.

Inputs are generated from the seed in three sizes: small, large, and 10 times large. No real GPU is used.
The manual has the results and each topic's requirements.
"""

import argparse
import importlib
import random
import subprocess
import sys
from pathlib import Path

import timing

TOPICS = (
    "runs scale tables fitting imports embedding report merge studies gpu clusters meters host_variants"
).split()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"{', '.join(TOPICS)}; by default all")
    parser.add_argument("--build", type=Path, default=timing.SOURCE / "build", help="the build tree")
    parser.add_argument("--shrink", type=int, default=1, metavar="N", help="divide the large sizes by N")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="by default random")
    options = parser.parse_args()
    if unknown := set(options.topics) - set(TOPICS):
        parser.error(f"there is no topic {unknown.pop()}; choose from {', '.join(TOPICS)}")
    if options.shrink < 1:
        parser.error(f"invalid --shrink {options.shrink}: expected 1 or more")
    if not (options.build / "bin/kernwatt").exists():
        parser.error(f"{options.build} has no bin/kernwatt; run ./bootstrap, or pass --build DIRECTORY")
    timing.configure_environment(options.build.resolve(), options.shrink)
    print(f"seed {options.seed}")
    failed_topics = []
    for name in options.topics or TOPICS:
        print(f"\n== {name:{timing.LABEL_WIDTH - 1}}{timing.COLUMNS}", flush=True)
        random.seed(options.seed)
        try:
            with timing.enter_temporary_directory():
                importlib.import_module(name).main()
        except (timing.Failure, ImportError, OSError, subprocess.CalledProcessError) as failure:
            print(f"  failed: {failure}", flush=True)
            failed_topics.append(name)
    return f"failed: {', '.join(failed_topics)}" if failed_topics else 0


if __name__ == "__main__":
    sys.exit(main())
