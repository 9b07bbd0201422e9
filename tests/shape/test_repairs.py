"""After a static export's batch changes, each row equals the original run on that sample."""

import numpy as np
import onnx
import pytest
from shape.models import END, assert_close, build, feeds, runner
from support import dims, edit, full_check, onnxedit, refusal, save

TOKENS = "float[1,5,8] x"
IMAGE = "float[1,4,6,6] x"
ZEROS = "$[[[0.0,0,0]]]"
LSTM = "LSTM<hidden_size = 3{}>(a, $w({d},12,8), $w({d},12,3), , , {state}, {state})"
SCORES = "s = MatMul(q, k); p = Softmax(s); o = MatMul(p, q);"
HEADS = (
    "a = Reshape(x, $[1,5,2,4]); b = Transpose<perm = [0,2,1,3]>(a); q = Reshape(b, $[2,5,4]);"
    " k = Transpose<perm = [0,2,1]>(q);"
)
JOIN = "c = Reshape(o, $[1,2,5,4]); d = Transpose<perm = [0,2,1,3]>(c); y = Reshape(d, $[1,5,8])"

REPAIRED = {
    "flatten": (IMAGE, "a = Reshape(x, $[1,-1]); y = Gemm(a, $w(144,3), $w(3))"),
    "heads merged with the batch": (TOKENS, f"{HEADS} {SCORES} {JOIN}"),
    "sequence first": (
        TOKENS,
        "a = Transpose<perm = [1,0,2]>(x); b = Reshape(a, $[5,2,4]);"
        " q = Transpose<perm = [1,0,2]>(b); k = Transpose<perm = [1,2,0]>(b);"
        f" {SCORES} c = Transpose<perm = [1,0,2]>(o); d = Reshape(c, $[5,8]);"
        " f = Gemm(d, $w(8,8), $w(8)); g = Reshape(f, $[5,1,8]);"
        " y = Transpose<perm = [1,0,2]>(g)",
    ),
    "rows for Gemm": (
        TOKENS,
        "a = Reshape(x, $[-1,8]); b = Gemm(a, $w(8,3), $w(3)); y = Reshape(b, $[1,5,3])",
    ),
    "expanded class token": (
        TOKENS,
        "a = Expand($w(1,1,8), $[1,1,8]); b = Concat<axis = 1>(a, x); c = Add(b, $w(1,6,8));"
        " y = Gather<axis = 1>(c, $0)",
    ),
    "folded class token": (TOKENS, "a = Concat<axis = 1>($w(1,1,8), x); y = Add(a, $w(1,6,8))"),
    "LSTM state": (
        TOKENS,
        f"a = Transpose<perm = [1,0,2]>(x); b, h = {LSTM.format('', d=1, state=ZEROS)};"
        " y = Reshape(h, $[1,3])",
    ),
    "bidirectional LSTM": (
        TOKENS,
        "a = Transpose<perm = [1,0,2]>(x); z = ConstantOfShape($[2,1,3]); b = "
        + LSTM.format(', direction = "bidirectional"', d=2, state="z")
        + "; c = Transpose<perm = [2,0,1,3]>(b); y = Reshape(c, $[1,5,6])",
    ),
    "channel shuffle": (
        IMAGE,
        "a = Reshape(x, $[1,2,2,6,6]); b = Transpose<perm = [0,2,1,3,4]>(a);"
        " y = Reshape(b, $[1,-1,6,6])",
    ),
    "feature pyramid": (
        IMAGE,
        "a = MaxPool<kernel_shape = [2,2], strides = [2,2]>(x); b = Resize(a, , , $[1,4,6,6]);"
        " y = Add(b, x)",
    ),
    "Resize alone": (IMAGE, 'y = Resize<mode = "linear">(x, , , $[1,4,9,9])'),
    "squeeze and excite": (
        IMAGE,
        "a = GlobalAveragePool(x); b = Reshape(a, $[1,4]); c = MatMul(b, $w(4,4));"
        " d = Reshape(c, $[1,4,1,1]); f = Expand(d, $[1,4,6,6]); y = Mul(x, f)",
    ),
    "windows": (
        "float[1,4,4,3] x",
        "a = Reshape(x, $[1,2,2,2,2,3]); b = Transpose<perm = [0,1,3,2,4,5]>(a);"
        " c = Reshape(b, $[4,4,3]); d = Softmax<axis = 1>(c); f = Reshape(d, $[1,2,2,2,2,3]);"
        " g = Transpose<perm = [0,1,3,2,4,5]>(f); y = Reshape(g, $[1,4,4,3])",
    ),
    "packed query, key and value": (
        TOKENS,
        "a = Reshape(x, $[1,5,2,1,4]); b = Transpose<perm = [2,0,3,1,4]>(a); q = Gather(b, $0);"
        f" c = Gather(b, $1); k = Transpose<perm = [0,1,3,2]>(c); {SCORES}"
        " y = Reshape(o, $[1,5,4])",
    ),
    "target shared with a weight": (
        TOKENS,
        "t = Constant<value = int64[2] {1,40}>(); a = Reshape(x, t); b = Reshape($w(40), t);"
        " y = Mul(a, b)",
    ),
    "mask": (
        f"{TOKENS}, float[1,5] mask",
        "a = Reshape(mask, $[1,1,5]); b = Expand(a, $[1,5,5]); y = MatMul(b, x)",
    ),
    "in branches": (
        TOKENS,
        "y = If($True) <then_branch = t () => (p) { p = Reshape(x, $[1,40]) },"
        " else_branch = e () => (q) { a = Neg(x); q = Reshape(a, $[1,-1]) }>",
    ),
    "in a loop": (
        TOKENS,
        'y = Loop($2, "", x) <body = b (int64 i, bool go, float[1,5,8] was) => (bool on, now) {'
        " on = Identity(go); a = Reshape(was, $[1,40]); c = Softmax(a);"
        " now = Reshape(c, $[1,5,8]) }>",
    ),
    "in a function": (TOKENS, "a = local.Flat(x); b = Neg(x); c = local.Flat(b); y = Mul(a, c)"),
}

