"""Whole-process timing.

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
TIMEOUT = 60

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


def once(tool: str, command: Sequence[Word], may_refuse: bool = False) -> Timing:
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
        failed = child.returncode not in ((0, 1, 2) if may_refuse else (0,))
        return Timing(
            tool, math.inf if failed else seconds, usage.ru_maxrss / 1024, stdout.read(1 << 18)
        )


def best(tool: str, command: Sequence[Word], patience: float = 30) -> Timing:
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
    return best(tool, [sys.executable, BENCH / "peers.py", tool, *words], patience=2)


def copy(*models: Path) -> Timing:
    files = [file for model in models for file in (model, Path(f"{model}.data")) if file.exists()]
    return best("cp", ["cp", *files, SCRATCH])


def report(*words: Word) -> Any:
    """What an untimed onnxedit command says."""
    return json.loads(subprocess.check_output([ONNXEDIT, *map(str, words), "--json"]))


def prepare(*words: Word) -> str:
    """What a job of inputs.py prints."""
    command = [sys.executable, BENCH / "inputs.py", *words]
    return subprocess.check_output([str(word) for word in command], text=True).strip()


def within(seconds: float, limit: float) -> str:
    if math.isinf(limit):
        return "no peer"
    return "met" if seconds <= limit else f"**missed** ({limit * 1000:,.0f} ms)"
