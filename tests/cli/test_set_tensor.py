"""tensors, get-tensor, set-tensor and set-clip: finding constants and changing them."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import numpy_helper
from support import case, edit, graphs, names, parse, refusal, report, run, save, shapes, weights

X = [-2, 3, 5, 9]
TWO_CLIPS = """g (float[4] x) => (float[4] y, float[4] z)
    <float zero = {0}, float six = {6}, float one = {1}> {
    [relu6] y = Clip(x, zero, six) [box] z = Clip(x, zero, one) }"""


def test_clip_attributes():
    out = edit("set-clip", case("tensor_clip_attributes"), "--max", 4)
    (node,) = out.graph.node
    assert node.input == ["x"]
    assert {a.name: a.f for a in node.attribute} == {"min": 0, "max": 4}
    assert_array_equal(run(out, x=X)[0], [0, 3, 4, 4])


@pytest.mark.parametrize(
    "command", [["set-clip", "--min", -1, "--max", 4], ["set-tensor", "k1=-1", "k2=4"]]
)
def test_clip_constant_nodes(command):
    out = edit(command[0], case("tensor_clip_constant_nodes"), *command[1:])
    assert_array_equal(run(out, x=X)[0], [-1, 3, 4, 4])
    assert [t["shape"] for t in report("tensors", "out.onnx")["tensors"]] == [[], []]


def test_clip_shared_bound():
    out = edit("set-clip", case("tensor_clip_shared_bound"), "--max", 4)
    assert_allclose(run(out, x=[-3, 3, 6, 9])[0], [0, 0.5, 2 / 3, 2 / 3], rtol=1e-6)


def test_clip_decoy_names():
    out = edit("set-clip", case("tensor_minmax_decoy_names"), "--min", -1, "--max", 4)
    assert weights(out) == {"softmax_scale": 2, "luminance_bias": 1, "t7": -1, "t8": 4}
    assert_array_equal(run(out, x=[-2, 1, 2, 9])[0], [-1, 3, 4, 4])


@pytest.mark.parametrize("opset", [12, 13, 25])
@pytest.mark.parametrize("dtype", ["float16", "float64", "int8", "uint8", "int32", "int64"])
@pytest.mark.parametrize("inputs", ["x", 'x, "", six', "x, six"])
def test_clip_bounds_take_the_input_type(inputs, dtype, opset):
    name = dtype.replace("float64", "double")
    text = f"""g ({name}[4] x) => ({name}[4] y) <{name} six = {{6}}> {{ y = Clip({inputs}) }}"""
    out = edit("set-clip", parse(text, opset), "--min", 1, "--max", 4)
    assert_array_equal(run(out, x=np.array([0, 3, 5, 9], dtype))[0], [1, 3, 4, 4])


def test_clip_in_an_ir3_model_with_input_bounds():
    model = parse("g (float[4] x) => (float[4] y) { y = Clip(x) }", opset=11, ir_version=3)
    out = edit("set-clip", model, "--max", 4)
    assert out.ir_version == 3
    assert_array_equal(run(out, x=X)[0], [-2, 3, 4, 4])


def test_clip_in_a_branch_with_a_captured_bound():
    model = parse("""g (float[4] x, bool c) => (float[4] y) <float lo = {0}, float hi = {6}> {
        y = If(c) <then_branch = t () => (float[4] a) { a = Clip(x, lo, hi) },
                   else_branch = e () => (float[4] b) { b = Mul(x, hi) }> }""")
    out = edit("set-clip", model, "--max", 4)
    assert_array_equal(run(out, x=X, c=True)[0], [0, 3, 4, 4])
    assert_array_equal(run(out, x=X, c=False)[0], np.multiply(X, 6))


@pytest.mark.parametrize("bound", ["value_float = 6.0", "value_float: float = @top"])
def test_clip_in_a_function(bound):
    model = parse(f"""<ir_version: 9, opset_import: ["" : 17, "mine" : 1]>
        g (float[4] x) => (float[4] y) {{ y = mine.Relu6<top = 6.0>(x) }}
        <domain: "mine", opset_import: ["" : 17]>
        Relu6 <top> (a) => (b) {{
          lo = Constant<value_float = 0.0>() hi = Constant<{bound}>() b = Clip(a, lo, hi) }}""")
    out = edit("set-clip", model, "--max", 4, "--all")
    assert_array_equal(run(out, x=X)[0], [0, 3, 4, 4])


def test_clip_bound_that_is_also_an_output_keeps_its_value():
    model = parse("""g (float[4] x) => (float[4] y, float hi) {
        hi = Constant<value_float = 6.0>() y = Clip(x, "", hi) }""")
    y, hi = run(edit("set-clip", model, "--max", 4), x=X)
    assert (y.max(), hi) == (4, 6)


def test_differing_clips_are_listed():
    error = refusal("set-clip", save(parse(TWO_CLIPS)), "--max", 4)
    assert all(word in error for word in ["relu6", "box", "--all"])


@pytest.mark.parametrize(
    ("choice", "tops"),
    [(["--nodes", "relu*"], [4, 1]), (["--where-max", 1], [6, 4]), (["--all"], [4, 4])],
)
def test_choosing_clips(choice, tops):
    out = edit("set-clip", parse(TWO_CLIPS), "--max", 4, *choice)
    assert [result.max() for result in run(out, x=X)] == tops


def test_computed_bound_needs_consent():
    text = """g (float[4] x) => (float[4] y) {
        m = ReduceMean<keepdims = 0>(x) y = Clip(x, "", m) }"""
    assert "--all" in refusal("set-clip", save(parse(text)), "--max", 5)
    assert run(edit("set-clip", "in.onnx", "--max", 5, "--all"), x=X)[0].max() == 5


@pytest.mark.parametrize(
    "args", [[], ["--min", 5, "--max", 1], ["--min", 7], ["--max", "nan"], ["--max", "six"]]
)
def test_senseless_bounds_are_refused(args):
    assert refusal("set-clip", save(case("tensor_clip_shared_bound")), *args).startswith("error")


def test_replace_with_a_new_shape():
    out = edit("set-tensor", case("tensor_replace_new_shape"), "w=[[1,2,3],[4,5,6]]")
    assert shapes(out) == {"x": [1, 2], "w": [2, 3], "p": [1, 3], "y": [1, 3]}
    assert_array_equal(run(out, x=[[1, 1]])[0], [[5, 7, 9]])
    assert_array_equal(run(out, x=[[1, 1]], w=[[1] * 3] * 2)[0], [[2, 2, 2]])


def test_weight_and_bias_change_size_together():
    model = parse("""g (float[1,1,2,2] x) => (float[1,2,2,2] y)
        <float[2,1,1,1] w = {1, 2}, float[2] b = {0, 0}> { [conv] y = Conv(x, w, b) }""")
    np.save("w.npy", np.ones((3, 1, 1, 1), np.float32))
    assert "conv" in refusal("set-tensor", save(model), "w=@w.npy")
    assert shapes(edit("set-tensor", model, "w=@w.npy", "b=[1,2,3]"))["y"] == [1, 3, 2, 2]


def test_new_values_of_a_target_change_shapes():
    model = parse("""g (float[6] x) => (float[2,3] y) <int64[2] t = {2, 3}, float[2,3] r> {
        r = Reshape(x, t) y = Relu(r) }""")
    found = shapes(edit("set-tensor", model, "t=[3,1,2]"))
    assert found["r"] == found["y"] == [3, 1, 2]
    assert "Reshape" in refusal("set-tensor", "in.onnx", "t=[4,2]")


def test_same_name_in_branches():
    path = save(case("tensor_same_name_in_branches"))
    found = report("tensors", path, "k")["tensors"]
    assert [(t["scope"], t["values"]) for t in found] == [
        ("y/then_branch", [1, 2]),
        ("y/else_branch", [3, 4]),
    ]
    assert "--scope" in refusal("set-tensor", path, "k=[7,7]")
    assert "--scope" in refusal("get-tensor", path, "k")
    out = edit("set-tensor", path, "k=[7,7]", "--scope", "then_branch")
    assert_array_equal(run(out, x=[1, 1], c=True)[0], [8, 8])
    assert_array_equal(run(out, x=[1, 1], c=False)[0], [3, 4])
    out = edit("set-tensor", path, "k=[7,7]", "--all")
    inner = [t for graph in graphs(out.graph) for t in graph.initializer]
    assert [numpy_helper.to_array(t).tolist() for t in inner] == [[7, 7], [7, 7]]


@pytest.mark.parametrize("raw", [False, True])
def test_typed_fields(raw):
    model = case("tensor_typed_fields")
    for tensor in model.graph.initializer if raw else []:
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor), tensor.name))
    out = edit("set-tensor", model, "wf=[5,6]", "wi=[-7,8]", "wb=[0,1]")
    for old, new in zip(model.graph.initializer, out.graph.initializer, strict=True):
        assert new.data_type == old.data_type
        assert sum(field.name.endswith("_data") for field, _ in new.ListFields()) == 1
    assert_array_equal(run(out, x=[1, 1])[0], [1, 14])


@pytest.mark.parametrize(
    ("declared", "attribute", "value", "expected"),
    [
        ("float", "value_float = 1.0", "2.5", 2.5),
        ("float", "value_float = 1.0", "[1,2]", [1, 2]),
        ("float[2]", "value_floats = [1.0, 2.0]", "[[1,2],[3,4]]", [[1, 2], [3, 4]]),
        ("int64", "value_int = 1", "9007199254740993", 2**53 + 1),
        ("int64[2]", "value_ints = [1, 2]", "[3,4,5]", [3, 4, 5]),
        ("string", 'value_string = "a"', '"b"', "b"),
        ("string[1]", 'value_strings = ["a"]', '["b","c,d"]', ["b", "c,d"]),
    ],
)
def test_every_constant_spelling(declared, attribute, value, expected):
    model = parse(f"g () => ({declared} y) {{ k = Constant<{attribute}>() y = Identity(k) }}")
    assert run(edit("set-tensor", model, f"k={value}"))[0].tolist() == expected


def test_one_number_for_many_needs_fill():
    path = save(case("tensor_replace_new_shape"))
    assert "--fill" in refusal("set-tensor", path, "w=0.5")
    assert_array_equal(weights(edit("set-tensor", path, "w=0.5", "--fill"))["w"], [[0.5] * 2] * 2)


def test_a_number_keeps_the_shape():
    model = parse("g (float[2] x) => (float[1,2] y) <float[1,1] k = {1}> { y = Mul(x, k) }")
    assert weights(edit("set-tensor", model, "k=3"))["k"].tolist() == [[3]]


def test_glob_over_different_ops_needs_all():
    text = """g (float[2] x) => (float[2] y) <float clip_max = {6}, float softmax_scale = {2}> {
        a = Mul(x, softmax_scale) y = Clip(a, "", clip_max) }"""
    error = refusal("set-tensor", save(parse(text)), "*max*=4")
    assert all(word in error for word in ["clip_max", "softmax_scale", "--all"])
    out = edit("set-tensor", "in.onnx", "*max*=4", "--all")
    assert weights(out) == {"clip_max": 4, "softmax_scale": 4}


def test_tensor_metadata_and_order_survive():
    model = case("tensor_typed_fields")
    model.graph.initializer[0].doc_string = "about wf"
    model.graph.initializer[0].metadata_props.add(key="from", value="checkpoint")
    out = edit("set-tensor", model, "wf=[5,6]")
    assert names(out.graph.initializer) == ["wf", "wi", "wb"]
    assert out.graph.initializer[0].doc_string == "about wf"
    assert out.graph.initializer[0].metadata_props == model.graph.initializer[0].metadata_props


@pytest.mark.parametrize("layout", [">f8", "<i2", "fortran"])
def test_npy_layouts(layout):
    array = np.arange(6).reshape(2, 3)
    np.save("w.npy", np.asfortranarray(array) if layout == "fortran" else array.astype(layout))
    out = edit("set-tensor", case("tensor_replace_new_shape"), "w=@w.npy")
    assert_array_equal(weights(out)["w"], array.astype(np.float32), strict=True)


def test_index_and_stats():
    model = case("tensor_typed_fields")
    values = np.array([1, np.nan, -np.inf, 4, np.inf] * 1000, np.float32)
    model.graph.initializer.append(numpy_helper.from_array(values, "odd"))
    assert report("get-tensor", save(model), "--index", 1)["values"] == [-3, 4]
    assert "4" in refusal("get-tensor", "in.onnx", "--index", 4)
    (found,) = report("tensors", "in.onnx", "odd", "--stats")["tensors"]
    assert found["index"] == 3
    assert found["stats"] == {"min": 1, "max": 4, "mean": 2.5, "nan": 1000, "inf": 2000}


def test_get_tensor_as_pb_keeps_the_name():
    report("get-tensor", save(case("tensor_typed_fields")), "wi", "-o", "wi.pb")
    assert onnx.load_tensor("wi.pb").name == "wi"