# A repair is welcome, but so is a refusal.
HARD = {
    "squeezed batch": "a = Squeeze(x, $[0]); b = Softmax<axis = 0>(a); y = Unsqueeze(b, $[0])",
    "Squeeze without axes": "a = Squeeze(x); b = Softmax<axis = 0>(a); y = Unsqueeze(b, $[0])",
    "first sample": "a = Gather(x, $0); y = Unsqueeze(a, $[0])",
    "slice of the batch": "a = Slice(x, $[0,0], $[1,3], $[0,1]); y = Relu(a)",
    "slice of merged rows": "a = Reshape(x, $[5,8]); b = Slice(a, $[1], $[5]);"
    " y = Reshape(b, $[1,32])",
    "reversed merged rows": f"a = Reshape(x, $[5,8]); b = Slice(a, $[-1], $[-{END}], $[0], $[-1]);"
    " y = Reshape(b, $[1,40])",
    "Softmax over merged rows": "a = Reshape(x, $[5,8]); b = Softmax<axis = 0>(a);"
    " y = Reshape(b, $[1,40])",
    "CumSum of merged rows": "a = Reshape(x, $[40]); b = CumSum(a, $0); y = Reshape(b, $[1,40])",
    "Trilu of merged rows": "a = Reshape(x, $[5,8]); b = Trilu(a); y = Reshape(b, $[1,40])",
    "padded rows": "a = Reshape(x, $[5,8]); b = Pad(a, $[1,0,-1,0]); y = Reshape(b, $[1,40])",
    "mean of everything": "a = ReduceMean(x); y = Sub(x, a)",
    "count of everything": "a = Size(x); b = Cast<to = 1>(a); y = Div(x, b)",
    "normalised over the batch": "y = MeanVarianceNormalization<axes = [0,1]>(x)",
    "Gram matrix": "a = Reshape(x, $[5,8]); b = Transpose(a); c = MatMul(a, b);"
    " y = Reshape(c, $[1,25])",
    "stacked on the batch": "a = Neg(x); b = Concat<axis = 0>(x, a); y = Reshape(b, $[1,80])",
    "tiled on the batch": "a = Tile(x, $[2,1,1]); y = Reshape(a, $[1,80])",
    "expanded on the batch": "a = Expand(x, $[3,5,8]); y = Reshape(a, $[1,120])",
    "batch moved inwards": "a = Transpose<perm = [1,0,2]>(x); y = Reshape(a, $[1,40])",
    "sequence first, then rows": "a = Transpose<perm = [1,0,2]>(x); b = Reshape(a, $[5,8]);"
    " y = Reshape(b, $[1,5,8])",
    "bias for each merged head": f"{HEADS} o = Add(q, $w(2,1,4)); {JOIN}",
    "rows picked from merged rows": "a = Reshape(x, $[5,8]); b = Gather(a, $[4,3,2,1,0]);"
    " y = Reshape(b, $[1,40])",
    "scatter into the first sample": "y = ScatterND(x, $[[0,1]], $w(1,8))",
    "gather of elements": "y = GatherElements<axis = 1>(x, $[[[0,1,2,3,4,0,1,2]]])",
    "groups as instances": "a = Reshape(x, $[1,5,8]); b = InstanceNormalization(a, $w(5), $w(5));"
    " y = Reshape(b, $[1,40])",
    "rows merged in two orders": "a = Reshape(x, $[5,8]); b = Transpose<perm = [1,0,2]>(x);"
    " c = Reshape(b, $[5,8]); d = Add(a, c); y = Reshape(d, $[1,40])",
    "Einsum over the batch": 'a = Einsum<equation = "bij,bik->jk">(x, x); y = MatMul(x, a)',
    "function on a weight too": "a = local.Flat(x); b = local.Flat($w(5,8)); y = Mul(a, b)",
}
FLAT = "Flat (v) => (r) { t = Constant<value = int64[2] {1,40}>()  r = Reshape(v, t) }"
each_batch = pytest.mark.parametrize("batch", [3, "N"])


