"""Arrays and labels as people save them read the same as clean ones."""

import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from support import onnxedit, parse, refusal, report, sample, save

X = sample(2, 3, 4)
LABELS = ["고양이", "金鱼", "great white shark, man-eater"]


def identity(element="float", shape="2,3,4"):
    return save(parse(f"g ({element}[{shape}] x) => ({element}[{shape}] y) {{ y = Identity(x) }}"))


def as_read(path, element="float", shape="2,3,4"):
    onnxedit("run", identity(element, shape), "--input", path, "--save", "out")
    return np.load(f"out/{Path(path).stem}/y.npy")


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", ["<f4", ">f4", "<f8", ">f8"])
def test_npy_layouts(version, order, dtype):
    with open("f.npy", "wb") as file:
        np.lib.format.write_array(file, X.astype(dtype, order=order), version)
    np.testing.assert_array_equal(as_read("f.npy"), X, strict=True)


@pytest.mark.parametrize("dtype", ["<i8", ">i8", "<i2", "u1"])
def test_integers_take_the_models_width(dtype):
    np.save("f.npy", np.array([0, 7, 200], dtype))
    np.testing.assert_array_equal(
        as_read("f.npy", "int32", "3"), np.int32([0, 7, 200]), strict=True
    )


@pytest.mark.parametrize(
    ("element", "array"),
    [("int32", [1 << 40]), ("int32", [0.5]), ("float", [1e300]), ("float", np.uint8([9]))],
)
def test_values_that_would_change_are_refused(element, array):
    np.save("f.npy", array)
    assert "f.npy" in refusal("run", identity(element, "1"), "--input", "f.npy")


def test_a_missing_batch_axis_is_added():
    np.save("f.npy", X)
    np.testing.assert_array_equal(as_read("f.npy", shape="N,2,3,4"), X[None], strict=True)


def test_another_layout_of_the_same_size_is_refused():
    np.save("f.npy", X.transpose(1, 2, 0))
    assert "[3,4,2]" in refusal("run", identity(), "--input", "f.npy").replace(" ", "")


@pytest.mark.parametrize("write", [np.savez, np.savez_compressed])
def test_npz(write):
    write("unnamed.npz", np.asfortranarray(X.astype(">f8")))
    write("named.npz", y=-X, x=X)
    np.testing.assert_array_equal(as_read("unnamed.npz"), X)
    np.testing.assert_array_equal(as_read("named.npz"), X)


def test_one_npz_holds_inputs_and_expected_outputs():
    save(parse("g (float[2] a, float[2] b) => (float[2] y) { y = Sub(a, b) }"))
    np.savez_compressed("f.npz", b=[1.0, 2.0], a=[5.0, 9.0], y=[4.0, 7.0])
    result = report("compare", "in.onnx", "--input", "f.npz", "--expect", "f.npz")
    assert [output["name"] for output in result["outputs"]] == ["y"]
    np.savez("typo.npz", a=[5.0, 9.0], bb=[1.0, 2.0])
    assert "bb" in refusal("run", "in.onnx", "--input", "typo.npz")


def test_tensor_proto():
    Path("f.pb").write_bytes(onnx.numpy_helper.from_array(X).SerializeToString())
    np.testing.assert_array_equal(as_read("f.pb"), X)


def test_unicode_strings():
    np.save("f.npy", np.array(LABELS))
    entry = report("run", identity("string", "3"), "--input", "f.npy")["samples"][0]
    assert entry["outputs"]["y"]["values"] == LABELS


def test_file_names_with_spaces_hangul_and_an_equals_sign():
    np.save("사진 lr=1.npy", X)
    np.testing.assert_array_equal(as_read("사진 lr=1.npy"), X)


@pytest.mark.parametrize(("write", "path"), [(np.save, "f.npy"), (np.savez, "f.npz")])
def test_pickled_arrays_are_refused(write, path):
    write(path, np.array({"x": X}))
    error = refusal("run", identity(), "--input", path)
    assert "pickle" in error and path in error


def test_a_bare_pickle_is_refused():
    Path("f.npy").write_bytes(pickle.dumps(X))
    assert "f.npy" in refusal("run", identity(), "--input", "f.npy")


@pytest.mark.parametrize(("write", "path"), [(np.save, "f.npy"), (np.savez, "f.npz")])
@pytest.mark.parametrize("length", [0, 9, 60, -30])
def test_a_file_cut_short_is_refused(write, path, length):
    write(path, X)
    Path(path).write_bytes(Path(path).read_bytes()[:length])
    assert path in refusal("run", identity(), "--input", path)


def test_an_npz_with_a_flipped_byte_is_refused():
    np.savez("f.npz", x=X)
    data = bytearray(Path("f.npz").read_bytes())
    data[data.index(X.tobytes())] ^= 1
    Path("f.npz").write_bytes(data)
    assert "f.npz" in refusal("run", identity(), "--input", "f.npz")


def test_a_zip_without_arrays_is_refused():
    with zipfile.ZipFile("f.npz", "w") as archive:
        archive.writestr("archive/data.pkl", b".")
    assert "no arrays" in refusal("run", identity(), "--input", "f.npz")


def labels_in_order(data):
    Path("labels.txt").write_bytes(data)
    np.save("f.npy", np.float32([[3, 2, 1]]))
    result = report("run", identity(shape="1,3"), "--input", "f.npy", "--labels", "labels.txt")
    return [top["label"] for top in result["samples"][0]["top"]]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("last_newlines", [0, 1, 3])
def test_labels(encoding, newline, last_newlines):
    text = newline.join(LABELS) + newline * last_newlines
    assert labels_in_order(text.encode(encoding)) == LABELS


def test_a_blank_label_keeps_its_place():
    assert labels_in_order(b"\ncat\ndog\n") == ["", "cat", "dog"]


@pytest.mark.parametrize("encoding", ["cp949", "gbk"])
def test_labels_in_a_legacy_encoding_are_refused(encoding):
    Path("labels.txt").write_bytes("金\n木\n水\n".encode(encoding))
    assert "UTF-8" in refusal("run", identity(shape="1,3"), "--labels", "labels.txt")
