"""set-dims: the interface changes, and every other shape follows."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import case, edit, names, parse, refusal, report, run, sample, save, shapes

RELU = "g (float[1,3,8,8] x) => (float[1,3,8,8] y) { y = Relu(x) }"


def assert_same_rows(original, edited, x):
    """The edited model treats each sample of a batch as the original treats it alone."""
    rows = [run(original, x=x[i : i + 1])[0] for i in range(len(x))]
    (y,) = run(edited, x=x)
    assert_allclose(y, np.concatenate(rows), rtol=1e-5, atol=1e-6, strict=True)


def test_ir3_weights_are_not_batched():
    out = edit("set-dims", case("dims_ir3_weights_as_inputs"), "--batch", "N")
    assert shapes(out) == {"x": ["N", 2], "w": [2, 2], "b": [2], "y": ["N", 2]}
    assert names(out.graph.input) == ["x", "w", "b"]
    assert out.ir_version == 3
    assert_array_equal(run(out, x=[[1, 1]] * 3)[0], [[14, 26]] * 3)


def test_minus_one_in_the_file():
    out = edit("set-dims", case("dims_minus_one_value"), "x=2,3")
    assert shapes(out) == {"x": [2, 3], "y": [2, 3], "n": [2]}
    assert_array_equal(run(out, x=sample(2, 3))[1], [2, 3])


def test_shared_symbol():
    out = edit("set-dims", case("dims_shared_symbol"), "ids=2,5")
    assert shapes(out) == {name: [2, 5] for name in ["ids", "mask", "p", "y"]}
    assert "Mul" in refusal("set-dims", "in.onnx", "ids=2,5", "mask=3,5")


def test_stale_value_info():
    out = edit("set-dims", case("dims_stale_value_info"), "x=4,3")
    assert shapes(out) == {name: [4, 3] for name in "xaby"}
    x = sample(4, 3)
    assert_array_equal(run(out, x=x)[0], -2 * np.maximum(x, 0))


@pytest.mark.parametrize("batch", [3, "N"])
@pytest.mark.parametrize(
    "name", ["dims_reshape_batch_const", "dims_reshape_shared_const", "dims_resize_const_sizes"]
)
def test_baked_in_batch_is_repaired(name, batch):
    model = case(name)
    out = edit("set-dims", model, "--batch", batch)
    assert shapes(out)["y"] == [batch, *shapes(model)["y"][1:]]
    assert_same_rows(model, out, sample(3, *shapes(model)["x"][1:]))


BAKED_IN = {
    "constant node": "{ t = Constant<value = int64[2] {1, 4}>() y = Reshape(x, t) }",
    "value_ints": "{ t = Constant<value_ints = [1, 4]>() y = Reshape(x, t) }",
    "allowzero": "<int64[2] t = {1, 4}> { y = Reshape<allowzero = 1>(x, t) }",
    "concat": """<int64[1] a = {1}, int64[1] b = {-1}>
        { t = Concat<axis = 0>(a, b) y = Reshape(x, t) }""",
    "cast": "<int32[2] s = {1, 4}> { t = Cast<to = 7>(s) y = Reshape(x, t) }",
    "float16": """<int64[2] t = {1, -1}>
        { h = Cast<to = 10>(x) r = Reshape(h, t) y = Cast<to = 1>(r) }""",
    "if": """<bool c = {1}, int64[2] outer = {1, -1}> { y = If(c) <
        then_branch = t () => (float[1,4] a) <int64[2] inner = {1, 4}> { a = Reshape(x, inner) },
        else_branch = e () => (float[1,4] b) { b = Reshape(x, outer) }> }""",
    "loop": """<int64 n = {2}, bool go = {1}, int64[2] t = {1, -1}> {
        f = Flatten(x)
        y = Loop(n, go, f) <body = b (int64 i, bool c, float[1,4] s) => (bool d, float[1,4] u) {
          d = Identity(c) r = Reshape(x, t) u = Add(s, r) }> }""",
    "class token": """<float[1,1,2] token = {7, 8}, int64[3] t = {1, 1, 2}, int64[2] at = {0, 2}> {
        e = Expand(token, t) c = Concat<axis = 1>(e, x) g = Gather<axis = 1>(c, at)
        y = Flatten(g) }""",
    "heads": """<int64[3] split = {2, 2, 1}, int64[2] join = {1, 4}> {
        h = Reshape(x, split) s = Softmax<axis = 1>(h) y = Reshape(s, join) }""",
}


@pytest.mark.parametrize("batch", [3, "N"])
@pytest.mark.parametrize("kind", BAKED_IN)
def test_baked_in_batch_in_other_spellings(kind, batch):
    model = parse("g (float[1,2,2] x) => (float[1,4] y)" + BAKED_IN[kind])
    out = edit("set-dims", model, "--batch", batch)
    assert shapes(out)["y"] == [batch, 4]
    assert_same_rows(model, out, sample(3, 2, 2))


@pytest.mark.parametrize("target", ["1, 4", "1, -1"])
def test_baked_in_batch_in_a_function(target):
    model = parse(f"""<ir_version: 8, opset_import: ["" : 17, "mine" : 1]>
        g (float[1,2,2] x) => (float[1,4] y) {{ y = mine.Flat(x) }}
        <domain: "mine", opset_import: ["" : 17]>
        Flat (a) => (b) {{ t = Constant<value = int64[2] {{{target}}}>() b = Reshape(a, t) }}""")
    assert_same_rows(model, edit("set-dims", model, "--batch", 3), sample(3, 2, 2))


@pytest.mark.parametrize(("opset", "ir_version"), [(9, 3), (9, 4), (13, 7), (21, 10), (25, 13)])
def test_shared_target_in_other_opsets(opset, ir_version):
    text = """g (float[1,2,2] x, float[2,2] w = {1, 2, 3, 4}) => (float[1,4] y) {
        t = Constant<value = int64[2] {1, 4}>() a = Reshape(x, t) b = Reshape(w, t)
        y = Add(a, b) }"""
    model = parse(text, opset, ir_version)
    out = edit("set-dims", model, "--batch", 3)
    assert (out.ir_version, out.opset_import) == (ir_version, model.opset_import)
    assert_same_rows(model, out, sample(3, 2, 2))


def test_reshape_that_cannot_follow_is_refused_by_name():
    text = """g (float[1,6] x) => (float[1,2] y)
        <int64[3] t = {1, 2, 3}, float[3] w = {1, 2, 3}> {
        [split] r = Reshape(x, t) y = MatMul(r, w) }"""
    assert "split" in refusal("set-dims", save(parse(text)), "x=1,7")


@pytest.mark.parametrize("spelling", ["2,3,16,16", "[2, 3, 16, 16]", "2x3x16x16", "2,_,16,16"])
def test_spellings(spelling):
    out = edit("set-dims", parse(RELU), f"x={spelling}")
    assert shapes(out) == {"x": [2, 3, 16, 16], "y": [2, 3, 16, 16]}


def test_fresh_symbols_are_distinct():
    found = shapes(edit("set-dims", parse(RELU), "x=N,3,-1,-1"))
    batch, _, height, width = found["x"]
    assert isinstance(height, str) and isinstance(width, str)
    assert len({batch, height, width}) == 3
    assert found["y"] == found["x"]


def test_symbol_option_leaves_other_symbols():
    out = edit("set-dims", case("dims_shared_symbol"), "--symbol", "T=7")
    assert shapes(out) == {name: ["B", 7] for name in ["ids", "mask", "p", "y"]}


@pytest.mark.parametrize("name", ["input:0", "onnx::Conv_538", "/l.0/Add_0", "a=b", "a,b", "x*"])
def test_real_names(name):
    model = parse(RELU)
    model.graph.input[0].name = model.graph.node[0].input[0] = name
    assert shapes(edit("set-dims", model, f"{name}=2,3,4,4"))[name] == [2, 3, 4, 4]


def test_image_size_through_windows():
    model = parse("""g (float[1,1,224,224] x) => (float[1,1,56,56] y)
        <float[1,1,3,3] w = {1, 1, 1, 1, 1, 1, 1, 1, 1}, float[1,1,112,112] c> {
        c = Conv<strides = [2, 2], pads = [1, 1, 1, 1]>(x, w)
        y = MaxPool<kernel_shape = [3, 3], strides = [2, 2], ceil_mode = 1>(c) }""")
    out = edit("set-dims", model, "x=1,1,256,199")
    assert shapes(out)["c"] == [1, 1, 128, 100]
    assert shapes(out)["y"] == list(run(out, x=sample(1, 1, 256, 199))[0].shape)


def test_output_names_a_data_dependent_dim():
    model = parse("g (float[4] x) => (int64[1,?] y) { y = NonZero(x) }")
    assert shapes(edit("set-dims", model, "y=1,found"))["y"] == [1, "found"]


def test_output_dims_that_are_untrue_are_refused():
    assert '"y"' in refusal("set-dims", save(parse(RELU)), "y=1,3,9,9")


@pytest.mark.parametrize("batch", [4, "N"])
def test_no_shape_is_stale_in_any_scope(batch):
    model = parse("""g (float[1,3] x, bool c) => (float[1,3] y, float[2,1,3] z, float[1,3] w)
        <int64 n = {2}, float[1,3] a> {
        a = If(c) <
          then_branch = t () => (float[1,3] t2) <float[1,3] t1> { t1 = Abs(x) t2 = Neg(t1) },
          else_branch = e () => (float[1,3] e1) { e1 = Relu(x) }>
        y, z = Loop(n, "", a) <body = b (int64 i, bool go, float[1,3] s)
            => (bool on, float[1,3] s2, float[1,3] each) <float[1,3] s1> {
          on = Identity(go) s1 = Add(s, x) s2 = Neg(s1) each = Abs(s1) }>
        w = Scan(x, z) <num_scan_inputs = 1,
          body = s (float[1,3] sum, float[1,3] item) => (float[1,3] more) { more = Add(sum, item) }>
        }""")
    out = edit("set-dims", model, f"x={batch},3")
    for name, old in shapes(model).items():
        new = [batch if dim == 1 else dim for dim in old]
        assert shapes(out)[name] == new, name
    results = run(out, x=sample(4, 3), c=True)
    assert [r.shape for r in results] == [(4, 3), (2, 4, 3), (4, 3)]


def test_shapes_follow_through_functions():
    out = edit("set-dims", case("extract_local_functions"), "x=5")
    assert shapes(out) == {"x": [5], "c": [], "y": [5], "tr": [5], "er": [5]}


def test_function_value_info_is_not_left_stale():
    model = parse("""<ir_version: 10, opset_import: ["" : 17, "mine" : 1]>
        g (float[1,3] x) => (float[1,3] y) { y = mine.F(x) }
        <domain: "mine", opset_import: ["" : 17]>
        F (a) => (b) <float[1,3] h> { h = Abs(a) b = Neg(h) }""")
    out = edit("set-dims", model, "x=4,3")
    assert model.functions[0].value_info[0] not in out.functions[0].value_info
    assert run(out, x=sample(4, 3))[0].shape == (4, 3)


def test_sequence_shapes_follow():
    model = parse("g (float[1,3] x) => (seq(float[1,3]) y) { y = SequenceConstruct(x, x) }")
    element = edit("set-dims", model, "x=4,3").graph.output[0].type.sequence_type.elem_type
    assert [dim.dim_value for dim in element.tensor_type.shape.dim] == [4, 3]


def test_batch_leaves_flags_and_lstm_states():
    model = parse("""g (float[1,5,1] x, float[1,1,1] h0, bool[1] flag)
        => (float[1,1,1] h, bool[1] f)
        <float[1,4,1] w = {1, 2, 3, 4}, float[1,4,1] r = {1, 2, 3, 4}> {
        t = Transpose<perm = [1, 0, 2]>(x)
        "", h = LSTM<hidden_size = 1>(t, w, r, "", "", h0)
        f = Not(flag) }""")
    result = report("set-dims", save(model), "--batch", "N", "-o", "out.onnx")
    found = shapes(onnx.load("out.onnx"))
    assert (found["x"][0], found["h0"][0], found["flag"]) == ("N", 1, [1])
    assert "flag" in " ".join(result["notes"])


def test_nothing_stale_behind_an_unknown_op():
    model = parse("g (float[1,3] x) => (float[1,3] y) { p = MyPlugin_TRT(x) y = Relu(p) }")
    assert shapes(edit("set-dims", model, "x=1,5", check=False))["y"][1] != 3
    # Nothing says that the plugin keeps samples apart.
    assert "MyPlugin_TRT" in refusal("set-dims", "in.onnx", "x=4,3")
    out = edit("set-dims", model, "x=4,3", "--keep-targets", check=False)
    assert shapes(out)["x"] == [4, 3]
    assert shapes(out)["y"][0] != 1


def test_infer_shapes_records_what_the_runtime_computes():
    model = parse("""g (float[2,3,4] x) => (float[?,?] y)
        <int64[1] zero = {0}, int64[1] rest = {-1}> {
        s = Shape(x) b = Gather(s, zero) t = Concat<axis = 0>(b, rest)
        r = Reshape(x, t) y = Transpose(r) }""")
    found = shapes(edit("infer-shapes", model))
    values = ["y", "s", "b", "t", "r"]
    results = run(edit("add-output", model, *values[1:]), x=sample(2, 3, 4))
    assert [found[name] for name in values] == [list(r.shape) for r in results]


def test_dims_as_other_tools_take_them():
    save(parse('g (float[n,3] "x:0") => (float[n,3] y) { y = Relu("x:0") }'))
    assert shapes(edit("set-dims", "in.onnx", "x:0:2x3"))["y"] == [2, 3]
    assert "NAME=VALUE" in refusal("set-dims", "in.onnx", "x:0")
    assert "--symbol n=" in refusal("set-dims", "in.onnx", "n=2")