def static_export(inputs, body):
    model = build(inputs, body, functions=FLAT if "local." in body else "")
    for index, node in enumerate(model.graph.node):
        node.name = f"node_{index}"
    (result,) = runner(model)(feeds(model, {}))
    for dim, size in zip(model.graph.output[0].type.tensor_type.shape.dim, result.shape, strict=1):
        dim.dim_value = size
    return onnx.shape_inference.infer_shapes(model)


def assert_rows_agree(model, result, batch):
    before, after = runner(model), runner(result)
    for count in [1, 2, 5] if batch == "N" else [batch]:
        samples = [feeds(model, {}, seed=10 * row) for row in range(count)]
        stacked = {name: np.concatenate([one[name] for one in samples]) for name in samples[0]}
        assert_close(after(stacked)[0], np.concatenate([before(one)[0] for one in samples]))


@each_batch
@pytest.mark.parametrize("name", REPAIRED)
def test_is_repaired(name, batch):
    model = static_export(*REPAIRED[name])
    result = edit("set-dims", model, "--batch", batch)
    assert dims(result.graph.output[0])[0] == batch
    assert_rows_agree(model, result, batch)


@each_batch
@pytest.mark.parametrize("name", HARD)
def test_is_repaired_or_refused_by_node(name, batch):
    model = static_export(TOKENS, HARD[name])
    command = ["set-dims", save(model), "--batch", batch, "-o", "out.onnx"]
    outcome = onnxedit(*command, status=None)
    print(outcome.stdout, outcome.stderr)
    if outcome.returncode:
        assert "node_" in refusal(*command)
    else:
        full_check("out.onnx")
        assert_rows_agree(model, onnx.load("out.onnx"), batch)


