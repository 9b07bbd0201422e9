"""Random nodes of every op, with broadcasting, negative axes, and sizes of 0 and 1."""

import functools
from collections import defaultdict

import numpy as np
import onnx
from onnx import helper, numpy_helper

END = 2**63 - 1
OPSETS = range(7, 26)
RUNTIME = "com.microsoft"
MAKERS = {}
# ONNX Runtime dies on an empty input to these.
NEVER_EMPTY = {
    "Einsum",
    "FusedMatMul",
    "LpNormalization",
    "OneHot",
    "QuantizeLinear",
    "TopK",
    "Unique",
    "QLinearSoftmax",
}


class Setting:
    """An operand that is always a constant: an attribute or an input, as the opset has it."""

    def __init__(self, value, dtype=np.int64):
        self.array = np.array(value, dtype)


def makes(ops, domain=""):
    """Registers a function from a Draw to a node's inputs, and its named operands."""

    def register(function):
        for op in ops.split():
            MAKERS[domain, op] = function
        return function

    return register


class Draw:
    def __init__(self, rng, op, opset):
        self.rng, self.op, self.opset = rng, op, opset
        self.outputs = 1

    def pick(self, *choices):
        return self.rng.choice(choices)

    def maybe(self, value):
        return self.pick(value, None)

    def size(self):
        return self.pick(int(self.op in NEVER_EMPTY), 1, 1, 2, 2, 3, 3, 4, 5, 6)

    def dims(self, least=0, most=4):
        return [self.size() for _ in range(self.rng.randint(least, most))]

    def each(self, count, *choices):
        return self.rng.choices(choices, k=count)

    def axis(self, rank):
        return self.rng.randrange(-rank, rank) if rank else 0

    def axes(self, rank, least=0):
        chosen = self.rng.sample(range(rank), self.rng.randint(min(least, rank), rank))
        return [self.pick(axis, axis - rank) for axis in chosen]

    def part_of(self, dims):
        """Dims that broadcast to `dims`."""
        return [self.pick(size, size, 1) for size in dims[self.rng.randint(0, len(dims)) :]]

    def tensor(self, dims, dtype=np.float32, below=4):
        """Whole numbers from 1 for floats, and from 0 for the rest."""
        values = np.random.default_rng(self.rng.getrandbits(32)).integers(0, max(below, 1), dims)
        return np.asarray(values + (np.dtype(dtype).kind == "f")).astype(dtype)

    def window(self, count):
        automatic = self.pick(None, None, None, "VALID", "SAME_UPPER", "SAME_LOWER")
        return {
            "strides": self.maybe(self.each(count, 1, 2, 3)),
            "dilations": self.pick(None, None, self.each(count, 1, 2)),
            "auto_pad": automatic,
            "pads": None if automatic else self.maybe(self.each(2 * count, 0, 0, 1, 2)),
        }


def scale():
    return [Setting(0.5, np.float32), Setting(1, np.uint8)]


@makes(
    "Abs Acos Acosh Asin Asinh Atan Atanh Bernoulli Ceil Celu Cos Cosh Elu Erf Exp Floor Gelu"
    " HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish Neg NonZero RandomNormalLike"
    " RandomUniformLike Reciprocal Relu Round Selu Shrink Sigmoid Sign Sin Sinh Size Softplus"
    " Softsign Sqrt Swish Tan Tanh ThresholdedRelu"
)
@makes("Gelu QuickGelu", RUNTIME)
def unary(d):
    return [d.tensor(d.dims())], {}


@makes("Not BitwiseNot")
def negation(d):
    return [d.tensor(d.dims(), bool if d.op == "Not" else np.int32)], {}


@makes(
    "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less"
    " LessOrEqual Max Mean Min Mod Mul Or Pow Sub Sum Where Xor"
)
def broadcasting(d):
    dims = d.dims()
    dtype = np.uint8 if "Bit" in d.op else bool if d.op in ("And", "Or", "Xor") else np.float32
    count = d.pick(1, 2, 3) if d.op in ("Max", "Mean", "Min", "Sum") else 2
    inputs = [
        d.tensor(d.part_of(dims), np.int32 if d.op == "Equal" else dtype) for _ in range(count)
    ]
    if d.op == "Where":
        inputs.insert(0, d.tensor(d.part_of(dims), bool))
    return inputs, {"fmod": 1, "direction": "LEFT"}


