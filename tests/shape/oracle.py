"""Judges inferred dims by the sizes that ONNX Runtime produces."""

import re
from collections import Counter
from fractions import Fraction
from math import floor

import numpy as np
from shape.models import clone, runner
from support import dims, report, save

FUNCTIONS = {
    "floor": floor,
    "min": min,
    "max": max,
    "broadcast": lambda *sizes: next((size for size in sizes if size != 1), 1),
}


def evaluate(dim, symbols):
    """The size that a dim stands for, or None if it is unknown."""
    if not isinstance(dim, str):
        return dim
    if dim in symbols:
        return symbols[dim]

    def python(match):
        word = match[0]
        if word in FUNCTIONS:
            return word
        return f"Fraction({word if word.isdigit() else symbols[word.strip(chr(39))]})"

    try:
        return eval(re.sub(r"'[^']*'|\w+", python, dim), {"Fraction": Fraction, **FUNCTIONS})
    except (KeyError, ZeroDivisionError):
        return None


def undeclared(model):
    """A copy without the declared shapes of inner values and outputs."""
    model = clone(model)
    del model.graph.value_info[:]
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    return model


def inferred_shapes(model):
    return {
        value["name"]: value.get("shape")
        for node in report("nodes", save(undeclared(model)))["nodes"]
        if node["scope"] == "main"
        for value in node["outputs"]
        if value and value["name"]
    }


class Oracle:
    """Checks the shapes that are inferred for a model against runs of it."""

    def __init__(self, model, inferred=None):
        self.model = undeclared(model)
        self.inferred = inferred_shapes(model) if inferred is None else inferred

    def check(self, inputs):
        """Counts of dims that are right and unknown, and a list of the wrong ones."""
        model = clone(self.model)
        present = {output.name for output in model.graph.output}
        for name in self.inferred:
            if name not in present:
                model.graph.output.add(name=name)
        symbols = {
            dim: size
            for value in model.graph.input
            if isinstance(inputs.get(value.name), np.ndarray)
            for dim, size in zip(dims(value), inputs[value.name].shape, strict=False)
            if isinstance(dim, str)
        }
        counts, wrong = Counter(), []
        for output, result in zip(model.graph.output, runner(model)(inputs), strict=True):
            if output.name not in self.inferred or not isinstance(result, np.ndarray):
                continue
            shape = self.inferred[output.name]
            sizes = [None] * result.ndim if shape is None else [evaluate(d, symbols) for d in shape]
            counts.update("unknown" if size is None else "known" for size in sizes)
            if len(sizes) != result.ndim or any(
                size not in (None, real) for size, real in zip(sizes, result.shape, strict=True)
            ):
                wrong.append(f"{output.name}: {shape} at {symbols}, but {list(result.shape)}")
        return counts, wrong