@pytest.mark.parametrize("name", REPAIRED)
def test_changes_again_after_simplify(name):
    model = static_export(*REPAIRED[name])
    result = edit("simplify", edit("set-dims", model, "--batch", "N"))
    assert_rows_agree(model, result, "N")
    assert_rows_agree(model, edit("set-dims", result, "--batch", 4), 4)


@pytest.mark.parametrize("name", REPAIRED)
def test_changes_again_from_another_number(name):
    model = static_export(*REPAIRED[name])
    result = edit("set-dims", model, "--batch", 2)
    assert_rows_agree(model, edit("set-dims", result, "--batch", 3), 3)


ROW = "float[1,4] x"
PICK = (
    "s = Shape(x); n = Gather(s, $0); r = Range($0, n, $1); i = ArgMax<axis = 1, keepdims = 0>(x);"
)
# Each computes its sizes, as a dynamic export whose batch was fixed later does.
INDEXES_OWN_SAMPLE = {
    "flat": f"{PICK} w = Gather(s, $1); o = Mul(r, w); j = Add(i, o); f = Reshape(x, $[-1]);"
    " y = Gather(f, j)",
    "GatherND": f"{PICK} a = Unsqueeze(r, $[1]); b = Unsqueeze(i, $[1]);"
    " j = Concat<axis = 1>(a, b); y = GatherND(x, j)",
    "ScatterND": f"{PICK} a = Unsqueeze(r, $[1]); b = Unsqueeze(i, $[1]);"
    " j = Concat<axis = 1>(a, b); u = ReduceMin<axes = [1], keepdims = 0>(x);"
    " y = ScatterND(x, j, u)",
}
MIXES = {
    "position as a number": f"{PICK} f = Cast<to = 1>(r); g = Unsqueeze(f, $[1]); y = Add(x, g)",
    "batch as a number": "s = Shape(x); n = Gather(s, $0); f = Cast<to = 1>(n); y = Div(x, f)",
    "batch as a start": "s = Shape(x); n = Gather(s, $[0]); e = Add(n, $[1]);"
    " y = Slice(x, n, e, $[1])",
    "one draw for all": "a = RandomNormal<shape = [1,4]>(); y = Add(x, a)",
    "batch as a pad": "s = Shape(x); n = Gather(s, $[0]); m = Neg(n);"
    " p = Concat<axis = 0>($[0], n, $[0], m); y = Pad(x, p)",
    "wrong stride": f"{PICK} j = Add(i, r); f = Reshape(x, $[-1]); y = Gather(f, j)",
    "range of the whole batch": "q, s, z = DynamicQuantizeLinear(x); y = DequantizeLinear(q, s, z)",
    "positions of a pool": "a = Reshape(x, $[1,1,4]); b, i = MaxPool<kernel_shape = [2]>(a);"
    " y = Cast<to = 1>(i)",
    "indices of what is not zero": "a = NonZero(x); b = Transpose(a); y = Cast<to = 1>(b)",
    "in a sequence": "a = SplitToSequence(x); y = SequenceAt(a, $0)",
    "in a later iteration": 'y = Loop($2, "", x) <body = b (int64 i, bool go, float[1,4] was)'
    " => (bool on, now) { on = Identity(go); now = Softmax<axis = 0>(was) }>",
    "scanned": "y = Scan<num_scan_inputs = 1, body = b (float[4] v) => (r) { r = Neg(v) }>(x)",
}


@each_batch
@pytest.mark.parametrize("name", INDEXES_OWN_SAMPLE)
def test_indices_into_the_own_sample_are_followed(name, batch):
    model = static_export(ROW, INDEXES_OWN_SAMPLE[name])
    assert_rows_agree(model, edit("set-dims", model, "--batch", batch), batch)