@makes("PRelu CastLike")
def with_smaller(d):
    dims = d.dims()
    return [d.tensor(dims), d.tensor(d.part_of(dims))], {}


@makes("Cast Clip Dropout DynamicQuantizeLinear Shape")
def with_scalars(d):
    d.outputs = {"Dropout": 2, "DynamicQuantizeLinear": 3}.get(d.op, 1)
    return [d.tensor(d.dims())], {
        "to": 7,
        "min": d.maybe(Setting(2, np.float32)),
        "ratio": Setting(0.5, np.float32),
        "start": d.maybe(d.rng.randint(-6, 6)),
        "end": d.maybe(d.rng.randint(-6, 6)),
    }


@makes("ArgMax ArgMin CumSum Flatten Hardmax LogSoftmax LpNormalization Softmax TopK Unique")
def along_axis(d):
    dims = d.dims(1)
    axis = d.axis(len(dims))
    axis = axis % len(dims) if "Arg" in d.op and 0 in dims else axis  # As for reductions.
    d.outputs = {"TopK": 2, "Unique": 4}.get(d.op, 1)
    k = d.rng.randint(0, dims[axis])
    return [d.tensor(dims)], {
        "axis": Setting(axis),
        "keepdims": d.pick(0, 1, None),
        "k": k,
        "K": Setting([k]),
    }


@makes(
    "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"
    " ReduceSum ReduceSumSquare"
)
def reduction(d):
    dims = d.dims()
    # ONNX Runtime passes over a negative axis of an empty tensor, and ignores the
    # noop_with_empty_axes there. No formula follows that.
    axes = [axis % len(dims) if 0 in dims else axis for axis in d.axes(len(dims))]
    return [d.tensor(dims)], {
        "axes": d.pick(Setting(axes), Setting(axes), None),
        "keepdims": d.pick(0, 1, None),
        "noop_with_empty_axes": d.pick(0, int(0 not in dims)),
    }


@makes("Squeeze")
def squeeze(d):
    dims = [d.pick(1, size) for size in d.dims()]
    return [d.tensor(dims)], {
        "axes": d.maybe(Setting([a for a in d.axes(len(dims)) if dims[a] == 1]))
    }


@makes("Unsqueeze")
def unsqueeze(d):
    rank = d.pick(1, 2, 3, 4)
    axes = d.axes(rank, least=1)
    return [d.tensor(d.dims(rank - len(axes), rank - len(axes)))], {"axes": Setting(axes)}


@makes("Reshape")
def reshape(d):
    dims = d.dims()
    target = (
        [d.pick(size, size, 0) for size in dims] if d.pick(0, 1) else d.rng.sample(dims, len(dims))
    )
    at = d.rng.randint(0, len(dims))
    target[at : at + d.pick(0, 1, 2)] = d.pick([-1], [-1], [1, -1], [1], [-1, 2])
    return [d.tensor(dims), np.int64(target)], {"allowzero": d.pick(0, 0, 1)}


@makes("Transpose")
def transpose(d):
    dims = d.dims()
    return [d.tensor(dims)], {"perm": d.maybe(d.rng.sample(range(len(dims)), len(dims)))}


@makes("Expand")
def expand(d):
    dims = d.dims()
    return [d.tensor(d.part_of(dims)), np.int64(d.part_of(dims))], {}


@makes("ConstantOfShape")
def filled(d):
    return [np.int64(d.dims())], {}


@makes("RandomNormal RandomUniform Constant")
def from_nothing(d):
    return [], {"shape": d.dims(1), "value": numpy_helper.from_array(d.tensor(d.dims()))}


