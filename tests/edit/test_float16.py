"""convert --float16 and --float32."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, numpy_helper
from support import case, edit, graphs, names, ops, parse, report, run, sample, save, weights


def layer():
    model = parse("g (float[N,64] x) => (float[N,96] y) { p = MatMul(x, w)  y = Tanh(p) }")
    model.graph.initializer.append(numpy_helper.from_array(sample(64, 96) / 8, "w"))
    return model


def assert_close(original, *flags, **inputs):
    model = edit("convert", original, "--float16", *flags)
    assert model.graph.input == original.graph.input
    assert names(model.graph.output) == names(original.graph.output)
    for old, new in zip(run(original, **inputs), run(model, **inputs), strict=True):
        assert np.isfinite(new).all()
        assert_allclose(new, old, rtol=1e-2, atol=1e-2, strict=True)
    return model


def test_weights_round_as_in_numpy_and_the_interface_stays():
    model = assert_close(layer(), x=sample(3, 64))
    assert ops(model) == ["Cast", "MatMul", "Tanh", "Cast"]
    assert_array_equal(weights(model)["w"], weights(layer())["w"].astype("f2"), strict=True)


def test_convert_io_there_and_back():
    half = edit("convert", save(layer(), data="weights"), "--float16", "--convert-io")
    assert ops(half) == ops(layer())
    x = sample(3, 64)
    assert_allclose(run(half, x=x.astype("f2"))[0], run(layer(), x=x)[0], atol=1e-2)
    single = edit("convert", half, "--float32", "--convert-io")
    assert single.graph.node == layer().graph.node
    assert_array_equal(weights(single)["w"], weights(half)["w"].astype("f4"), strict=True)
    kept = edit("convert", half, "--float32")
    assert weights(kept)["w"].dtype == np.float32
    assert run(kept, x=x.astype("f2"))[0].dtype == np.float16


def test_there_and_back_computes_in_float32():
    model = edit("convert", edit("convert", layer(), "--float16"), "--float32")
    x, w = sample(3, 64), weights(model)["w"]
    assert w.dtype == np.float32
    assert_allclose(run(model, x=x)[0], np.tanh(x @ w), atol=1e-5)


def test_converting_twice_changes_nothing():
    once = edit("convert", layer(), "--float16")
    assert ops(edit("convert", once, "--float16")) == ops(once)


def test_casts_of_wide_integers_and_resize_scales_stay():
    original = case("node_float16_cast_and_resize")
    model = assert_close(original, x=sample(1, 1, 2, 2), n=np.int64([3]))
    assert weights(model)["scales"].dtype == np.float32
    (cast,) = [node for node in model.graph.node if node.input == ["n"]]
    assert cast.attribute[0].i == TensorProto.FLOAT


def test_a_cast_of_bytes_is_retargeted():
    original = parse(
        "g (uint8[2] n, float[2] x) => (float[2] y) { f = Cast<to=1>(n) y = Add(x,f) }"
    )
    model = assert_close(original, x=sample(2), n=np.uint8([3, 255]))
    (cast,) = [node for node in model.graph.node if node.input == ["n"]]
    assert cast.attribute[0].i == TensorProto.FLOAT16


MASKS = {
    "product": "k = Constant<value = float {-3.4e38}>()  m = Mul(off, k)  s = Add(x, m)",
    "value_float": "k = Constant<value_float = -1e9>()  m = Mul(off, k)  s = Add(x, m)",
    "where": "k = Constant<value = float {-3.4e38}>() b = Cast<to = 9>(off) s = Where(b, k, x)",
    "fill": """n = Shape(x)  k = ConstantOfShape<value = float[1] {-3.4e38}>(n)
               m = Mul(off, k)  s = Add(x, m)""",
    "cast": """k = Constant<value = float {-3.4e38}>()  c = Cast<to = 1>(k)
               m = Mul(off, c)  s = Add(x, m)""",
    "cast_of_double": """k = Constant<value = double {-3.4e38}>()  c = Cast<to = 1>(k)
                         m = Mul(off, c)  s = Add(x, m)""",
    "cast_of_integer": """k = Constant<value = int64 {-1000000000}>()  c = Cast<to = 1>(k)
                          m = Mul(off, c)  s = Add(x, m)""",
    "loop": """k = Constant<value = float {-3.4e38}>()  n = Constant<value = int64 {1}>()
               m = Mul(off, k)
               s = Loop(n, "", m) <body = b (int64 i, bool go, float[2,3] u)
                   => (bool more, float[2,3] v) { more = Identity(go)  v = Add(u, x) }>""",
    "branch": """c = Constant<value = bool {1}>()
                 m = If(c) <then_branch = t () => (float[2,3] p) <float k = {-3.4e38}> {
                   p = Mul(off, k) }, else_branch = e () => (float[2,3] q) { q = Neg(off) }>
                 s = Add(x, m)""",
}


@pytest.mark.parametrize("kind", MASKS)
def test_a_mask_never_gives_nan(kind):
    model = parse(f"""g (float[2,3] x, float[2,3] off) => (float[2,3] y) {{
      {MASKS[kind]}
      y = Softmax(s)
    }}""")
    assert_close(model, x=sample(2, 3), off=[[0, 0, 1], [1, 1, 1]])


def test_a_mask_in_a_function_never_gives_nan():
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "local" : 1]>
    g (float[2,3] x, float[2,3] off) => (float[2,3] y) {
      m = local.Mask(off)  s = Add(x, m)  y = Softmax(s)
    }
    <domain: "local", opset_import: ["" : 17]>
    Mask (p) => (q) { k = Constant<value = float {-3.4e38}>()  q = Mul(p, k) }""")
    assert_close(model, x=sample(2, 3), off=[[0, 0, 1], [1, 1, 1]])
    assert_close(model, "--inline-functions", x=sample(2, 3), off=[[0, 0, 1], [1, 1, 1]])


