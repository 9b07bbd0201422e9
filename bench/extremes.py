#!/usr/bin/env python3
"""Writes a model that is large in one direction: extremes.py DIRECTION COUNT OUT.

Each has the input x, the weight w, the inner value t and the output y, for the same jobs.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path

import onnx


def model(body: str, inputs: str = "", outputs: str = "", constants: str = "") -> onnx.ModelProto:
    """`body` makes `last` of `t`."""
    return onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["" : 17]>
        g (float[n,2] x {inputs}) => (float[n,2] y {outputs})
        <float[2,2] w = {{1, 2, 3, 4}}, float top = {{6}} {constants}>
        {{ t = MatMul(x, w)  {body}  [clip] y = Clip(last, "", top) }}"""
    )


def each(count: int, text: str) -> str:
    return "".join(text.replace("@", str(i)).replace("#", str(i + 1)) for i in range(count))


def chain(count: int, link: str) -> str:
    return f"v0 = Sin(t) {each(count, link)} last = Cos(v{count})"


def nodes(count: int) -> onnx.ModelProto:
    return model(chain(count // 2, "u@ = Identity(v@)  v# = Sin(u@) "))


def initializers(count: int) -> onnx.ModelProto:
    return model(
        chain(count, "v# = PRelu(v@, k@) "), constants=each(count, ", float[2] k@ = {@, 1}")
    )


def readers(count: int) -> onnx.ModelProto:
    return model(each(count, "r@ = Elu<alpha=@.0>(t) ") + f"last = Sum(t {each(count, ', r@')})")


def ports(count: int) -> onnx.ModelProto:
    body = each(count, "o@ = Add(i@, t) ") + "last = Sin(t)"
    return model(body, each(count, ", float[n,2] i@"), each(count, ", float[n,2] o@"))


def subgraphs(count: int) -> onnx.ModelProto:
    link = """v# = If(c) <then_branch = a () => (float[n,2] p@) { p@ = Sin(v@) },
        else_branch = b () => (float[n,2] q@) { q@ = Cos(v@) }> """
    return model(chain(count // 2, link), ", bool c")


def with_sparse_weights(count: int, rows: int, out: Path) -> onnx.ModelProto:
    """Tables of that many rows of 1,000 bytes, which are holes in their file."""
    lookups = each(count, "g@ = Gather(k@, row)  m@ = ReduceMax<keepdims=0>(g@) ")
    proto = model(lookups + f"last = Sum(t {each(count, ', m@')})", ", int64[1] row")
    size = rows * 1000
    for i in range(count):
        tensor = proto.graph.initializer.add(name=f"k{i}", data_type=1, dims=[rows, 250])
        tensor.data_location = tensor.EXTERNAL
        for key, value in (
            ("location", f"{out.name}.data"),
            ("offset", i * size),
            ("length", size),
        ):
            tensor.external_data.add(key=key, value=str(value))
    with open(f"{out}.data", "wb") as data:
        data.truncate(count * size)
    return proto


DIRECTIONS: dict[str, Callable[[int, Path], onnx.ModelProto]] = {
    "nodes": lambda count, _: nodes(count),
    "initializers": lambda count, _: initializers(count),
    "readers": lambda count, _: readers(count),
    "ports": lambda count, _: ports(count),
    "subgraphs": lambda count, _: subgraphs(count),
    "tensor": lambda megabytes, out: with_sparse_weights(1, megabytes * 1000, out),
    "weights": lambda megabytes, out: with_sparse_weights(megabytes // 100, 100_000, out),
}

if __name__ == "__main__":
    direction, count, out = sys.argv[1:]
    onnx.save(DIRECTIONS[direction](int(count), Path(out)), out)
