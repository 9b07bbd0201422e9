"""Graphs that look like a rule's pattern but mean something else, or test a corner of it."""

import numpy as np
import pytest
from shape.models import END, assert_close, build
from simplify.judge import all_ops, simplified
from support import dims, edit, ops, run, sample

CONV = "a = Conv(x, $w(3,2,3,3));"
PAD = "a = Pad(x, $[0,0,1,1,0,0,1,1]);"
GELU = "a = Div(x, ${}); b = Erf(a); c = Add(b, ${}); d = Mul(x, c); y = Mul(d, ${})"


def layer_norm(first="[-1]", second="[-1]", power="2.0", tail="y = Mul(h, $w(4))"):
    return (
        f"a = ReduceMean(x, ${first}); b = Sub(x, a); c = Pow(b, ${power});"
        f" d = ReduceMean(c, ${second}); f = Add(d, $0.01); g = Sqrt(f); h = Div(b, g); {tail}"
    )


MISSES = {
    "float[n,4] x": [
        "y = Sub($0.0, x)",
        "y = Div($1.0, x)",
        "a = Unsqueeze($[1.0], $[0,1]); y = Mul(x, a)",
        "a = Cast<to = 10>(x); y = Cast<to = 11>(a)",
        "a = Cast<to = 3>(x); b = Cast<to = 13>(a); y = Cast<to = 1>(b)",
        "a = Less(x, $0.0); b = Not(a); y = Where(b, x, $2.0)",
        "a = Floor(x); y = Ceil(a)",
        "a = Sub(x, $2.0); b = Sub($2.0, x); y = Mul(a, b)",
        f"y = Slice(x, $[-1], $[-{END}], $[1], $[-1])",
        "a = Slice(x, $[-3], $[-1], $[0]); y = Slice(a, $[1], $[5], $[0])",
        "a = Slice(x, $[0], $[4], $[1], $[2]); y = Slice(a, $[1], $[2], $[1])",
        "a = Concat<axis = 0>(x, x); y = Concat<axis = 1>(a, a)",
        "y = Pad(x, $[0,1,0,-1])",
        "a = Gather<axis = 1>(x, $1); y = Unsqueeze(a, $[0])",
        "a = MatMul(x, $w(4,1)); y = Add(a, $w(5))",
        "a = MatMul(x, $w(4,5)); y = Add(a, $w(2,1,5))",
        "a = MatMul(x, $w(4,5)); y = Div($2.0, a)",
        "a = MatMul(x, $w(4)); y = Add(a, $w(1))",
        "a = Gemm<alpha = 2.0, beta = 0.5>(x, $w(4,5), $w(5)); y = Mul(a, $w(5))",
        "a = Gemm<transB = 1>(x, $w(4,4)); y = Sub($w(4), a)",
        "S = SplitToSequence<axis = 1, keepdims = 0>(x); y = SequenceAt(S, $1)",
        "S = SplitToSequence<axis = 1>(x, $3); y = SequenceAt(S, $1)",
        "S = SequenceConstruct(x, x); T = SequenceInsert(S, $w(2), $0); y = SequenceAt(T, $0)",
        GELU.format(1.4, 1.0, 0.5),
        GELU.format(1.41421356, 1.01, 0.5),
        GELU.format(1.41421356, 1.0, 0.51),
        "a = Exp(x); b = Div($2.0, a); y = Mul(x, b)",
        "a = Exp(x); b = Div($[[[1.0]]], a); y = Mul(x, b)",
        "a = Exp(x); b = Reciprocal(a); y = Mul(b, b)",
        "a = Exp(x); b = Reciprocal(a); y = Mul(b, x)",
        "a = HardSigmoid(x); y = Mul(x, a)",
        "a = HardSigmoid<alpha = 0.16666667>(x); y = Mul(x, a)",
        "a = Add(x, $3.0); b = Clip(a, $0.0, $5.0); c = Mul(x, b); y = Div(c, $6.0)",
        "a = Add(x, $3.0); b = Clip(a, , $6.0); c = Mul(x, b); y = Div(c, $6.0)",
        "a = Mul(x, $0.0); b = Mul(x, $-0.0); c = Div($1.0, a); d = Div($1.0, b); y = Sub(c, d)",
        "a = NonZero(x); b = Relu(x); c = NonZero(b); d = Shape(a); f = Shape(c); y = Sub(d, f)",
    ],
    "float[n,4,4] x": [
        layer_norm(first="[1]"),
        layer_norm(first="[1]", second="[1]"),
        layer_norm(first="[1,2]", second="[-1,-2]"),
        layer_norm(power="4.0"),
        layer_norm(tail="y = Mul(h, $w(4,1))"),
        layer_norm(tail="y = Add(h, $w(4))"),
        "a = Transpose<perm = [0,2,1]>(x); y = Reshape(a, $[0,16])",
        "a = Reshape(x, $[-1,2,8]); y = Reshape(a, $[0,0,2,4])",
        "a = ReduceMax<keepdims = 0>(x, $[1]); y = Unsqueeze(a, $[2])",
    ],
    "float[n,2,5,5] x": [
        f"{CONV} y = Mul(a, $w(3))",
        f"{CONV} y = Add(a, $w(3,1))",
        f"{CONV} y = Add(a, $w(1,1,3,1,1))",
        f"{CONV} y = Div($v(3,1,1), a)",
        f"{CONV} y, p, q = BatchNormalization<training_mode = 1>(a, $w(3), $w(3), $w(3), $v(3))",
        "a = ConvTranspose<group = 2>(x, $w(2,3,2,2)); y = Mul(a, $w(6,1,1))",
        "a = BatchNormalization(x, $w(2), $w(2), $w(2), $v(2)); y = Mul(a, $w(2,1,1))",
        f"{PAD} y = MaxPool<kernel_shape = [2,2]>(a)",
        f"{PAD} y = AveragePool<kernel_shape = [3,3]>(a)",
        f"{PAD} y = AveragePool<kernel_shape = [3,3], pads = [1,1,1,1]>(a)",
        f"{PAD} y = AveragePool<kernel_shape = [2,2], strides = [2,2], ceil_mode = 1>(a)",
        f"{PAD} y = AveragePool<kernel_shape = [2,2], dilations = [2,2]>(a)",
        f'{PAD} y = Conv<auto_pad = "SAME_UPPER">(a, $w(3,2,2,2))',
        f'{PAD} y = Conv<auto_pad = "VALID">(a, $w(3,2,2,2))',
        'a = Pad<mode = "edge">(x, $[0,0,1,1,0,0,1,1]); y = Conv(a, $w(3,2,3,3))',
        "a = Pad(x, $[0,1,0,0,0,0,0,0]); y = Conv(a, $w(3,3,3,3))",
    ],
    "float16[n,4] x": [
        # In float16, the scaled weights would be too small or too large.
        "a = Mul(x, $1000.0:float16); b = MatMul(a, $[0.001,0.002,0.001,0.003]:float16);"
        " c = Mul(b, $0.0001:float16); y = Mul(c, $10000.0:float16)",
        "a = Mul(x, $0.0001:float16); b = MatMul(a, $[300.0,200,100,400]:float16);"
        " y = Mul(b, $1000.0:float16)",
    ],
}


