"""Replaces this process with the kernwatt executable."""

import os
import signal
import sys
from typing import NoReturn

from ._installation import build_environment, find_executable


def main() -> NoReturn:
    # Python ignores these, and a recorded program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execve(find_executable(), ["kernwatt", *sys.argv[1:]], build_environment())


if __name__ == "__main__":
    main()
