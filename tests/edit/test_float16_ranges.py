"""What --float16 must leave in float32, and what it must not.

onnx.reference is the judge, since ONNX Runtime's CPU kernels compute most float16 ops in float32.
"""

import random

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx import TensorProto, numpy_helper
from onnx.reference import ReferenceEvaluator
from support import case, edit, full_check, graphs, parse, report, run, sample, save, weights

import onnxedit

HEADER = '<ir_version: 10, opset_import: ["" : 18, "local" : 1, "com.microsoft" : 1]>'
CONSTANTS = {
    "one": np.float32(1),
    "two": np.float32(2),
    "half": np.float32(0.5),
    "ten": np.float32(10),
    "thousand": np.float32(1000),
    "offset": np.float32(5000),
    "million": np.float32(1e6),
    "micro": np.float32(1e-6),
    "eps": np.float32(1e-12),
    "mixed": np.float32([1, 1e-9, 1, 1e-9]),
    "ones": np.ones(4, "f4"),
    "rotation": np.float32(np.eye(4)[::-1]),
    "last": np.int64([-1]),
    "zero": np.int64(0),
    "many": np.int64(3000),
    "yes": np.array(True),
    "w": sample(32, 32) / 6,
    "large": sample(32, 200) / 6,
}


def model_of(body, functions="", given="float[N,K] x", gives="float[A,B] y"):
    model = parse(f"{HEADER} g ({given}) => ({gives}) {{ {body} }} {functions}")
    read = {name for g in graphs(model.graph) for node in g.node for name in node.input}
    model.graph.initializer.extend(
        numpy_helper.from_array(array, name) for name, array in CONSTANTS.items() if name in read
    )
    return model


def halved(original, **options):
    model = onnxedit.from_proto(original)
    model.convert(float16=True, **options)
    full_check(result := model.to_proto())
    return result


def evaluate(model, x):
    with np.errstate(all="ignore"):
        return ReferenceEvaluator(model).run(None, {"x": np.float32(x)})[0]


def assert_close(original, x):
    model, wanted = halved(original), evaluate(original, x)
    assert np.isfinite(wanted).all()
    assert_allclose(evaluate(model, x), wanted, rtol=0.01, strict=True)
    assert_allclose(run(model, x=np.float32(x))[0], wanted, rtol=0.01, strict=True)


def narrowed(model):
    """The ops, other than Cast, that give float16."""
    inferred = onnx.shape_inference.infer_shapes(model).graph
    halves = {
        value.name
        for graph in graphs(inferred)
        for value in [*graph.value_info, *graph.output]
        if value.type.tensor_type.elem_type == TensorProto.FLOAT16
    }
    nodes = [node for graph in graphs(inferred) for node in graph.node]
    return [node.op_type for node in nodes if node.output[0] in halves and node.op_type != "Cast"]


@pytest.mark.parametrize(
    ("name", "x"),
    [
        ("clip_floor", [[0, 0], [3, 4]]),
        ("div_by_tiny", [0.5, 1]),
        ("index", np.arange(100_000)[None] >= 99_999),
        ("resize_scales", np.arange(100).reshape(1, 1, 10, 10)),
    ],
)
def test_cases(name, x):
    assert_close(case(f"float16_{name}"), x)


