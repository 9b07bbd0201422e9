#!/usr/bin/env python3
"""Times onnxedit beside cp and its peers, and prints a Markdown table."""

from __future__ import annotations

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import results
from interfaces import everything, python
from results import add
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
    prepare,
    report,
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
USUAL = ["mobilenetv2", "swin_t", "bert_base", "llama_1b"]
EDITORS = ("onnx", "onnx_ir")
SIMPLIFIERS = ("ort", "onnxscript", "onnxslim", "onnxsim")


def copy_limit(cp: Timing, allowance: float = 0.06) -> float:
    return 1.5 * cp.seconds + allowance


def count_nodes(model: Path) -> int:
    return int(sum(report("info", model)["ops"].values()))


def versus(job: str, model: Path, us: Timing, them: Timing, limit: float, more: str = "") -> None:
    add(
        job,
        model.stem,
        us,
        them.beside(us) + more,
        within(us.seconds, limit),
        (us.seconds, them.seconds),
    )


def read(models: list[Path], _: Path) -> None:
    for job, factor in (("info", 10), ("check", 4)):
        for model in models:
            them = fastest(peer(tool, job, model, OUT) for tool in EDITORS)
            versus(job, model, ours(job, model), them, them.seconds / factor)


def edit(models: list[Path], work: Path) -> None:
    for model in models:
        _, weight, cut, output = prepare("names", model).split("\n")
        jobs: list[tuple[str, list[Word], list[Word]]] = [
            ("set-dims", ["--batch", 1], ["set-dims"]),
            ("set-tensor", [f"{weight}=0.5", "--fill"], ["patch", weight]),
            ("extract", ["--outputs", cut], ["extract", cut]),
        ]
        cp = copy(model)
        for job, words, theirs in jobs:
            them = fastest(peer(tool, theirs[0], model, OUT, *theirs[1:]) for tool in EDITORS)
            versus(
                job,
                model,
                ours(job, model, *words, "-o", OUT),
                them,
                copy_limit(cp),
                f"; cp {cp.time}",
            )
        if Path(f"{model}.data").exists():
            shared = model.with_name("shared.onnx")
            us = ours("set-dims", model, "--batch", 1, "-o", shared, "--share-weights")
            them = fastest(peer(tool, "set-dims", model, shared) for tool in EDITORS)
            versus("set-dims --share-weights", model, us, them, them.seconds / 2)
            shared.unlink()
        prepare("tail", model, work / "tail.onnxtxt")
        prepare("script", model, work / "edits.txt", 1000)
        alone: list[tuple[str, list[Word], float]] = [
            ("merge", [work / "tail.onnxtxt", "--connect", f"{output}=x"], 0.06),
            ("convert --opset", [21], 0.4),
            ("apply", [work / "edits.txt"], 0.06),
        ]
        for job, words, allowance in alone:
            command, *options = job.split()
            us = ours(command, model, *options, *words, "-o", OUT)
            add(job, model.stem, us, f"cp {cp.time}", within(us.seconds, copy_limit(cp, allowance)))


def primitives(_: list[Path], work: Path) -> None:
    prepare("chain", work / "chain.onnx", 100_000)
    seconds = float(once("primitives", [BUILD / "bin" / "primitives", work / "chain.onnx"]).stdout)
    add("C++: 10,000 primitive edits", "100,000 nodes", f"{seconds * 1000:.0f} ms")


def simplify(models: list[Path], _: Path) -> None:
    for model in models:
        cp = copy(model)
        fixed = ["--dims", *prepare("dims", model).split("\n")]
        for job, label, words in (("simplify", "", []), ("simplify-static", " --dims", fixed)):
            us = ours("simplify", model, *words, "-o", OUT)
            left = count_nodes(OUT)
            runs, counts = [], {}
            for tool in SIMPLIFIERS:
                runs.append(peer(tool, job, model, OUT))
                counts[tool] = count_nodes(OUT) if runs[-1].ok else math.inf
            them, fewest = fastest(runs), min(counts, key=counts.__getitem__)
            nodes = f"; {left:,} of {count_nodes(model):,} nodes left, {fewest} {counts[fewest]:,}"
            versus(
                f"simplify{label}",
                model,
                us,
                them,
                max(them.seconds / 5, copy_limit(cp, 0.1)),
                nodes,
            )


