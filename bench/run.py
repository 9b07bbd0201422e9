#!/usr/bin/env python3
"""Times onnxedit beside cp and its peers, and prints Markdown tables."""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from timing import (
    BENCH,
    BUILD,
    CORPUS,
    OUT,
    SCRATCH,
    Timing,
    Word,
    best,
    copy,
    fastest,
    once,
    ours,
    peer,
    report,
    row,
    table,
    within,
)

MODELS = [
    "mobilenetv2",
    "resnet50_bn",
    "swin_t",
    "vit_static",
    "vit_dynamo",
    "bert_base",
    "opt125m_past",
    "llama_1b",
]
EDITORS = ("onnx", "onnx_ir")
SIMPLIFIERS = ("ort", "onnxscript", "onnxslim", "onnxsim")


def prepare(*words: Word) -> str:
    command = [sys.executable, BENCH / "inputs.py", *words]
    return subprocess.check_output([str(word) for word in command], text=True).strip()


def copy_limit(cp: Timing, allowance: float = 0.06) -> float:
    return 1.5 * cp.seconds + allowance


def count_nodes(model: Path) -> int:
    return int(sum(report("info", model)["ops"].values()))


def read(models: list[Path], _: Path) -> None:
    table("Reading", "Model", "Job", "onnxedit", "Fastest peer", "Goal")
    for model in models:
        for job, factor in (("info", 10), ("check", 4)):
            us = ours(job, model)
            them = fastest(peer(tool, job, model, OUT) for tool in EDITORS)
            row(model.stem, job, us, them.beside(us), within(us, them.seconds / factor))


def edit(models: list[Path], _: Path) -> None:
    table("Editing", "Model", "Job", "onnxedit", "cp", "Fastest peer", "Goal")
    for model in models:
        weight, cut = prepare("names", model).split("\n")
        jobs: list[tuple[str, list[Word], list[Word]]] = [
            ("set-dims", ["--batch", 1], ["set-dims"]),
            ("set-tensor", [f"{weight}=0.5", "--fill"], ["patch", weight]),
            ("extract", ["--outputs", cut], ["extract", cut]),
        ]
        if "Clip" in report("info", model)["ops"]:
            jobs.append(("set-clip", ["--min", 0, "--max", 5], []))
        cp = copy(model)
        for job, words, theirs in jobs:
            us = ours(job, model, *words, "-o", OUT)
            runs = [peer(tool, theirs[0], model, OUT, *theirs[1:]) for tool in EDITORS if theirs]
            beside = fastest(runs).beside(us) if runs else "none"
            row(model.stem, job, us, cp.time, beside, within(us, copy_limit(cp)))
        if not Path(f"{model}.data").exists():
            continue
        shared = CORPUS / "shared.onnx"
        for job, words, theirs in jobs:
            us = ours(job, model, *words, "-o", shared, "--share-weights")
            them = fastest(peer(tool, theirs[0], model, shared, *theirs[1:]) for tool in EDITORS)
            goal = within(us, them.seconds / 2)
            row(model.stem, f"{job} --share-weights", us, "", them.beside(us), goal)
            for file in CORPUS.glob("shared.onnx*"):
                file.unlink()


def surgery(models: list[Path], work: Path) -> None:
    table("Surgery", "Model", "Job", "onnxedit", "cp", "Goal")
    tail = work / "tail.onnxtxt"
    for model in models:
        cut = prepare("names", model).split("\n")[1]
        output = prepare("tail", model, tail)
        cp = copy(model)
        jobs: list[tuple[list[Word], float]] = [
            (["rename", f"{cut}=cut"], 0.06),
            (["insert-node", "Relu", "--after", cut], 0.06),
            (["merge", tail, "--connect", f"{output}=x"], 0.06),
            (["convert", "--opset", 21], 0.4),
        ]
        for (job, *words), allowance in jobs:
            us = ours(job, model, *words, "-o", OUT)
            row(model.stem, job, us, cp.time, within(us, copy_limit(cp, allowance)))
        if model.stem == "swin_t":
            script = work / "edits.txt"
            prepare("script", model, script, 1)
            one = ours("apply", model, script, "-o", OUT)
            prepare("script", model, script, 1000)
            many = ours("apply", model, script, "-o", OUT)
            row(model.stem, "apply, 1 line", one, cp.time, within(one, copy_limit(cp)))
            row(model.stem, "apply, 1,000 lines", many, cp.time, within(many, 2 * one.seconds))


