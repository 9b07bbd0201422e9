"""One run of simplify goes as far as many would."""

from simplify.judge import all_ops, simplified
from support import parse, refusal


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
