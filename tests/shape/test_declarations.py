"""What an edit declares suits both the runtime and ONNX's checker, where those disagree."""

import numpy as np
import pytest
from support import edit, full_check, parse, refusal, run, sample, save, shapes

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


def old_if(other):
    return parse(
        f"""g (bool c, float[n] x) => (float[?] y) {{
        y = If(c) <then_branch = t () => (float[?] p) {{ p = Neg(x) }},
                   else_branch = e () => (float[?] q) {{ {other} }}> }}""",
        opset=10,
    )


def test_branches_of_an_old_if_may_differ_where_onnx_cannot_tell():
    model = old_if("s = Shape(x)  k = Add(s, s)  q = ConstantOfShape(k)")
    result = edit("infer-shapes", edit("set-dims", model, "x=3"))
    assert [run(result, c=np.array(c), x=sample(3))[0].shape for c in (True, False)] == [(3,), (6,)]


def test_no_runtime_loads_an_old_if_whose_branches_plainly_differ():
    model = old_if("q = Concat<axis = 0>(x, x)")
    assert "opset 11" in refusal("set-dims", save(model), "x=3", "-o", "out.onnx")
    result = edit("set-dims", edit("convert", model, "--opset", 11), "x=3")
    assert run(result, c=np.array(False), x=sample(3))[0].shape == (6,)
