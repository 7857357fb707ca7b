"""Bundles a conda environment's libraries into a prefix, and packs a manylinux wheel.

tools/build-wheel.sh runs it. auditwheel would take GLib from the user's system, where it can be missing
or too old.
"""

import argparse
import json
import os
import platform
import re
import shutil
import subprocess
from pathlib import Path
from typing import Any

from build_backend import write_wheel

MAX_GLIBC_VERSION = (2, 28)
GLIBC_LIBRARY = re.compile(r"(lib(c|m|mvec|dl|rt|pthread|util|resolv)\.so|ld-linux)")
CUDA_LIBRARY = re.compile(r"libcu(dart|blas|blasLt|fft|solver|sparse)\.so")
LICENCE_PATTERNS = {"info/licenses": "*", "share/licenses": "*", "share/doc": "LICEN[CS]E*"}
# The prefix is site-packages/kernwatt/_prefix, and these are relative to its libexec/kernwatt.
CUDA_RUNPATH = [
    "$ORIGIN/../../../../nvidia/cu13/lib",
    "$ORIGIN/../../../../nvidia/cuda_cupti/lib",
    "/usr/local/cuda/lib64",
    "/usr/local/cuda/extras/CUPTI/lib64",
]


def run_tool(*arguments: str | Path) -> str:
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


def is_elf_file(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def check_glibc_version(path: Path) -> None:
    for major, minor in re.findall(r"Name: GLIBC_(\d+)\.(\d+)", run_tool("readelf", "--version-info", path)):
        if (int(major), int(minor)) > MAX_GLIBC_VERSION:
            raise SystemExit(f"{path} needs glibc {major}.{minor}")


def bundle_libraries(prefix: Path, environment: Path) -> list[Path]:
    """Returns the originals. A copy gets a name of its own, so that it never replaces a program's."""
    library_directory = prefix / "lib" / "kernwatt" / "bundled"
    library_directory.mkdir(parents=True)
    pending_paths = [path for path in prefix.rglob("*") if is_elf_file(path)]
    copy_names: dict[Path, str] = {}
    while pending_paths:
        path = pending_paths.pop()
        for soname in run_tool("patchelf", "--print-needed", path).split():
            if GLIBC_LIBRARY.match(soname) or CUDA_LIBRARY.match(soname):
                continue
            original = (environment / "lib" / soname).resolve(strict=True)
            if original not in copy_names:
                copy_names[original] = soname.replace("lib", "libkernwatt-", 1)
                copy = Path(shutil.copy(original, library_directory / copy_names[original]))
                run_tool("strip", "--strip-unneeded", copy)
                run_tool("patchelf", "--set-soname", copy.name, copy)
                pending_paths.append(copy)
            run_tool("patchelf", "--replace-needed", soname, copy_names[original], path)
        runpath = [f"$ORIGIN/{os.path.relpath(library_directory, path.parent)}"]
        runpath += CUDA_RUNPATH if path.parent == prefix / "libexec" / "kernwatt" else []
        run_tool("patchelf", "--remove-rpath", path)
        run_tool("patchelf", "--set-rpath", ":".join(runpath), path)
        check_glibc_version(path)
    return list(copy_names)


def find_licence_files(package: dict[str, Any]) -> dict[str, Path]:
    directory = Path(package["extracted_package_dir"])
    return {
        f"{package['name']}/{path.relative_to(directory / subdirectory)}": path
        for subdirectory, pattern in LICENCE_PATTERNS.items()
        for path in sorted((directory / subdirectory).rglob(pattern))
        if path.is_file()
    }


def collect_licences(
    environment: Path, libraries: list[Path], static_libraries: list[str]
) -> dict[str, Path]:
    """Also writes the list of the conda packages, each with its version and its licence."""
    files = {str(library.relative_to(environment)) for library in libraries}
    licences = {f"{Path(name).parent.name}/copyright": Path(name) for name in static_libraries if "/" in name}
    lines = []
    for path in sorted((environment / "conda-meta").glob("*.json")):
        package = json.loads(path.read_text())
        if package["name"] in static_libraries or files.intersection(package["files"]):
            licences |= find_licence_files(package)
            lines.append(f"{package['name']} {package['version']}\t{package['license']}\n")
    index_path = environment / "BUNDLED"
    index_path.write_text("".join(["These are conda-forge's builds, which name their sources.\n", *lines]))
    return licences | {index_path.name: index_path}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("prefix", "environment", "output_directory"):
        parser.add_argument(name, type=lambda text: Path(text).resolve())
    parser.add_argument(
        "--static-library", action="append", default=[], help="its conda package, or its licence file"
    )
    arguments = parser.parse_args()
    libraries = bundle_libraries(arguments.prefix, arguments.environment)
    licences = collect_licences(arguments.environment, libraries, arguments.static_library)
    tag = "manylinux_{}_{}_{}".format(*MAX_GLIBC_VERSION, platform.machine())
    print(
        arguments.output_directory / write_wheel(arguments.prefix, arguments.output_directory, tag, licences)
    )


if __name__ == "__main__":
    main()
