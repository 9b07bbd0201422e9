"""Loading ONNX Runtime, its providers and limits, and the memory that a run takes."""

import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from support import BINARY, onnxedit, parse, refusal, report, save, snapshot

RELU = "g (float[2] x) => (float[2] y) { y = Relu(x) }"
MIB = 1 << 20
# A child's peak includes its parent's, so a small process has to start the command.
LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(status, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""


def with_library(path):
    return {**os.environ, "ONNXEDIT_ORT_LIBRARY": str(path)}


def peak_bytes(*args):
    result = subprocess.run(
        [sys.executable, "-S", "-c", LAUNCHER, BINARY, *args], capture_output=True, text=True
    )
    status, peak = map(int, result.stdout.split())
    assert status == 0, result.stderr
    return peak


@pytest.mark.parametrize(
    "args", [["run"], ["compare", "in.onnx"], ["repack", "--verify", "-o", "out.onnx"]]
)
def test_a_missing_runtime_is_named_with_the_way_out(args):
    save(parse(RELU))
    error = refusal(args[0], "in.onnx", *args[1:], env=with_library("/absent/libort.so"))
    assert "/absent/libort.so" in error and "ONNXEDIT_ORT_LIBRARY" in error


def test_a_missing_runtime_is_reported_once_for_many_samples():
    save(parse(RELU))
    for name in "abc":
        np.save(f"{name}.npy", np.ones(2, np.float32))
    error = refusal("compare", "in.onnx", "in.onnx", "--input", ".", env=with_library("/absent"))
    assert error.count("cannot load") == 1


@pytest.mark.parametrize(
    "args", [["info"], ["check"], ["diff", "in.onnx"], ["repack"], ["infer-shapes"]]
)
def test_what_runs_nothing_needs_no_runtime(args):
    result = onnxedit(args[0], save(parse(RELU)), *args[1:], env=with_library("/absent"))
    assert result.stdout and not result.stderr


def test_another_library_is_not_taken_for_the_runtime():
    library = ctypes.util.find_library("m") or "libm.so.6"
    assert "not ONNX Runtime" in refusal("run", save(parse(RELU)), env=with_library(library))


def test_the_runtime_comes_from_the_path_given():
    folders = [Path(onnxruntime.__file__).parent / "capi", Path(sys.prefix) / "lib"]
    library = next(path for folder in folders for path in folder.glob("libonnxruntime.so*"))
    Path("own-build.so").symlink_to(library)
    result = report("run", save(parse(RELU)), env=with_library(Path("own-build.so").absolute()))
    assert result["runtime"]["version"] == onnxruntime.__version__


@pytest.mark.parametrize("name", ["cpu", "CPU", "CPUExecutionProvider"])
def test_provider_spellings(name):
    assert report("run", save(parse(RELU)), "--provider", name)["samples"][0]["outputs"]


@pytest.mark.parametrize("args", [["run"], ["compare", "in.onnx"]])
def test_an_absent_provider_lists_those_present(args):
    error = refusal(args[0], save(parse(RELU)), *args[1:], "--provider", "abacus")
    assert "abacus" in error and "CPUExecutionProvider" in error


@pytest.mark.parametrize("versions", [{"opset": 99}, {"ir_version": 99}])
def test_a_model_newer_than_the_runtime(versions):
    error = refusal("run", save(parse(RELU, **versions)))
    assert "too old" in error and "99" in error


def test_an_unknown_op_is_named():
    model = parse("""<ir_version: 8, opset_import: ["" : 17, "acme" : 1]>
        g (float[2] x) => (float[2] y) { y = acme.Frob(x) }""")
    error = refusal("run", save(model))
    assert "Frob" in error and "too old" not in error


def save_huge_table():
    """A lookup in 2.25 GiB of zeros that take no disk, whose last row counts up."""
    rows, width = 9 << 16, 1024
    model = parse(f"g (int64[1] i) => (float[1,{width}] y) {{ y = Gather(table, i) }}")
    table = model.graph.initializer.add(name="table", data_type=1, dims=[rows, width])
    table.data_location = onnx.TensorProto.EXTERNAL
    table.external_data.add(key="location", value="huge.data")
    last = np.arange(width, dtype=np.float32)
    with open("huge.data", "wb") as file:
        file.seek((rows - 1) * last.nbytes)
        file.write(last.tobytes())
    np.save("i.npy", np.array([rows - 1]))
    save(model)
    return last


def test_a_model_past_2_gib_runs_without_a_copy_of_its_weights():
    last = save_huge_table()
    assert peak_bytes("run", "in.onnx", "--input", "i.npy", "--save", "out") < 512 * MIB
    np.testing.assert_array_equal(np.load("out/i/y.npy"), [last])


def test_an_unsaved_edit_of_a_model_past_2_gib_is_verified():
    save_huge_table()
    args = ["set-dims", "in.onnx", "--batch", "3", "--verify", "--share-weights", "-o", "out.onnx"]
    assert peak_bytes(*args) < 512 * MIB
    assert Path("out.onnx").stat().st_size < MIB


def test_running_writes_no_temporary_files():
    model = parse("g (float[1,512] x) => (float[1,512] y) { y = MatMul(x, w) }")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(512, dtype="f4"), "w"))
    save(model)
    before = snapshot()
    onnxedit("run", "in.onnx", env={**os.environ, "TMPDIR": str(Path("absent").absolute())})
    assert snapshot() == before


@pytest.mark.parametrize("shape_is_known", [True, False])
def test_layers_does_not_hold_every_activation(shape_is_known):
    # 48 values of 16 MiB on each side: 1.5 GiB in all.
    start = "v0 = Expand(x, size)"
    if not shape_is_known:
        start = """s = Sign(x) q = Abs(s) one = Cast<to = 7>(q)
            computed = Mul(size, one) v0 = Expand(x, computed)"""
    chain = " ".join(f"v{i + 1} = Neg(v{i})" for i in range(47))
    text = f"""g (float[1] x) => (float y) <int64[1] size = {{{4 * MIB}}}> {{
        {start} {chain} y = ReduceMax<keepdims = 0>(v47) }}"""
    save(parse(text))
    assert peak_bytes("compare", "in.onnx", "in.onnx", "--layers") < 600 * MIB