@makes("Tile")
def tile(d):
    dims = d.dims()
    return [d.tensor(dims), np.int64(d.each(len(dims), 0, 1, 1, 2, 3))], {}


@makes("Concat")
@makes("QLinearConcat", RUNTIME)
def concat(d):
    dims = d.dims(1)
    axis = d.axis(len(dims))
    parts = []
    for _ in range(d.pick(1, 2, 3)):
        dims[axis] = d.size()
        own = list(dims)
        if d.opset >= 11 and dims[axis] == 0 and d.pick(0, 1):
            own[axis - 1 if axis > -len(dims) else -1] *= 2
        parts.append(d.tensor(own, np.float32 if d.op == "Concat" else np.uint8))
    if d.op != "Concat":
        parts = scale() + [operand for part in parts for operand in (part, *scale())]
    return parts, {"axis": axis}


@makes("Split SplitToSequence")
def split(d):
    dims, sizes = d.dims(1), d.dims(1, 3)
    axis = d.axis(len(dims))
    dims[axis] = sum(sizes)
    given = d.maybe(Setting(d.pick(sizes, 2) if d.op != "Split" else sizes))
    d.outputs = len(sizes) if d.op == "Split" else 1
    return [d.tensor(dims)], {
        "axis": axis,
        "split": given,
        "num_outputs": None if given else len(sizes),
        "keepdims": d.pick(0, 1),
    }


@makes("Slice")
def slices(d):
    dims = d.dims(1)
    axes = d.axes(len(dims), least=1)
    bounds = (0, 0, 1, 2, 5, -1, -2, -7, END, -END, 2**31 - 1, -(2**31), 10**9, -(10**9))
    return [d.tensor(dims)], {
        "starts": Setting(d.each(len(axes), *bounds)),
        "ends": Setting(d.each(len(axes), *bounds)),
        "axes": d.maybe(Setting(axes)),
        "steps": d.maybe(Setting(d.each(len(axes), 1, 2, 3, -1, -2, END))),
    }


@makes("Pad CenterCropPad")
def pad(d):
    dims = d.dims(1)
    axes = d.maybe(d.axes(len(dims), least=1)) if d.opset >= 18 else None
    count = len(axes or dims)
    return [d.tensor(dims)], {
        "pads": Setting(d.each(2 * count, 0, 0, 1, 2, *([-1] if min(dims) > 2 else []))),
        "shape": Setting(d.each(count, 1, 2, 5)),
        "axes": axes and Setting(axes),
        "mode": d.pick("constant", "edge", None),
    }


@makes("Gather GatherElements Scatter ScatterElements Compress")
def by_index(d):
    dims = d.dims(1)
    axis = d.axis(len(dims))
    if d.op == "Compress":
        return [d.tensor(dims), d.tensor([dims[axis]], bool)], {"axis": d.maybe(axis)}
    picked = d.dims(0, 2) if d.op == "Gather" else [d.pick(size, min(size, 1)) for size in dims]
    inputs = [d.tensor(dims), d.tensor(picked, np.int64, below=dims[axis])]
    return inputs + [d.tensor(picked)] * ("Scatter" in d.op), {"axis": axis}


@makes("GatherND ScatterND")
def by_coordinates(d):
    batch = d.dims(0, 1) if d.op == "GatherND" and d.opset >= 12 else []
    named, rest, picked = [size or 1 for size in d.dims(1, 2)], d.dims(0, 2), d.dims(0, 2)
    inputs = [d.tensor(batch + named + rest), np.zeros([*batch, *picked, len(named)], np.int64)]
    return inputs + [d.tensor(picked + rest)] * (d.op == "ScatterND"), {"batch_dims": len(batch)}


@makes("OneHot")
def one_hot(d):
    dims = d.dims()
    depth = Setting(d.pick(3, [2]), d.pick(np.int64, np.float32))
    return [d.tensor(dims, np.int64), depth, d.tensor([2])], {
        "axis": d.maybe(d.axis(len(dims) + 1))
    }


