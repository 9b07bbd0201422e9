"""Indices that leave their axis are a fault, exactly where ONNX Runtime fails on them."""

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from support import edit, parse, refusal, report, run, sample, save

ROWS = 100
LOOKUPS = {
    "plain": "y = Gather(table, counted)",
    "moved": "a = Unsqueeze(counted, axis)  b = Cast<to = 6>(a)  y = Gather(table, b)",
    "shifted": "a = Add(counted, one)  b = Add(less, a)  y = Gather(table, b)",
    "one column": "a = Unsqueeze(counted, axis)  y = GatherND(table, a)",
    "two columns": """a = Unsqueeze(counted, axis)  b = Mul(a, zero)  c = Concat<axis = -1>(a, b)
        y = GatherND(table, c)""",
}


def model(lookup):
    proto = parse(f"""g (float[n] x) => (float[?] z)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 less = {{-1}}, int64[1] axis = {{1}},
         int64[1] flat = {{-1}}> {{
        n = Size(x)  counted = Range(zero, n, one)  {lookup}  z = Reshape(y, flat) }}""")
    proto.graph.initializer.append(onnx.numpy_helper.from_array(sample(ROWS, 2), "table"))
    return proto


@pytest.mark.parametrize("lookup", LOOKUPS)
@pytest.mark.parametrize("command", [["set-dims"], ["simplify", "--dims"]])
def test_a_sequence_past_its_table_is_refused(lookup, command):
    original, (name, *option) = model(LOOKUPS[lookup]), command
    fixed = edit(name, original, *option, f"x={ROWS}")
    np.testing.assert_array_equal(run(fixed, x=sample(ROWS)), run(original, x=sample(ROWS)))
    with pytest.raises(InvalidArgument):
        run(original, x=sample(ROWS + 1))
    error = refusal(name, save(original), *option, f"x={ROWS + 1}")
    assert f"index {ROWS} is outside an axis of size {ROWS}" in error


@pytest.mark.parametrize("sign", [1, -1])
def test_many_constant_indices(sign):
    proto = parse("g (float[n] x) => (float[100] y) { y = Gather(x, picks) }")
    picks = np.arange(100) if sign > 0 else -1 - np.arange(100)
    proto.graph.initializer.append(onnx.numpy_helper.from_array(picks, "picks"))
    x = sample(100)
    np.testing.assert_array_equal(run(edit("set-dims", proto, "x=100"), x=x)[0], x[picks])
    assert "outside an axis of size 99" in refusal("set-dims", "in.onnx", "x=99")


@pytest.mark.parametrize("picks", [
    """y = If(go) <then_branch = a () => (float p) { p = Gather(x, three) },
        else_branch = b () => (float q) { q = Identity(start) }>""",
    """y = Loop("", go, start) <body = b (int64 i, bool on, float s) => (bool more, float p) {
        more = Not(on)  p = Gather(x, three) }>""",
], ids=["If", "Loop"])  # fmt: skip
def test_a_subgraph_that_need_not_run_gets_a_note(picks):
    source = save(
        parse(f"""g (float[n] x, bool go) => (float y)
        <int64 three = {{3}}, float start = {{7}}> {{ {picks} }}""")
    )
    (note,) = report("set-dims", source, "x=2", "-o", "out.onnx")["notes"]
    assert "fails if its subgraph is run" in note
    assert run("out.onnx", x=sample(2), go=False)[0] == 7
