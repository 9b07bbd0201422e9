"""One run of simplify goes as far as many would."""

import onnx
import pytest
from shape.models import assert_close
from simplify.judge import all_ops, simplified
from support import case, edit, ops, parse, refusal, report, run, sample, save


def test_shapes_that_only_folding_reveals_are_resolved():
    # Inference does not follow Exp, so the first Pad's size is known only after folding.
    stage = """p{0} = Pad(v{0}, pads{0})  s{0} = Shape(p{0})  c{0} = Cast<to = 1>(s{0})
        z{0} = Sub(c{0}, c{0})  e{0} = Exp(z{0})  i{0} = Cast<to = 7>(e{0})
        pads{1} = Concat<axis = 0>(i{0}, i{0})  v{1} = Sin(p{0}) """
    stages = "".join(stage.format(i, i + 1) for i in range(4))
    model = parse(f"""g (float[3] v0) => (float[?] y) <int64[2] pads0 = {{1, 1}}> {{
        {stages} y = Pad(v4, pads4) }}""")
    assert all_ops(simplified(model)) == ["Pad", "Sin"] * 4 + ["Pad"]


def test_rules_are_skipped_by_glob():
    model = parse("""g (float[2,2] x) => (float[2,2] y) <float[2,2] w = {1, 2, 3, 4}> {
        a = Identity(x)  b = MatMul(a, w)  y = Add(b, w) }""")
    assert all_ops(simplified(model)) == ["Gemm"]
    assert all_ops(simplified(model, "--skip", "fuse-*")) == ["MatMul", "Add"]
    assert "no rule" in refusal("simplify", "in.onnx", "--skip", "melt-*")


def test_a_function_does_not_get_the_facts_of_the_main_graph():
    model, x = case("simplify_function_after_opset"), sample(2, 3)
    assert_close(run(edit("simplify", model, "--opset", 18), x=x), run(model, x=x))


@pytest.mark.parametrize(
    ("kind", "node", "reason"),
    [
        ("double", "Erf(a)", "implementation"),
        ("float", "Cast<to = 1>(word)", "Cast"),
        ("int32", "Div(a, zero)", "divides an integer by 0"),
        ("int32", "Mod(a, zero)", "divides an integer by 0"),
    ],
)
def test_a_node_that_cannot_be_folded_is_named(kind, node, reason):
    numbers = ", ".join(["1"] * 100)
    model = parse(f"""g () => ({kind}[100] y)
        <{kind}[100] c = {{{numbers}}}, string[1] word = {{"ten"}}, int32 zero = {{0}}> {{
        a = Add(c, c)  [stuck] b = {node}  y = Add(b, a) }}""")
    (note,) = report("simplify", save(model), "-o", "out.onnx")["notes"]
    assert '"stuck" was not folded' in note and reason in note
    assert ops(onnx.load("out.onnx")) == [node[:4].strip("("), "Add"]


def test_an_empty_constant_is_not_handed_to_a_kernel_that_would_crash():
    model = parse("""g () => (float[0,1] y, int64[0,1] i) <float[0,3] c = {}, int64[1] k = {1}> {
        [stuck] y, i = TopK(c, k) }""")
    (note,) = report("simplify", save(model), "-o", "out.onnx")["notes"]
    assert '"stuck" was not folded: an input is empty' in note