@makes("Range")
def counting(d):
    dtype = d.pick(np.int64, np.int32, np.float32, np.float64)
    unit = d.pick(1, 0.1, 0.3) if np.dtype(dtype).kind == "f" else 1
    numbers = d.rng.randint(-4, 4), d.rng.randint(-9, 9), d.pick(1, 2, 3, -1, -2)
    return [np.array(number * unit, dtype) for number in numbers], {}


@makes("Det EyeLike Trilu Multinomial")
def matrices(d):
    side = d.size() or 1
    batch = d.dims(0, 2) if d.op in ("Det", "Trilu") else []
    return [d.tensor([*batch, side, side if d.op == "Det" else d.size() or 1])], {"k": Setting(1)}


@makes("MatMul MatMulInteger QLinearMatMul")
@makes("DynamicQuantizeMatMul MatMulIntegerToFloat", RUNTIME)
def product(d):
    batch, inner = d.dims(0, 2), d.size()
    a = d.pick([inner], *[[*d.part_of(batch), d.size(), inner]] * 3)
    b = d.pick([inner], *[[*d.part_of(batch), inner, d.size()]] * 3)
    levels = d.tensor(a, np.uint8), d.tensor(b, np.uint8)
    return {
        "MatMul": [d.tensor(a), d.tensor(b)],
        "MatMulInteger": [*levels, scale()[1], scale()[1]],
        "QLinearMatMul": [levels[0], *scale(), levels[1], *scale(), *scale()],
        "DynamicQuantizeMatMul": [d.tensor(a), levels[1], *scale()],
        "MatMulIntegerToFloat": [*levels, scale()[0], scale()[0]],
    }[d.op], {}


@makes("Gemm")
@makes("FusedGemm QGemm FusedMatMul TransposeMatMul", RUNTIME)
def transposed_product(d):
    m, k, n = d.dims(3, 3)
    named = {"transA": d.pick(0, 1), "transB": d.pick(0, 1), "activation": "Relu"}
    a, b = [k, m] if named["transA"] else [m, k], [n, k] if named["transB"] else [k, n]
    if d.op == "QGemm":
        inputs = [d.tensor(a, np.uint8), *scale(), d.tensor(b, np.uint8), *scale()]
        return [*inputs, d.tensor([n], np.int32), *d.pick([], scale())], named
    if "Gemm" in d.op:
        return [d.tensor(a), d.tensor(b), d.tensor(d.part_of([m, n]))], named
    batch = d.dims(0, 2)
    for name, dims in ("transBatchA", a), ("transBatchB", b):
        named[name] = d.pick(0, 1) if batch and d.op == "FusedMatMul" else 0
        dims[named[name] : named[name]] = batch
    return [d.tensor(a), d.tensor(b)], named


@makes("Einsum")
def einsum(d):
    equation = d.pick(
        *[
            "ij,ij->ij",
            "ij,jk",
            "ij,jk->ki",
            "...ij,...jk->...ik",
            "...i,...i",
            "ii->i",
            "ij->",
            "ji",
            "i,j",
            "bA,Ac",
        ],
        "b i, b j -> b i j",
        "ij,j,ij->j",
    )
    sizes, batch = defaultdict(d.size), d.dims(0, 2)
    return [
        d.tensor(
            [d.pick(size, 1) for size in batch if "." in term]
            + [d.pick(*[sizes[label]] * 3, 1) for label in term if label.isalpha()]
        )
        for term in equation.split("->")[0].split(",")
    ], {"equation": equation}


