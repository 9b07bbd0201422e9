"""Formulas for dims hold at every size at which the model runs."""

import itertools

import pytest
from shape.models import END, RUNTIME_ERRORS, build, feeds
from shape.oracle import Oracle
from support import edit, shapes

SIZE = "s = Shape(x); k = Gather(s, $[2]);"
FLOAT = f"{SIZE} f = Cast<to = 1>(k);"
FILL = "t = Cast<to = 7>(g); y = ConstantOfShape(t)"

BODIES = [
    "y = Conv<strides = [2], pads = [1,0], dilations = [2]>(x, $w(3,2,2))",
    'y = Conv<strides = [3], auto_pad = "SAME_LOWER">(x, $w(3,2,2))',
    "y = ConvTranspose<strides = [3], pads = [1,0], output_padding = [1]>(x, $w(2,3,2))",
    'y = ConvTranspose<strides = [2], auto_pad = "SAME_UPPER">(x, $w(2,3,3))',
    "y = MaxPool<kernel_shape = [3], strides = [2], pads = [1,1]>(x)",
    "y = MaxPool<kernel_shape = [3], strides = [2]>(x)",
    "y = MaxPool<kernel_shape = [2], strides = [3], pads = [1,1], ceil_mode = 1>(x)",
    'y = AveragePool<kernel_shape = [2], strides = [2], auto_pad = "SAME_UPPER">(x)',
    "y = Resize(x, , $[1.0,1,1.5])",
    "y = Resize(x, , $[1.0,1,0.7])",
    "y = Pad(x, $[0,0,2,0,0,-1])",
    "y = Tile(x, $[2,1,3])",
    "a, y = Split<axis = 2, num_outputs = 2>(x)",
    "y = Slice(x, $[-3], $[5], $[2], $[2])",
    f"y = Slice(x, $[-2], $[-{END}], $[2], $[-3])",
    "y = Slice(x, $[-5], $[-9], $[2], $[-1])",
    "y = Flatten<axis = 2>(x)",
    "y = Squeeze(x)",
    "y = Reshape(x, $[0,-1])",
    f"{SIZE} t = Concat<axis = 0>(k, $[-1]); y = Reshape<allowzero = 1>(x, t)",
    f"{SIZE} t = Sub(k, $[3]); y = Slice(x, t, k, $[2])",
    f"{SIZE} t = Neg(k); y = Slice($w(6), t, $[{END}])",
    f"{SIZE} a = Slice($w(4), $[0], k); y = Add(x, a)",
    f"{SIZE} a = Mod(k, $[4]); b = Sub($[4], a); t = Mod(b, $[4]); y = ConstantOfShape(t)",
    f"{SIZE} a = Sub(k, $[4]); b = Div(a, $[3]); t = Add(b, $[2]); y = ConstantOfShape(t)",
    f"{SIZE} a = Squeeze(k); y = Range(a, $2, $-2)",
    f"{SIZE} a = Gather(s, $[0]); b = Min(a, k); c = ConstantOfShape(b); y = Add(c, x)",
    f"{FLOAT} a = Div(f, $3.0); g = Ceil(a); {FILL}",
    f"{FLOAT} a = Div(f, $7.0); g = Mul(a, $49.0); {FILL}",
    f"{FLOAT} g = Mul(f, $0.7); {FILL}",
    f'{SIZE} a = Squeeze(k); y = Loop(a, "") <body = b (int64 i, bool go) => (bool on, float[3] r)'
    " { on = Identity(go); r = Neg($w(3)) }>",
]


@pytest.mark.parametrize("body", BODIES)
def test_holds_at_every_size(body):
    model = build("float[n,2,m] x", body, opset=19, sizes={"n": 4, "m": 4})
    oracle = Oracle(model)
    ran, faults = 0, []
    for n, m in itertools.product([0, 1, 3], range(11)):
        # ONNX Runtime's pools give an axis shorter than the kernel a size that the spec does not.
        if m < 3 and "Pool" in body:
            continue
        try:
            faults += oracle.check(feeds(model, {"n": n, "m": m}))[1]
        except RUNTIME_ERRORS:
            continue
        ran += 1
    assert faults == []
    assert ran >= 10


def test_infer_shapes_records_formulas():
    model = build("float[n,2,h] x", "a = Conv<strides = [2]>(x, $w(3,2,1)); y = Relu(a)")
    assert shapes(edit("infer-shapes", model))["a"] == ["n", 3, "floor((h + 1)/2)"]
