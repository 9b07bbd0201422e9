"""Every element type through get-tensor and set-tensor, against numpy_helper and ml_dtypes."""

from pathlib import Path

import ml_dtypes
import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal
from onnx import TensorProto, helper, numpy_helper
from support import edit, onnxedit, parse, refusal, report, save

TYPES = [name for name in TensorProto.DataType.keys() if name != "UNDEFINED"]  # noqa: SIM118
NUMERIC = [name for name in TYPES if name != "STRING"]
INTEGERS = [name for name in TYPES if "INT" in name]
NARROW_FLOATS = [name for name in TYPES if "FLOAT" in name and name != "FLOAT"]


def dtype_of(name):
    return helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(name))


def finite_values(name):
    """All finite values of a narrow float type, ascending."""
    dtype = dtype_of(name)
    patterns = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}")
    with np.errstate(invalid="ignore"):
        values = patterns.view(dtype).astype(np.float64)
    return np.unique(values[np.isfinite(values)])


def values_of(name, count, seed=0):
    rng, dtype = np.random.default_rng(seed), dtype_of(name)
    if name == "STRING":
        return rng.choice(np.array(["", "a b", 'q"\\', "né", "x,]"], object), count)
    if name == "BOOL":
        return rng.random(count) < 0.5
    if name in NARROW_FLOATS:
        return rng.choice(finite_values(name), count).astype(dtype)
    if name in INTEGERS:
        low, high = int(ml_dtypes.iinfo(dtype).min), int(ml_dtypes.iinfo(dtype).max)
        values = rng.integers(low, high, count, np.int64 if low else np.uint64, endpoint=True)
        values[:2] = low, high
        return values.astype(dtype)
    if "COMPLEX" in name:
        return rng.standard_normal(2 * count).view(complex).astype(dtype)
    return rng.standard_normal(count).astype(dtype)


def holding(array, raw=True):
    """A model whose one initializer, "w", is that array."""
    tensor = numpy_helper.from_array(array, "w")
    if not raw and tensor.HasField("raw_data"):
        field = helper.tensor_dtype_to_field(tensor.data_type)
        if array.dtype.kind == "c":
            values = array.view(array.real.dtype)
        elif field == "int32_data" and array.dtype.name not in ["int8", "int16", "int32"]:
            values = np.frombuffer(tensor.raw_data, f"u{array.dtype.itemsize}")
        else:
            values = array
        getattr(tensor, field).extend(values.ravel().tolist())
        tensor.ClearField("raw_data")
    model = parse("g (float[1] x) => (float[1] y) { y = Neg(x) }", opset=25, ir_version=13)
    model.graph.initializer.append(tensor)
    return model


def assert_holds(tensor, array):
    found = numpy_helper.to_array(tensor)
    assert numpy_helper.from_array(found) == numpy_helper.from_array(array)


@pytest.mark.parametrize("count", [7, 9001])
@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("name", TYPES)
def test_get_and_set_by_file(name, raw, count):
    old, new = values_of(name, count), values_of(name, count, seed=1)
    model = holding(old, raw)
    assert_holds(model.graph.initializer[0], old)
    assert edit("repack", model, check=False) == model
    onnxedit("check", "in.onnx")
    onnxedit("get-tensor", "in.onnx", "w", "-o", "old.pb")
    assert_holds(onnx.load_tensor("old.pb"), old)
    onnx.save_tensor(holding(new, raw).graph.initializer[0], "new.pb")
    assert_holds(edit("set-tensor", "in.onnx", "w=@new.pb").graph.initializer[0], new)


@pytest.mark.parametrize("name", NUMERIC)
def test_npy_and_bin(name):
    array = values_of(name, 15).reshape(3, 5)
    for file in ["w.npy", "w.bin"]:
        onnxedit("get-tensor", save(holding(array)), "w", "-o", file)
        out = edit("set-tensor", holding(values_of(name, 15, 1).reshape(3, 5)), f"w=@{file}")
        assert_holds(out.graph.initializer[0], array)
    widened = np.load("w.npy")
    assert_array_equal(widened, array.astype(widened.dtype))
    assert Path("w.bin").read_bytes() == numpy_helper.from_array(array).raw_data