@pytest.mark.parametrize("spelling", [["--batch", 3], ["x=3,4"], ["x=N,_"]])
@pytest.mark.parametrize("name", MIXES)
def test_mixing_is_refused_however_the_batch_is_spelled(name, spelling):
    error = refusal("set-dims", save(static_export(ROW, MIXES[name])), *spelling)
    assert "--keep-targets" in error and " node " in error


def test_a_vector_may_grow_unless_it_is_called_a_batch():
    model = static_export("float[4] x", "y = Softmax(x)")
    assert dims(edit("set-dims", model, "x=6", "--verify").graph.output[0]) == [6]
    assert "works across the batch" in refusal("set-dims", "in.onnx", "--batch", 6)


@each_batch
def test_the_batch_stays_first_beside_a_free_entry(batch):
    model = static_export(ROW, "y = Reshape(x, $[1,-1,4])")
    result = edit("set-dims", model, "--batch", batch)
    assert dims(result.graph.output[0]) == [batch, 1, 4]
    assert_rows_agree(model, result, batch)


def test_the_batch_takes_the_free_entry_where_the_first_axis_is_time():
    body = f"a = Reshape(x, $[1,-1,8]); b, h = {LSTM.format('', d=1, state='')};"
    model = static_export("float[1,8] x", f"{body} y = Reshape(h, $[1,3])")
    assert_rows_agree(model, edit("set-dims", model, "--batch", 3), 3)


def test_batch_and_picture_change_together():
    body = "a = Reshape(x, $[1,4,{n}]); b = Softmax(a); y = Reshape(b, $[1,4,{h},{w}])"
    result = edit("set-dims", static_export(IMAGE, body.format(n=36, h=6, w=6)), "x=2,4,8,8")
    assert_rows_agree(static_export("float[1,4,8,8] x", body.format(n=64, h=8, w=8)), result, 2)


def test_sides_that_trade_places_are_repaired():
    body = "a = Reshape(x, $[1,4,15]); b = Softmax(a); y = Reshape(b, $[1,4,{},{}])"
    result = edit("set-dims", static_export("float[1,4,3,5] x", body.format(3, 5)), "x=1,4,5,3")
    assert_rows_agree(static_export("float[1,4,5,3] x", body.format(5, 3)), result, 1)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a = Flatten(x); y = Gemm(a, $w(3072,2))", "laid out for the old sizes"),
        ("a = Relu(x); b = ReduceSum(a, $[2]); y = Div(b, $32.0)", "computes with 32"),
        ("a = GlobalMaxPool(x); y = Clip(a, $0.0, $48.0)", "computes with 48"),
        ("a = GlobalMaxPool(x); b = Expand(a, $[1,2,32,48]); y = ReduceSum(b, $[2])", "old size"),
        ("a = Relu(x); b = ReduceSum(a, $[3]); y = Mul(b, $0.020833334)", "computes with 48"),
        ("a = Softmax(x); y = Div(a, $47.0)", "computes with 47"),
        ("a = ArgMax<axis = 3>(x); y = Mod(a, $48)", "48, which came from the old size"),
        (f"y = Slice(x, $[31], $[{END}], $[2])", "may mean the last position"),
        ("y = Slice(x, $[40], $[44], $[3])", "past the new size"),
        ("y = AveragePool<kernel_shape = [8,16], strides = [8,16]>(x)", "adaptive pool"),
        ("y = MaxPool<kernel_shape = [1,48]>(x)", "adaptive pool"),
        ("y = Conv<pads = [0,0,1,1], strides = [3,3]>(x, $w(2,2,3,3))", "uneven pads"),
        ("y = Gather<axis = 2>(x, $31)", "may mean the last one"),
        ("y, i = TopK<axis = 2>(x, $[32])", "may mean all"),
        ("y = Identity($w(1,32,48))", 'would leave output "y" at the old size'),
    ],
)
def test_what_was_made_for_the_old_sides_is_refused(body, words):
    model = static_export("float[1,2,32,48] x", body)
    assert words in refusal("set-dims", save(model), "x=1,2,48,32")
