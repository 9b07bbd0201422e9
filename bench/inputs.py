#!/usr/bin/env python3
"""Makes the inputs of run.py's jobs, in a process of its own so that run.py stays small."""

from __future__ import annotations

import math
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from peers import load, midpoint, sample_shapes

import onnxedit


def names(model: str) -> None:
    """Prints an input, a small weight to patch, a value to cut at, and an output."""
    graph = load(Path(model)).graph
    floats = (t for t in graph.initializer if t.data_type == t.FLOAT and t.dims)
    weight = min(floats, key=lambda t: math.prod(t.dims))
    print(graph.input[0].name, weight.name, midpoint(Path(model)), graph.output[0].name, sep="\n")


def walk(model: str) -> None:
    """Prints the seconds to visit each node and its inputs' names, with onnxedit and with onnx."""
    ours, theirs = onnxedit.load(model), load(Path(model))
    walks = (
        lambda: [(n.op_type, [v.name for v in n.inputs if v]) for n in ours.nodes],
        lambda: [(n.op_type, [name for name in n.input if name]) for n in theirs.graph.node],
    )
    print(*(min(timeit.repeat(visit, number=1, repeat=20)) for visit in walks))


def dims(model: str) -> None:
    for name, shape in sample_shapes(Path(model)).items():
        print(f"{name}={','.join(map(str, shape))}")


def tail(model: str, out: str) -> None:
    """Writes a post-processing model for the first output."""
    proto = load(Path(model))
    output = proto.graph.output[0]
    opset = next(entry.version for entry in proto.opset_import if entry.domain == "")
    shape = ",".join("?" * len(output.type.tensor_type.shape.dim))
    Path(out).write_text(
        f'<ir_version: {proto.ir_version}, opset_import: ["" : {opset}]>'
        f"tail (float[{shape}] x) => (float[{shape}] y) {{ y = Sigmoid(x) }}"
    )


def script(model: str, out: str, lines: str) -> None:
    nodes = [node for node in load(Path(model)).graph.node if node.op_type != "Constant"]
    edits = ("rename '{0}=edited_{1}'\n", "insert-node Identity --after '{0}'\n")
    chosen = enumerate(nodes[: int(lines)])
    Path(out).write_text("".join(edits[i % 2].format(node.output[0], i) for i, node in chosen))


def chain(out: str, length: str) -> None:
    values = ["x", *(f"v{i}" for i in range(1, int(length))), "y"]
    ops = ("Sin", "Cos", "Identity")
    body = "\n".join(f"{values[i + 1]} = {ops[i % 3]}({values[i]})" for i in range(int(length)))
    header = '<ir_version: 8, opset_import: ["" : 17]> g (float[n,8] x) => (float[n,8] y)'
    onnx.save(onnx.parser.parse_model(f"{header} {{ {body} }}"), out)


def samples(folder: str, count: str) -> None:
    Path(folder).mkdir()
    random = np.random.default_rng(0)
    for i in range(int(count)):
        random.standard_normal((1, 3, 224, 224), np.float32).tofile(Path(folder, f"{i:03}.bin"))


JOBS: list[Callable[..., None]] = [names, walk, dims, tail, script, chain, samples]

if __name__ == "__main__":
    {job.__name__: job for job in JOBS}[sys.argv[1]](*sys.argv[2:])