def scale(_: list[Path], work: Path) -> None:
    table("A chain of nodes", "Job", "10,000 nodes", "100,000 nodes")
    chains = [work / "10000.onnx", work / "100000.onnx"]
    for chain in chains:
        prepare("chain", chain, chain.stem)
    jobs: list[list[Word]] = [
        ["info"],
        ["check"],
        ["set-dims", "x=3,8", "-o", OUT],
        ["extract", "--outputs", "v9000", "-o", OUT],
        ["simplify", "-o", OUT],
        ["convert", "--opset", 21, "-o", OUT],
    ]
    for job, *words in jobs:
        row(job, *(ours(job, chain, *words) for chain in chains))
    runs = (once("primitives", [BUILD / "bin" / "primitives", chain]) for chain in chains)
    row("10,000 primitive edits", *(f"{float(run.stdout) * 1000:.0f} ms" for run in runs))


def simplify(models: list[Path], _: Path) -> None:
    columns = ("Model", "Nodes", "Left", *SIMPLIFIERS, "onnxedit", "cp", "Fastest peer", "Goal")
    table("Simplifying", *columns)
    for model in models:
        cp = copy(model)
        fixed = ["--dims", *prepare("dims", model).split("\n")]
        for job, label, words in (("simplify", "", []), ("simplify-static", ", fixed", fixed)):
            us = ours("simplify", model, *words, "-o", OUT)
            left: list[int | str] = [count_nodes(OUT)]
            runs = []
            for tool in SIMPLIFIERS:
                runs.append(peer(tool, job, model, OUT))
                left.append(count_nodes(OUT) if runs[-1].ok else "failed")
            them = fastest(runs)
            goal = within(us, max(them.seconds / 5, copy_limit(cp, 0.1)))
            row(model.stem + label, count_nodes(model), *left, us, cp.time, them.beside(us), goal)


def latency(models: list[Path], work: Path) -> None:
    table("Latency in ONNX Runtime", "Model", "Original", "Simplified")
    simplified = work / "simplified.onnx"
    for model in models:
        report("simplify", model, "-o", simplified)
        inputs = model.with_suffix(".inputs.npz")
        runs = (report("run", m, "--input", inputs, "--repeat", 10) for m in (model, simplified))
        row(model.stem, *(f"{run['latency_ms']['median']:.1f} ms" for run in runs))


def precision(models: list[Path], _: Path) -> None:
    table("Precision", "Model", "Job", "onnxedit", "Peer", "Goal")
    for model in models:
        jobs: list[tuple[str, list[Word], str]] = [
            ("float16", ["convert", model, "--float16"], "onnxconverter-common"),
            ("quantize", ["quantize", model], "quantize_dynamic"),
        ]
        for job, words, tool in jobs:
            us = ours(*words, "-o", OUT)
            them = peer(tool, job, model, OUT)
            row(model.stem, job, us, them.beside(us), within(us, them.seconds / 10))


def runtime(_: list[Path], work: Path) -> None:
    table("Running", "Job", "onnxedit", "Outside the runtime", "Peer", "Goal")
    classifier, bert, twin = CORPUS / "mobilenetv2.onnx", CORPUS / "bert_base.onnx", work / "b.onnx"
    samples, inputs = work / "samples", bert.with_suffix(".inputs.npz")
    prepare("samples", samples, 200)
    subprocess.run(["cp", bert, twin], check=True)
    jobs: list[tuple[str, list[Word], list[Word]]] = [
        ("run", [classifier, "--input", samples, "--top", 5], [classifier, SCRATCH, samples]),
        ("compare", [bert, twin, "--input", inputs], [bert, SCRATCH, twin]),
    ]
    for job, words, theirs in jobs:
        us, them = ours(job, *words, "--json"), peer("script", job, *theirs)
        inside = json.loads(us.stdout)["runtime"]["seconds"] if us.ok else math.nan
        row(job, us, f"{1 - inside / us.seconds:.1%}", them.beside(us), within(us, them.seconds))
    us, them = ours("diff", bert, twin), best("cmp", ["cmp", bert, twin])
    row("diff", us, "", them.beside(us), within(us, 2 * them.seconds))


SUITES: dict[str, Callable[[list[Path], Path], None]] = {
    suite.__name__: suite
    for suite in (read, edit, surgery, scale, runtime, simplify, latency, precision)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()
    needed = options.models + ["mobilenetv2", "bert_base"] * ("runtime" in options.suites)
    if missing := [name for name in needed if not (CORPUS / f"{name}.onnx").exists()]:
        export = [sys.executable, BENCH / "make_corpus.py", CORPUS, *missing]
        subprocess.run(export, check=True, stdout=sys.stderr)
    for suite in options.suites:
        with tempfile.TemporaryDirectory(dir=BUILD) as work:
            SUITES[suite]([CORPUS / f"{name}.onnx" for name in options.models], Path(work))


if __name__ == "__main__":
    main()
