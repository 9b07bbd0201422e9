"""Arithmetic that inference does on small tensors gives the runtime's result, or none."""

import itertools
import os
import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from shape.models import RUNTIME_ERRORS, build, runner
from support import ops

import onnxedit

ROUNDS = int(os.environ.get("ONNXEDIT_ROUNDS", "10"))
TYPES = [bool, np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64]
TYPES += [np.float16, np.float32, np.float64]
WHOLE = [0, 1, 2, 3, 7, 127, 255, 2049, 46341, 2**24 + 1, 2**31 - 1, 2**53 + 1, 2**63 - 1]
WHOLE += [2**60 + 2**36 + 1]
FRACTIONS = [0.5, 0.1, 2.5, 2.7, 1 + 2**-11 + 2**-30, 65519.9, 1e-8, 1e30, np.inf, np.nan]
UNARY = ["Abs", "Ceil", "Floor", "Neg", "Not", "Sqrt"]
UNARY += ["ReduceMax", "ReduceMin", "ReduceProd", "ReduceSum"]
BINARY = ["Add", "And", "Div", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Max"]
BINARY += ["Min", "Mod", "Mul", "Or", "Pow", "Sub", "Sum"]


def numbers(rng, dtype, divides=False):
    pool = WHOLE + FRACTIONS * (np.dtype(dtype).kind == "f")
    values = [rng.choice([1, -1]) * rng.choice(pool) for _ in range(rng.choice([1, 1, 4]))]
    with np.errstate(all="ignore"):
        array = np.array([np.array(value).astype(dtype) for value in values])
    # The runtime dies of an integer division by 0, and of one that overflows.
    return np.where((array == 0) | (array == -1), np.array(2, dtype), array) if divides else array


def is_followed(nodes, operands):
    """Whether simplify finds the result without the runtime, which it must then match."""
    constants = [numpy_helper.from_array(array, f"x{i}") for i, array in enumerate(operands)]
    graph = helper.make_graph(nodes, "g", [], [onnx.ValueInfoProto(name="y")], constants)
    proto = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    try:
        (expected,) = runner(proto)({})
    except RUNTIME_ERRORS:
        return False
    model = onnxedit.from_proto(proto)
    model.simplify(skip=["fold-constants", "no-ops"])
    result = model.to_proto()
    (actual,) = runner(result)({})
    story = f"{onnx.printer.to_text(proto)} of {operands}"
    np.testing.assert_array_equal(actual, expected, story, strict=True)
    return ops(result) == ["Constant"]


@pytest.mark.parametrize("op", UNARY + BINARY)
def test_arithmetic(op):
    rng, followed = random.Random(op), 0
    for dtype, _ in itertools.product(TYPES, range(ROUNDS)):
        operands = [numbers(rng, dtype)]
        operands += [numbers(rng, dtype, op in ("Div", "Mod"))] * (op in BINARY)
        attributes = {"fmod": rng.choice([0, 1])} if op == "Mod" else {}
        names = ["x0", "x1"][: len(operands)]
        followed += is_followed([helper.make_node(op, names, ["y"], **attributes)], operands)
    assert followed > 0 or op in ("Pow", "Sum")


@pytest.mark.parametrize("dtype", TYPES)
def test_casts(dtype):
    rng, followed = random.Random(str(dtype)), 0
    for to, _ in itertools.product(range(1, TensorProto.INT4 + 1), range(ROUNDS // 4)):
        # Python cannot receive the narrow types, so those go on to float32.
        last = to if to < TensorProto.BFLOAT16 and to != TensorProto.STRING else TensorProto.FLOAT
        nodes = [
            helper.make_node("Cast", ["x0"], ["a"], to=to),
            helper.make_node("Cast", ["a"], ["y"], to=last),
        ]
        if dtype in (np.float16, np.float32, np.float64) or to != TensorProto.STRING:
            followed += is_followed(
                nodes, [np.nan_to_num(numbers(rng, dtype), posinf=9, neginf=-9)]
            )
    assert followed > 0


@pytest.mark.parametrize(
    "body",
    [
        "a = Cast<to = 1>(k); b = Cast<to = 7>(a)",
        "a = Cast<to = 1>(k); c = Mul(a, $3.0); d = Cast<to = 7>(c); b = Div(d, $3)",
        "a = Cast<to = 6>(k); c = Mul(a, $1048576:int32); d = Div(c, $1048576:int32);"
        " b = Cast<to = 7>(d)",
        f"a = Mul(k, ${2**40}); b = Div(a, ${2**40})",
        "a = Mul(k, k); c = Mul(a, k); b = Div(c, a)",
    ],
)
def test_a_large_size_rounds_or_wraps_as_in_the_runtime(body):
    proto = build("bool[n,0] x", f"s = Shape(x); k = Gather(s, $0); {body}; y = Sub(b, k)")
    model = onnxedit.from_proto(proto)
    model.simplify()
    feeds = {"x": np.zeros((2**24 + 1, 0), bool)}
    assert runner(model.to_proto())(feeds) == runner(proto)(feeds) != [0]
