"""What an edit declares suits both the runtime and ONNX's checker, where those disagree."""

import numpy as np
import onnxruntime
import pytest
from support import edit, full_check, onnxedit, parse, refusal, run, sample, save, shapes

POOL = (
    "p = {}<kernel_shape = [2], strides = [2], pads = [1,1], ceil_mode = 1>(x)"
    " r = Identity(p)  y = Relu(r)"
)


@pytest.mark.parametrize("op", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("opset", [17, 22])
@pytest.mark.parametrize(
    ("size", "command"),
    [
        ("m", "set-dims x=1,1,5"),
        ("m", "simplify --dims x=1,1,5"),
        (5, "infer-shapes"),
        (5, "simplify"),
    ],
)
def test_pool_whose_last_window_starts_in_the_padding(op, opset, size, command):
    declared = "?" if size == "m" else 4 if opset < 22 else 3
    text = f"g (float[1,1,{size}] x) => (float[1,1,{declared}] y) {{ {POOL.format(op)} }}"
    model = parse(text, opset, ir_version=10)
    full_check(model)
    name, *arguments = command.split()
    result = edit(name, model, *arguments)
    assert run(result, x=sample(1, 1, 5))[0].shape == (1, 1, 3)
    assert shapes(result)["y"] == [1, 1, None if opset < 22 else 3]


def test_sizes_that_fit_only_in_the_runtime_are_refused():
    text = f"""g (float[1,1,m] x) => (float[1,1,3] z) <float[3] b = {{1, 2, 3}}> {{
        {POOL.format("MaxPool")}  z = Add(y, b) }}"""
    assert "as ONNX infers them" in refusal(
        "set-dims", save(parse(text)), "x=1,1,5", "-o", "o.onnx"
    )


def old_if(other, size="n", condition="c = Identity(flag)"):
    return parse(
        f"""g (bool flag, float[{size}] x) => (float[?] y) <int64 two = {{2}}> {{ {condition}
        y = If(c) <then_branch = t () => (float[?] p) {{ p = Neg(x) }},
                   else_branch = e () => (float[?] q) {{ {other} }}> }}""",
        opset=10,
    )


TWICE = "q = Concat<axis = 0>(x, x)"
TWICE_UNSEEN = "s = Shape(x)  k = Add(s, s)  q = ConstantOfShape(k)"


@pytest.mark.parametrize("command", [["set-dims"], ["simplify", "--dims"]])
@pytest.mark.parametrize("other", [TWICE, TWICE_UNSEEN])
def test_branches_that_come_to_differ_raise_the_opset(other, command):
    result = edit(command[0], old_if(other), *command[1:], "x=3")
    assert result.opset_import[0].version == 11
    # With its optimiser on, the runtime sees more sizes than the checker does.
    session = onnxruntime.InferenceSession(result.SerializeToString())
    for flag, size in (True, 3), (False, 6):
        assert session.run(None, {"flag": np.array(flag), "x": sample(3)})[0].shape == (size,)


def test_an_old_if_with_a_known_condition_becomes_its_branch():
    result = edit("set-dims", old_if(TWICE, condition="n = Size(x)  c = Less(n, two)"), "x=3")
    assert (result.opset_import[0].version, shapes(result)["y"]) == (10, [6])


def test_an_old_if_is_faulty_only_where_onnx_can_see_its_branches_differ():
    assert "opset 11" in onnxedit("check", save(old_if(TWICE, 3)), status=1).stdout
    onnxedit("check", save(old_if(TWICE_UNSEEN, 3)))
    result = edit("infer-shapes", old_if(TWICE_UNSEEN, 3))
    assert run(result, flag=np.array(False), x=sample(3))[0].shape == (6,)