@makes("Conv ConvInteger ConvTranspose QLinearConv")
@makes("FusedConv QLinearConv", RUNTIME)
def convolution(d):
    count, group, each_in, each_out = d.each(4, 1, 2)
    kernel, named = d.each(count, 1, 2, 3), d.window(count)
    image = [d.size(), group * each_in, *d.each(count, 1, 2, 3, 5, 6, 7)]
    weights = [group * each_out, each_in, *kernel]
    named |= {"group": group, "kernel_shape": d.maybe(kernel), "activation": "Relu"}
    if d.op == "ConvTranspose":
        weights[:2] = group * each_in, each_out
        named["output_padding"] = d.maybe([stride - 1 for stride in named["strides"] or []])
        named["output_shape"] = d.pick(None, None, image[2:], image)
    if d.op in ("Conv", "ConvTranspose", "FusedConv"):
        return [d.tensor(image), d.tensor(weights), d.maybe(d.tensor([group * each_out]))], named
    x, w = d.tensor(image, np.uint8), d.tensor(weights, np.uint8)
    if d.op == "ConvInteger":
        return [x, w, scale()[1], scale()[1]], named
    if d.opset == 1 and d.pick(0, 1):
        x, named["channels_last"] = np.moveaxis(x, 1, -1), 1
    return [x, *scale(), w, *scale(), *scale()], named


@makes("AveragePool LpPool MaxPool GlobalAveragePool GlobalLpPool GlobalMaxPool")
@makes("NhwcMaxPool QLinearAveragePool QLinearGlobalAveragePool", RUNTIME)
def pool(d):
    count = d.pick(1, 2)
    image = [d.size(), d.pick(1, 2), *d.each(count, 1, 2, 3, 4, 5, 6, 7)]
    named = d.window(count) | {"kernel_shape": d.each(count, 1, 2, 3), "ceil_mode": d.pick(0, 1)}
    d.outputs = d.pick(1, 2) if d.op == "MaxPool" and d.opset >= 8 else 1
    if d.opset > 1:
        return [d.tensor(image)], named
    named["channels_last"] = d.pick(0, 1)
    image = [size + 2 for size in image]
    return [d.tensor(image, np.uint8), *([] if "Max" in d.op else scale() + scale())], named


@makes("MaxUnpool")
def unpool(d):
    dims = [1, 2, d.pick(1, 2, 3), d.pick(1, 2)]
    return [d.tensor(dims), np.zeros(dims, np.int64)], {
        "kernel_shape": [2, 2],
        "strides": d.maybe([2, 2]),
        "output_shape": d.maybe(Setting([1, 2, 7, 7])),
    }


@makes("Resize Upsample")
def resize(d):
    dims = [d.size() or 1 for _ in range(d.pick(2, 4))]
    axes = d.maybe(d.axes(len(dims), least=1)) if d.opset >= 18 else None
    count = len(axes or dims)
    named = {"axes": axes, "roi": Setting([], np.float32) if d.opset in (11, 12) else None}
    if d.opset >= 11 and d.pick(0, 1):
        named["axes"] = axes and [axis % len(dims) for axis in axes]  # Else the runtime crashes.
        return [d.tensor(dims)], named | {
            "sizes": Setting(d.each(count, 1, 2, 3, 7)),
            "scales": named["roi"],
            "keep_aspect_ratio_policy": d.pick(None, "not_larger", "not_smaller"),
        }
    factors = (1, 2, 1.5, 5 / 3, *((0.5, 0.7, 1 / 3) if d.op == "Resize" else ()))
    return [d.tensor(dims)], named | {"scales": Setting(d.each(count, *factors), np.float32)}


@makes("DepthToSpace SpaceToDepth LRN MeanVarianceNormalization")
def blocks(d):
    dims = [d.size(), d.pick(4, 8), d.pick(2, 4), d.pick(2, 6)]
    return [d.tensor(dims)], {"blocksize": d.pick(1, 2), "size": 3}


@makes("BatchNormalization InstanceNormalization GroupNormalization")
def per_channel(d):
    dims = [d.size(), d.pick(2, 4), *d.dims(0, 2)]
    count = 4 if d.op == "BatchNormalization" else 2
    return [d.tensor(dims), *(d.tensor([dims[1]]) for _ in range(count))], {"num_groups": 2}


@makes("LayerNormalization RMSNormalization")
def layer_norm(d):
    dims = d.dims(1)
    axis = d.axis(len(dims))
    d.outputs = d.pick(1, 3) if d.op == "LayerNormalization" else 1
    return [d.tensor(dims), d.tensor(dims[axis:])], {
        "axis": axis,
        "B": d.maybe(d.tensor(d.part_of(dims))),
    }


