#!/usr/bin/env python3
"""Copies a build's Python module and command, with private copies of the libraries they need."""

from __future__ import annotations

import re
import shutil
import struct
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

# Loaded on first need, so no file names it.
RUNTIME = "libonnxruntime.so.1"
SYSTEM = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
# Where installers put packages, seen from where they put commands.
SITES = (
    "lib/python{}/site-packages",
    "lib64/python{}/site-packages",
    "lib/python{}/dist-packages",
    ".",
)


def call(*command: str | Path) -> str:
    return subprocess.check_output([str(word) for word in command], text=True)


def setting(build: Path, name: str) -> str:
    """One of CMake's, or "" if CMake found nothing for it."""
    (value,) = re.findall(rf"^{name}:\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)
    return "" if value.endswith("-NOTFOUND") else str(value)


def libraries_of(build: Path, files: Iterable[Path]) -> dict[str, Path]:
    """Those that the files load, other than the system's, by their names."""
    runtime = setting(build, "ONNXEDIT_ORT_LIBRARY")
    found = {RUNTIME: Path(runtime)} if runtime else {}
    for name, path in re.findall(r"(\S+) => (/.+) \(0x", call("ldd", *files, *found.values())):
        if not path.startswith(SYSTEM):
            found[name] = Path(path).resolve()
    return found


def place(
    build: Path, source: Path, target: Path, search: Iterable[str], renamed: dict[str, str]
) -> None:
    """Copies a binary, which then looks for its libraries in those folders, relative to its own."""
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    target.chmod(0o755)
    call(setting(build, "CMAKE_STRIP"), "--strip-unneeded", target)
    call("patchelf", "--set-rpath", ":".join(f"$ORIGIN/{folder}" for folder in search), target)
    needed = sorted(renamed.keys() & call("patchelf", "--print-needed", target).split())
    if words := [word for old in needed for word in ("--replace-needed", old, renamed[old])]:
        call("patchelf", *words, target)


def keep_symbols_private(file: Path) -> None:
    """Makes "unique" symbols weak. The loader shares those across the whole process, and so would
    join our C++ library to the system's, which NumPy loads."""
    dynsym, weak, unique = 11, 2, 10
    data = bytearray(file.read_bytes())
    table, entry_size, count = struct.unpack_from("=40xQ10xHH", data)
    for header in range(table, table + entry_size * count, entry_size):
        kind, start, size, step = struct.unpack_from("=4xI16xQQ16xQ", data, header)
        for info in range(start + 4, start + size, step) if kind == dynsym else ():
            if data[info] >> 4 == unique:
                data[info] = weak << 4 | data[info] & 15
    file.write_bytes(data)


def module_of(build: Path) -> tuple[Path, str]:
    """The extension, and the version of Python that it is for."""
    (module,) = build.glob("python/onnxedit/*.so")
    digits = module.name.split("-")[1]
    return module, f"{digits[0]}.{digits[1:]}"


def bundle(build: Path, site: Path, scripts: Path) -> dict[str, Path]:
    """Fills a wheel's folders for packages and for commands. Returns the libraries' sources."""
    (module, version), command = module_of(build), build / "bin" / "onnxedit"
    libraries = libraries_of(build, [module, command])
    package = site / "onnxedit"
    # Under names of their own, so that no other package's copy can stand in for them.
    renamed = {
        name: name.replace("lib", "libonnxedit-", 1) for name in libraries if name != RUNTIME
    }
    for name, source in libraries.items():
        copy = package / "lib" / renamed.get(name, name)
        place(build, source, copy, ["."], renamed)
        call("patchelf", "--set-soname", copy.name, copy)
    place(build, module, package / module.name, ["lib"], renamed)
    for name in ("__init__.pyi", "py.typed"):
        shutil.copy(module.with_name(name), package)
    # The command itself, since a script would cost Python's start.
    search = (f"../{folder.format(version)}/onnxedit/lib" for folder in SITES)
    place(build, command, scripts / command.name, search, renamed)
    for file in (scripts / command.name, *package.rglob("*.so*")):
        keep_symbols_private(file)
    return libraries


if __name__ == "__main__":
    bundle(*map(Path, sys.argv[1:]))
