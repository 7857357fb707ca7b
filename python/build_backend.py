"""The PEP 517 build backend. It packs this package and an installation prefix into one wheel.

pip's `--config-settings configure-args="..."` passes arguments to configure.
"""

import base64
import csv
import hashlib
import io
import re
import shlex
import subprocess
import sysconfig
import tempfile
import tomllib
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path

SOURCE_DIRECTORY = Path(__file__).resolve().parent.parent
# A wheel cannot have symbolic links, so it leaves out what C programs need for linking.
OMITTED_PATTERNS = ("include/*", "lib/*.a", "lib/libkernwatt.so", "lib/pkgconfig/*")


class UnsupportedOperation(Exception):
    """PEP 517's name for this exception."""


def read_version() -> str:
    match = re.search(r"AC_INIT\(\[kernwatt\], \[(.*?)\]", (SOURCE_DIRECTORY / "configure.ac").read_text())
    assert match
    return match[1]


def generate_metadata_files(tag: str, licences: Mapping[str, Path]) -> Iterator[tuple[str, str | bytes]]:
    project = tomllib.loads((SOURCE_DIRECTORY / "pyproject.toml").read_text())["project"]
    fields = [
        "Metadata-Version: 2.4",
        f"Name: {project['name']}",
        f"Version: {read_version()}",
        f"Summary: {project['description']}",
        f"Requires-Python: {project['requires-python']}",
        "Description-Content-Type: text/markdown",
        "License: MIT for kernwatt's source; GPL-3.0-or-later for the executables that link GSL or FFTW",
        *(f"License-File: {name}" for name in licences),
    ]
    for extra, requirements in project["optional-dependencies"].items():
        fields.append(f"Provides-Extra: {extra}")
        fields.extend(f'Requires-Dist: {requirement}; extra == "{extra}"' for requirement in requirements)
    yield "METADATA", "\n".join([*fields, "", (SOURCE_DIRECTORY / project["readme"]).read_text("utf-8")])
    yield "WHEEL", f"Wheel-Version: 1.0\nGenerator: kernwatt\nRoot-Is-Purelib: false\nTag: {tag}\n"
    scripts = "".join(f"{name} = {function}\n" for name, function in project["scripts"].items())
    yield "entry_points.txt", f"[console_scripts]\n{scripts}"
    for name, path in licences.items():
        yield f"licenses/{name}", path.read_bytes()


def list_package_files(prefix: Path) -> dict[str, Path]:
    """Maps names in the wheel to files."""
    package_directory = SOURCE_DIRECTORY / "python" / "kernwatt"
    files = {path.name: path for path in [*package_directory.glob("*.py"), package_directory / "py.typed"]}
    omitted_paths = {path for pattern in OMITTED_PATTERNS for path in prefix.glob(pattern)}
    for path in prefix.rglob("*"):
        if path.is_file() and path not in omitted_paths:
            files[f"_prefix/{path.relative_to(prefix)}"] = path
    return {f"kernwatt/{name}": files[name] for name in sorted(files)}


def write_wheel(prefix: Path, directory: Path, platform: str, licences: Mapping[str, Path]) -> str:
    """Returns the wheel's file name. `licences` maps names in the wheel to other projects' files."""
    stem, tag = f"kernwatt-{read_version()}", f"py3-none-{platform}"
    record = io.StringIO()
    with zipfile.ZipFile(directory / f"{stem}-{tag}.whl", "w") as wheel:

        def add_file(name: str, content: str | bytes, is_executable: bool = False) -> None:
            data = content.encode() if isinstance(content, str) else content
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if is_executable else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            csv.writer(record).writerow([name, f"sha256={digest}", len(data)])

        for name, path in list_package_files(prefix).items():
            add_file(name, path.read_bytes(), bool(path.stat().st_mode & 0o100))
        for name, content in generate_metadata_files(
            tag, {"LICENSE": SOURCE_DIRECTORY / "LICENSE", **licences}
        ):
            add_file(f"{stem}.dist-info/{name}", content)
        add_file(f"{stem}.dist-info/RECORD", f"{record.getvalue()}{stem}.dist-info/RECORD,,\r\n")
    return f"{stem}-{tag}.whl"


def build_wheel(
    wheel_directory: str,
    config_settings: Mapping[str, str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Builds a wheel for this machine, which uses its libraries and its CUDA toolkit."""
    arguments = shlex.split((config_settings or {}).get("configure-args", ""))
    with tempfile.TemporaryDirectory(prefix="kernwatt-") as directory:
        prefix = Path(directory, "prefix")
        script = SOURCE_DIRECTORY / "tools" / "build-prefix.sh"
        subprocess.run([script, Path(directory, "objects"), prefix, *arguments], check=True)
        return write_wheel(prefix, Path(wheel_directory), sysconfig.get_platform().replace("-", "_"), {})


def build_sdist(sdist_directory: str, config_settings: Mapping[str, str] | None = None) -> str:
    raise UnsupportedOperation("run make dist, which writes a tarball that pip can install")
