"""`compare`: its figures, its default tolerances, saved outputs and --layers."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import onnxedit, parse, refusal, report, run, sample, save


def with_weights(text, **weights):
    model = parse(text)
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array.astype("f4"), name))
    return model


def compare(a, b, *args, status=0):
    return report("compare", save(a, "a.onnx"), save(b, "b.onnx"), *args, status=status)


def against(actual, reference, *args, status=0):
    """The report on a model that gives `actual`, where `reference` is expected."""
    kind = onnx.helper.np_dtype_to_tensor_dtype(actual.dtype)
    x, y = (onnx.helper.make_tensor_value_info(name, kind, actual.shape) for name in "xy")
    model = parse("g (float x) => (float y) { y = Identity(x) }")
    model.graph.input[0].CopyFrom(x)
    model.graph.output[0].CopyFrom(y)
    np.save("actual.npy", actual)
    np.save("reference.npy", reference)
    args = ["--input", "actual.npy", "--expect", "reference.npy", *args]
    return report("compare", save(model), *args, status=status)["outputs"][0]


def unary(body, output="y", shape="2,3"):
    return parse(f"g (float[{shape}] x) => (float[{shape}] {output}) {{ {body} }}")


def test_figures_agree_with_numpy():
    reference = sample(4, 5, 6)
    actual = reference + sample(4, 5, 6, seed=1) / 2
    result = against(actual, reference, "--atol", 0.1, "--rtol", 0.2, status=1)
    a, b = actual.astype("f8"), reference.astype("f8")
    gap = abs(a - b)
    for key, figures in {"max_abs": gap, "max_rel": gap / abs(b)}.items():
        assert result[key] == pytest.approx(figures.max())
        assert tuple(result[f"{key}_at"]) == np.unravel_index(figures.argmax(), gap.shape)
    assert result["cosine"] == pytest.approx(np.vdot(a, b) / np.linalg.norm(a) / np.linalg.norm(b))
    assert result["outside"] == (~np.isclose(a, b, atol=0.1, rtol=0.2)).sum()
    assert result["top1_agreement"] == pytest.approx((a.argmax(-1) == b.argmax(-1)).mean())


def test_figures_span_all_samples():
    Path("samples").mkdir()
    x = sample(10, 1, 4)
    for i, row in enumerate(x):
        np.save(f"samples/{i}.npy", row)
    models = unary("y = Identity(x)", shape="1,4"), unary("y = Abs(x)", shape="1,4")
    result = compare(*models, "--input", "samples", status=1)["outputs"][0]
    assert result["top1_agreement"] == pytest.approx((x.argmax(-1) == abs(x).argmax(-1)).mean())
    assert result["max_abs"] == pytest.approx(-2 * x.min())
    assert result["worst_sample"] == str(x.argmin() // 4)
    assert result["cosine"] == pytest.approx(np.vdot(x, abs(x)) / np.vdot(x, x), rel=1e-5)


@pytest.mark.parametrize(
    ("actual", "reference"),
    [
        ([1, np.nan], [1, 2]),
        ([1, 2], [1, np.nan]),
        ([1, np.inf], [1, 2]),
        ([1, np.inf], [1, -np.inf]),
        ([np.nan, np.nan], [np.nan, np.nan]),
        ([[1, 2]], [[1], [2]]),
        ([1, 1], [1]),
    ],
)
def test_what_no_tolerance_passes(actual, reference):
    args = ["--atol", "1e30", "--rtol", "1e30"]
    assert against(np.float32(actual), np.float32(reference), *args, status=1)["mismatch"]


def test_infinities_and_nans_in_the_same_places_pass():
    values = np.float32([1, -np.inf, np.nan])
    assert against(values, values)["max_abs"] == 0


@pytest.mark.parametrize("filler", [-np.inf, np.inf, -3e38, 3e38, -1e9, 1e9])
def test_a_huge_filler_does_not_widen_the_tolerance(filler):
    result = against(np.float32([1, 5, filler]), np.float32([1, 2, filler]), status=1)
    assert result["outside"] == 1


def test_integers_must_be_equal():
    assert against(np.int64([2**60]), np.int64([2**60 + 1]), status=1)["max_abs"] == 1
    assert against(np.int32([3]), np.int64([3]))["ok"]


def test_the_tolerance_follows_the_coarser_type():
    x = sample(100)
    assert against(x.astype("f2"), x)["ok"]
    assert not against(x.astype("f2").astype("f4"), x, status=1)["ok"]
    assert against(x, x.astype("f8") * (1 + 1e-7))["ok"]


def test_nothing_in_common_is_no_pass():
    result = compare(unary("y = Neg(x)"), unary("z = Neg(x)", "z"), status=1)
    assert not result["ok"] and len(result["notes"]) == 2


def test_empty_outputs_are_no_pass():
    model = unary("y = Neg(x)", shape="0,3")
    assert not compare(model, model, status=1)["ok"]


def test_an_open_dim_takes_the_other_models_size():
    free, fixed = unary("y = Neg(x)", shape="N,3"), unary("y = Neg(x)", shape="7,3")
    for result in compare(free, fixed), compare(fixed, free):
        assert result["outputs"][0]["elements"] == 21 * result["samples"]


def test_inputs_that_cannot_suit_both_are_refused():
    save(unary("y = Neg(x)"), "a.onnx")
    save(unary("y = Neg(x)", shape="2,4"), "b.onnx")
    assert "suits both" in refusal("compare", "a.onnx", "b.onnx")


@pytest.mark.parametrize(
    "args", [[], ["in.onnx", "--expect", "in.onnx"], ["in.onnx", "--atol=-1"], ["absent.onnx"]]
)
def test_bad_arguments(args):
    assert refusal("compare", save(unary("y = Neg(x)")), *args)


def conv_net(scale=1.0, fused=False, nudged=None):
    weights = {
        "w": sample(8, 3, 3, 3, seed=1),
        "gamma": sample(8, seed=2),
        "beta": sample(8, seed=3),
        "mean": sample(8, seed=4),
        "var": abs(sample(8, seed=5)) + 0.1,
        "head": sample(4, 8, 1, 1, seed=6) * scale,
    }
    if nudged:
        weights[nudged] = weights[nudged] * 1.01
    body = "c = Conv(x, w) [norm] n = BatchNormalization(c, gamma, beta, mean, var)"
    if fused:
        factor = weights.pop("gamma") / np.sqrt(weights.pop("var") + 1e-5)
        weights["w"] = weights["w"] * factor[:, None, None, None]
        weights["beta"] = weights["beta"] - weights.pop("mean") * factor
        body = "n = Conv(x, w, beta)"
    return with_weights(
        f"""g (float[1,3,12,12] x) => (float[1,4,10,10] y) {{
            {body} r = Relu(n) [last] y = Conv(r, head) }}""",
        **weights,
    )


@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
def test_defaults_pass_a_fusion(scale):
    result = compare(conv_net(scale), conv_net(scale, fused=True), "--layers")
    assert result["outputs"][0]["max_abs"] > 0
    assert result["inner_values"] == 3 and result["first_divergence"] is None


@pytest.mark.parametrize("scale", [1e-8, 1, 1e6])
@pytest.mark.parametrize("name", ["w", "gamma", "beta", "mean", "var", "head"])
def test_defaults_fail_one_weight_scaled_by_a_hundredth(scale, name):
    assert not compare(conv_net(scale), conv_net(scale, nudged=name), status=1)["ok"]


def test_a_wider_tolerance_passes_it():
    assert compare(conv_net(), conv_net(nudged="head"), "--rtol", 0.02)["ok"]


@pytest.mark.parametrize(("name", "node"), [("w", "c"), ("mean", "norm"), ("head", "last")])
def test_layers_names_the_first_node_that_diverges(name, node):
    result = compare(conv_net(), conv_net(nudged=name), "--layers", status=1)
    assert result["first_divergence"]["node"] == node
    assert node in onnxedit("compare", "a.onnx", "b.onnx", "--layers", status=1).stdout


def test_layers_matches_renamed_values():
    a = unary("p = Neg(x) q = LeakyRelu<alpha = 0.1>(p) y = Exp(q)")
    b = unary("q = Neg(x) p = LeakyRelu<alpha = 0.2>(q) y = Exp(p)")
    assert compare(a, b, "--layers", status=1)["first_divergence"]["op"] == "LeakyRelu"


def test_layers_is_not_misled_by_running_numbers():
    a = unary("t1 = Neg(x) t2 = Exp(t1) t3 = Sin(t2) y = Abs(t3)")
    b = unary("t1 = Identity(x) t2 = Neg(t1) t3 = Exp(t2) t4 = Sin(t3) y = Abs(t4)")
    assert compare(a, b, "--layers")["first_divergence"] is None


def test_layers_names_an_inserted_node():
    a = unary("p = Neg(x) y = Exp(p)")
    b = unary("p = Neg(x) [extra] q = Relu(p) y = Exp(q)")
    assert compare(a, b, "--layers", status=1)["first_divergence"]["node"] in ("extra", "y")


def test_layers_passes_through_sequences_and_subgraphs():
    text = """g (float[2,3] x) => (float[2,3] y) <int64 i = {0}, bool c = {1}> {
        s = SequenceConstruct(x, x)
        e = SequenceAt(s, i)
        [branch] r = If(c) <then_branch = t () => (float[2,3] a) { a = OP(e) },
                            else_branch = f () => (float[2,3] b) { b = Neg(e) }>
        y = Exp(r) }"""
    a, b = (parse(text.replace("OP", op)) for op in ["Sin", "Cos"])
    assert compare(a, b, "--layers", status=1)["first_divergence"]["node"] == "branch"


def test_expected_inner_values_locate_the_divergence():
    x = sample(2, 3)
    save(unary("p = Neg(x) [growth] q = Exp(p) y = Sin(q)"))
    np.savez("torch.npz", x=x, y=np.sin(2**-x), q=2**-x, p=-x)
    args = ["--input", "torch.npz", "--expect", "torch.npz", "--layers"]
    result = report("compare", "in.onnx", *args, status=1)
    assert result["first_divergence"]["node"] == "growth"
    assert result["inner_values"] >= 2


def write_device_outputs(model):
    for folder in ["samples", "device"]:
        Path(folder).mkdir()
    for i in range(3):
        sample(2, 3, seed=i).tofile(f"samples/{i}.bin")
        run(model, x=sample(2, 3, seed=i))[0].tofile(f"device/{i}.bin")
    return ["compare", save(model), "--input", "samples", "--expect", "device"]


def test_raw_outputs_from_a_device():
    args = write_device_outputs(unary("y = Exp(x)"))
    assert report(*args)["samples"] == 3
    Path("device/1.bin").write_bytes(bytes(8))
    Path("device/2.bin").unlink()
    result = onnxedit(*args, status=2)
    assert "8 bytes" in result.stderr and "24 bytes" in result.stderr
    assert "2 samples failed" in result.stderr


def test_numbered_samples_are_not_taken_for_numbered_values():
    model = unary("t = Neg(x) y = Exp(t)")
    model.graph.node[0].output[0] = model.graph.node[1].input[0] = "2"
    assert report(*write_device_outputs(model))["samples"] == 3


def test_a_sample_with_nothing_to_compare_is_no_pass():
    save(unary("y = Neg(x)"))
    Path("samples").mkdir()
    Path("saved").mkdir()
    for name, key in [("a", "y"), ("b", "typo")]:
        np.save(f"samples/{name}.npy", sample(2, 3))
        np.savez(f"saved/{name}.npz", **{key: -sample(2, 3)})
    args = ["--input", "samples", "--expect", "saved"]
    assert onnxedit("compare", "in.onnx", *args, status=None).returncode != 0


def test_an_unnamed_array_is_the_only_output():
    np.savez("x.npz", sample(2, 3))
    np.savez("y.npz", -sample(2, 3))
    save(unary("y = Neg(x)"))
    assert report("compare", "in.onnx", "--input", "x.npz", "--expect", "y.npz")["ok"]
