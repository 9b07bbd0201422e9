"""Seeded random programs. A seed gives the same program at any sizes, computed or traced."""

import random

import numpy as np
from onnx import AttributeProto, TensorProto, helper
from random_graphs.builder import Builder, Open, Value, combine

END = 2**63 - 1
INPUTS = [("n", 4), ("n", "h", 4), ("n", 2, "h", "w"), ("n", 4, "h", "w"), ("n", "h")]
LARGEST_SIZE = {"n": 3, "h": 7, "w": 7, "a": 7, "b": 7}


def replaced(dims, axis, *new):
    return (*dims[:axis], *new, *dims[axis + 1 :])


def largest_size(x):
    """The most elements that it has at any of the sizes that tests use."""
    count = combine("*", x.dims)
    return eval(count.formula, {}, LARGEST_SIZE) if isinstance(count, Open) else count


class Program:
    """Each step takes a value and gives another, or None where it does not apply."""

    def __init__(self, seed, sizes, traced=False, input_dims=None):
        self.rng = random.Random(seed)
        self.noise = np.random.default_rng(seed)
        self.pick = self.rng.choice
        self.b = Builder(self.rng.randint(9, 23), traced)
        self.op, self.constant, self.opset = self.b.op, self.b.constant, self.b.opset
        dims = input_dims or self.pick(INPUTS)
        dims = tuple(Open(dim, sizes[dim]) if isinstance(dim, str) else dim for dim in dims)
        self.inputs = [Value(name, dims) for name in "xz"[: self.pick([1, 1, 2])]]
        self.values, self.depth = list(self.inputs), 0
        for _ in range(self.rng.randint(3, 8)):
            x = self.values[-1] if self.rng.random() < 0.85 else self.pick(self.values)
            self.values.append(self.step(x, KEEP_SHAPE + CHANGE_SHAPE))
        self.inner = self.values[len(self.inputs) :]
        self.outputs = list(dict.fromkeys([self.inner[-1], self.pick(self.inner)]))
        self.model = self.b.model(self.inputs, self.outputs)

    def step(self, x, steps):
        while not (result := self.pick(steps)(self, x)):
            pass
        return result if isinstance(result, Value) else Value(result, x.dims)

    def steps_inside(self, x):
        outer, self.values = self.values, [x]
        self.depth += 1
        for _ in range(self.rng.randint(1, 2)):
            self.values.append(x := self.step(x, KEEP_SHAPE))
        self.depth -= 1
        self.values = outer
        return x

    def axis(self, x):
        """Now and then the first one, which mostly holds the batch."""
        return self.rng.randrange(0 if x.rank == 1 or self.rng.random() < 0.15 else 1, x.rank)

    def signed(self, x, axis):
        return axis - x.rank if self.opset >= 11 and self.pick([0, 1]) else axis

    def weight(self, *dims):
        return self.constant(self.noise.uniform(-0.7, 0.7, dims))

    def gain(self, *dims):
        return self.constant(self.noise.uniform(0.6, 1.4, dims))

    def fixed_dims(self, x):
        dims = x.dims[self.rng.randint(0, x.rank) :]
        return [self.pick([1, dim if isinstance(dim, int) else 1]) for dim in dims]

    def reshape(self, x, entries):
        """`entries` as for Builder.sizes. One of them may be written as -1."""
        dims = [e if isinstance(e, int) else combine("*", [x.dims[a] for a in e]) for e in entries]
        if self.pick([0, 1]):
            entries = replaced(entries, self.rng.randrange(len(entries)), -1)
        return Value(self.op("Reshape", x, self.b.sizes(x, entries)), tuple(dims))

    def unary(self, x):
        ops = ["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "LeakyRelu", "Identity", "Dropout", "Erf"]
        ops += ["HardSwish"] * (self.opset >= 14) + ["Gelu"] * (self.opset >= 20)
        return self.op(self.pick(ops), x)

    def clip(self, x):
        return self.op("Clip", x, min=self.pick([0.0, -0.5]), max=self.pick([6.0, 1.0]))

    def with_constant(self, x):
        op = self.pick(["Add", "Sub", "Mul", "Div"])
        constant = self.gain(*self.fixed_dims(x)) if self.pick([0, 1, 1]) else self.constant(1.0)
        return self.op(op, *((constant, x) if op != "Div" and self.pick([0, 1]) else (x, constant)))

    def binary(self, x):
        other = self.pick([value for value in self.values if value.dims == x.dims] or [x])
        return self.op(self.pick(["Add", "Sub", "Max", "Mean", "Mul"]), x, self.op("Tanh", other))

    def casts(self, x):
        wide = self.op("Cast", x, to=self.pick([TensorProto.DOUBLE, TensorProto.FLOAT]))
        # ONNX Runtime drops such casts, and loses the value if a subgraph reads it.
        return self.op("Neg", self.op("Cast", wide, to=TensorProto.FLOAT))

    def softmax(self, x):
        # onnx.reference has only the meaning that Softmax has since opset 13.
        axis = self.axis(x) if self.opset >= 13 or self.rng.random() < 0.3 else x.rank - 1
        return self.op("Softmax", x, axis=self.signed(x, axis))

    def masked_softmax(self, x):
        if not isinstance(x.dims[-1], int):
            return None
        mask = self.constant([0.0] + [-3.4e38] * (x.dims[-1] - 1))
        return self.op("Softmax", self.op("Add", x, mask), axis=x.rank - 1)

    def centre(self, x):
        axis = self.axis(x)
        if self.pick([0, 1]):
            total = self.op("ReduceSum", x, axes=[axis])
            middle = self.op("Div", total, self.b.size_as_float(x, axis))
        else:
            middle = self.op(self.pick(["ReduceMean", "ReduceMax"]), x, axes=[axis])
        if self.pick([0, 1]):
            return self.op("Sub", x, middle)
        expanded = self.op("Expand", middle, self.b.shape(x))
        return self.op("Sub", x, expanded) if self.pick([0, 1, 1]) else expanded

    def normalize(self, x):
        norm = self.op("ReduceL2", x, axes=[self.axis(x)])
        floored = self.op("Clip", norm, min=1e-12)
        return self.op("Div", x, self.op("Expand", floored, self.b.shape(x)))

    def layer_norm(self, x):
        if not isinstance(width := x.dims[-1], int):
            return None
        if self.opset >= 17 and self.pick([0, 1]):
            return self.op("LayerNormalization", x, self.gain(width), self.weight(width))
        centred = self.op("Sub", x, self.op("ReduceMean", x, axes=[x.rank - 1]))
        squares = self.op("Pow", centred, self.constant(2.0))
        variance = self.op("ReduceMean", squares, axes=[x.rank - 1])
        deviation = self.op("Sqrt", self.op("Add", variance, self.constant(1e-2)))
        return self.op("Mul", self.op("Div", centred, deviation), self.gain(width))

    def cumulate(self, x):
        return self.opset >= 11 and self.op("CumSum", x, self.constant(self.axis(x)))

    def flip(self, x):
        bounds = {"starts": [-1], "ends": [-END], "axes": [self.axis(x)], "steps": [-1]}
        return self.opset >= 10 and self.op("Slice", x, **bounds)

    def add_positions(self, x):
        axis = self.axis(x)
        positions = self.op("Cast", self.b.positions(x, axis), to=TensorProto.FLOAT)
        if axis < x.rank - 1:
            positions = self.op("Unsqueeze", positions, axes=list(range(1, x.rank - axis)))
        return self.op("Add", x, self.op("Mul", positions, self.constant(0.125)))

    def add_filled(self, x):
        return self.op("Add", x, self.op("ConstantOfShape", self.b.shape(x)))

    def quantize(self, x):
        if self.opset < 10:
            return None
        scale, zero = self.constant(0.01), self.constant(128, np.uint8)
        levels = self.op("QuantizeLinear", self.op("Tanh", x), scale, zero)
        return self.op("DequantizeLinear", levels, scale, zero)

    def attend(self, x):
        if x.rank < 2:
            return None
        x = Value(self.op("Tanh", x), x.dims)
        if self.opset >= 12 and self.pick([0, 1]):
            scores = self.op("Einsum", x, x, equation="...ik,...jk->...ij")
        else:
            order = [*range(x.rank - 2), x.rank - 1, x.rank - 2]
            scores = self.op("MatMul", x, self.op("Transpose", x, perm=order))
        return self.op("MatMul", self.op("Softmax", scores, axis=x.rank - 1), x)

    def on_merged_axes(self, x):
        if x.rank < 2 or self.depth > 1:
            return None
        inner = self.steps_inside(self.merge_axes(x))
        return self.op("Reshape", inner, self.b.shape(x))

    def through_sequence(self, x):
        if self.opset < 11:
            return None
        both = self.op("SequenceConstruct", self.op("Neg", x), x)
        return self.op("SequenceAt", both, self.constant(self.pick([0, 1, -1])))

    def branch(self, x):
        if self.depth > 1:
            return None
        kind = self.pick(["constant", "data", "size"])
        if kind == "data" and not self.b.in_function:
            top = self.op("ReduceMax", self.inputs[0], keepdims=0)
            condition = self.op("Greater", top, self.constant(1.45))
        elif kind == "size":
            last = self.op("Gather", self.op("Shape", x), self.constant(x.rank - 1))
            condition = self.op("Greater", last, self.constant(2))
        else:
            condition = self.constant(self.pick([True, False]))
        branches = {}
        for name in ("then_branch", "else_branch"):
            with self.b.body() as nodes:
                result = self.steps_inside(x)
            branches[name] = self.b.subgraph(nodes, [], [self.b.declare(result)])
        return self.op("If", condition, **branches)

    def loop(self, x):
        if self.depth > 1:
            return None
        carried, going = Value(self.b.name(), x.dims), self.b.name()
        with self.b.body() as nodes:
            goes_on, result = self.op("Identity", going), self.steps_inside(carried)
        scalar = helper.make_tensor_value_info
        body = self.b.subgraph(
            nodes,
            [
                scalar(self.b.name(), TensorProto.INT64, []),
                scalar(going, TensorProto.BOOL, []),
                self.b.declare(carried),
            ],
            [scalar(goes_on, TensorProto.BOOL, []), self.b.declare(result)],
        )
        return self.op("Loop", self.constant(2), self.constant(True), x, body=body)

    def scan(self, x):
        if self.depth > 1 or x.rank < 2:
            return None
        axis = self.axis(x)
        row = Value(self.b.name(), replaced(x.dims, axis))
        with self.b.body() as nodes:
            result = self.steps_inside(row)
        body = self.b.subgraph(nodes, [self.b.declare(row)], [self.b.declare(result)])
        axes = {"scan_input_axes": [axis], "scan_output_axes": [axis]}
        return self.op("Scan", x, body=body, num_scan_inputs=1, **axes)

    def call(self, x):
        if self.depth > 1:
            return None
        parameter, name = Value(self.b.name(), x.dims), self.b.name("F")
        with self.b.body(in_function=True) as nodes:
            result = self.op("LeakyRelu", self.steps_inside(parameter))
            nodes[-1].attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
        self.b.functions.append(
            helper.make_function(
                "local", name, [parameter.name], [result], nodes, self.b.imports(), ["slope"]
            )
        )
        for _ in range(self.pick([1, 2])):
            x = self.op(name, x, domain="local", slope=self.pick([0.25, 0.5]))
        return x

    def transpose(self, x):
        first = 1 if self.rng.random() < 0.6 else 0
        order = [*range(first), *self.rng.sample(range(first, x.rank), x.rank - first)]
        return Value(self.op("Transpose", x, perm=order), tuple(x.dims[axis] for axis in order))

    def merge_axes(self, x):
        if x.rank < 2:
            return None
        at = self.rng.randrange(x.rank - 1)
        entries = [[axis] for axis in range(x.rank)]
        entries[at : at + 2] = [[at, at + 1]]
        return self.reshape(x, entries)

    def split_axis(self, x):
        axis = self.axis(x)
        if x.rank > 4 or x.dims[axis] not in (4, 8):
            return None
        return self.reshape(x, replaced([[a] for a in range(x.rank)], axis, 2, x.dims[axis] // 2))

    def flatten(self, x):
        axis = self.axis(x)
        dims = (combine("*", x.dims[:axis]), combine("*", x.dims[axis:]))
        return Value(self.op("Flatten", x, axis=axis), dims)

    def unsqueeze(self, x):
        axis = self.rng.randint(0, x.rank)
        dims = (*x.dims[:axis], 1, *x.dims[axis:])
        return x.rank < 5 and Value(self.op("Unsqueeze", x, axes=[axis]), dims)

    def reduce(self, x):
        axis, keep = self.axis(x), x.rank == 1 or self.pick([0, 1])
        op = self.pick(["ReduceMean", "ReduceMax", "ReduceMin"])
        result = self.op(op, x, axes=[axis], keepdims=int(keep))
        return Value(result, replaced(x.dims, axis, *[1] * keep))

    def first_along(self, x):
        axis = self.axis(x)
        result = x.rank > 1 and self.op("Gather", x, self.constant(self.pick([0, -1])), axis=axis)
        return result and Value(result, replaced(x.dims, axis))

    def top(self, x):
        axis = self.axis(x)
        values, _ = self.op("TopK", x, k=1, axis=axis, outputs=2)
        return Value(values, replaced(x.dims, axis, 1))

    def best_of_input(self, x):
        """An index, as a number or in a Gather. The input is exact, so rounding cannot move it."""
        x = self.inputs[0]
        best = self.op("ArgMax", x, axis=x.rank - 1)
        if self.opset >= 11 and self.pick([0, 1]):
            result = self.op("GatherElements", x, best, axis=-1)
        else:
            result = self.op("Cast", best, to=TensorProto.FLOAT)
        return Value(result, (*x.dims[:-1], 1))

    def cut(self, x):
        axis = self.axis(x)
        if x.dims[axis] not in (4, 8):
            return None
        if self.pick([0, 1]):
            end = self.pick([END, 1000000000, x.dims[axis]])
            result = self.op("Slice", x, starts=[2], ends=[end], axes=[self.signed(x, axis)])
        else:
            _, result = self.op("Split", x, split=[2, x.dims[axis] - 2], axis=axis, outputs=2)
        return Value(result, replaced(x.dims, axis, x.dims[axis] - 2))

    def lengthen(self, x):
        axis, way = self.axis(x), self.pick(["Concat", "Tile", "Pad"])
        if largest_size(x) > 300:
            return None
        if way == "Pad":
            pads = [int(at % x.rank == axis) for at in range(2 * x.rank)]
            result = self.op("Pad", x, pads=pads)
        elif way == "Tile":
            result = self.op("Tile", x, self.constant(replaced([1] * x.rank, axis, 2)))
        else:
            result = self.op("Concat", x, self.op("Neg", x), axis=self.signed(x, axis))
        dim = combine("+" if way == "Pad" else "*", [x.dims[axis], 2])
        return Value(result, replaced(x.dims, axis, dim))

    def linear(self, x):
        if not isinstance(x.dims[-1], int):
            return None
        width = self.pick([3, 4, 8])
        weight, bias = self.weight(x.dims[-1], width), self.weight(width)
        if x.rank == 2 and self.pick([0, 1]):
            return Value(self.op("Gemm", x, weight, bias), (x.dims[0], width))
        return Value(self.op("Add", self.op("MatMul", x, weight), bias), (*x.dims[:-1], width))

    def convolve(self, x):
        if x.rank != 4 or not isinstance(x.dims[1], int):
            return None
        weight = self.constant(self.noise.uniform(-0.3, 0.3, (4, x.dims[1], 3, 3)))
        if self.pick([0, 1]):
            result = self.op("Conv", self.op("Pad", x, pads=[0, 0, 1, 1] * 2), weight)
        else:
            result = self.op("Conv", x, weight, self.weight(4), pads=[1] * 4)
        if self.pick([0, 1]):
            statistics = self.gain(4), self.weight(4), self.weight(4), self.gain(4)
            result = self.op("BatchNormalization", result, *statistics)
        return Value(result, replaced(x.dims, 1, 4))

    def pool(self, x):
        if x.rank != 4:
            return None
        if self.pick([0, 1]):
            return Value(self.op("GlobalAveragePool", x), (*x.dims[:2], 1, 1))
        op = self.pick(["MaxPool", "AveragePool"])
        return self.op(op, x, kernel_shape=[3, 3], pads=[1] * 4)

    def upsample(self, x):
        if x.rank != 4 or largest_size(x) > 600:
            return None
        scales = self.constant([1.0, 1.0, 2.0, 2.0])
        if self.opset < 11:
            result = self.op("Upsample" if self.opset == 9 else "Resize", x, scales)
        else:
            result = self.op("Resize", x, self.constant(np.zeros(0)), scales)
        return Value(result, (*x.dims[:2], *(combine("*", [dim, 2]) for dim in x.dims[2:])))


def steps_between(first, last):
    names = list(vars(Program))
    steps = names[names.index(first) : names.index(last) + 1]
    return [getattr(Program, name) for name in steps]


KEEP_SHAPE = steps_between("unary", "call")
CHANGE_SHAPE = steps_between("transpose", "upsample")