def latency(models: list[Path], work: Path) -> None:
    simplified = work / "simplified.onnx"
    for model in (it for it in models if it.stem != "llama_1b"):
        report("simplify", model, "-o", simplified)
        inputs = model.with_suffix(".inputs.npz")
        runs = (report("run", m, "--input", inputs, "--repeat", 10) for m in (simplified, model))
        after, before = (f"{run['latency_ms']['median']:.1f} ms" for run in runs)
        add("latency once simplified", model.stem, after, f"original {before}")


def precision(models: list[Path], _: Path) -> None:
    for model in models:
        jobs: list[tuple[str, list[Word], str]] = [
            ("float16", ["convert", model, "--float16"], "onnxconverter-common"),
            ("quantize", ["quantize", model], "quantize_dynamic"),
        ]
        for job, words, tool in jobs:
            us, them = ours(*words, "-o", OUT), peer(tool, job, model, OUT)
            versus(job, model, us, them, them.seconds / 10)


def runtime(_: list[Path], work: Path) -> None:
    classifier, bert, twin = CORPUS / "mobilenetv2.onnx", CORPUS / "bert_base.onnx", work / "b.onnx"
    samples, inputs = work / "samples", bert.with_suffix(".inputs.npz")
    prepare("samples", samples, 200)
    subprocess.run(["cp", bert, twin], check=True)
    jobs: list[tuple[str, Path, list[Word], Path]] = [
        ("run", classifier, ["--input", samples, "--top", 5], samples),
        ("compare", bert, [twin, "--input", inputs], twin),
    ]
    for job, model, words, other in jobs:
        us, them = ours(job, model, *words, "--json"), peer("script", job, model, SCRATCH, other)
        versus(job, model, us, them, them.seconds)
        outside = us.seconds - json.loads(us.stdout)["runtime"]["seconds"]
        add(
            f"{job}, outside the runtime",
            model.stem,
            f"{outside * 1000:.0f} ms",
            f"{outside / us.seconds:.1%} of it",
            within(outside, us.seconds / 20),
        )
    them = best("cmp", ["cmp", bert, twin])
    versus("diff", bert, ours("diff", bert, twin), them, 2 * them.seconds)


def view(_: list[Path], work: Path) -> None:
    def shown(tool: str, model: Path) -> list[float]:
        run = once(tool, [sys.executable, BENCH / "browser.py", tool, model])
        return [float(word) for word in run.stdout.split()] if run.ok else [math.inf, math.inf]

    chain = work / "50,000 nodes.onnx"
    prepare("chain", chain, 50_000)
    for model in [*(CORPUS / f"{name}.onnx" for name in MODELS), chain]:
        first, edited = shown("onnxedit", model)
        netron = shown("Netron", model)[0]
        limit = (
            3
            if model == chain
            else min(1, netron / 5 if model.stem in ("swin_t", "llama_1b") else 1)
        )
        beside = (
            f"Netron {netron * 1000:,.0f} ms ({netron / first:.1f}×)"
            if netron < math.inf
            else "Netron: none in 50 s"
        )
        add(
            "view: first picture",
            model.stem,
            f"{first * 1000:,.0f} ms",
            beside,
            within(first, limit),
            (first, netron),
        )
        add("view: an edit", model.stem, f"{edited * 1000:,.0f} ms", "", within(edited, 0.2))


SUITES: dict[str, Callable[[list[Path], Path], None]] = {
    suite.__name__: suite
    for suite in (
        read,
        edit,
        simplify,
        latency,
        precision,
        runtime,
        primitives,
        python,
        view,
        everything,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--suites", nargs="*", choices=SUITES, default=list(SUITES))
    parser.add_argument("--models", nargs="+", choices=MODELS, default=USUAL)
    parser.add_argument(
        "--own", nargs="+", type=Path, default=[], help="more files for `everything`"
    )
    parser.add_argument("--publish", action="store_true", help="then update docs/performance.md")
    options = parser.parse_args()
    if missing := [name for name in MODELS if not (CORPUS / f"{name}.onnx").exists()]:
        export: list[str | Path] = [sys.executable, BENCH / "make_corpus.py", CORPUS, *missing]
        subprocess.run(export, check=True, stdout=sys.stderr)
    models = [CORPUS / f"{name}.onnx" for name in options.models]
    print(results.HEADER, end="")
    for suite in options.suites:
        with tempfile.TemporaryDirectory(dir=BUILD) as work:
            SUITES[suite](options.own if suite == "everything" else models, Path(work))
        results.keep(suite)
    if options.publish:
        results.publish(list(SUITES))


if __name__ == "__main__":
    main()
