"""Bad input gets exit status 2 and a sentence with the cause, and nothing is written."""

import os
import pickle
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper
from support import case, onnxedit, refusal, sample, save

READS = ["info", "tensors", "nodes", "print", "get-tensor w"]
EDITS = [
    "set-dims x=N,2",
    "set-tensor w=[[1],[2]]",
    "set-clip --max 1",
    "extract --outputs p",
    "add-output p",
    "remove-output y",
    "repack",
    "infer-shapes",
]


def good():
    model = case("tensor_replace_new_shape")
    model.graph.initializer.append(numpy_helper.from_array(sample(5000), "classifier.weight"))
    return model


def checkpoint(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("archive/data.pkl", pickle.dumps({}, 2))


NOT_MODELS = {
    "empty": lambda path: path.touch(),
    "truncated": lambda path: path.write_bytes(good().SerializeToString()[:10_000]),
    "LFS": lambda path: path.write_text(
        f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 1234\n"
    ),
    "HTML": lambda path: path.write_text("\n<!DOCTYPE html>\n<html><body>Sign in</body></html>"),
    "PyTorch": checkpoint,
    "pickle": lambda path: path.write_bytes(pickle.dumps({"weight": [1]}, 2)),
    "folder": lambda path: path.mkdir(),
    "no such file": lambda path: None,
    ".onnxtxt": lambda path: path.write_text('<ir_version: 8, opset_import: ["" : 17]> g () => ()'),
}


@pytest.mark.parametrize("cause", NOT_MODELS)
def test_not_a_model(cause):
    NOT_MODELS[cause](Path("in.onnx"))
    for command in [*READS, "check", *EDITS]:
        name, *args = command.split()
        error = refusal(name, "in.onnx", *args)
        assert "in.onnx" in error and cause.lower() in error.lower()


def test_a_tensor_file_is_not_a_model():
    Path("input_0.pb").write_bytes(numpy_helper.from_array(sample(2, 3), "x").SerializeToString())
    assert "input_0.pb" in refusal("info", "input_0.pb")


def test_syntax_error_has_its_line():
    Path("in.onnxtxt").write_text("<ir_version: 8>\ng (float x) => (float y) {\n  y = Neg(x\n}")
    error = refusal("info", "in.onnxtxt")
    assert "in.onnxtxt" in error and "line" in error


@pytest.mark.parametrize("command", [*READS[:4], *EDITS])
def test_missing_data_file(command):
    save(good(), data="weights.bin")
    os.remove("weights.bin")
    name, *args = command.split()
    assert "weights.bin" in refusal(name, "in.onnx", *args)


def test_info_shows_what_it_can_without_the_data():
    save(good(), data="weights.bin")
    os.remove("weights.bin")
    assert "MatMul" in onnxedit("info", "in.onnx", status=2).stdout


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("set-dims x=1,2,3", ['"x"', "2", "3"]),
        ("set-dims xx=1,2", ["xx", '"x"']),
        ("set-dims x=1,,2", ["1,,2"]),
        ("set-dims x=-2,2", ["-2"]),
        ("set-dims x=1.5,2", ["1.5"]),
        ("set-dims x=99999999999999999999,2", ["99999999999999999999"]),
        ("set-dims x=1,3", ["MatMul"]),
        ("set-dims x=1,2 x=3,2", ['"x"']),
        ("set-dims p=1,2", ['"p"']),
        ("set-dims x", ["="]),
        ("set-dims", ["--batch"]),
        ("set-dims --symbol N=2", ['"N"']),
        ("set-dims --batch 1.5", ["1.5"]),
        ("set-dims x=N,2 --dryrun", ["--dry-run"]),
        ("set-tensor clasifier.weight=0", ["classifier.weight"]),
        ("set-tensor nothing*=0", ["nothing*"]),
        ("set-tensor x=0", ['"x"', "input"]),
        ("set-tensor w=[[1,2],[3]]", ['"w"']),
        ("set-tensor w=[1,2", ['"w"']),
        ("set-tensor w=", ['"w"']),
        ("set-tensor w=@absent.npy", ["absent.npy"]),
        ("set-tensor w=@short.npy", ["short.npy"]),
        ("set-tensor w=@short.bin", ["short.bin"]),
        ("set-tensor w=@objects.npy", ["objects.npy"]),
        ("set-tensor w=weights.npy", ["@"]),
        ("set-clip --max 6", ["Clip"]),
        ("get-tensor", ["--index"]),
        ("get-tensor w -o w.txt", [".npy"]),
        ("extract", ["--outputs"]),
        ("extract --outputs pp", ["pp", '"p"']),
        ("extract --op Matmul", ["MatMul"]),
        ("add-output nothing", ["nothing"]),
        ("remove-output p", ['"p"']),
        ("repack --external --embed", ["--external", "--embed"]),
        ("repack --in-place -o out.onnx", ["--in-place"]),
        ("repack -i", ["-i"]),
        ("repack -o", ["-o"]),
        ("repack -o absent/out.onnx", ["absent"]),
        ("repack -o .", ["folder"]),
        ("repack out.onnx", ["out.onnx", "-o"]),
        ("set-dim x=1,2", ["set-dims"]),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_arguments(command, words):
    np.save("objects.npy", np.array([{}]))
    np.save("short.npy", sample(2, 2))
    os.truncate("short.npy", os.path.getsize("short.npy") - 1)
    Path("short.bin").write_bytes(bytes(15))
    name, *args = command.split()
    error = refusal(name, save(good()), *args)
    assert all(word in error for word in words), error


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("extract_local_functions", "extract --outputs r"),
        ("dims_resize_const_sizes", "set-dims --batch 2"),
        ("tensor_clip_constant_nodes", "set-clip --max 4"),
        ("simplify_loop_const_inputs", "infer-shapes"),
    ],
)
def test_damaged_bytes_never_crash(name, command):
    original, rng = case(name).SerializeToString(), random.Random(0)
    for _ in range(40):
        damaged = bytearray(original)
        damaged[rng.randrange(len(damaged))] ^= 1 << rng.randrange(8)
        Path("in.onnx").write_bytes(damaged)
        for verb, *args in [["check", "--json"], ["print"], command.split()]:
            result = onnxedit(verb, "in.onnx", *args, status=None)
            assert result.returncode in (0, 1, 2), (verb, damaged.hex(), result.stderr)
