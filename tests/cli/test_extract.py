"""extract, add-output and remove-output."""

import pytest
from numpy.testing import assert_array_equal
from support import case, edit, names, ops, parse, refusal, run, sample, save, shapes

CHAIN = """g (float[N,2] x) => (float[N,2] y) <float[2] k = {1, 2}, float[N,2] a> {
    [first] a = Abs(x) [second] b = Add(a, k) [third] c = Neg(b) [last] y = Exp(c) }"""


def test_empty_optional_slots():
    model = case("extract_empty_optional_slots")
    out = edit("extract", model, "--inputs", "x", "--outputs", "y")
    assert out.graph.node == model.graph.node[:2]
    x = sample(1, 3)
    assert_array_equal(run(out, x=x), run(model, x=x, u=x)[:1])


@pytest.mark.parametrize("inputs", [["--inputs", "x", "c"], ["--inputs", "x,c"], []])
def test_if_capture(inputs):
    out = edit("extract", case("extract_if_capture"), *inputs, "--outputs", "r")
    assert (ops(out), names(out.graph.initializer)) == (["Abs", "If"], ["k"])
    assert_array_equal(run(out, x=[-1, 2], c=True), [[11, 22]])
    assert_array_equal(run(out, x=[-1, 2], c=False), [[10, 40]])


def test_cut_at_a_value_captured_two_scopes_down():
    model = parse("""g (float[2] x, bool c) => (float[2] y) <int64 n = {3}, float[2] k = {1, 2}> {
        a = Abs(x)
        r = Loop(n, "", k) <body = b (int64 i, bool go, float[2] s) => (bool on, float[2] u) {
          on = Identity(go)
          u = If(c) <then_branch = t () => (float[2] p) { p = Add(s, a) },
                     else_branch = e () => (float[2] q) { q = Identity(s) }> }>
        y = Neg(r) }""")
    out = edit("extract", model, "--inputs", "a", "c", "--outputs", "r")
    assert ops(out) == ["Loop"]
    assert_array_equal(run(out, a=[10, 20], c=True), [[31, 62]])
    assert '"c"' in refusal("extract", "in.onnx", "--inputs", "a", "--outputs", "r")
    assert set(names(edit("extract", model, "--op", "Loop").graph.input)) == {"a", "c"}


def test_incomplete_cut():
    path = save(case("extract_incomplete_cut"))
    assert '"x"' in refusal("extract", path, "--inputs", "a", "--outputs", "y")
    out = edit("extract", path, "--inputs", "a", "x", "--outputs", "y")
    assert (names(out.graph.input), ops(out)) == (["a", "x"], ["Neg", "Add"])


def test_ir3_and_metadata():
    model = case("extract_ir3_and_metadata")
    out = edit("extract", model, "--inputs", "x", "--outputs", "p")
    assert (names(out.graph.input), names(out.graph.initializer)) == (["x", "w"], ["w"])
    assert (out.ir_version, out.metadata_props) == (3, model.metadata_props)
    assert_array_equal(run(out, x=[[1, 1]]), [[[4, 6]]])


def test_local_functions():
    out = edit("extract", case("extract_local_functions"), "--inputs", "x,c", "--outputs", "r")
    assert names(out.functions) == ["Twice", "Quad"]
    assert "mine" in [opset.domain for opset in out.opset_import]
    assert_array_equal(run(out, x=[1, 2], c=True), [[4, 8]])


@pytest.mark.parametrize(
    "args",
    [
        ["--inputs", "a", "--outputs", "c"],
        ["--nodes", "second", "third"],
        ["--nodes", "second,th*"],
        ["--op", "Add", "Neg"],
    ],
)
def test_middle_is_typed_at_its_boundary(args):
    out = edit("extract", parse(CHAIN), *args)
    assert shapes(out) == {"a": ["N", 2], "c": ["N", 2]}
    assert not out.graph.value_info
    assert_array_equal(run(out, a=[[1, 1]]), [[[-2, -3]]])


def test_head_and_tail_compose_to_the_whole():
    model, x = parse(CHAIN), sample(3, 2)
    (b,) = run(edit("extract", model, "--outputs", "b"), x=x)
    assert_array_equal(run(edit("extract", model, "--inputs", "b"), b=b), run(model, x=x))


def test_outputs_come_in_the_order_given():
    out = edit("extract", parse(CHAIN), "--outputs", "c", "a", "b")
    assert names(out.graph.output) == ["c", "a", "b"]


def test_weight_becomes_an_input():
    out = edit("extract", parse(CHAIN), "--inputs", "a", "k", "--outputs", "b")
    assert_array_equal(run(out, a=[[1, 1]], k=[5, 6]), [[[6, 7]]])


def test_cut_at_one_output_of_a_node_that_stays():
    model = parse("""g (float[4] x) => (float[2] y) {
        a, b = Split(x) y = Sub(a, b) }""")
    out = edit("extract", model, "--inputs", "x", "a", "--outputs", "y")
    assert_array_equal(run(out, x=[1, 2, 3, 4], a=[10, 10]), [[7, 6]])


def test_sequence_at_the_boundary():
    model = parse("""g (float[2] x) => (float[4] y) {
        s = SequenceConstruct(x, x) y = ConcatFromSequence<axis = 0>(s) }""")
    out = edit("extract", model, "--outputs", "s")
    assert_array_equal(run(out, x=[1, 2]), [[[1, 2], [1, 2]]])


def test_cutting_off_an_unknown_op():
    path = save(parse("g (float[2] x) => (float[2] y) { p = MyPlugin_TRT(x) y = Relu(p) }"))
    assert "p=" in refusal("extract", path, "--inputs", "p")
    out = edit("extract", path, "--inputs", "p=float32[2]")
    assert_array_equal(run(out, p=[-1, 1]), [[0, 1]])


def test_value_inside_a_branch_is_refused_with_its_scope():
    assert "then_branch" in refusal("extract", save(case("extract_if_capture")), "--outputs", "tr")


def test_node_name_for_a_value_gets_its_output_suggested():
    assert '"b"' in refusal("extract", save(parse(CHAIN)), "--outputs", "second")


def test_add_output():
    out = edit("add-output", parse(CHAIN), "b,a", "y")
    assert names(out.graph.output) == ["y", "b", "a"]
    assert shapes(out)["b"] == ["N", 2]
    assert_array_equal(run(out, x=[[-1, 1]])[1:], [[[2, 3]], [[1, 1]]])


def test_remove_output_takes_what_only_it_needed():
    out = edit("remove-output", case("extract_empty_optional_slots"), "y")
    assert ops(out) == ["LayerNormalization"]
    assert (names(out.graph.input), names(out.graph.initializer)) == (["u"], ["s"])


def test_removing_an_added_output_restores_the_model():
    model = case("extract_local_functions")
    assert edit("remove-output", edit("add-output", model, "r"), "r").graph.node == model.graph.node


def test_last_output_cannot_go():
    assert "output" in refusal("remove-output", save(parse(CHAIN)), "y")
