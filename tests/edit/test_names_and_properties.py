"""rename, set-attr, set-type and set-metadata."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import AttributeProto, TensorProto, helper
from support import case, edit, graphs, names, ops, parse, refusal, run, sample, save, shapes

CHAIN = """g (float[N,3] x) => (float[N,3] y) <float[3] w = {1, 2, 3}, float[N,3] a> {
  [first] a = Mul(x, w)
  [second] y = LeakyRelu<alpha = 0.5>(a)
}"""
TWINS = """g (float[2] x, bool c) => (float[2] y) {
  y = If(c) <
    then_branch = t () => (float[2] r) { v = Neg(x)  r = LeakyRelu(v) },
    else_branch = e () => (float[2] r) { v = Abs(x)  r = Sqrt(v) }>
}"""
CALL = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
g (float[2] x) => (float[2] y) { y = local.F<slope = 0.5>(x) }
<domain: "local", opset_import: ["" : 17]>
F <slope> (p) => (q) { n = Neg(p)  q = LeakyRelu<alpha: float = @slope>(n) }"""


def attributes(node):
    return {a.name: helper.get_attribute_value(a) for a in node.attribute}


def test_rename_reaches_inputs_outputs_weights_and_records():
    model = edit("rename", parse(CHAIN), "x=input:0", "y=/head/out", "w=onnx::Mul_1", "a=b=c")
    assert list(model.graph.node[0].input) == ["input:0", "onnx::Mul_1"]
    assert shapes(model) == {"input:0": ["N", 3], "b=c": ["N", 3], "/head/out": ["N", 3]}
    assert_array_equal(run(model, **{"input:0": [[1, 1, -1]]})[0], [[1, 2, -1.5]])


def test_rename_swaps_two_names():
    model = edit("rename", parse(CHAIN), "x=y", "y=x")
    assert (names(model.graph.input), names(model.graph.output)) == (["y"], ["x"])
    assert_array_equal(run(model, y=[[1, 1, 1]])[0], [[1, 2, 3]])


@pytest.mark.parametrize("branch", [True, False])
def test_rename_follows_captures(branch):
    original = case("node_rename_captured_value")
    model = edit("rename", original, "a=feat")
    assert not any("a" in node.input for graph in graphs(model.graph) for node in graph.node)
    inputs = {"x": [2, -3], "c": np.array(branch)}
    assert_array_equal(run(model, **inputs), run(original, **inputs))


def test_rename_to_a_name_of_a_branch_is_refused():
    error = refusal("rename", save(case("node_rename_captured_value")), "a=tmp")
    assert "tmp" in error and "then_branch" in error


def test_rename_needs_a_scope_among_namesakes():
    assert "--scope" in refusal("rename", save(parse(TWINS)), "v=u")
    model = edit("rename", parse(TWINS), "v=u", "--scope", "else_branch")
    branches = attributes(model.graph.node[0])
    assert branches["then_branch"].node[0].output == ["v"]
    assert branches["else_branch"].node[0].output == ["u"]


def test_rename_in_a_function():
    model = edit("rename", parse(CALL), "n=negated", "p=argument")
    assert model.functions[0].node[0].output == ["negated"]
    assert_array_equal(run(model, x=[2, -2])[0], [-1, 2])


def test_rename_follows_quantization_annotations():
    original = parse(CHAIN)
    annotation = original.graph.quantization_annotation.add(tensor_name="a")
    annotation.quant_parameter_tensor_names.add(key="SCALE_TENSOR", value="w")
    (annotation,) = edit("rename", original, "a=b", "w=scale").graph.quantization_annotation
    assert annotation.tensor_name == "b"
    assert annotation.quant_parameter_tensor_names[0].value == "scale"


def test_rename_nodes_and_symbols():
    model = edit("rename", parse(CHAIN), "first=second", "second=first", "--kind", "node")
    assert names(model.graph.node) == ["second", "first"]
    model = edit("rename", parse(CHAIN), "N=batch", "--kind", "symbol")
    assert shapes(model) == dict.fromkeys("xay", ["batch", 3])


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["a=w"], '"w"'),
        (["a=b", "x=b"], '"b"'),
        (["a="], '"a"'),
        (["aa=b"], '"aa'),
        (["first=second", "--kind", "node"], "second"),
        (["first=p", "first=q", "--kind", "node"], "first"),
        (["N=4", "--kind", "symbol"], "set-dims"),
        (["M=K", "--kind", "symbol"], '"M'),
    ],
)
def test_rename_refusals(args, word):
    assert word in refusal("rename", save(parse(CHAIN)), *args)


def test_set_attr_types_by_the_schema():
    model = edit("set-attr", parse(CHAIN), "alpha=2", "--nodes", "second")
    assert model.graph.node[1].attribute[0].type == AttributeProto.FLOAT
    assert_array_equal(run(model, x=[[-1, -1, 1]])[0], [[-2, -4, 3]])
    model = edit("set-attr", parse(CHAIN), "--remove", "alpha", "--op", "LeakyRelu")
    assert attributes(model.graph.node[1]) == {}


def test_set_attr_updates_shapes_and_types():
    original = parse("""g (float[1,1,8,8] x) => (int32[1,1,7,7] y) <float[1,1,7,7] p> {
      p = MaxPool<kernel_shape = [2, 2]>(x)
      y = Cast<to = 6>(p)
    }""")
    model = edit("set-attr", original, "strides=[2,2]", "auto_pad=VALID", "--op", "MaxPool")
    assert shapes(model)["p"] == shapes(model)["y"] == [1, 1, 4, 4]
    model = edit("set-attr", original, "to=float16", "--op", "Cast")
    assert run(model, x=sample(1, 1, 8, 8))[0].dtype == np.float16