ZEROS, LARGE, LONG = [[0] * 4, [1, 2, 3, 4]], [[300, 400, -500, 100]], np.full((1, 5001), 20)
STEEP = [[-20, 12, 30, 1]]
TRAPS = {
    "size": ("s = Size(x)  f = Cast<to=1>(s)  y = Mul(x, f)", LONG),
    "size_like": ("s = Size(x)  f = CastLike(s, x)  y = Mul(x, f)", LONG),
    "top_index": ("c = Neg(last)  v, i = TopK(x, c)  y = Cast<to=1>(i)", [np.arange(70_000)]),
    "positions": (
        "s = Size(x)  n = Cast<to=1>(s)  r = Range(one, n, one)  c = Unsqueeze(r, last) y = Sin(c)",
        LONG,
    ),
    "to_integer": ("a = Mul(x, ten)  i = Cast<to=7>(a)  y = Cast<to=1>(i)", [[0.29999, 0.69999]]),
    "to_bool": ("a = Abs(x)  i = Cast<to=9>(a)  y = Cast<to=1>(i)", [[1e-9, 0]]),
    "floor": ("a = Abs(x)  m = MatMul(a, rotation)  y = Floor(m)", [[0.9999, 1.9999, 3, 4]]),
    "comparison": ("a = Abs(x)  c = Less(a, one)  y = Where(c, one, two)", [[0.9999, 1.0001]]),
    "phase": ("a = Mul(x, ten)  y = Sin(a)", [[100.03, 55.55]]),
    "floor_by_max": ("a = Abs(x)  m = Max(a, eps)  t = Identity(m)  y = Div(x, t)", ZEROS),
    "floor_then_gain": ("m = Max(x, eps)  t = Transpose(m)  y = Mul(t, million)", ZEROS),
    "filled_epsilon": (
        "s = Shape(x)  e = ConstantOfShape<value=float[1]{1e-10}>(s)  a = Add(x, e)  y = Log(a)",
        ZEROS,
    ),
    "constant_epsilon": (
        "e = Constant<value_float=1e-10>()  a = Add(x, e)  b = Relu(a)  y = Reciprocal(b)",
        ZEROS,
    ),
    "attribute_epsilon": ("y = LayerNormalization<epsilon=1e-12>(x, ones, ones)", ZEROS),
    "attribute_factor": ("a = LeakyRelu<alpha=1000.0>(x)  y = Neg(a)", LARGE),
    "one_tiny_divisor": ("a = Div(x, mixed)  y = Neg(a)", LARGE),
    "there_and_back": ("a = Mul(x, micro)  b = Neg(a)  c = Mul(b, thousand)  y = Abs(c)", ZEROS),
    "gain": ("a = Mul(x, thousand)  b = Neg(a)  y = Div(b, thousand)", LARGE),
    "offset": ("a = Add(x, offset)  b = Abs(a)  y = Sub(b, offset)", ZEROS),
    "log_of_softmax": ("s = Softmax(x)  e = Add(s, eps)  y = Log(e)", [[-20, 1, 2, 3]]),
    "log_softmax": ("y = LogSoftmax(x)", [[-20, 1, 2, 3]]),
    "softplus": ("y = Softplus(x)", [[12, 30, 1]]),
    "exp": ("e = Exp(x)  s = ReduceSum(e, last)  y = Div(s, e)", STEEP),
    "exp_through_a_layer": (
        "e = Exp(x)  m = MatMul(e, w)  y = Abs(m)",
        np.eye(1, 32) * 20,
    ),
    "cube": ("k = Add(one, two)  p = Pow(x, k)  y = Neg(p)", LARGE),
    "product": ("p = ReduceProd(x, last)  y = Neg(p)", LARGE),
    "sum": ("s = ReduceSum(x, last)  y = Neg(s)", LONG),
    "running_sum": ("a = Squeeze(last)  s = CumSum(x, a)  y = Neg(s)", LONG),
    "distance": ("s = Mul(x, x)  t = ReduceSum(s, last)  y = Sqrt(t)", LARGE),
    "l2": ("y = ReduceL2(x, last)", LARGE),
    "norm": ("y = LayerNormalization(x, ones)", LARGE),
    "rms": (
        "s = Pow(x, two)  m = ReduceMean(s, last)  r = Sqrt(m)  i = Reciprocal(r)  y = Mul(x, i)",
        LARGE,
    ),
    "branch": (
        """a = Abs(x)  e = If(yes) <then_branch = t () => (float[N,K] p) { p = Exp(a) },
                                    else_branch = e () => (float[N,K] q) { q = Neg(a) }>
           y = Neg(e)""",
        STEEP,
    ),
    "index_from_branch": (
        """f = If(yes) <then_branch = t () => (float[N,K] p) { p = Mul(x, ten) },
                        else_branch = e () => (float[N,K] q) { q = Neg(x) }>
           y = Floor(f)""",
        [[0.29999]],
    ),
    "accumulator": (
        """s = Loop(many, yes, x) <body = b (int64 i, bool go, float[N,K] u)
               => (bool more, float[N,K] v) { more = Identity(go)  v = Add(u, x) }>
           y = Neg(s)""",
        [[1, 30]],
    ),
    "function_result": ("e = local.Grow(x)  y = Neg(e)", STEEP),
    "function_argument": ("a = Mul(x, ten)  y = local.Whole(a)", [[0.29999]]),
}
FUNCTIONS = """<domain: "local", opset_import: ["" : 18]> Grow (p) => (q) { q = Exp(p) }
               <domain: "local", opset_import: ["" : 18]> Whole (p) => (q) { q = Floor(p) }"""


