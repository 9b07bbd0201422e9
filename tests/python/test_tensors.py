"""model.tensors."""

import gc
from collections.abc import MutableMapping
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from support import parse, sample, save, weights

import onnxedit

TYPES = [name for name in onnx.TensorProto.DataType.keys() if name != "UNDEFINED"]  # noqa: SIM118


def holding(**arrays):
    proto = parse("g (float[1] x) => (float[1] y) { y = Identity(x) }", opset=25, ir_version=13)
    proto.graph.initializer.extend(numpy_helper.from_array(a, name) for name, a in arrays.items())
    return proto


@pytest.mark.parametrize("shape", [(), (0, 2), (3, 5), (3, 1001)], ids=str)
@pytest.mark.parametrize("name", TYPES)
def test_every_type_goes_both_ways(name, shape):
    dtype = onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.DataType.Value(name))
    choices = {
        "STRING": ["한글", "", "\x03e"],
        "BOOL": [0, 1, 1],
        "INT2": [-2, 1, 0],
        "INT4": [-8, 7, 1],
        "FLOAT8E8M0": [1, 2, 4],
    }
    first, second = (
        np.resize(np.roll(np.array(choices.get(name, [1, 2, 3]), dtype), shift), shape)
        for shift in (0, 1)
    )
    model = onnxedit.load(save(holding(w=first)))
    read = model.tensors["w"]
    assert (read.dtype, read.shape, read.tolist()) == (dtype, shape, first.tolist())
    assert not read.flags.writeable
    model.tensors["w"] = second
    model.add_tensor("added", second)
    if name == "STRING" and second.size:
        model.add_tensor("listed", second.tolist())
    for written in weights(model.to_proto()).values():
        assert (written.dtype, written.shape, written.tolist()) == (dtype, shape, second.tolist())


@pytest.mark.parametrize("array", [
    sample(4, 6).T, sample(12, 4)[::2], sample(6, 4).astype(">f4"),
    sample(6, 4).astype(np.float64), sample(6, 4).tolist(),
], ids=["transposed", "strided", "big-endian", "float64", "lists"])  # fmt: skip
def test_any_layout_gives_the_same_values(array):
    model = onnxedit.from_proto(holding(w=np.zeros((6, 4), np.float32)))
    model.tensors["w"] = array
    np.testing.assert_array_equal(weights(model.to_proto())["w"], np.float32(array), strict=True)


def test_an_assignment_copies():
    model = onnxedit.from_proto(holding(w=sample(4096)))
    array = np.ones(4096, np.float32)
    model.tensors["w"] = array
    array[:] = 2
    assert (weights(model.to_proto())["w"] == 1).all()


@pytest.mark.parametrize("name", ["w", "ww", "www", "wwww"])
@pytest.mark.parametrize("data", [None, "in.data"])
def test_an_array_outlives_everything(name, data):
    values = sample(512, 1024)
    model = onnxedit.load(save(holding(**{name: values}), data=data))
    view = model.tensors[name]
    with pytest.raises(ValueError):
        view.flags.writeable = True
    model.tensors[name] = values * 2
    model.save("in.onnx", compact=True)
    del model
    gc.collect()
    np.testing.assert_array_equal(view, values)
    np.testing.assert_array_equal(weights(onnx.load("in.onnx"))[name], values * 2)


@pytest.mark.parametrize("data", [None, "in.data"])
@pytest.mark.parametrize("size", [600, 300_000])
@pytest.mark.parametrize("shrinks", [False, True])
def test_nothing_gives_other_values_once_the_file_is_overwritten(shrinks, size, data):
    def adding(w):
        proto = parse("g (float[1] x) => (float[N] y) { y = Add(x, w) }")
        proto.graph.initializer.append(numpy_helper.from_array(w, "w"))
        return proto

    values, x = sample(size), np.zeros(1, np.float32)
    model = onnxedit.load(save(adding(values), data=data))
    session, half = model.session(optimize=False), model.copy()
    half.convert(float16=True)
    arrays = [model.tensors["w"], model.value("w").array, session.run(x)["y"]]
    arrays.append(model.run(x, outputs="w")["w"])
    other = values[:10] if shrinks else -values
    if data:
        Path(data).write_bytes(other.tobytes())
    else:
        onnx.save(adding(other), "in.onnx")
    for use in (
        lambda: model.tensors["w"],
        lambda: half.tensors["w"],
        lambda: model.value("w").stats(),
        lambda: model.run(x),
        lambda: model.save("out.onnx"),
        lambda: model.copy().convert(float16=True),
        model.to_bytes,
    ):
        with pytest.raises(onnxedit.Error, match="changed after it was opened"):
            use()
    # A session holds its own copy of small weights.
    if size > 600:
        with pytest.raises(onnxedit.Error, match="changed after it was opened"):
            session.run(x)
    else:
        arrays.append(session.run(x)["y"])
    for array in arrays:
        np.testing.assert_array_equal(array, values)


def test_it_is_a_mapping_of_exact_names():
    proto = holding(a=np.int8([1]), b=np.int8([2]))
    proto.graph.node.append(onnx.helper.make_node("Constant", [], ["c"], value_ints=[3, 4]))
    tensors = onnxedit.from_proto(proto).tensors
    assert isinstance(tensors, MutableMapping)
    assert {name: array.tolist() for name, array in tensors.items()} == {
        "a": [1],
        "b": [2],
        "c": [3, 4],
    }
    assert "a" in tensors and "x" not in tensors and 1 not in tensors and tensors.get("z") is None
    for key in ("*", "a,b", "x", "z"):
        with pytest.raises(KeyError):
            tensors[key] = [0]
    with pytest.raises(ValueError, match="300"):
        tensors["a"] = np.int64([300])
    tensors.update(b=[5])
    del tensors["a"]
    assert (list(tensors), tensors["b"][0]) == (["b", "c"], 5)


def test_namesakes_in_subgraphs_have_keys_of_their_own():
    branch = "b () => (float[1] r) <float[1] w = {%d}> { r = Neg(w) }"
    model = onnxedit.from_proto(
        parse(
            "g (bool c) => (float[1] y) { y = If(c) "
            f"<then_branch = {branch % 1}, else_branch = {branch % 2}> }}"
        )
    )
    for key, array in model.tensors.items():
        model.tensors[key] = array * 10
    assert {key: array[0] for key, array in model.tensors.items()} == {
        "w (in y/then_branch)": 10,
        "w (in y/else_branch)": 20,
    }
    assert model.tensors.pop("absent", None) is None