def test_set_attr_in_a_branch_and_a_function():
    model = edit("set-attr", parse(TWINS), "alpha=3", "--op", "LeakyRelu")
    assert_array_equal(run(model, x=[1, -1], c=np.array(True))[0], [-3, 1])
    for args in (["alpha=3", "--op", "LeakyRelu"], ["slope=3", "--op", "F"]):
        assert_array_equal(run(edit("set-attr", parse(CALL), *args), x=[1, -1])[0], [-3, 1])


def test_set_attr_types_a_new_attribute_of_a_call_as_its_function_does():
    original = parse(CALL.replace("<slope = 0.5>", ""))
    model = edit("set-attr", original, "slope=3", "--op", "F")
    assert_array_equal(run(model, x=[1, -1])[0], [-3, 1])


def test_set_attr_on_an_unknown_op():
    original = parse("g (float[2] x) => (float[2] y) { y = Plugin<gain = 0.5>(x) }")
    given = ["gain=2", "n=9007199254740993", "f=1e-3", "s=same", "ns=[1,2]", "fs=[1,2.5]"]
    model = edit("set-attr", original, *given, "--op", "Plugin", check=False)
    found = attributes(model.graph.node[0])
    assert isinstance(found["gain"], float)
    assert found.pop("f") == pytest.approx(1e-3)
    assert found == {"gain": 2, "n": 2**53 + 1, "s": b"same", "ns": [1, 2], "fs": [1, 2.5]}


def test_set_attr_keeps_the_largest_integer():
    original = parse(
        "g (float[4] x) => (float[1] y) { y = Slice<starts = [1], ends = [2]>(x) }", opset=9
    )
    model = edit("set-attr", original, f"ends=[{2**63 - 1}]", "--op", "Slice")
    assert attributes(model.graph.node[0])["ends"] == [2**63 - 1]
    assert shapes(model)["y"] == [3]


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["alfa=1", "--op", "LeakyRelu"], "alpha"),
        (["alpha=steep", "--op", "LeakyRelu"], "second"),
        (["alpha=[1,2]", "--op", "LeakyRelu"], "second"),
        (["--remove", "beta", "--op", "LeakyRelu"], "beta"),
        (["alpha=1"], "--nodes"),
    ],
)
def test_set_attr_refusals(args, word):
    assert word in refusal("set-attr", save(parse(CHAIN)), *args)


def test_set_attr_refuses_an_axis_out_of_range():
    model = parse("g (float[2,3] x) => (float[2,3] y) { [norm] y = Softmax(x) }")
    assert "norm" in refusal("set-attr", save(model), "axis=2", "--op", "Softmax")


def test_set_type_of_both_ends():
    model = edit("set-type", parse(CHAIN), "x=uint8", "y=float16")
    assert ops(model) == ["Cast", "Mul", "LeakyRelu", "Cast"]
    assert shapes(model)["x"] == shapes(model)["y"] == ["N", 3]
    (y,) = run(model, x=np.uint8([[200, 200, 200]]))
    assert y.dtype == np.float16
    assert_array_equal(y, [[200, 400, 600]])


def test_set_type_of_a_captured_input():
    model = edit("set-type", parse(TWINS), "x=int32", "c=int64")
    assert_allclose(run(model, x=np.int32([4, -9]), c=np.array(0))[0], [2, 3])


def test_set_type_of_an_output_leaves_its_readers_alone():
    original = parse("g (float[2] x) => (float[2] a, float[2] b) { a = Abs(x)  b = Neg(a) }")
    a, b = run(edit("set-type", original, "a=int32"), x=[1.5, -2.5])
    assert (a.tolist(), b.tolist()) == ([1, 2], [-1.5, -2.5])


def test_set_type_converts_a_default():
    original = parse("g (float[1] x, float[1] k) => (float[1] y) <float[1] k = {3}> {y = Mul(x,k)}")
    model = edit("set-type", original, "k=float16")
    assert model.graph.initializer[0].data_type == TensorProto.FLOAT16
    assert_array_equal(run(model, x=[2])[0], [6])


@pytest.mark.parametrize(("arg", "word"), [("a=int32", '"a'), ("x=flaot16", "flaot16")])
def test_set_type_refusals(arg, word):
    assert word in refusal("set-type", save(parse(CHAIN)), arg)


def test_set_metadata_changes_nothing_else():
    original = parse(CHAIN)
    helper.set_model_props(original, {"author": "a", "old": "b", "kept": "c"})
    args = ["author=Zoë", "names={0: 'a=b', 1: 'c'}", "empty=", "--remove", "old"]
    model = edit("set-metadata", original, *args)
    assert [(entry.key, entry.value) for entry in model.metadata_props] == [
        ("author", "Zoë"),
        ("kept", "c"),
        ("names", "{0: 'a=b', 1: 'c'}"),
        ("empty", ""),
    ]
    assert model.graph == original.graph
    assert "absent" in refusal("set-metadata", "in.onnx", "--remove", "absent")


def test_a_star_renames_many():
    model = parse("""g (float[2] "past.0.k", float[2] "past.1.k") => (float[2] "a*") {
        "a*" = Sub("past.0.k", "past.1.k") }""")
    renamed = edit("rename", model, "past.*.k=key_*", "a*=b*")
    assert names(renamed.graph.output) == ["b*"]
    assert_array_equal(run(renamed, key_0=[3, 3], key_1=[1, 2])[0], [2, 1])
    assert "no value matches" in refusal("rename", "in.onnx", "none*=b*")
