"""Checks the dims that onnxedit infers against ONNX Runtime, at two input sizes.

Each MODEL needs NAME.inputs.npz beside it. Exits 1 if any dim is wrong or unknown.
"""

import argparse
import json
import math
import os
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray

Dim = int | str | None
Inputs = dict[str, NDArray[Any]]

BINARY = os.environ.get("ONNXEDIT") or Path(__file__).resolve().parent.parent / "build/bin/onnxedit"
FUNCTIONS: dict[str, Callable[..., object]] = {
    "Fraction": Fraction,
    "floor": math.floor,
    "min": min,
    "max": max,
    "broadcast": lambda *sizes: next((size for size in sizes if size != 1), 1),
}


def evaluate(dim: Dim, symbols: dict[str, int]) -> int | None:
    """The size that a dim stands for, or None if it is unknown."""
    if not isinstance(dim, str):
        return dim
    if dim in symbols:
        return symbols[dim]

    # Names come from the model, so none of them reaches eval.
    def python(match: re.Match[str]) -> str:
        word = match[0]
        if word in FUNCTIONS and word not in symbols:
            return word
        return f"Fraction({int(word) if word.isdigit() else symbols[word.strip(chr(39))]})"

    try:
        return int(eval(re.sub(r"'[^']*'|\w+", python, dim), {"__builtins__": {}, **FUNCTIONS}))
    except (KeyError, SyntaxError, ZeroDivisionError):
        return None


def inferred_shapes(path: Path) -> dict[str, list[Dim] | None]:
    """The shapes of the tensors that the main graph's nodes make."""
    report = subprocess.run([BINARY, "nodes", path, "--json"], stdout=subprocess.PIPE, check=True)
    return {
        value["name"]: value.get("shape")
        for node in json.loads(report.stdout)["nodes"]
        if node["scope"] == "main"
        for value in node["outputs"]
        if value and value["name"] and not re.match("seq|optional|map", value.get("type") or "")
    }


def shape_session(model: onnx.ModelProto, folder: Path, names: list[str]) -> Any:
    """A session whose outputs are the shapes of those values. Data files stay on disk."""
    del model.graph.output[:]
    del model.graph.value_info[:]
    for name in names:
        model.graph.node.append(onnx.helper.make_node("Shape", [name], [f"shape of {name}"]))
        model.graph.output.add(name=f"shape of {name}")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 4
    options.add_session_config_entry(
        "session.model_external_initializers_file_folder_path", str(folder.resolve())
    )
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )


def symbols_of(declared: dict[str, list[str]], inputs: Inputs) -> dict[str, int]:
    return {
        symbol: size
        for name, array in inputs.items()
        for symbol, size in zip(declared[name], array.shape, strict=True)
        if symbol
    }


def other_sizes(declared: dict[str, list[str]], inputs: Inputs) -> Iterator[Inputs]:
    """The inputs with their open dims grown, boldest first. Sums of sizes survive a doubling."""
    growths: list[Callable[[int], int]] = [lambda size: size + 3, lambda size: size * 2]
    for grow in growths:
        grown = dict(inputs)
        for name, array in inputs.items():
            for axis, (symbol, size) in enumerate(zip(declared[name], array.shape, strict=True)):
                if symbol and size:
                    grown[name] = np.take(grown[name], range(grow(size)), axis, mode="wrap")
        yield grown


def check(path: Path) -> bool:
    model = onnx.load(path, load_external_data=False)
    declared = {
        value.name: [dim.dim_param for dim in value.type.tensor_type.shape.dim]
        for value in model.graph.input
    }
    inferred = inferred_shapes(path)
    session = shape_session(model, path.parent, list(inferred))
    given = dict(np.load(path.with_suffix(".inputs.npz")))
    runs = [(symbols_of(declared, given), session.run(None, given))]
    if runs[0][0]:
        for inputs in other_sizes(declared, given):
            try:
                runs.append((symbols_of(declared, inputs), session.run(None, inputs)))
                break
            except Exception:  # ONNX Runtime's errors share no narrower base.
                continue
        else:
            print(f"{path.name}: does not run at a second size")
            return False

    counts: Counter[str] = Counter()
    for symbols, results in runs:
        for (name, shape), result in zip(inferred.items(), results, strict=True):
            real = result.tolist()
            sizes = [None] * len(real) if shape is None else [evaluate(d, symbols) for d in shape]
            counts["checked"] += len(real)
            counts["unknown"] += sizes.count(None)
            wrong = abs(len(sizes) - len(real)) + sum(
                size not in (None, actual) for size, actual in zip(sizes, real, strict=False)
            )
            counts["wrong"] += wrong
            if wrong or None in sizes:
                counts["listed"] += 1
                if counts["listed"] <= 5:
                    print(f"  {name}: inferred {shape}, but {real} at {symbols}")
    print(
        f"{path.name}: {counts['checked']} dims checked, {counts['unknown']} unknown, "
        f"{counts['wrong']} wrong, at {' and '.join(str(symbols) for symbols, _ in runs)}"
    )
    return counts["unknown"] + counts["wrong"] == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, metavar="MODEL")
    passed = [check(path) for path in parser.parse_args().models]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