@pytest.mark.parametrize(
    ("inputs", "body"), [(inputs, body) for inputs, bodies in MISSES.items() for body in bodies]
)
def test_results_stay(inputs, body):
    loose = {"rtol": 1e-2, "atol": 1e-2} if "float16" in inputs else {}
    simplified(build(inputs, body, opset=20), **loose)


def test_split_to_sequence_drops_the_axis_though_sizes_are_given():
    body = "S = SplitToSequence<axis = 1, keepdims = 0>(x, $1); y = SequenceAt(S, $1)"
    model, x = build("float[n,4] x", body, opset=20), sample(3, 4)
    # ONNX's checker wants rank 2 of the original too. The result keeps the real rank.
    result = edit("simplify", model, check=False)
    assert_close(run(result, x=x), run(model, x=x))
    assert len(dims(result.graph.output[0])) == 1


def test_layer_norm_needs_opset_17():
    body = layer_norm().replace("(x, $[-1])", "<axes = [-1]>(x)")
    model = build("float[n,4] x", body.replace("(c, $[-1])", "<axes = [-1]>(c)"), opset=16)
    assert "LayerNormalization" not in ops(simplified(model))
    assert ops(simplified(model, "--opset", 17)) == ["ReduceMean", "Sub", "LayerNormalization"]