def test_a_float16_output_saturates():
    original = parse("g (float[2] x) => (float[2] y) <float k = {-3.4e38}> { y = Mul(x, k) }")
    model = edit("convert", original, "--float16", "--convert-io")
    assert_array_equal(run(model, x=np.float16([0, 1]))[0], [0, -65504])


@pytest.mark.parametrize(
    "body",
    [
        "s = Mul(x, x)  m = ReduceMean(s)  e = Add(m, tiny)  r = Sqrt(e)  y = Div(x, r)",
        "n = ReduceL2(x)  c = Clip(n, tiny)  y = Div(x, c)",
        "n = Abs(x)  c = Max(n, tiny)  y = Log(c)",
    ],
)
@pytest.mark.parametrize("size", [0, 300])
def test_an_epsilon_still_guards(body, size):
    model = parse(f"g (float[2] x) => (float[2] y) <float tiny = {{1e-12}}> {{ {body} }}")
    assert_close(model, x=[size, size])


def test_arithmetic_on_sizes_stays_exact():
    model = parse("""g (float[N] x) => (float[M] y) <float half = {0.5}, int64[1] zero = {0}> {
      n = Shape(x)  f = Cast<to = 1>(n)  h = Mul(f, half)  end = Cast<to = 7>(h)
      y = Slice(x, zero, end)
    }""")
    assert_close(model, x=sample(4099))


def test_a_large_constant_that_is_also_cast_to_integers_stays_exact():
    original = parse("g (float[5000] x) => (float[5000] y, int64[5000] n) { y = Mul(x, w) }")
    original.graph.node.add(op_type="Cast", input=["w"], output=["n"])
    original.graph.node[1].attribute.add(name="to", type=2, i=TensorProto.INT64)
    original.graph.initializer.append(numpy_helper.from_array(np.arange(5000, dtype="f4"), "w"))
    model = edit("convert", original, "--float16")
    assert_array_equal(run(model, x=sample(5000))[1], np.arange(5000))


@pytest.mark.parametrize("branch", [True, False])
def test_subgraphs_are_converted(branch):
    original = parse("""g (float[2] x, bool c) => (float[2] y) <float[2] w = {2, 3}> {
      a = Abs(x)
      y = If(c) <then_branch = t () => (float[2] p) <float[2] k = {4, 5}> { p = Mul(a, k) },
                 else_branch = e () => (float[2] q) { q = Add(a, w) }>
    }""")
    model = assert_close(original, x=sample(2), c=np.array(branch))
    types = {tensor.data_type for graph in graphs(model.graph) for tensor in graph.initializer}
    assert types == {TensorProto.FLOAT16}


def test_a_vendor_op_keeps_float32():
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "com.microsoft" : 1]>
    g (float[2] x) => (float[2] y) <float[2] w = {2, 3}> {
      a = Mul(x, w)  b = com.microsoft.BiasGelu(a, w)  y = Add(b, w)
    }""")
    assert_close(model, x=sample(2))


def test_a_default_can_still_be_fed():
    model = parse("g (float[1] x, float[1] k) => (float[1] y) <float[1] k = {3}> { y = Mul(x,k) }")
    assert_close(model, x=[2])
    assert_close(model, x=[2], k=[5])


@pytest.mark.parametrize(("opset", "ir_version"), [(8, 3), (8, 4), (9, 3)])
def test_old_models(opset, ir_version):
    text = """g (float[2] x) => (float[2] y) {
      k = Constant<value = float[2] {2, 3}>()
      y = Mul(x, k)
    }"""
    assert_close(parse(text, opset, ir_version), x=sample(2))


def test_a_bias_near_zero_is_no_epsilon():
    def converted(added):
        model = parse(
            "g (float[N,64] x) => (float[N,64] y) { p = MatMul(x, v)"
            " a = Add(p, b)  y = MatMul(a, w) }"
        )
        for name, array in (("b", added), ("v", np.eye(64, dtype="f4")), ("w", sample(64, 64) / 8)):
            model.graph.initializer.append(numpy_helper.from_array(array, name))
        return assert_close(model, x=sample(3, 64))

    assert weights(converted(sample(64) * 1e-8))["b"].dtype == np.float16
    assert weights(converted(np.full(64, 1e-8, np.float32)))["b"].dtype == np.float32
    assert 'cannot hold "b"' in report("convert", "in.onnx", "--float16")["notes"][0]


def test_an_epsilon_of_both_signs_is_kept():
    model = parse("""g (float[2] x) => (float[2] y) <float[2] e = {1e-12, -1e-12}> {
        d = Add(x, e)  y = Div(x, d) }""")
    assert_close(model, x=[0, 0])
