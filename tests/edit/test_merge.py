"""Feeding one model from another."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from support import (
    case,
    edit,
    full_check,
    names,
    onnxedit,
    parse,
    refusal,
    run,
    sample,
    save,
    shapes,
    snapshot,
)


def merge(first, second, *args, check=True):
    return edit("merge", first, save(second, "second.onnx"), *args, check=check)


def assert_chained(first, second, x):
    model = merge(first, second)
    (middle,) = run(first, x=x)
    assert_allclose(run(model, x=x), run(second, x=middle), rtol=1e-6)
    return model


def unary(op, given="N,2", opset=17):
    return parse(f"g (float[{given}] x) => (float[{given}] y) {{ y = {op}(x) }}", opset)


def layer(seed):
    model = parse("g (float[N,32] x) => (float[N,32] y) { [fc] a = MatMul(x, w)  y = Tanh(a) }")
    model.graph.initializer.append(numpy_helper.from_array(sample(32, 32, seed=seed), "w"))
    return model


def test_clashing_names_are_kept_apart():
    model = assert_chained(layer(1), layer(2), sample(3, 32))
    assert (names(model.graph.input), names(model.graph.output)) == (["x"], ["y"])
    assert shapes(model)["y"] == ["N", 32]


def branching(op):
    return parse(f"""g (float[2] x) => (float[2] y) <bool c = {{1}}> {{
      a = {op}(x)
      [choice] y = If(c) <
        then_branch = t () => (float[2] r) <float k = {{2}}> {{ v = Mul(a, k)  r = Add(v, x) }},
        else_branch = e () => (float[2] r) {{ r = Identity(x) }}>
    }}""")


def test_subgraphs_capture_the_right_values():
    assert_chained(branching("Neg"), branching("Exp"), sample(2))
    outer = parse("g (float[2] x) => (float[2] r) { v = Abs(x)  k = Neg(v)  r = Sin(k) }")
    assert_chained(outer, branching("Exp"), sample(2))
    assert_chained(branching("Exp"), outer, sample(2))


def calling(op, opset=17):
    return parse(f"""<ir_version: 8, opset_import: ["" : {opset}, "local" : 1]>
    g (float[2,2,2] x) => (float[2,2,2] y) {{ y = local.Outer(x) }}
    <domain: "local", opset_import: ["local" : 1]>
    Outer (p) => (q) {{ q = local.Inner(p) }}
    <domain: "local", opset_import: ["" : {opset}]>
    Inner (p) => (q) {{ q = {op}(p) }}""")


def test_functions_of_one_name_keep_their_bodies():
    assert_chained(calling("Neg"), calling("Exp"), sample(2, 2, 2))
    assert_chained(calling("Softmax", 12), calling("Exp"), sample(2, 2, 2))


def test_the_lower_opset_is_converted():
    old, new = case("node_merge_softmax_opset11"), unary("Exp", "1,2,2", 18)
    for pair in [(old, new), (new, old)]:
        assert assert_chained(*pair, sample(1, 2, 2)).opset_import[0].version == 18


def test_weights_of_ir_version_3_do_not_become_inputs():
    old = parse(
        "g (float[1,2] x, float[2] w) => (float[1,2] y) <float[2] w = {2, 3}> { y = Mul(x, w) }",
        opset=8,
        ir_version=3,
    )
    for pair in [(old, unary("Exp")), (unary("Exp"), old), (old, old)]:
        model = assert_chained(*pair, sample(1, 2))
        assert model.ir_version == 3 or names(model.graph.input) == ["x"]


def test_unconnected_inputs_and_outputs_stay():
    first = parse("g (float[N] x) => (float[N] p, float[N] q) { p = Neg(x)  q = Abs(x) }")
    second = parse("g (float[M] u, float[N] x) => (float[N] q) {s = ReduceSum(u) q = Add(s, x)}")
    assert "--connect" in refusal("merge", save(first), save(second, "second.onnx"))
    model = merge(first, second, "--connect", "p=u")
    mine, theirs = names(model.graph.input)
    assert shapes(model)[mine] == ["N"] != shapes(model)[theirs]
    q, total = run(model, **{mine: [1, -3], theirs: [0, 1, 2]})
    assert (q.tolist(), total.tolist()) == ([1, 3], [2, 3, 4])


def test_connections_go_by_name_and_may_cross():
    first = parse("g (float[1] x) => (float[1] p, float[1] q) { p = Neg(x)  q = Abs(x) }")
    second = parse("g (float[1] q, float[1] p) => (float[1] y) { y = Sub(p, q) }")
    assert_array_equal(run(merge(first, second), x=[2]), [[-4]])
    assert_array_equal(run(merge(first, second, "--connect", "p=q", "q=p"), x=[2]), [[4]])
    assert_array_equal(run(merge(first, second, "--connect", "p=q", "p=p"), x=[2]), [[2], [0]])


def test_an_input_of_the_first_can_feed_the_second():
    second = parse("g (float[N,2] p, float[N,2] q) => (float[N,2] z) { z = Sub(p, q) }")
    model = merge(unary("Neg"), second, "--connect", "y=p", "x=q")
    assert_array_equal(run(model, x=[[1, 2]]), [[[-2, -4]]])


@pytest.mark.parametrize(
    ("given", "taken", "expected"),
    [
        ("N,2", "batch,2", ["N", 2]),
        ("3,2", "batch,2", [3, 2]),
        ("N,2", "1,2", ["N", 2]),
        ("N,M", "M,N", ["N", "M"]),
        ("N,N", "H,W", ["N", "N"]),
        ("N,2", "M,N", ["N", 2]),
        ("3,N", "N,M", [3, "N"]),
    ],
)
def test_the_second_takes_the_sizes_of_the_first(given, taken, expected):
    assert shapes(merge(unary("Neg", given), unary("Abs", taken)))["y"] == expected


def test_an_open_batch_runs_through_a_baked_one():
    second = parse("g (float[1,2] x) => (float[1,2,1] y) <int64[3] s = {1,2,1}> {y = Reshape(x,s)}")
    assert run(merge(unary("Neg"), second), x=sample(5, 2))[0].shape == (5, 2, 1)


@pytest.mark.parametrize("declared", ["int64[N,2]", "float[N,3]", "float[N,2,1]"])
def test_a_mismatch_is_refused(declared):
    second = parse(f"g ({declared} u) => ({declared} v) {{ v = Neg(u) }}")
    error = refusal("merge", save(unary("Abs")), save(second, "second.onnx"))
    assert '"y"' in error and '"u"' in error


def vendor(version):
    return parse(f"""<ir_version: 8, opset_import: ["" : 17, "org.vendor" : {version}]>
    g (float[N,2] x) => (float[N,2] y) {{ y = org.vendor.Op(x) }}""")


def test_other_domains():
    model = merge(unary("Neg"), vendor(2))
    assert {i.domain: i.version for i in model.opset_import} == {"": 17, "org.vendor": 2}
    assert shapes(model)["y"] == ["N", 2]
    assert "org.vendor" in refusal("merge", save(vendor(1)), "second.onnx")


def test_a_plugin_in_the_second_is_no_reason_to_refuse():
    model = merge(unary("Neg"), unary("Plugin"), check=False)
    assert [node.op_type for node in model.graph.node] == ["Neg", "Plugin"]


def test_metadata_of_both_is_kept():
    first, second = unary("Neg"), unary("Abs")
    helper.set_model_props(first, {"license": "MIT", "task": "resize"})
    helper.set_model_props(second, {"license": "MIT", "task": "classify", "labels": "a,b"})
    values = [entry.value for entry in merge(first, second).metadata_props]
    assert values == ["MIT", "resize", "classify", "a,b"]


@pytest.mark.parametrize("out", ["out.onnx", "a/out.onnx", "b/out.onnx", "a/model.onnx"])
@pytest.mark.parametrize("first_data", [None, "out.onnx.data"])
def test_data_files_of_one_name(first_data, out):
    save(layer(1), "a/model.onnx", first_data)
    save(layer(2), "b/model.onnx", "out.onnx.data")
    before = snapshot("b")
    onnxedit("merge", "a/model.onnx", "b/model.onnx", "-o", out)
    assert before.items() <= snapshot("b").items()
    Path("b/out.onnx.data").unlink()
    x = sample(2, 32)
    assert_array_equal(run(out, x=x), run(layer(2), x=run(layer(1), x=x)[0]))


def test_the_output_may_replace_the_second():
    save(layer(1), "a.onnx", "a.onnx.data")
    save(layer(2), "b.onnx", "b.onnx.data")
    onnxedit("merge", "a.onnx", "b.onnx", "-o", "b.onnx")
    x = sample(2, 32)
    assert_array_equal(run("b.onnx", x=x), run(layer(2), x=run(layer(1), x=x)[0]))


def test_share_weights_with_the_second_in_another_folder():
    save(layer(1), "a/model.onnx", "weights")
    save(layer(2), "b/model.onnx", "weights")
    onnxedit("merge", "a/model.onnx", "b/model.onnx", "-o", "a/out.onnx", "--share-weights")
    x = sample(2, 32)
    assert_array_equal(run("a/out.onnx", x=x), run(layer(2), x=run(layer(1), x=x)[0]))


def save_sparse_table(folder, last):
    """A lookup in a table of just over 1 GiB, which is a hole but for its last element."""
    size = 2**27 + 1024
    model = parse("g (int64[1] x) => (int64[1] y) { y = Gather(table, x) }")
    table = model.graph.initializer.add(name="table", data_type=TensorProto.INT64, dims=[size])
    table.data_location = TensorProto.EXTERNAL
    table.external_data.add(key="location", value="weights")
    path = save(model, f"{folder}/model.onnx")
    with open(f"{folder}/weights", "wb") as file:
        file.seek(8 * (size - 1))
        file.write(np.int64(last).tobytes())
    return path


def test_past_2_gib():
    onnxedit("merge", save_sparse_table("a", -1), save_sparse_table("b", 42), "-o", "out.onnx")
    full_check("out.onnx")
    assert Path("out.onnx.data").stat().st_size > 2**31
    assert len(onnx.load("out.onnx", load_external_data=False).graph.initializer) == 2
    assert run("out.onnx", x=np.int64([-1]))[0] == [42]
