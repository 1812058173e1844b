"""Builds the wheel, with nothing but the standard library, so that it works with no network.

Usage: build_wheel.py OUTPUT.whl [PLACE=]FILE...

That is how `make wheel` calls it. A file goes into the package, or to that place in the wheel's data.
It is also the backend that pyproject.toml names, and then runs configure and
`make wheel` in a copy of the source tree.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def version() -> str:
    (found,) = re.findall(r"AC_INIT\(\[memlocus\], \[(.+?)\]", (ROOT / "configure.ac").read_text())
    return str(found)


def metadata() -> bytes:
    return (
        "Metadata-Version: 2.1\n"
        "Name: memlocus\n"
        f"Version: {version()}\n"
        "Summary: Lets MPI calls take any GPU buffer quickly; a pool for CuPy, Numba, PyTorch\n"
        "License: BSD-3-Clause\n"
        "Requires-Python: >=3.9\n"
        "Description-Content-Type: text/markdown\n\n"
    ).encode() + (ROOT / "docs/python.md").read_bytes()


def read_binary(path: str) -> bytes:
    """Without the run path into the build tree, which libtool would remove as it installs."""
    return re.sub(
        rb"(?<=\0)/[^\0]*/\.libs:\$ORIGIN(?=\0)",
        lambda found: b"$ORIGIN".ljust(len(found[0]), b"\0"),
        Path(path).read_bytes(),
    )


def pack(wheel: Path, binaries: list[str]) -> None:
    package = ROOT / "src/python/memlocus"
    contents = [*sorted(package.glob("*.py")), package / "py.typed"]
    files = {f"memlocus/{path.name}": path.read_bytes() for path in contents}
    for binary in binaries:
        place, _, path = binary.rpartition("=")
        directory = f"memlocus-{version()}.data/{place}" if place else "memlocus"
        files[f"{directory}/{Path(path).name}"] = read_binary(path)

    info, tag = f"memlocus-{version()}.dist-info", wheel.stem.split("-", 2)[2]
    files[f"{info}/LICENSE"] = (ROOT / "LICENSE").read_bytes()
    files[f"{info}/METADATA"] = metadata()
    files[f"{info}/WHEEL"] = (
        f"Wheel-Version: 1.0\nGenerator: memlocus\nRoot-Is-Purelib: false\nTag: {tag}\n".encode()
    )
    record = ""
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        record += f"{name},sha256={digest},{len(data)}\n"
    files[f"{info}/RECORD"] = f"{record}{info}/RECORD,,\n".encode()

    with zipfile.ZipFile(wheel, "w") as archive:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)  # with a fixed date
            entry.external_attr = (0o100755 if "/scripts/" in name else 0o100644) << 16
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED)


def source_files() -> list[str]:
    """Without what a build has left in the tree. A tarball has MANIFEST in place of git."""
    if (ROOT / ".git").exists():
        listed = subprocess.check_output(["git", "ls-files"], cwd=ROOT, text=True)
    else:
        listed = (ROOT / "MANIFEST").read_text()
    return [name for name in listed.splitlines() if (ROOT / name).exists()]


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, str | list[str]] | None = None,
    metadata_directory: str | None = None,
) -> str:
    """Each setting `configure=OPTION` is passed to configure."""
    given = (config_settings or {}).get("configure", [])
    options = [given] if isinstance(given, str) else given
    with tempfile.TemporaryDirectory() as tree:
        for name in source_files():
            Path(tree, name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, Path(tree, name))
        # The command's libraries keep out of lib, which `pip install --target` leaves out.
        libdir = "--libdir=${prefix}/libexec/memlocus"
        configure = ["./configure", libdir, "--disable-static", "--with-python"]
        flags = [] if "CXXFLAGS" in os.environ else ["CXXFLAGS=-O2"]  # no debug information
        for command in (
            ["./autogen.sh"],
            [*configure, f"PYTHON={sys.executable}", *flags, *options],
            ["make", f"-j{len(os.sched_getaffinity(0))}", "wheel"],
        ):
            subprocess.run(command, cwd=tree, check=True)
        (wheel,) = Path(tree).glob("*.whl")
        shutil.copy(wheel, wheel_directory)
    return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    top, names = f"memlocus-{version()}", source_files()
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as archive:
        for name in names:
            archive.add(ROOT / name, f"{top}/{name}")
        manifest = "".join(f"{name}\n" for name in names).encode()
        for name, data in {"MANIFEST": manifest, "PKG-INFO": metadata()}.items():
            entry = tarfile.TarInfo(f"{top}/{name}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return f"{top}.tar.gz"


if __name__ == "__main__":
    pack(Path(sys.argv[1]), sys.argv[2:])