@pytest.mark.parametrize("name", TRAPS)
def test_traps(name):
    body, x = TRAPS[name]
    assert_close(model_of(body, FUNCTIONS if "local." in body else ""), x)


NORMS = {
    "op": "k = Shape<start=1>(x)  g = Expand(one, k)  n = LayerNormalization(x, g)",
    "quotient": """m = ReduceMean(x, last)  d = Sub(x, m)  s = Pow(d, two)  v = ReduceMean(s, last)
                   e = Add(v, eps)  r = Sqrt(e)  n = Div(d, r)""",
    "inverse": """s = Mul(x, x)  v = ReduceMean(s, last)  e = Add(v, eps)  r = Sqrt(e)
                  i = Div(one, r)  n = Mul(x, i)""",
    "l2": "r = ReduceL2(x, last)  c = Clip(r, eps)  k = Shape(x)  e = Expand(c, k)  n = Div(x, e)",
    "softmax": "e = Exp(x)  s = ReduceSum(e, last)  n = Div(e, s)",
    "sigmoid": "m = Neg(x)  e = Exp(m)  s = Add(one, e)  n = Div(x, s)",
    "clip": "e = Mul(x, million)  n = Clip(e, one, ten)",
    "by_size": "k = Size(x)  f = Cast<to=1>(k)  r = Sqrt(f)  n = Div(x, r)",
}


@pytest.mark.parametrize("name", NORMS)
def test_float16_goes_on_once_values_are_ordinary_again(name):
    model = halved(model_of(f"{NORMS[name]}  p = MatMul(n, w)  y = Relu(p)"))
    assert narrowed(model)[-2:] == ["MatMul", "Relu"]


def test_an_index_at_the_end_reaches_back_to_the_last_layer_only():
    body = "p = MatMul(x, w)  r = Relu(p)  q = MatMul(r, w)  s = Softmax(q)  y = ArgMax(s)"
    assert narrowed(halved(model_of(body, gives="int64[A,B] y"))) == ["MatMul", "Relu", "MatMul"]


def test_large_weights_shrink_where_the_product_stays_float32():
    model = halved(model_of("e = Exp(x)  y = MatMul(e, large)"))
    assert (narrowed(model), weights(model)["large"].dtype) == ([], np.float16)


def test_a_mask_does_not_reach_past_attention():
    model = parse(
        """g (float[1,1,4,32] x, float[4,4] off) => (float[1,1,4,32] y) <float k = {-3.4e38}> {
          m = Mul(off, k)  a = Attention(x, x, x, m)  y = Relu(a)
        }""",
        opset=23,
        ir_version=11,
    )
    assert narrowed(halved(model)) == ["Relu"]


def test_resize_computes_in_float16():
    assert narrowed(halved(case("float16_resize_scales"))) == ["Resize"]


@pytest.mark.parametrize("op", ["com.microsoft.Gelu", "com.microsoft.Unheard"])
def test_what_a_vendor_op_reads_is_not_rounded(op):
    original = model_of(f"a = Mul(x, large)  y = {op}(a)")
    assert halved(original).graph.node == original.graph.node