@pytest.mark.parametrize("name", TYPES)
def test_printed_values_read_back(name):
    array = values_of(name, 15).reshape(3, 5)
    literal = onnxedit("get-tensor", save(holding(array)), "w").stdout.split("\n", 1)[1]
    out = edit("set-tensor", holding(values_of(name, 2)), f"w={literal}")
    assert_holds(out.graph.initializer[0], array)


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("name", TYPES)
def test_text_output_reads_back_in_onnx(name, raw):
    array = values_of(name, 7)
    onnxedit("repack", save(holding(array, raw)), "-o", "out.onnxtxt")
    assert_holds(parse(Path("out.onnxtxt").read_text()).graph.initializer[0], array)


@pytest.mark.parametrize("name", TYPES)
def test_external_and_back(name):
    array = values_of(name, 9001)
    external = edit("repack", holding(array, raw=False), "--external")
    assert_holds(external.graph.initializer[0], array)
    onnxedit("repack", "out.onnx", "--embed", "-o", "back.onnx")
    assert_holds(onnx.load("back.onnx", load_external_data=False).graph.initializer[0], array)


@pytest.mark.parametrize("name", [name for name in NARROW_FLOATS if name != "FLOAT8E8M0"])
def test_floats_round_to_nearest_even(name):
    exact = finite_values(name)
    ties = ((exact[1:] + exact[:-1]) / 2).astype(np.float32)
    values = np.concatenate([ties, np.nextafter(ties, -np.inf), np.nextafter(ties, np.inf)])
    np.save("w.npy", values)
    out = edit("set-tensor", holding(values_of(name, 2)), "w=@w.npy")
    assert_holds(out.graph.initializer[0], values.astype(dtype_of(name)))


@pytest.mark.parametrize("name", [*NARROW_FLOATS, "FLOAT"])
def test_float_overflow_is_refused(name):
    too_large = 2 * float(ml_dtypes.finfo(dtype_of(name)).max)
    assert '"w"' in refusal("set-tensor", save(holding(values_of(name, 2))), f"w=[1,{too_large}]")


@pytest.mark.parametrize("special", ["inf", "-inf", "nan"])
@pytest.mark.parametrize("name", [*NARROW_FLOATS, "FLOAT", "DOUBLE"])
def test_inf_and_nan_only_where_the_type_has_them(name, special):
    path = save(holding(values_of(name, 2)))
    expected = np.array([float(special)]).astype(dtype_of(name)).astype(np.float64)
    if str(expected[0]) == special:
        tensor = edit("set-tensor", path, f"w=[{special}]").graph.initializer[0]
        assert_array_equal(numpy_helper.to_array(tensor).astype(np.float64), expected)
    else:
        assert '"w"' in refusal("set-tensor", path, f"w=[{special}]")


@pytest.mark.parametrize("name", INTEGERS)
def test_integers_are_exact_or_refused(name):
    array = values_of(name, 2)
    low, high = map(int, array)
    path = save(holding(array))
    assert report("get-tensor", path, "w")["values"] == [low, high]
    for value in [low - 1, high + 1, 0.5, "nan"]:
        assert '"w"' in refusal("set-tensor", path, f"w=[0,{value}]")


def test_empty_tensor():
    array = np.zeros((2, 0, 3), np.float32)
    onnxedit("get-tensor", save(holding(array)), "w", "-o", "w.npy")
    assert_array_equal(np.load("w.npy"), array, strict=True)
    out = edit("set-tensor", holding(np.ones(2, np.float32)), "w=@w.npy")
    assert_holds(out.graph.initializer[0], array)


def test_strings_from_numpy():
    np.save("w.npy", np.array(["ash", "érable"]))
    out = edit("set-tensor", holding(values_of("STRING", 2)), "w=@w.npy")
    assert out.graph.initializer[0].string_data == [b"ash", "érable".encode()]


def test_imaginary_part_is_not_dropped():
    np.save("w.npy", np.array([1 + 2j]))
    assert "complex" in refusal("set-tensor", save(holding(np.ones(1, np.float32))), "w=@w.npy")
