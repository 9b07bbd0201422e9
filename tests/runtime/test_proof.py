"""What `compare` and --verify must find on made-up samples, and what they must let pass."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support import CASES, case, onnxedit, parse, refusal, report, sample, save

HEADER = '<ir_version: 8, opset_import: ["" : 17, "local" : 1]>'
FUNCTION = '<domain: "local", opset_import: ["" : 17]>'
BRANCH = """y = If(c) <then_branch = t () => (float[4] p) { p = OP(x) },
                       else_branch = e () => (float[4] q) { q = Neg(x) }>"""


def compare(a, b, *args, status):
    a, b = (parse(model) if isinstance(model, str) else model for model in (a, b))
    return report("compare", save(a, "a.onnx"), save(b, "b.onnx"), *args, status=status)


def finds(text, right="Sin", wrong="Cos"):
    """The report on two models that differ in OP, of which the first agrees with itself."""
    a, b = text.replace("OP", right), text.replace("OP", wrong)
    compare(a, a, status=0)
    return compare(a, b, status=1)


def verify(model, *lines, args=(), status=0):
    Path("edits.txt").write_text("\n".join(lines))
    source = save(parse(model) if isinstance(model, str) else model)
    return report("apply", source, "edits.txt", "--verify", *args, status=status)["verify"]


def test_the_branch_for_a_sample_rate_is_taken():
    source = CASES / "compare_branch_by_rate.onnxtxt"
    onnxedit("set-tensor", source, "k16=0", "-o", "b.onnx")
    result = report("compare", source, "b.onnx", status=1)
    assert result["outputs"][0]["worst_sample"] == "sr=16000" and not result["never_taken"]


@pytest.mark.parametrize(
    ("inputs", "condition"),
    [
        ("int32 n", "m = Cast<to = 7>(n) c = Equal(k, m)"),
        ("int64[1,1] n", "m = Reshape(n, flat) c = Equal(m, k)"),
        ("int64[3] n", "m = Gather(n, two) c = Greater(m, k)"),
        ("int64 n", "m = Mul(n, two) c = Equal(m, k)"),
        ("int64 n", "m = Neg(k) c = Less(n, m)"),
        ("float n", "f = Cast<to = 1>(k) c = Greater(n, f)"),
        ("float[N,5] n", "m = ReduceMin<keepdims = 0>(n) i = Cast<to = 7>(m) c = Greater(i, k)"),
        ("int64 n, int64 m", "a = Equal(n, k) b = Greater(m, k) c = And(a, b)"),
        ("bool n, bool m", "a = Not(n) c = And(a, m)"),
        ("int64 n", "c = local.Is(n, k)"),
        (
            "int64 n",
            """u = Less(two, k) c = If(u) <then_branch = a () => (bool v) { v = Equal(n, k) },
                                           else_branch = b () => (bool w) { w = Identity(u) }>""",
        ),
        ("float[1,T] n", "s = Size(n) c = Greater(s, k)"),
    ],
)
def test_values_that_inputs_are_compared_with_are_tried(inputs, condition):
    result = finds(f"""{HEADER} g (float[4] x, {inputs}) => (float[4] y)
        <int64 k = {{500}}, int64 two = {{2}}, int64[1] flat = {{1}}> {{ {condition} {BRANCH} }}
        {FUNCTION} Is (a, b) => (c) {{ c = Equal(a, b) }}""")
    assert not [path for path in result["never_taken"] if path.startswith("y/")]


@pytest.mark.parametrize("in_function", [False, True])
def test_a_branch_that_is_never_taken_is_named(in_function):
    body = f"s = Sin(x) m = ReduceMax<keepdims = 0>(s) c = IsInf(m) [rare] {BRANCH}"
    text = f"g (float[4] x) => (float[4] y) {{ {body} }}"
    if in_function:
        text = f"""{HEADER} g (float[4] x) => (float[4] y) {{ y = local.F(x) }}
            {FUNCTION} F (x) => (y) {{ {body} }}"""
    (path,) = compare(text.replace("OP", "Sin"), text.replace("OP", "Cos"), status=0)["never_taken"]
    assert path.endswith("rare/then_branch")
    assert path in onnxedit("repack", "a.onnx", "--verify").stdout


def of_size(shape, condition):
    return f"""g (float[4] x, float[{shape}] n) => (float[4] y)
        <int64 zero = {{0}}, int64 one = {{1}}, int64 two = {{2}}> {{
        s = Shape(n) h = Gather(s, zero) w = Gather(s, one) {condition} {BRANCH} }}"""


@pytest.mark.parametrize(
    ("shape", "condition"),
    [
        ("N,T", "c = Equal(w, one)"),
        ("N,T", "c = Equal(h, one)"),
        ("1,T", "r = Mod(w, two) c = Equal(r, zero)"),
        ("dynamic,dynamic", "e = Equal(h, w) c = Not(e)"),
        ("dynamic,dynamic", "e = Equal(h, w) b = Greater(h, one) c = And(e, b)"),
    ],
)
def test_several_sizes_are_tried(shape, condition):
    finds(of_size(shape, condition))


def test_a_square_that_must_be_one_is_no_failure():
    text = "g (float[n,n] x) => (float[n,n] y) { y = MatMul(x, x) }"
    assert compare(text, text, status=0)["samples"] > 2


def test_zeros_are_tried():
    result = finds(
        """g (float[4] x) => (float[4] y) <float zero = {0}> {
        s = Sign(x) m = Mul(s, s) c = Cast<to = 9>(m) o = OP(x) y = Where(c, x, o) }"""
    )
    assert result["outputs"][0]["worst_sample"] == "zeros"


def test_an_empty_cache_is_tried():
    text = """g (float[1,P] past, float[1,1] x) => (float[1,1] y) <int64[1] at = {OP}> {
        all = Concat<axis = 1>(past, x) picked = Gather<axis = 1>(all, at)
        y = Sub(picked, picked) }"""
    assert "an empty cache" in finds(text, "0", "1")["broken"]


@pytest.mark.parametrize(
    "body",
    [
        "i = Cast<to = 7>(x) j = Mul(i, i) k = Cast<to = 9>(x) d = Cast<to = 7>(k) r = Mod(j, d)"
        " y = Cast<to = 1>(r)",
        "s = Abs(x) y = Div(x, s)",
        """a = Abs(x) y = Loop("", go, a) <body = b (int64 i, bool c, float[4] v)
            => (bool d, float[4] w) { w = Add(v, v) m = ReduceMax<keepdims = 0>(w)
                                      d = Less(m, limit) }>""",
    ],
    ids=["division", "nan", "endless"],
)
def test_zeros_on_which_the_original_fails_prove_nothing(body):
    text = f"g (float[4] x) => (float[4] y) <bool go = {{1}}, float limit = {{99}}> {{ {body} }}"
    assert verify(text, "infer-shapes")["compared"]


def test_sizes_grow_until_the_original_runs():
    text = """g (float[1,T] x) => (float[1,1] y) <float[1] zero = {0}, float[1] far = {200}> {
        s = Sin(far) z = Mul(s, zero) f = Add(z, far) at = Cast<to = 7>(f)
        p = Gather<axis = 1>(x, at) y = OP(p) }"""
    assert finds(text)["samples"] > 0


def test_a_sample_on_which_only_the_result_fails_fails_it():
    text = """g (float[N,3] x) => (float[1,3] y) <int64[1] at = {0}> { y = Gather(x, at) }"""
    assert "size 1" in verify(text, "set-tensor at=[1]", status=1)["summary"]


def detector(layout, factor):
    """Boxes in pixels and small scores in one tensor."""
    shape, axis = layout
    scales = np.float32([640] * 4 + [0.001 * factor] * (shape[axis] - 4))
    scales = scales.reshape([-1 if i == axis else 1 for i in range(len(shape))])
    dims = ",".join(map(str, shape))
    model = parse(f"g (float[{dims}] x) => (float[{dims}] y) {{ s = Sigmoid(x) y = Mul(s, k) }}")
    model.graph.initializer.append(onnx.numpy_helper.from_array(scales, "k"))
    return model


@pytest.mark.parametrize(
    "layout", [((1, 84, 300), 1), ((1, 300, 6), 2), ((7, 5), 1), ((1, 6), 1), ((85,), 0)], ids=str
)
def test_scores_are_judged_apart_from_pixel_coordinates(layout):
    compare(detector(layout, 1), detector(layout, 1.1), status=1)
    compare(detector(layout, 1), detector(layout, 1 + 1e-6), status=0)
    compare(detector(layout, 1), detector(layout, 1.1), "--rtol", 1e-4, status=0)
    compare(detector(layout, 1), detector(layout, 1.1), "--atol", 1e-3, status=0)


def test_an_output_near_zero_passes():
    assert verify(case("verify_output_near_zero"), "simplify")["outputs"][0]["max_abs"] > 0
    assert verify(case("verify_output_near_zero"), "convert --float16")["compared"]


def amplifier(body, scale=1.0):
    """Takes the sine of a large product, which keeps few of its digits."""
    return f"""{HEADER} g (float[64] x) => (float[64] y) <float a = {{{731.3 * scale}}},
        float b = {{17.77}}> {{ y = local.F(x, a, b) }}
        {FUNCTION} F (x, a, b) => (y) {{ {body} y = Sin(phase) }}"""


def test_a_model_that_amplifies_rounding_is_allowed_its_own_noise():
    first = amplifier("t = Mul(x, a) phase = Mul(t, b)")
    other = "t = Mul(a, b) phase = Mul(x, t)"
    assert compare(first, amplifier(other), status=0)["outputs"][0]["max_abs"] > 5e-4
    compare(first, amplifier(other), "--atol", 1e-4, status=1)
    compare(first, amplifier(other, 1.0001), status=1)


def test_exact_arithmetic_has_no_noise():
    finds(
        """g (int64[64] n) => (float[64] y) <float two = {2}, float k = {OP}> {
        f = Cast<to = 1>(n) t = Mul(f, two) u = Sub(t, k) y = Floor(u) }""",
        "0",
        "0.001",
    )


DRAWS = {
    "normal": "r = RandomNormalLike(x)",
    "uniform": "r = RandomUniform<shape = [1,64]>()",
    "bernoulli": "p = Sigmoid(x) r = Bernoulli(p)",
    "multinomial": "m = Multinomial<sample_size = 64>(x) r = Cast<to = 1>(m)",
    "dropout": "r = Dropout(x, half, yes)",
    "subgraph": """b = Cast<to = 9>(half) r = If(b) <
        then_branch = t () => (float[1,64] p) { p = RandomUniformLike(x) },
        else_branch = e () => (float[1,64] q) { q = RandomNormalLike(x) }>""",
    "function": "a = local.Noise(x) b = local.Noise(x) r = Sub(a, b)",
}


def drawing(name):
    return f"""{HEADER} g (float[1,64] x) => (float[1,64] y)
        <float half = {{0.5}}, bool yes = {{1}}> {{
        unused = RandomNormalLike(x) {DRAWS[name]} i = Identity(r) y = OP(i) }}
        {FUNCTION} Noise (x) => (y) {{ y = RandomNormalLike(x) }}"""


@pytest.mark.parametrize("name", DRAWS)
def test_random_models_get_the_same_draws(name):
    finds(drawing(name))
    text = drawing(name).replace("OP", "Sin")
    assert verify(text, "convert --inline-functions", "simplify", "rename y=z")["compared"]
    assert compare(text, text, "--layers", status=0)["first_divergence"] is None


def test_two_draws_are_not_one():
    finds(
        """g (float[8] x) => (float[8] y) {
        a = RandomNormalLike(x) b = RandomNormalLike(x) y = Sub(a, OP) }""",
        "b",
        "a",
    )


def test_a_random_model_takes_another_batch():
    text = drawing("normal").replace("OP", "Sin")
    assert "row by row" in verify(text, "set-dims --batch 3")["summary"]


SEQUENCES = ["SequenceEmpty()", "SequenceConstruct(x)", "SequenceConstruct(x, x)"]
OPTIONALS = ["Optional<type = float[2]>()", "Optional(x)"]


@pytest.mark.parametrize(
    ("kind", "a", "b"),
    [("seq", a, b) for a in SEQUENCES for b in SEQUENCES]
    + [("optional", a, b) for a in OPTIONALS for b in OPTIONALS],
)
def test_empty_sequences_and_optionals_are_outputs(kind, a, b):
    text = f"g (float[2] x) => (float[2] y, {kind}(float[2]) s) {{ y = Relu(x) s = OP }}"
    compare(text.replace("OP", a), text.replace("OP", b), status=int(a != b))
    onnxedit("run", "b.onnx", "--save", "out")
    onnxedit("compare", "a.onnx", "--expect", "out", status=int(a != b))


def test_a_sequence_that_became_empty_is_found():
    lines = ["rename s=old", "add-node 's = SequenceEmpty()'", "add-output s", "remove-output old"]
    result = verify(case("compare_empty_sequence"), *lines, status=1)
    assert "an empty sequence against a sequence of 1" in result["summary"]


def test_a_new_output_is_not_taken_for_the_removed_one():
    lines = ["add-node 'best = ArgMax<axis=1>(y)'", "add-output best", "remove-output y"]
    assert not verify(case("verify_replaced_output"), *lines)["compared"]


TWO = """g (float[1,3] a, float[1,3] b) => (float[1,3] y, float[1,3] z) {
    d = Sub(a, b) e = Exp(d) y = Identity(e) z = Neg(d) }"""


@pytest.mark.parametrize(
    "lines",
    [
        ["rename y=z z=y"],
        ["rename a=b b=a"],
        ["rename y=out a=in", "simplify"],
        ["rename y=out a=in", "set-dims --batch 3"],
        ["add-output e", "remove-output y"],
        ["extract --inputs d", "rename d=in y=out", "simplify"],
    ],
    ids="; ".join,
)
def test_inputs_and_outputs_are_followed_through_edits(lines):
    result = verify(TWO, *lines)
    assert result["compared"] and len(result["outputs"]) == 2


def test_an_output_that_stays_at_the_old_batch_fails():
    text = """g (float[2,3] x) => (float[2,3] y, float[2,3] k)
        <int64[2] t = {2,3}, float[1,1] c = {5}> { y = Expand(c, t) k = Relu(x) }"""
    for spelling in ["--batch 4", "x=4,3", "--batch N"]:
        result = verify(text, f"set-dims {spelling} --keep-targets", status=1)
        assert "still float32[2,3]" in result["summary"]


def test_a_table_and_a_shape_need_not_follow_the_batch():
    text = """g (float[1,3] x) => (float[1,2] anchors, int64[2] size, float[1,3] y)
        <float[1,2] table = {1, 2}> { anchors = Identity(table) size = Shape(x) y = Relu(x) }"""
    assert verify(text, "set-dims --batch 4 --keep-targets")["compared"]


def test_a_batch_on_another_axis_fails():
    text = "g (float[1,8] x) => (float[1,2,4] y) <int64[3] t = {1,-1,4}> { y = Reshape(x, t) }"
    assert not verify(text, "set-dims x=3,8 --keep-targets", status=1)["ok"]


@pytest.mark.parametrize("dims", ["4,3", "4,5", "N,3", "N,T"])
@pytest.mark.parametrize(("axis", "status"), [(0, 1), (1, 0)])
def test_rows_are_checked_however_the_batch_is_spelled(dims, axis, status):
    text = f"g (float[2,3] x) => (float[2,3] y) {{ y = Softmax<axis = {axis}>(x) }}"
    assert (
        "row by row" in verify(text, f"set-dims x={dims} --keep-targets", status=status)["summary"]
    )


def test_every_row_is_checked():
    text = """g (float[1,2] x) => (float[1,2] y) <int64 zero = {0}, float ten = {10}> {
        s = Sign(x) a = Abs(s) n = CumSum(a, zero) c = Less(n, ten) m = Neg(x)
        y = Where(c, x, m) }"""
    assert verify(text, "set-dims --batch 9 --keep-targets")["compared"]
    assert not verify(text, "set-dims --batch 10 --keep-targets", status=1)["ok"]


def test_verify_takes_real_samples():
    text = "g (float[1,3] x) => (float[1,3] y) <float k = {3.3}> { y = Mul(x, k) }"
    Path("samples").mkdir()
    for i in range(3):
        np.save(f"samples/{i}.npy", sample(1, 3, seed=i))
    given = ["--input", "samples"]
    assert verify(text, "rename x=image", "convert --float16", args=given)["samples"] == 3
    assert verify(text, "rename x=image", args=["--input", "image=samples"])["samples"] == 3
    assert "row by row" in verify(text, "set-dims --batch 4", args=given)["summary"]
    verify(text, "convert --float16", args=[*given, "--rtol", 1e-6], status=1)
    np.save("wide.npy", sample(1, 4))
    assert "does not fit" in refusal("repack", "in.onnx", "--verify", "--input", "wide.npy")
    assert "--verify" in refusal("repack", "in.onnx", *given)


def test_a_real_sample_on_which_the_original_fails_is_noted():
    text = "g (int64[1] i) => (float[1] y) <float[2] t = {1, 2}> { y = Gather(t, i) }"
    np.save("good.npy", [1])
    np.save("bad.npy", [7])
    result = verify(text, "infer-shapes", args=["--input", "good.npy", "bad.npy"])
    assert result["compared"] and '"bad"' in result["notes"][0]
    assert "cannot verify" in refusal("repack", "in.onnx", "--verify", "--input", "bad.npy")


def chain(ending, nudged=None, reordered=False):
    """Two products with `ending` between or after them."""
    model = parse(f"""g (float[8,16] x) => (float[8,16] y)
        <float a = {{731.3}}, float b = {{1777.7}}, float far = {{-99}}> {{
        p = MatMul(x, first)
        {"t = Mul(a, b) phase = Mul(p, t)" if reordered else "t = Mul(p, a) phase = Mul(t, b)"}
        {ending} }}""")
    for seed, name in enumerate(["first", "second"]):
        weight = sample(16, 16, seed=seed) * np.float32(1.01 if name == nudged else 1)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    return model


@pytest.mark.parametrize(
    ("ending", "why"),
    [
        (
            "u = CumSum(phase, zero) s = Sin(u) q = MatMul(s, first) y = MatMul(q, second)",
            "rounding alone",
        ),
        ("s = Tanh(p) q = MatMul(s, second) r = Add(q, far) y = Sigmoid(r)", "saturated"),
    ],
)
def test_a_fault_that_the_outputs_hide_is_found_inside(ending, why):
    ending = "zero = Constant<value_int = 0>() " + ending
    (note,) = compare(chain(ending), chain(ending, reordered=True), status=0)["notes"]
    assert why in note and "inner values were compared" in note
    for name in ["first", "second"]:
        compare(chain(ending), chain(ending, name, reordered=True), status=1)


def test_a_channel_too_small_for_float16_does_not_fail_it():
    text = "g (float[64,3] x) => (float[64,3] y) <float[3] k = {K, K, 1e-30}> { y = Mul(x, k) }"
    assert verify(text.replace("K", "1.1"), "convert --float16")["compared"]


def test_an_element_that_is_zero_but_for_rounding_has_no_scale_of_its_own():
    text = "g () => (float[3] y) <float[3] k = {OP, 0.5, 1}> { y = Identity(k) }"
    compare(text.replace("OP", "1e-17"), text.replace("OP", "-2e-8"), status=0)
    compare(text.replace("OP", "1e-17"), text.replace("OP", "1e-5"), status=1)


def test_sizes_are_not_made_zero():
    text = "g (int64[2] dims) => (float[?,?] y) { y = ConstantOfShape(dims) }"
    assert compare(text, text, status=0)["samples"] == 1


NOISY = {
    "sine": ("a = Mul(x, big) s = Sin(a) y = OP(s)", "Identity", "Neg"),
    "cancellation": ("a = Add(x, far) s = Sub(a, far) y = Mul(s, OP)", "one", "more"),
    "after a sum": ("c = CumSum(x, axis) a = Mul(c, big) s = Sin(a) y = OP(s)", "Identity", "Neg"),
}


@pytest.mark.parametrize("name", NOISY)
def test_loud_noise_excuses_no_fault(name):
    body, right, wrong = NOISY[name]
    text = f"""g (float[1,64] x) => (float[1,64] y) <float big = {{1e7}}, float far = {{1e5}},
        float one = {{1}}, float more = {{1.05}}, int64 axis = {{1}}> {{ {body} }}"""
    assert "rounding alone" in finds(text, right, wrong)["notes"][0]
    onnxedit("run", "a.onnx", "--save", "out")
    onnxedit("compare", "b.onnx", "--expect", "out", status=1)


def test_a_mask_is_tried_with_padding():
    text = """g (float[1,S] x, int64[1,S] attention_mask) => (float[1,S] y)
        <float one = {1}, float k = {OP}> { m = Cast<to = 1>(attention_mask)
        a = Sub(one, m) b = Mul(a, k) c = Add(x, b) y = Softmax(c) }"""
    assert finds(text, "-10000", "10000")["outputs"][0]["worst_sample"] == "a padded mask"


def test_integers_are_tried_below_zero_unless_they_are_indices():
    finds("g (int64[4] x) => (int64[4] y) { y = OP(x) }", "Abs", "Identity")
    text = """g (int64[4] x) => (float[4] y) <float[5] table = {1, 2, 3, 4, 5}> {
        i = OP(x) y = Gather(table, i) }"""
    compare(text.replace("OP", "Abs"), text.replace("OP", "Identity"), status=0)


@pytest.mark.parametrize(
    ("opset", "node"),
    [(13, 'Clip(x, "", k)'), (13, "Min(k, x)"), (13, "Max(x, low)"), (9, "Clip<max = OP.0>(x)")],
)
def test_values_past_a_bound_are_tried(opset, node):
    text = f"""<ir_version: 8, opset_import: ["" : {opset}]> g (float[N,4] x) => (float[N,4] y)
        <float k = {{OP}}, float low = {{-OP}}> {{ y = {node} }}"""
    finds(text, "6", "60")
