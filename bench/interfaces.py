"""The suites that go through the command, C++ and Python alike."""

from __future__ import annotations

import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from jobs import READS, jobs
from results import add, note
from timing import BENCH, BUILD, CORPUS, ONNXEDIT, OUT, Timing, Word, best, once, prepare, within

# The directions of extremes.py, each with its count.
EXTREMES = [
    ("nodes", 2, "6 nodes"),
    ("nodes", 100_000, "100,000 nodes"),
    ("nodes", 1_000_000, "1,000,000 nodes"),
    ("initializers", 100_000, "100,000 initializers"),
    ("readers", 20_000, "20,000 readers of a value"),
    ("ports", 10_000, "10,000 inputs and outputs"),
    ("subgraphs", 20_000, "20,000 subgraphs"),
    ("tensor", 3_000, "one tensor of 3 GB, sparse"),
    ("weights", 40_000, "40 GB of weights, sparse"),
]


def commands(model: Path, names: list[str]) -> Iterator[tuple[str, dict[str, list[Word]]]]:
    for job, (words, _) in jobs(str(model), str(OUT), *names).items():
        common: list[Word] = [job, model, OUT, *names]
        saved: list[Word] = [] if job in READS else ["-o", OUT]
        ways: dict[str, list[Word]] = {
            "command": [ONNXEDIT, job, model, *words, *saved],
            "C++": [BUILD / "bin" / "jobs", *common],
            "Python": [sys.executable, BENCH / "jobs.py", *common],
        }
        if job == "view":
            del ways["C++"]
        yield job, ways


def every_command(label: str, model: Path, names: list[str], skipped: tuple[str, ...] = ()) -> None:
    """One run of each, refusals included. The table gets a summary, and the log the rest."""
    runs: dict[str, dict[str, Timing]] = {}
    for job, ways in commands(model, names):
        if job in skipped or (job == "compare" and not runs["command"]["run"].ok):
            continue
        for way, command in ways.items():
            runs.setdefault(way, {})[job] = run = once(way, command, may_refuse=True)
            note(f"{label}, {job}, {way}: {run}")
            if not run.ok:
                break
    medians = (
        f"{way} {statistics.median(it.seconds for it in done.values()) * 1000:,.0f} ms"
        for way, done in runs.items()
    )
    own = {
        (job, way): run
        for way, done in runs.items()
        for job, run in done.items()
        if job not in ("run", "compare")
    }
    (job, way), slowest = max(own.items(), key=lambda entry: entry[1].seconds)
    memory = statistics.median(run.mib for run in runs["command"].values())
    add(
        "every command",
        label,
        f"median: {', '.join(medians)}; {memory:,.0f} MiB",
        f"slowest: {job} ({way}) {slowest}; run {runs['command']['run']}",
    )


def everything(models: list[Path], work: Path) -> None:
    for direction, count, label in EXTREMES:
        model = work / f"{direction}.onnx"
        once("", [sys.executable, BENCH / "extremes.py", direction, count, model])
        # Their results are not sparse, and would fill most disks.
        skipped = ("convert", "quantize") if direction == "weights" else ()
        every_command(label, model, ["x", "w", "t", "y"], skipped)
    for model in models:
        every_command(model.stem, model, prepare("names", model).split("\n"))


def python(models: list[Path], _: Path) -> None:
    start = best("python", [sys.executable, "-c", "pass"])
    timed = "import timeit; print(timeit.timeit('import onnxedit', number=1))"
    seconds = min(float(once("", [sys.executable, "-c", timed]).stdout) for _ in range(5))
    add("Python: import", "", f"{seconds * 1000:.0f} ms", "", within(seconds, 0.03))
    for model in models:
        for job, ways in commands(model, prepare("names", model).split("\n")):
            if job in ("info", "check", "set-dims", "simplify"):
                command, us = best("command", ways["command"]), best("Python", ways["Python"])
                goal = within(us.seconds, 1.1 * (command.seconds + start.seconds))
                add(
                    f"Python: {job}",
                    model.stem,
                    us,
                    f"command {command.time} + start {start.time}",
                    goal,
                )
    ours, theirs = map(float, prepare("walk", CORPUS / "swin_t.onnx").split())
    add(
        "Python: walk nodes and inputs",
        "swin_t",
        f"{ours * 1000:.1f} ms",
        f"onnx.ModelProto {theirs * 1000:.1f} ms",
        within(ours, theirs),
    )