@makes("QuantizeLinear DequantizeLinear")
@makes("QuantizeLinear DequantizeLinear", RUNTIME)
def quantization(d):
    dims = d.dims(1)
    axis = d.axis(len(dims))
    blocked = [-(-size // 2) if i == axis % len(dims) else size for i, size in enumerate(dims)]
    own, block = d.pick(([], 0), ([1], 0), ([dims[axis]], 0), (blocked, 2))
    x = d.tensor(dims, np.float32 if d.op == "QuantizeLinear" else np.uint8)
    return [x, d.tensor(own), d.maybe(d.tensor(own, np.uint8))], {"axis": axis, "block_size": block}


@makes("GRU LSTM RNN")
@makes("DynamicQuantizeLSTM", RUNTIME)
def recurrent(d):
    steps, batch, features, hidden = (d.size() or 1 for _ in range(4))
    ways, gates = d.pick(1, 2), {"GRU": 3, "RNN": 1}.get(d.op, 4)
    weights = [d.tensor([ways, gates * hidden, size]) for size in (features, hidden)]
    named = {
        "hidden_size": hidden,
        "direction": "bidirectional" if ways == 2 else d.pick("reverse", None),
        "B": d.maybe(d.tensor([ways, 2 * gates * hidden])),
        "sequence_lens": d.maybe(np.ones(batch, np.int32)),
        "initial_h": d.maybe(d.tensor([ways, batch, hidden])),
        "P": d.maybe(d.tensor([ways, 3 * hidden])),
    }
    if d.opset == 1:
        weights = [matrix.transpose(0, 2, 1).astype(np.uint8) for matrix in weights]
        for name in "WR":
            named[f"{name}_scale"] = d.tensor([ways])
            named[f"{name}_zero_point"] = np.zeros(ways, np.uint8)
    d.outputs = 3 if gates == 4 else 2
    return [d.tensor([steps, batch, features]), *weights], named


@makes("ReverseSequence")
def reverse(d):
    dims, batch = [size or 1 for size in d.dims(2)], d.pick(0, 1)
    named = {"batch_axis": batch, "time_axis": 1 - batch}
    return [d.tensor(dims), np.ones(dims[batch], np.int64)], named


@makes("NonMaxSuppression")
def suppression(d):
    batch, boxes, classes = d.dims(3, 3)
    return [d.tensor([batch, boxes, 4]), d.tensor([batch, classes, boxes]), Setting([2])], {}


@makes("RoiAlign MaxRoiPool")
def regions(d):
    count, image = d.size(), d.tensor([1, d.pick(1, 3), 5, 6])
    if d.op == "MaxRoiPool":
        return [image, np.zeros([count, 5], np.float32)], {"pooled_shape": [2, 3]}
    return [image, d.tensor([count, 4]), np.zeros(count, np.int64)], {"output_height": d.maybe(2)}


@makes("GridSample AffineGrid")
def grids(d):
    batch, count = d.size(), d.pick(2, 3)
    dims = [batch, 2, *d.each(count, 1, 2, 3)]
    if d.op == "AffineGrid":
        return [d.tensor([batch, count, count + 1]), np.int64(dims)], {}
    return [d.tensor(dims), d.tensor([batch, *d.dims(count, count), count])], {}


@makes("Col2Im")
def columns(d):
    return [d.tensor([d.size() or 1, d.pick(4, 8), 6]), np.int64([3, 4]), np.int64([2, 2])], {}


@makes("BlackmanWindow HammingWindow HannWindow")
def windows(d):
    return [np.array(d.size())], {}


@makes("DFT STFT")
def fourier(d):
    signal = d.tensor([d.pick(1, 2), d.pick(8, 9), d.pick(1, 1, 2)])
    return [signal], {
        "onesided": d.pick(0, 1, None),
        "axis": d.maybe(Setting(d.pick(1, -2))),
        "dft_length": d.maybe(Setting(d.pick(4, 12))),
        "frame_step": Setting(d.pick(1, 3)),
        "window": d.maybe(d.tensor([4])),
        "frame_length": Setting(4),
    }


@makes("NegativeLogLikelihoodLoss SoftmaxCrossEntropyLoss")
def loss(d):
    batch, rest = d.size() or 1, [size or 1 for size in d.dims(0, 2)]
    inputs = [
        d.tensor([batch, 4, *rest]),
        d.tensor([batch, *rest], np.int64),
        d.maybe(d.tensor([4])),
    ]
    return inputs, {"reduction": d.pick("none", "sum", None)}


@makes("Attention")
@makes("MultiHeadAttention GroupQueryAttention", RUNTIME)
def attention(d):
    batch, length, past, groups = d.each(4, 1, 2)
    heads = groups if d.op == "MultiHeadAttention" else 2 * groups
    keys = length if d.op == "GroupQueryAttention" else d.pick(1, 3)
    cache = d.maybe(d.tensor([batch, groups, past, 8]))
    inputs = [d.tensor([batch, *dims]) for dims in ([length, heads * 8], *[[keys, groups * 8]] * 2)]
    total = keys + (0 if cache is None else past)
    if d.op == "GroupQueryAttention" and d.pick(0, 1):
        inputs = [np.concatenate(inputs, -1)]
    d.outputs = 1 if cache is None and d.op == "Attention" else 3
    return inputs, {
        "num_heads": heads,
        "q_num_heads": heads,
        "kv_num_heads": groups,
        "past_key": cache,
        "past_value": cache,
        "seqlens_k": np.full(batch, total - 1, np.int32),
        "total_sequence_length": np.array(total, np.int32),
    }


@makes("Attention QAttention", RUNTIME)
def attention_with_weights(d):
    batch, length, past, heads = d.each(4, 1, 2, 3)
    cache = d.maybe(d.tensor([2, batch, heads, past, 4]))
    sizes = d.maybe([4 * heads, 4 * heads, 8 * heads]) if cache is None else None
    width = sum(sizes) if sizes and d.op == "Attention" else 12 * heads
    dtype = np.float32 if d.op == "Attention" else np.uint8
    inputs = [d.tensor([batch, length, 6], dtype), d.tensor([6, width], dtype), d.tensor([width])]
    d.outputs = 1 if cache is None else 2
    named = {"num_heads": heads, "qkv_hidden_sizes": sizes, "past": cache}
    return inputs, named | {"input_scale": scale()[0], "weight_scale": scale()[0]}


@makes("RotaryEmbedding")
@makes("RotaryEmbedding", RUNTIME)
def rotary(d):
    batch, length, heads = d.each(3, 1, 2, 3)
    return [d.tensor(d.pick([batch, heads, length, 4], [batch, length, heads * 4]))], {
        "position_ids": d.tensor([batch, length], np.int64),
        "cos_cache": d.tensor([5, 2]),
        "sin_cache": d.tensor([5, 2]),
        "num_heads": heads,
    }


@makes("BiasGelu FastGelu SkipLayerNormalization SkipSimplifiedLayerNormalization", RUNTIME)
def with_bias(d):
    dims = [size or 1 for size in d.dims(2, 3)]
    skip = [d.tensor(dims)] if "Skip" in d.op else []
    return [d.tensor(dims), *skip, d.tensor(dims[-1:])], {}


@makes("EmbedLayerNormalization", RUNTIME)
def embedding(d):
    ids, table = d.tensor(d.each(2, 1, 2, 3), np.int32), d.tensor([5, 4])
    d.outputs = d.pick(2, 3)
    return [ids, ids, table, table, table, table[0], table[0], d.maybe(ids)], {}


@makes("QLinearAdd QLinearMul QLinearLeakyRelu QLinearSigmoid QLinearSoftmax QLinearWhere", RUNTIME)
def quantized_elementwise(d):
    dims = d.dims(1)
    inputs = [d.tensor(d.part_of(dims), bool)] if d.op == "QLinearWhere" else []
    for _ in range(2 if d.op in ("QLinearAdd", "QLinearMul", "QLinearWhere") else 1):
        inputs += [d.tensor(d.part_of(dims) or [1], np.uint8), *scale()]
    return inputs + scale(), {"opset": 13}


@makes("MatMulNBits MatMulBnb4", RUNTIME)
def packed_product(d):
    columns = d.pick(1, 2, 5)
    packed = d.tensor([columns, 2, 8] if d.op == "MatMulNBits" else [columns * 16], np.uint8)
    named = {"K": 32, "N": columns, "bits": 4, "block_size": 16, "quant_type": 1}
    return [d.tensor([*d.dims(0, 2), 32]), packed, d.tensor([columns * 2])], named


@makes("GatherBlockQuantized", RUNTIME)
def packed_table(d):
    bits = d.pick(4, 8)
    inputs = [d.tensor([4, 4 * bits], np.uint8), d.tensor(d.dims(0, 2), np.int64), d.tensor([4, 2])]
    return inputs, {"bits": bits, "block_size": 16, "gather_axis": 0, "quantize_axis": 1}


@functools.cache
def schema_of(domain, op, opset):
    if domain:
        from onnxruntime.capi.onnxruntime_pybind11_state import get_all_operator_schema

        return next(s for s in get_all_operator_schema() if (s.domain, s.name) == (domain, op))
    return onnx.defs.get_schema(op, opset) if onnx.defs.has(op, opset) else None


def versions(domain, op):
    """The first opset of each form of the op."""
    if domain:
        return [1]
    schemas = [schema for opset in OPSETS if (schema := schema_of("", op, opset))]
    return sorted({max(s.since_version, OPSETS[0]) for s in schemas if not s.deprecated})


def draw_node(rng, domain, op, opset):
    """Inputs (arrays, Settings or None), attributes, and the number of outputs."""
    draw, schema = Draw(rng, op, opset), schema_of(domain, op, opset)
    inputs, named = MAKERS[domain, op](draw)
    inputs += [named.get(formal.name) for formal in schema.inputs[len(inputs) :]]
    while inputs and inputs[-1] is None:
        inputs.pop()
    attributes = {}
    for name, value in named.items():
        value = value.array.tolist() if isinstance(value, Setting) else value
        if name in schema.attributes and value not in (None, []):
            attributes[name] = value
    return inputs, attributes, draw.outputs


def model_of(rng, domain, op, opset, node, open_share):
    """A model of the node, and its feeds. Each dim is a symbol with chance `open_share`."""
    inputs, attributes, outputs = node
    graph, feeds, names = onnx.GraphProto(name="g"), {}, []
    for slot, operand in enumerate(inputs):
        names.append("" if operand is None else f"x{slot}")
        if operand is None:
            continue
        array = operand.array if isinstance(operand, Setting) else operand
        holds_sizes = array.dtype == np.int64 or op == "Range"
        if isinstance(operand, Setting) or rng.random() < (0.7 if holds_sizes else 0.1):
            graph.initializer.append(numpy_helper.from_array(array, names[-1]))
            continue
        dims = [
            f"d{slot}_{axis}" if rng.random() < open_share else size
            for axis, size in enumerate(array.shape)
        ]
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        graph.input.append(helper.make_tensor_value_info(names[-1], kind, dims))
        feeds[names[-1]] = np.require(array, requirements="C")
    results = [f"y{slot}" for slot in range(outputs)]
    if op == "SplitToSequence":
        graph.initializer.append(numpy_helper.from_array(np.array(rng.choice([0, -1])), "at"))
        graph.node.append(helper.make_node(op, names, ["parts"], **attributes))
        graph.node.append(helper.make_node("SequenceAt", ["parts", "at"], results))
    else:
        graph.node.append(helper.make_node(op, names, results, domain=domain, **attributes))
    graph.output.extend(onnx.ValueInfoProto(name=name) for name in results)
    imports = [helper.make_opsetid(domain, opset), *[helper.make_opsetid("", 17)] * bool(domain)]
    return helper.make_model(graph, opset_imports=imports, ir_version=10), feeds
