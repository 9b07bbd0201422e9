"""remove-node, insert-node, replace-node, add-node, add-input, add-tensor and rewire."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto
from support import case, edit, names, ops, parse, refusal, run, sample, save, shapes, weights

# `spare`, `idle` and `dead` are unused from the start, so no edit may drop them.
CHAIN = """g (float[2,3] x, float[1] spare) => (float[2,3] y)
    <float low = {0}, float high = {6}, float idle = {1}, float[2,3] a, float[2,3] b> {
  [negate] a = Neg(x)
  [clip] b = Clip(a, low, high)
  [unread] dead = Abs(x)
  [double] y = Add(b, b)
}"""
LOOP = """g (float[2] x) => (float[2] y, float[3,2] steps) <int64 n = {3}> {
  a = Neg(x)
  y, steps = Loop(n, "", x) <body = b (int64 i, bool go, float[2] s)
      => (bool more, float[2] next, float[2] step) {
    more = Identity(go)
    sum = Add(s, a)
    next = Relu(sum)
    step = Abs(sum)
  }>
}"""
CALL = """<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
g (float[2,3] x) => (float[2,3] y) { y = local.F(x) }
<domain: "local", opset_import: ["" : 17]>
F (p) => (q) { n = Neg(p)  q = Relu(n) }"""
X = np.float32([[-9, -2, 1], [3, -4, 0]])


def chain_result(model):
    return run(model, x=X, spare=[0])[0]


def test_remove_drops_only_what_it_left_unused():
    model = edit("remove-node", parse(CHAIN), "--op", "Clip")
    assert names(model.graph.node) == ["negate", "unread", "double"]
    assert list(weights(model)) == ["idle"]
    assert names(model.graph.input) == ["x", "spare"]
    assert names(model.graph.value_info) == ["a"]
    assert_array_equal(chain_result(model), -2 * X)


def test_remove_the_last_node_changes_the_output_type():
    model = edit("remove-node", case("node_remove_last_changes_type"), "--op", "ArgMax")
    assert names(model.graph.output) == ["y"]
    assert shapes(model)["y"] == [2, 3]
    assert_array_equal(run(model, x=X)[0], np.maximum(X, 0))


def test_remove_all_nodes_between_input_and_output():
    original = parse("g (float[2,3] x) => (float[2,3] y) { a = Neg(x)  y = Relu(a) }")
    model = edit("remove-node", original, "--op", "Neg", "Relu")
    assert names(model.graph.output) == ["y"]
    assert_array_equal(run(model, x=X)[0], X)


def test_remove_passes_over_a_bias():
    original = parse("g (float[2,3] x) => (float[2,3] y) <float b = {1}> {a = Neg(x) y = Add(b,a)}")
    assert_array_equal(run(edit("remove-node", original, "--op", "Add"), x=X)[0], -X)


@pytest.mark.parametrize(
    ("op", "expected"),
    [("Neg", [[2, 4], [3, 2], [4, 2]]), ("Abs", [[0, 0], [-1, 2], [-1, 4]])],
)
def test_remove_around_and_in_a_loop(op, expected):
    model = edit("remove-node", parse(LOOP), "--op", op)
    assert_array_equal(run(model, x=[1, -2])[1], expected)
    assert op not in str(model)


def test_remove_in_a_function():
    model = edit("remove-node", parse(CALL), "--op", "Relu")
    assert_array_equal(run(model, x=X)[0], -X)


def test_remove_refuses_a_node_whose_second_output_is_read():
    model = parse("""g (float[4] x) => (float[2] y) {
      [halves] a, b = Split(x)
      y = Add(a, b)
    }""")
    assert "halves" in refusal("remove-node", save(model), "--op", "Split")


def test_remove_refuses_a_type_mismatch_with_its_place():
    model = parse("""g (int64[2] n, float[2] x) => (float[2] y) {
      f = Cast<to = 1>(n)
      [sum] y = Add(x, f)
    }""")
    assert "sum" in refusal("remove-node", save(model), "--op", "Cast")


def test_remove_downstream_keeps_other_outputs():
    original = parse("""g (float[2] x, float[2] k) => (float[2] p, float[2] q) {
      a = Abs(x)  p = Neg(a)  m = Mul(a, k)  q = Relu(m)
    }""")
    model = edit("remove-node", original, "--op", "Mul", "--downstream")
    assert ops(model) == ["Abs", "Neg"]
    assert (names(model.graph.input), names(model.graph.output)) == (["x"], ["p"])


def test_remove_downstream_makes_new_outputs_if_none_is_left():
    model = edit("remove-node", parse(CHAIN), "--op", "Clip", "--downstream")
    assert names(model.graph.output) == ["a"]
    assert_array_equal(chain_result(model), -X)


def test_remove_downstream_takes_a_loop_along():
    model = edit("remove-node", parse(LOOP), "--op", "Relu", "--downstream")
    assert ops(model) == ["Neg"]


@pytest.mark.parametrize(
    ("after", "expected"),
    [("x", 2 * np.clip(-X - 1, 0, 6)), ("a", 2 * np.clip(1 - X, 0, 6))]
    + [("y", 2 * np.clip(-X, 0, 6) + 1), ("high", 2 * np.clip(-X, 0, 7))],
)
def test_insert_after_any_kind_of_value(after, expected):
    model = edit("insert-node", parse(CHAIN), "Add", "--after", after, "--const", "1")
    assert names(model.graph.output) == ["y"]
    assert_array_equal(chain_result(model), expected)


def test_insert_updates_shapes_downstream():
    model = edit("insert-node", parse(CHAIN), "Unsqueeze", "--after", "a", "--const", "[0]")
    assert shapes(model)["b"] == shapes(model)["y"] == [1, 2, 3]


def test_insert_takes_further_inputs_in_the_order_given():
    args = ["Clip", "--after", "y", "--with", "idle", "--const", "5"]
    assert_array_equal(
        chain_result(edit("insert-node", parse(CHAIN), *args)), np.clip(-2 * X, 1, 5)
    )
    args = ["Clip", "--after", "y", "--const", "-3", "--with", "idle"]
    assert_array_equal(chain_result(edit("insert-node", parse(CHAIN), *args)), np.clip(-X, 0, 1))
    args = ["Clip", "--after", "y", "--with", "", "--const", "5"]
    assert_array_equal(
        chain_result(edit("insert-node", parse(CHAIN), *args)), np.clip(-2 * X, 0, 5)
    )


def test_insert_after_a_captured_value():
    model = edit("insert-node", parse(LOOP), "Neg", "--after", "a")
    assert_array_equal(run(model, x=[1, 2])[0], [4, 8])


def test_insert_after_an_output_of_a_body():
    model = edit("insert-node", parse(LOOP), "Unsqueeze", "--after", "step", "--const", "[0]")
    assert run(model, x=[1, 2])[1].shape == (3, 1, 2)
    assert shapes(model)["steps"][1:] == [1, 2]


@pytest.mark.parametrize(
    "args",
    [
        ["insert-node", "Relu", "--after", "y"],
        ["set-type", "y=float16"],
        ["convert", "--float16"],
        ["convert", "--float16", "--convert-io"],
    ],
)
def test_an_output_that_has_the_name_of_its_branches_outputs(args):
    """Decoders that Optimum has merged look like this."""
    original = parse("""g (float[2] x, bool c) => (float[2] y) {
      y = If(c) <then_branch = t () => (float[2] y) { y = Neg(x) },
                 else_branch = e () => (float[2] y) { y = Abs(x) }>
    }""")
    model = edit(args[0], original, *args[1:])
    x = np.array([1, -2], "f2" if "--convert-io" in args else "f4")
    assert names(model.graph.output) == ["y"]
    assert_array_equal(run(model, x=x, c=np.array(False))[0], [1, 2])


def test_insert_in_a_function():
    model = edit("insert-node", parse(CALL), "Transpose", "--after", "q")
    assert shapes(model)["y"] == [3, 2]
    assert_array_equal(run(model, x=X)[0], np.maximum(-X, 0).T)


def test_insert_a_constant_of_the_right_type_in_a_function():
    model = edit("insert-node", parse(CALL), "Mul", "--after", "n", "--const", "2")
    assert_array_equal(run(model, x=X)[0], np.maximum(-2 * X, 0))


def test_insert_a_constant_in_a_model_of_ir_version_3():
    original = parse("g (float[2,3] x) => (float[2,3] y) { y = Neg(x) }", opset=8, ir_version=3)
    model = edit("insert-node", original, "Mul", "--after", "y", "--const", "2")
    assert_array_equal(run(model, x=X)[0], -2 * X)


def test_insert_a_vendor_op():
    model = edit("insert-node", parse(CHAIN), "Gelu", "--after", "y", "--domain", "com.microsoft")
    assert ("com.microsoft", 1) in [(i.domain, i.version) for i in model.opset_import]
    assert_allclose(chain_result(model), 2 * np.clip(-X, 0, 6), atol=1e-3)


def test_insert_a_plugin_in_the_default_domain():
    args = ["Plugin_TRT", "--after", "a", "--attr", "version=1"]
    assert "--domain" in refusal("insert-node", save(parse(CHAIN)), *args)
    model = edit("insert-node", parse(CHAIN), *args, "--domain", "", check=False)
    assert ops(model).index("Neg") < ops(model).index("Plugin_TRT") < ops(model).index("Clip")
    assert len(model.opset_import) == 1


@pytest.mark.parametrize(
    ("args", "word"),
    [
        (["Add", "--after", "a", "--with", "y"], "cycle"),
        (["Add", "--after", "a", "--const", "[1,2]"], "Add"),
        (["Cast", "--after", "a", "--attr", "to=int32"], "clip"),
        (["Cast", "--after", "a"], "to"),
        (["Add", "--after", "a"], "Add"),
        (["Sofmax", "--after", "a"], "Softmax"),
        (["Gelu", "--after", "a"], "--opset"),
    ],
)
def test_insert_refusals(args, word):
    assert word in refusal("insert-node", save(parse(CHAIN)), *args)


def test_replace_keeps_the_name_and_drops_the_old_constants():
    model = edit("replace-node", parse(CHAIN), "--op", "Clip", "--to", "Relu")
    assert {node.name: node.op_type for node in model.graph.node}["clip"] == "Relu"
    assert list(weights(model)) == ["idle"]
    assert_array_equal(chain_result(model), np.maximum(-2 * X, 0))


def test_replace_neighbours_and_update_shapes():
    args = ["--nodes", "negate", "clip", "--to", "Unsqueeze", "--const", "[0]"]
    model = edit("replace-node", parse(CHAIN), *args)
    assert shapes(model)["y"] == [1, 1, 2, 3]
    assert_array_equal(chain_result(model), 2 * X[None, None])


def test_replace_in_a_body_and_a_function():
    args = ["--op", "Relu", "--to", "LeakyRelu", "--attr", "alpha=1"]
    assert_array_equal(run(edit("replace-node", parse(LOOP), *args), x=[1, 2])[0], [-2, -4])
    assert_array_equal(run(edit("replace-node", parse(CALL), *args), x=X)[0], -X)


def test_replace_a_plugin_by_a_standard_op():
    original = parse("g (float[2,3] x) => (float[2,3] y) { y = Plugin<k = 1>(x) }")
    model = edit("replace-node", original, "--op", "Plugin", "--to", "Abs")
    assert_array_equal(run(model, x=X)[0], abs(X))


def test_replace_refuses_to_lose_an_output():
    model = parse("g (float[4] x) => (float[2] a, float[2] b) { [halves] a, b = Split(x) }")
    assert "halves" in refusal("replace-node", save(model), "--op", "Split", "--to", "Relu")


def test_add_node_stays_though_nothing_reads_it():
    model = edit("add-node", parse(CHAIN), '"/z:0" = LeakyRelu<alpha = 2>(a)', 'w = Neg("/z:0")')
    assert [list(node.output) for node in model.graph.node][-2:] == [["/z:0"], ["w"]]
    assert model.graph.node[-2].attribute[0].f == 2


def test_add_node_in_a_body_and_of_a_vendor():
    model = edit("add-node", parse(LOOP), "z = Mul(s, a)", "--scope", "body")
    assert model.graph.node[1].attribute[0].g.node[-1].output == ["z"]
    model = edit("add-node", parse(CHAIN), "z = Op(a)", "--domain", "org.vendor:3")
    assert model.graph.node[-1].domain == "org.vendor"
    assert model.opset_import[-1].version == 3


def test_add_node_with_subgraphs_that_capture():
    text = """z = If(c) <then_branch = t () => (float[2] p) { p = Neg(a) },
                         else_branch = e () => (float[2] q) { q = Abs(y) }>"""
    assert ops(edit("add-node", case("node_rename_captured_value"), text)) == ["Abs", "If", "If"]


@pytest.mark.parametrize(
    ("text", "word"),
    [
        ("a = Abs(x)", '"a"'),
        ("sum = Abs(x)", '"sum"'),
        ("z = Abs(sum)", '"sum"'),
        ("z = Abs(z)", '"z"'),
        ("z = Add(x, n)", "Add"),
        ("z = Abs(x", "Abs(x"),
    ],
)
def test_add_node_refusals(text, word):
    assert word in refusal("add-node", save(parse(LOOP)), text)


def test_add_input():
    model = edit("add-input", parse(CHAIN), "mask=bool[N,?,4]", "gain=float32[]")
    assert names(model.graph.input) == ["x", "spare", "mask", "gain"]
    assert (shapes(model)["mask"], shapes(model)["gain"]) == (["N", None, 4], [])
    assert model.graph.input[2].type.tensor_type.elem_type == TensorProto.BOOL
    assert '"a"' in refusal("add-input", "in.onnx", "a=float32[1]")


def test_add_tensor():
    np.save("big.npy", sample(40, 50))
    found = weights(edit("add-tensor", parse(CHAIN), "i=[[1],[2]]", "f=[1,2.5]", "big=@big.npy"))
    assert_array_equal(found["i"], np.int64([[1], [2]]), strict=True)
    assert_array_equal(found["f"], np.float32([1, 2.5]), strict=True)
    assert_array_equal(found["big"], sample(40, 50), strict=True)
    assert weights(edit("add-tensor", parse(CHAIN), "u=255", "--type", "uint8"))["u"].dtype == "u1"
    assert "256" in refusal("add-tensor", "in.onnx", "u=256", "--type", "uint8")
    assert '"low"' in refusal("add-tensor", "in.onnx", "low=1")


def test_rewire_sorts_and_drops_what_it_left_unused():
    model = edit("rewire", parse(CHAIN), "a=dead")
    assert names(model.graph.node) == ["unread", "clip", "double"]
    assert_array_equal(chain_result(model), 2 * np.clip(abs(X), 0, 6))


def test_rewire_an_output_keeps_its_name():
    model = edit("rewire", parse(CHAIN), "y=a")
    assert names(model.graph.output) == ["y"]
    assert "Clip" not in ops(model)
    assert_array_equal(chain_result(model), -X)


def test_rewire_only_some_readers():
    model = edit("rewire", parse(LOOP), "sum=a", "--op", "Abs")
    y, steps = run(model, x=[-1, -2])
    assert (y.tolist(), steps.tolist()) == ([2, 4], [[1, 2]] * 3)


def test_rewire_a_captured_value():
    model = edit("rewire", parse(LOOP), "a=x")
    assert ops(model) == ["Loop"]
    assert_array_equal(run(model, x=[1, 2])[0], [4, 8])


def test_rewire_swaps():
    original = parse("g (float[1] p, float[1] q) => (float[1] y) { y = Sub(p, q) }")
    assert_array_equal(run(edit("rewire", original, "p=q", "q=p"), p=[1], q=[5])[0], [4])


def test_rewire_repairs_an_undefined_name():
    original = parse("g (float[2,3] x) => (float[2,3] y) { a = Neg(x)  y = Abs(typo) }")
    assert_array_equal(run(edit("rewire", original, "typo=a"), x=X)[0], abs(X))


@pytest.mark.parametrize(
    ("arg", "word"), [("a=y", "cycle"), ("a=n", "Add"), ("x=sum", '"sum"'), ("a=a", '"a"')]
)
def test_rewire_refusals(arg, word):
    assert word in refusal("rewire", save(parse(LOOP)), arg)


def test_downstream_of_a_node_in_a_branch_keeps_what_the_branch_read():
    model = parse("""g (float[n] x) => (float[?] y) <int64 zero = {0}> {
        boxes = Abs(x)  count = Size(boxes)  empty = Equal(count, zero)
        y = If(empty) <then_branch = a () => (float[?] p) { p = Neg(x) },
          else_branch = b () => (float[?] q) { r = Identity(boxes)  q = Sqrt(r) }> }""")
    cut = edit("remove-node", model, "--op", "Sqrt", "--downstream")
    assert ops(cut) == ["Abs"] and names(cut.graph.output) == ["boxes"]
