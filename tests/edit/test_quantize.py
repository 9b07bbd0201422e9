"""8-bit weights, against the original and against ONNX Runtime's quantize_dynamic."""

from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, load, numpy_helper
from onnxruntime.quantization import quantize_dynamic
from support import edit, graphs, ops, parse, refusal, run, sample, save, weights


def with_weights(text, opset=17, ir_version=8, **arrays):
    model = parse(text, opset, ir_version)
    model.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return model


def error(original, model, **inputs):
    """The largest relative error of an output, by norm."""
    pairs = list(zip(run(original, **inputs), run(model, **inputs), strict=True))
    assert all(old.shape == new.shape and old.dtype == new.dtype for old, new in pairs)
    return np.max([np.linalg.norm(new - old) / np.linalg.norm(old) for old, new in pairs])


def assert_quantizes(original, **inputs):
    model = edit("quantize", original)
    for graph in graphs(model.graph):
        assert all(t.data_type != TensorProto.FLOAT or len(t.dims) < 2 for t in graph.initializer)
    assert error(original, model, **inputs) < 0.025
    return model


def product(w, given="N,64", **options):
    text = f"g (float[{given}] x) => (float[{given[:-2]}{w.shape[1]}] y) {{ y = MatMul(x, w) }}"
    return with_weights(text, w=w, **options)


@pytest.mark.parametrize("shape", [(64,), (5, 64), (2, 5, 64)])
def test_matmul(shape):
    original = product(sample(64, 37, seed=1), ",".join(map(str, shape)))
    assert_quantizes(original, x=sample(*shape))


@pytest.mark.parametrize("trans_a", [0, 1])
@pytest.mark.parametrize("trans_b", [0, 1])
@pytest.mark.parametrize("bias", ["", ", b"])
@pytest.mark.parametrize("factors", ["", ", alpha = 0.5, beta = -3.0"])
def test_gemm(trans_a, trans_b, bias, factors):
    w, x = sample(70, 131, seed=1), sample(5, 70)
    original = with_weights(
        f"""g (float[{"70,M" if trans_a else "M,70"}] x) => (float[M,131] y) {{
          y = Gemm<transA = {trans_a}, transB = {trans_b} {factors}>(x, w {bias})
        }}""",
        w=w.T if trans_b else w,
        b=sample(131, seed=2),
    )
    assert_quantizes(original, x=x.T.copy() if trans_a else x)


def test_gemm_whose_inner_size_is_a_symbol():
    text = "g (float[K,M] x) => (float[M,9] y) { y = Gemm<transA = 1>(x, w) }"
    assert_quantizes(with_weights(text, w=sample(70, 9, seed=1)), x=sample(70, 5))


@pytest.mark.parametrize(("given", "ids"), [("", 3), ("[2]", [0, -1]), ("[1,2]", [[7, 7]])])
def test_gather(given, ids):
    result = ",".join(map(str, [*np.shape(ids), 33]))
    text = f"g (int64{given} i) => (float[{result}] y) {{ y = Gather(w, i) }}"
    assert_quantizes(with_weights(text, w=sample(50, 33)), i=np.array(ids))


@pytest.mark.parametrize("sign", [1, -1])
def test_the_largest_products_do_not_saturate_and_are_fused(sign):
    model = edit("quantize", product(np.full((256, 16), sign, np.float32), "N,KK"))
    # Signed weights would pass on a processor with VNNI, and saturate on others.
    assert weights(model)["w_uint8"].dtype == np.uint8
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = "fused.onnx"
    fused = onnxruntime.InferenceSession("out.onnx", options)
    assert ops(load("fused.onnx")) == ["DynamicQuantizeMatMul"]
    x = np.ones((4, 256), np.float32)
    for y in (*run(model, x=x), *fused.run(None, {"x": x})):
        assert_allclose(y, 256 * sign, rtol=1e-5)


def test_a_sum_too_long_for_int32_is_not_quantized():
    assert "MatMul" in refusal("quantize", save(product(np.ones((70_000, 1), "f4"), "N,KK")))