def test_a_qdq_group_stays_whole():
    original = model_of(
        """q = QuantizeLinear(x, half)  d = DequantizeLinear(q, half)
           wq = QuantizeLinear(large, half)  wd = DequantizeLinear(wq, half)
           p = MatMul(d, wd)  r = Relu(p)  o = QuantizeLinear(r, half)
           y = DequantizeLinear(o, half)"""
    )
    model = halved(original)
    assert model.graph.node == original.graph.node
    assert model.graph.initializer == original.graph.initializer


def test_convert_io_leaves_indices_and_scales():
    original = model_of(
        'r = Resize(x, "", s)  a = ArgMax(r)  y = Cast<to=1>(a)  z = Neg(x)',
        given="float[N,K] x, float[2] s",
        gives="float[A,B] y, float[N,K] z",
    )
    graph = edit("convert", original, "--float16", "--convert-io").graph
    types = {v.name: v.type.tensor_type.elem_type for v in [*graph.input, *graph.output]}
    assert [name for name in types if types[name] == TensorProto.FLOAT] == ["s", "y"]
    notes = report("convert", save(original), "--float16", "--convert-io")["notes"]
    assert any('"s"' in note and '"y"' in note for note in notes)


# Each keeps its input positive, so that no difference cancels and every error is relative.
STEPS = [
    *(f"{{y}} = {op}({{x}})" for op in ("Abs", "Relu", "Identity", "Sqrt", "Reciprocal")),
    *(f"{{y}} = {op}({{x}}, {k})" for op in ("Mul", "Div", "Add", "Max", "Min")
      for k in ("half", "thousand", "million", "micro", "mixed")),
    *(f"{{y}} = {op}({{x}}, {{other}})" for op in ("Add", "Mul", "Div", "Max")),
    "{y} = Pow({x}, two)",
    "{y} = Mul({x}, {x})",
    "{y} = MatMul({x}, rotation)",
    "{y}s = ReduceSum({x}, last)  {y} = Div({x}, {y}s)",
]  # fmt: skip


def test_random_chains_of_gains_and_floors():
    chance = random.Random(0)
    x = np.float32([[0.5, 1, 2, 3], [1, 1.5, 0.75, 4]])
    judged = 0
    for _ in range(400):
        names, body = ["x"], []
        for i in range(chance.randint(2, 6)):
            body.append(
                chance.choice(STEPS).format(y=f"v{i}", x=names[-1], other=chance.choice(names))
            )
            names.append(f"v{i}")
        original = model_of("  ".join([*body, f"y = Identity({names[-1]})"]))
        wanted = evaluate(original, x)
        if np.isfinite(wanted).all():
            judged += 1
            # Among elements of ordinary size, one that is far smaller may be rounded to 0.
            found = evaluate(halved(original), x)
            assert_allclose(found, wanted, rtol=0.01, atol=1e-4 * wanted.max(), err_msg=str(body))
    assert judged > 350


@pytest.mark.parametrize(("variance", "kept"), [(0.5, True), (1e4, False)])
def test_a_mean_that_dwarfs_its_deviation_is_not_rounded(variance, kept):
    original = parse(f"""{HEADER} g (float[1,2] x) => (float[1,2] y) <float[2] s = {{1, 1}},
        float[2] b = {{0, 0}}, float[2] m = {{0, 2019.4}}, float[2] v = {{0.01, {variance}}}> {{
        y = BatchNormalization(x, s, b, m, v) }}""")
    assert narrowed(halved(original)) == ([] if kept else ["BatchNormalization"])
    assert_close(original, [[1, 2019 if kept else 1000]])


@pytest.mark.parametrize("opset", [7, 10, 11, 18])
def test_an_output_is_cut_off_in_any_opset(opset):
    original = parse(f"""<ir_version: 8, opset_import: ["" : {opset}]>
        g (float[2] x) => (float[2] y) {{ y = Exp(x) }}""")
    assert run(halved(original, convert_io=True), x=np.float16([0, 20]))[0].tolist() == [1, 65504]
