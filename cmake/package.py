#!/usr/bin/env python3
"""Packs a build from the conda environment as a wheel and an archive, which need nothing else."""

from __future__ import annotations

import json
import platform
import re
import shutil
import sys
import tarfile
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bundle import bundle, call, libraries_of, module_of, place, setting
from scikit_build_core.build import prepare_metadata_for_build_wheel

ROOT = Path(__file__).resolve().parent.parent
# The packages whose headers and CMake files a program that links onnxedit needs.
DEVELOPMENT = ("libonnx", "libprotobuf", "libabseil", "libhwy", "miniz", "zlib", "libzlib")
COMPILED_IN = ("cli11", "cpp-httplib", "nanobind", "nlohmann_json")


def packages_in(prefix: Path) -> dict[str, Any]:
    records = (json.loads(file.read_text()) for file in prefix.glob("conda-meta/*.json"))
    return {record["name"]: record for record in records}


def copy_licences(prefix: Path, libraries: Iterable[Path], folder: Path) -> None:
    carried = {str(library.resolve().relative_to(prefix)) for library in libraries}
    lines = []
    for name, package in sorted(packages_in(prefix).items()):
        if name in COMPILED_IN or carried.intersection(package["files"]):
            lines.append(f"{name} {package['version']}: {package['license']}\n")
            texts = Path(package["extracted_package_dir"], "info", "licenses")
            if texts.is_dir():
                shutil.copytree(texts, folder / name)
            for text in (it for it in package["files"] if it.startswith("share/licenses/")):
                (folder / name).mkdir(parents=True, exist_ok=True)
                shutil.copy(prefix / text, folder / name)
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "onnxedit/editor/page/node_modules/preact/LICENSE", folder / "preact")
    (folder / "PACKAGES").write_text("".join(lines))


def make_wheel(build: Path, prefix: Path, stage: Path, dist: Path) -> None:
    info = stage / prepare_metadata_for_build_wheel(str(stage))
    libraries = bundle(build, stage, info.with_suffix(".data") / "scripts")
    copy_licences(prefix, libraries.values(), info / "licenses")
    needs = call(
        setting(build, "CMAKE_READELF"),
        "--version-info",
        *stage.rglob("*.so*"),
        build / "bin" / "onnxedit",
    )
    glibc = max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs)))
    python = "cp" + module_of(build)[1].replace(".", "")
    (info / "WHEEL").write_text(
        "Wheel-Version: 1.0\nGenerator: onnxedit\nRoot-Is-Purelib: false\n"
        f"Tag: {python}-{python}-manylinux_2_{glibc}_{platform.machine()}\n"
    )
    call(sys.executable, "-m", "wheel", "pack", stage, "-d", dist)


def make_archive(build: Path, prefix: Path, stage: Path, dist: Path) -> None:
    call("cmake", "--install", build, "--prefix", stage)
    packages = packages_in(prefix)
    for name in (name for package in DEVELOPMENT for name in packages[package]["files"]):
        if not name.startswith(("share/", "lib/pkgconfig/")):
            # Protobuf's CMake package wants its programs, which must stay off the user's PATH.
            copy = stage / re.sub("^bin/", "libexec/", name)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(prefix / name, copy, follow_symlinks=False)
            if copy.suffix == ".cmake":
                copy.write_text(copy.read_text().replace("PREFIX}/bin/", "PREFIX}/libexec/"))
    command = build / "bin" / "onnxedit"
    libraries = libraries_of(build, [command])
    for name, source in libraries.items():
        if not (stage / "lib" / name).exists():
            place(build, source, stage / "lib" / name, ["."], {})
    place(build, command, stage / "bin" / "onnxedit", ["../lib"], {})
    shared = stage / "share" / "onnxedit"
    copy_licences(prefix, libraries.values(), shared / "licenses")
    for folder in ("docs", "examples"):
        shutil.copytree(ROOT / folder, shared / folder)

    def anonymous(member: tarfile.TarInfo) -> tarfile.TarInfo:
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    name = f"onnxedit-{setting(build, 'CMAKE_PROJECT_VERSION')}-linux-{platform.machine()}"
    with tarfile.open(dist / f"{name}.tar.gz", "w:gz", compresslevel=6) as archive:
        archive.add(stage, name, filter=anonymous)


def main() -> None:
    build, prefix, dist = (Path(word).resolve() for word in sys.argv[1:])
    dist.mkdir(exist_ok=True)
    for make in (make_wheel, make_archive):
        with tempfile.TemporaryDirectory(dir=build) as work:
            stage = Path(work, "stage")
            stage.mkdir()
            make(build, prefix, stage, dist)
    print(*sorted(dist.iterdir()), sep="\n")


if __name__ == "__main__":
    main()
