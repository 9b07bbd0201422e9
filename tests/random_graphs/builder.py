"""Writes ONNX graphs as an exporter would: for any opset, with sizes computed or traced."""

import contextlib
import itertools
import math
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


@dataclass(frozen=True)
class Open:
    """A dim that follows the inputs' sizes. Dims with the same formula are equal."""

    formula: str
    size: int = field(compare=False)


def size_of(dim):
    return dim.size if isinstance(dim, Open) else dim


def combine(sign, dims):
    """The sum or product of dims."""
    if len(dims) == 1:
        return dims[0]
    size = (math.prod if sign == "*" else sum)(map(size_of, dims))
    if all(isinstance(dim, int) for dim in dims):
        return size
    parts = [dim.formula if isinstance(dim, Open) else str(dim) for dim in dims]
    return Open(f"({sign.join(parts)})", size)


@dataclass(frozen=True)
class Value:
    """A float32 tensor."""

    name: str
    dims: tuple

    def __str__(self):
        return self.name

    @property
    def rank(self):
        return len(self.dims)


def parameters_as_inputs(op, opset):
    """The parameters that the op takes as inputs in that opset, in their order."""
    since, names = {
        "Clip": (11, ["min", "max"]),
        "Pad": (11, ["pads"]),
        "ReduceSum": (13, ["axes"]),
        "Slice": (10, ["starts", "ends", "axes", "steps"]),
        "Split": (13, ["split"]),
        "Squeeze": (13, ["axes"]),
        "TopK": (10, ["k"]),
        "Unsqueeze": (13, ["axes"]),
    }.get(op, (18, ["axes"] if op.startswith("Reduce") else []))
    return names if opset >= since else []


class Builder:
    def __init__(self, opset, traced):
        self.opset, self.traced = opset, traced
        self.nodes, self.initializers, self.functions = [], [], []
        self.in_function = False
        self._numbers = itertools.count()

    def name(self, stem="v"):
        return f"{stem}{next(self._numbers)}"

    def constant(self, value, dtype=None):
        array = np.asarray(value, dtype)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        tensor = numpy_helper.from_array(array, self.name("c"))
        if self.in_function or tensor.name[-1] in "147":
            return self.op("Constant", value=tensor)
        self.initializers.append(tensor)
        return tensor.name

    def op(self, op, *inputs, outputs=1, domain="", **parameters):
        inputs = list(map(str, inputs))
        for name in parameters_as_inputs(op, self.opset):
            if name in parameters:
                value = parameters.pop(name)
                inputs.append(self.constant([value] if name == "k" else value))
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, names[0], None, domain, **parameters))
        return names[0] if outputs == 1 else names

    def sizes(self, x, entries):
        """A vector. An entry is a number, or the axes of `x` whose sizes it multiplies."""
        dims = [e if isinstance(e, int) else combine("*", [x.dims[a] for a in e]) for e in entries]
        if self.traced or all(isinstance(dim, int) for dim in dims):
            return self.constant(list(map(size_of, dims)), np.int64)
        shape, parts = self.op("Shape", x), []
        for entry, dim in zip(entries, dims, strict=True):
            if isinstance(dim, int):
                parts.append(self.constant([dim]))
                continue
            size, *more = (self.op("Gather", shape, self.constant(axis)) for axis in entry)
            for factor in more:
                size = self.op("Mul", size, factor)
            parts.append(self.op("Unsqueeze", size, axes=[0]))
        return self.op("Concat", *parts, axis=0)

    def shape(self, x):
        return self.sizes(x, [[axis] for axis in range(x.rank)])

    def size_as_float(self, x, axis):
        if self.traced:
            return self.constant(float(size_of(x.dims[axis])))
        size = self.op("Gather", self.op("Shape", x), self.constant(axis))
        return self.op("Cast", size, to=TensorProto.FLOAT)

    def positions(self, x, axis):
        """0, 1, 2, ... along that axis, as int64."""
        if self.traced:
            return self.constant(np.arange(size_of(x.dims[axis])))
        if self.opset < 11:
            one = numpy_helper.from_array(np.ones(1, np.float32))
            ones = self.op("ConstantOfShape", self.sizes(x, [[axis]]), value=one)
            return self.op("Squeeze", self.op("NonZero", ones), axes=[0])
        size = self.op("Gather", self.op("Shape", x), self.constant(axis))
        return self.op("Range", self.constant(0), size, self.constant(1))

    @contextlib.contextmanager
    def body(self, in_function=False):
        """Collects the nodes that are added meanwhile into a list of their own."""
        outer = self.nodes, self.in_function
        self.nodes, self.in_function = [], self.in_function or in_function
        yield self.nodes
        self.nodes, self.in_function = outer

    def subgraph(self, nodes, inputs, outputs):
        return helper.make_graph(nodes, self.name("g"), inputs, outputs)

    def imports(self):
        return [helper.make_opsetid("", self.opset), helper.make_opsetid("local", 1)]

    def declare(self, value, name_dims=False):
        def spell(dim):
            if self.traced or isinstance(dim, int):
                return size_of(dim)
            return dim.formula if name_dims else None

        dims = list(map(spell, value.dims))
        return helper.make_tensor_value_info(value.name, TensorProto.FLOAT, dims)

    def model(self, inputs, outputs):
        graph = helper.make_graph(
            self.nodes,
            "g",
            [self.declare(value, name_dims=True) for value in inputs],
            [self.declare(value) for value in outputs],
            self.initializers,
        )
        least = helper.find_min_ir_version_for(self.imports()[:1])
        return helper.make_model(
            graph,
            opset_imports=self.imports(),
            functions=self.functions,
            ir_version=max(least, onnx.IR_VERSION_2021_7_30),
        )
