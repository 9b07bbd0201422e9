"""Whole-process timing, and the tables that report it.

Imports nothing heavy: a child's peak memory is never reported below its parent's.
"""

from __future__ import annotations

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
CORPUS = BUILD / "corpus"
ONNXEDIT = BUILD / "bin" / "onnxedit"
# Emptied before each run.
SCRATCH = BUILD / "bench-out"
OUT = SCRATCH / "out.onnx"
TIMEOUT = 120

Word = str | Path | int


@dataclass(frozen=True)
class Timing:
    tool: str
    seconds: float  # Infinite if it failed or timed out.
    mib: float
    stdout: str

    @property
    def ok(self) -> bool:
        return math.isfinite(self.seconds)

    @property
    def time(self) -> str:
        return f"{self.seconds * 1000:,.0f} ms" if self.ok else "failed"

    def __str__(self) -> str:
        return f"{self.time}, {self.mib:,.0f} MiB" if self.ok else "failed"

    def beside(self, ours: Timing) -> str:
        if not self.ok:
            return "all failed"
        return f"{self.tool} {self} ({self.seconds / ours.seconds:.1f}×)"


def once(tool: str, command: Sequence[Word]) -> Timing:
    shutil.rmtree(SCRATCH, ignore_errors=True)
    SCRATCH.mkdir()
    with tempfile.TemporaryFile("w+") as stdout, open(BUILD / "bench.log", "a") as log:
        start = time.perf_counter()
        child = subprocess.Popen([str(word) for word in command], stdout=stdout, stderr=log)
        watchdog = threading.Timer(TIMEOUT, child.kill)
        watchdog.start()
        _, status, usage = os.wait4(child.pid, 0)
        seconds = time.perf_counter() - start
        watchdog.cancel()
        child.returncode = os.waitstatus_to_exitcode(status)
        stdout.seek(0)
        failed = child.returncode != 0
        return Timing(tool, math.inf if failed else seconds, usage.ru_maxrss / 1024, stdout.read())


def best(tool: str, command: Sequence[Word], patience: float = 60) -> Timing:
    """The best of five runs, or of as many as start within `patience` seconds."""
    runs = [once(tool, command)]
    while len(runs) < 5 and sum(run.seconds for run in runs) < patience:
        runs.append(once(tool, command))
    return fastest(runs)


def fastest(timings: Iterable[Timing]) -> Timing:
    return min(timings, key=lambda timing: timing.seconds)


def ours(*words: Word) -> Timing:
    return best("onnxedit", [ONNXEDIT, *words])


def peer(tool: str, *words: Word) -> Timing:
    return best(tool, [sys.executable, BENCH / "peers.py", tool, *words], patience=5)


def copy(*models: Path) -> Timing:
    files = [file for model in models for file in (model, Path(f"{model}.data")) if file.exists()]
    return best("cp", ["cp", *files, SCRATCH])


def report(*words: Word) -> Any:
    """What an untimed onnxedit command says."""
    return json.loads(subprocess.check_output([ONNXEDIT, *map(str, words), "--json"]))


def within(timing: Timing, seconds: float) -> str:
    if math.isinf(seconds):
        return "no peer"
    return "met" if timing.seconds <= seconds else f"**missed** ({seconds * 1000:,.0f} ms)"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    row(*columns)
    row(*["---"] * len(columns))