def test_each_channel_has_its_own_scale():
    w = sample(64, 8, seed=1) * np.float32([1e3, 1, 1e-3, 0, 1, 1, 1, 1])
    x = sample(50, 64)
    (old,), (new,) = run(product(w), x=x), run(edit("quantize", product(w)), x=x)
    assert (np.linalg.norm(new - old, axis=0) <= 0.03 * np.linalg.norm(old, axis=0)).all()


def test_chained_products_and_shared_weights():
    original = with_weights(
        """g (float[N,64] x) => (float[N,64] y, float[N,64] z) {
          a = MatMul(x, w)  y = MatMul(a, w)  z = Gemm(x, w)
        }""",
        w=sample(64, 64, seed=1),
    )
    model = assert_quantizes(original, x=sample(5, 64))
    assert sum(array.size == 64 * 64 for array in weights(model).values()) == 1


def test_an_embedding_tied_to_the_head():
    text = "g (int64[N] i) => (float[N,90] y) { e = Gather(w, i)  y = Gemm<transB = 1>(e, w) }"
    assert_quantizes(with_weights(text, w=sample(90, 64)), i=np.arange(9))


def test_another_reader_keeps_the_float_weights():
    text = "g (float[N,8] x) => (float[N,8] y, float[8,8] z) { y = MatMul(x, w)  z = Neg(w) }"
    model = edit("quantize", with_weights(text, w=sample(8, 8)))
    assert_array_equal(run(model, x=sample(2, 8))[1], -sample(8, 8))


@pytest.mark.parametrize("branch", [True, False])
def test_subgraphs(branch):
    original = with_weights(
        """g (float[N,64] x, bool c) => (float[N,64] y) {
          y = If(c) <then_branch = t () => (float[N,64] p) { p = MatMul(x, w) },
                     else_branch = e () => (float[N,64] q) { h = MatMul(x, w)  q = MatMul(h, v) }>
        }""",
        w=sample(64, 64, seed=1),
    )
    inner = numpy_helper.from_array(sample(64, 64, seed=2), "v")
    original.graph.node[0].attribute[1].g.initializer.append(inner)
    assert_quantizes(original, x=sample(5, 64), c=np.array(branch))


def test_an_old_model_is_raised_to_opset_11():
    text = "g (float[N,64] x, float[64,9] w) => (float[N,9] y) { y = MatMul(x, w) }"
    model = assert_quantizes(with_weights(text, 8, 3, w=sample(64, 9, seed=1)), x=sample(5, 64))
    assert model.opset_import[0].version == 11


def test_an_activation_of_zeros():
    model = edit("quantize", product(sample(64, 9)))
    assert_array_equal(run(model, x=np.zeros((2, 64), "f4"))[0], np.zeros((2, 9)))


def test_a_table_with_infinities_stays():
    table = np.float32([[0, -np.inf], [0, 0]])
    text = "g (int64[N] i) => (float[N,2] y) { y = Gather(w, i) }"
    assert_allclose(run(edit("quantize", with_weights(text, w=table)), i=np.arange(2))[0], table)


def test_a_model_with_nothing_to_quantize_is_refused():
    model = parse("g (float[2,2] x, float[2,2] w) => (float[2,2] y) { y = MatMul(x, w) }")
    assert "MatMul" in refusal("quantize", save(model))


def test_no_larger_and_no_less_accurate_than_quantize_dynamic():
    original = with_weights(
        """g (int64[N] i) => (float[N,128] y) {
          e = Gather(table, i)  h = MatMul(e, up)  r = Relu(h)  y = Gemm<transB = 1>(r, down, b)
        }""",
        table=sample(100, 128, seed=1),
        up=sample(128, 256, seed=2),
        down=sample(128, 256, seed=3),
        b=sample(128, seed=4),
    )
    model = edit("quantize", original)
    quantize_dynamic("in.onnx", "theirs.onnx")
    assert ops(model).count("MatMulInteger") == 2
    ids = np.arange(100)
    assert error(original, model, i=ids) <= error(original, "theirs.onnx", i=ids)
    # A scale for each channel costs two bytes.
    assert Path("out.onnx").stat().st_size <= Path("theirs.onnx").stat().st_size + 2 * 484
