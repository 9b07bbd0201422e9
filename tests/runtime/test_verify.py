"""--verify runs an edit's result before it is written."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import case, onnxedit, parse, refusal, report, sample, save, snapshot


def network(batch=1):
    model = parse(f"""g (float[{batch},512] x) => (float[{batch},512] y, float[{batch},512] z)
        <float low = {{0}}, float high = {{6}}> {{
        a = MatMul(x, w)
        b = Clip(a, low, high)
        y = Softmax(b)
        z = Neg(a) }}""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(sample(512, 512) / 16, "w"))
    return model


def mixing(batch=1):
    """A model whose rows depend on each other."""
    return parse(f"g (float[{batch},3] x) => (float[{batch},3] y) {{ y = Softmax<axis = 0>(x) }}")


def verify(command, model, *args, status=0):
    source = save(model) if isinstance(model, onnx.ModelProto) else model
    result = report(command, source, *args, "--verify", "-o", "out.onnx", status=status)
    assert Path("out.onnx").exists() == (status == 0)
    return result["verify"]


@pytest.mark.parametrize("data", [None, "in.data"])
@pytest.mark.parametrize(
    "args",
    [
        ["set-dims", "--batch", "4"],
        ["set-dims", "--batch", "N"],
        ["extract", "--inputs", "a", "--outputs", "b"],
        ["extract", "--op", "Softmax"],
        ["add-output", "a"],
        ["remove-output", "z"],
        ["repack", "--external"],
        ["repack", "--embed"],
        ["infer-shapes"],
    ],
    ids=" ".join,
)
def test_edits_that_keep_results_are_compared(args, data):
    result = verify(args[0], save(network(), data=data), *args[1:])
    assert result["ok"] and result["compared"] and result["outputs"][0]["elements"] > 0


@pytest.mark.parametrize("args", [["set-tensor", "high=0.5"], ["set-clip", "--max", "0.5"]])
def test_other_edits_report_how_far_outputs_moved(args):
    result = verify(args[0], network(), *args[1:])
    assert result["ok"] and not result["compared"]
    assert [output["max_abs"] > 0 for output in result["outputs"]] == [True, False]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_unsaved_weights_are_those_that_run(dtype):
    np.save("w.npy", np.zeros((512, 512), dtype))
    result = verify("set-tensor", network(), "w=@w.npy")
    onnxedit("run", "in.onnx", "--save", "old")
    moved = abs(np.load("old/sample/z.npy")).max()
    assert result["outputs"][1]["max_abs"] == pytest.approx(moved)


@pytest.mark.parametrize(("old", "new"), [(1, 3), (4, 1), (4, 6), (2, "N"), ("N", 5)])
def test_a_batch_change_is_compared(old, new):
    assert verify("set-dims", network(old), "--batch", new)["compared"]


@pytest.mark.parametrize("name", ["dims_reshape_batch_const", "dims_resize_const_sizes"])
def test_a_batch_in_a_constant_is_compared_row_by_row(name):
    assert "row by row" in verify("set-dims", case(name), "--batch", 3)["summary"]


@pytest.mark.parametrize(("old", "new"), [(1, 3), (1, "N"), (2, "N"), (2, 4)])
def test_rows_that_mix_fail(old, new):
    assert not verify("set-dims", mixing(old), f"x={new},3", "--keep-targets", status=1)["ok"]


def test_other_dims_need_only_run():
    model = parse("g (float[1,2,4,4] x) => (float[1,2,1,1] y) { y = GlobalAveragePool(x) }")
    result = verify("set-dims", model, "x=1,2,8,8")
    assert result["ok"] and not result["compared"]


@pytest.mark.parametrize("target", [["--in-place"], ["-o", "out.onnx"], []])
def test_a_failure_writes_nothing(target):
    save(mixing())
    Path("out.onnx").write_text("an earlier result")
    before = snapshot()
    result = onnxedit(
        "set-dims", "in.onnx", "x=3,3", "--keep-targets", "--verify", *target, status=1
    )
    assert snapshot() == before and "nothing was written" in result.stdout


def test_a_result_that_does_not_run_fails():
    model = parse("""g (float[3] x) => (float[1] y) <float[1] at = {0}> {
        s = Sign(x) a = Abs(s) m = ReduceMax(a) f = Mul(at, m)
        i = Cast<to = 7>(f) y = Gather(x, i) }""")
    assert "does not run" in verify("set-tensor", model, "at=[9]", status=1)["summary"]


def test_a_model_that_never_ran_cannot_be_verified():
    save(case("simplify_custom_op"))
    assert "cannot verify" in refusal("repack", "in.onnx", "--verify")


def test_a_dry_run_verifies_too():
    save(network())
    before = snapshot()
    assert report("add-output", "in.onnx", "b", "--verify", "--dry-run")["verify"]["compared"]
    assert snapshot() == before


def test_a_cut_is_fed_from_the_originals_inner_values():
    # Noise in place of `target` would not be a valid shape.
    model = parse("""g (float[N,6] x) => (float[N,6] y) {
        target = Shape(x) e = Exp(x) r = Reshape(e, target) y = Log(r) }""")
    result = verify("extract", model, "--inputs", "e", "target")
    assert result["compared"] and "inner values" in result["summary"]


def test_a_cut_with_a_subgraph():
    assert verify("extract", case("extract_if_capture"), "--inputs", "a,c", "--outputs", "r")["ok"]


@pytest.mark.parametrize(
    "body",
    ["a = Exp(x) b = Neg(a) y = Log(b)", "n = RandomNormalLike(x) y = Add(x, n)"],
    ids=["all_nan", "random"],
)
def test_an_unchanged_graph_does_not_fail(body):
    save(parse(f"g (float[8] x) => (float[8] y) {{ {body} }}"))
    assert report("repack", "in.onnx", "--verify")["verify"]["ok"]


def test_a_size_that_is_taken_on_trust_is_tested():
    save(parse("g (float[40] x) => (int64[1,found] y) { a = Exp(x)  y = NonZero(a) }"))
    assert "on trust" in report("set-dims", "in.onnx", "y=1,7", "--dry-run")["notes"][0]
    wrong = report("set-dims", "in.onnx", "--symbol", "found=7", "--verify", status=1)
    assert "as int64[1,7] but gives int64[1,40]" in wrong["verify"]["summary"]
    assert report("set-dims", "in.onnx", "--symbol", "found=40", "--verify")["verify"]["ok"]
    onnxedit("set-dims", "in.onnx", "y=1,7", "--in-place")
    assert report("rename", "in.onnx", "y=z", "--verify")["verify"]["ok"]


def test_empty_outputs_are_not_compared():
    save(parse("g (float[n,2] x) => (float[n,2] y) { y = Relu(x) }"))
    verdict = report("set-dims", "in.onnx", "x=0,2", "--verify")["verify"]
    assert verdict["ok"] and not verdict["compared"]