@pytest.mark.parametrize(
    "source",
    [
        "x = Neg(raw)",
        "k = MatMul(raw, $w(4,4)); x = Add(k, raw)",
        "k = Sin(raw); l = MatMul(k, $w(4,4)); x = Add(l, $[3000.0,3000,3001,3000])",
        "k = EyeLike($w(4,4)); l = Add(k, $1.0); x = MatMul(raw, l)",
    ],
)
def test_layer_norm_of_numbers_with_a_large_mean(source):
    body = f"{source}; {layer_norm()}"
    model = build("float[n,4] raw", body, opset=18)
    result, raw = edit("simplify", model), sample(5, 4) + 3000
    assert "LayerNormalization" in ops(result)
    assert_close(run(result, raw=raw), run(model, raw=raw), atol=1e-2)


def test_random_ops_are_neither_merged_nor_folded():
    body = (
        "a = RandomUniformLike($w(4)); b = RandomUniformLike(x); c = RandomUniformLike(x);"
        " d = Dropout(x, $0.5, $True); y = Sum(a, b, c, d)"
    )
    model = build("float[4] x", body)
    assert sorted(all_ops(edit("simplify", model))) == sorted(all_ops(model))


def test_default_target_can_be_overridden():
    model = build("float[2,6] x, int64[2] to = {2, 6}", "a = Reshape(x, to); y = Shape(a)")
    result = simplified(model)
    assert run(result, x=sample(2, 6), to=np.array([3, 4]))[0].tolist() == [3, 4]


@pytest.mark.parametrize("name", ["", "?", "-1", "None"])
def test_dims_without_a_real_name_are_not_taken_as_equal(name):
    model = build("float[n,n] x", "s = Shape(x); t = Gather(s, $[1,0]); y = Reshape(x, t)")
    for dim in model.graph.input[0].type.tensor_type.shape.dim:
        dim.dim_param = name
    assert run(edit("simplify", model), x=sample(2, 3))[0].shape == (3, 2)


def test_stale_inner_shape_is_not_believed():
    model = build("float[n,4] x", "a = Relu(x); b = NonZero(a); y = Shape(b)")
    stale = model.graph.value_info.add(name="b").type.tensor_type
    stale.elem_type = 7
    stale.shape.dim.add(dim_value=2)
    stale.shape.dim.add(dim_value=1)
    simplified(model)


def test_what_one_branch_needs_does_not_hold_outside_it():
    model = build(
        "float[n,m] x",
        "s = Shape(x); rows = Gather(s, $0); one = Equal(rows, $1);"
        " a = If(one) <then_branch = t () => (p) { p = Squeeze(x, $[0]) },"
        " else_branch = e () => (q) { q = ReduceSum<keepdims = 0>(x, $[0]) }>;"
        " b = Relu(x); c = Shape(b)",
        "a, c",
    )
    result = simplified(model, sizes=[{"n": 1}, {"n": 3}])
    assert dims(result.graph.input[0]) == ["n", "m"]


def test_carried_value_changes_size_between_turns():
    model = build(
        "float[1] x",
        'y, sizes = Loop($3, "", x) <body = b (int64 i, bool go, float[?] was) => (bool on, now, k)'
        " { on = Identity(go); now = Concat<axis = 0>(was, x); k = Shape(was) }>",
        "y, sizes",
    )
    assert_close(run(simplified(model), x=[1])[1], np.array([[1], [2], [3]]))


def test_one_row_broadcasts_to_an_empty_slice_of_itself():
    body = "s = Shape<start = 1>(x); a = Slice(x, $[0], s); b = Add(x, a); y = Shape(b)"
    simplified(build("float[n,m] x", body), sizes=[{"n": 2, "m": 3}, {"n": 1, "m": 0}])
