"""Helpers for tests that build the project or its examples as a user would."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
from support import ROOT, full_check, parse, run, sample, save, shapes, weights

CLASSIFIER = ROOT / "examples" / "classifier.onnxtxt"


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout[-3000:] + result.stderr[-3000:]
    return result.stdout


def snapshot_repository():
    """A repository of the files as they are now, committed or not."""
    for name in ["cmake", "include", "onnxedit", "third_party"]:
        shutil.copytree(
            ROOT / name, f"repository/{name}", ignore=shutil.ignore_patterns("node_modules")
        )
    for name in ["CMakeLists.txt", "README.md", "pyproject.toml"]:
        shutil.copy(ROOT / name, "repository")
    git = ["git", "-C", "repository", "-c", "user.name=test", "-c", "user.email=test@example.com"]
    call(*git, "init", "--initial-branch=main")
    call(*git, "add", ".")
    call(*git, "commit", "--no-gpg-sign", "-m", "Snapshot")
    return Path("repository").resolve()


def build_examples(*options, source=ROOT / "examples", env=None):
    shutil.copytree(source, "project")
    cmake, ninja = shutil.which("cmake"), shutil.which("ninja")
    call(
        cmake,
        "-S",
        "project",
        "-B",
        "out",
        "-G",
        "Ninja",
        f"-DCMAKE_MAKE_PROGRAM={ninja}",
        *options,
        env=env,
    )
    call(cmake, "--build", "out", "--parallel", os.cpu_count(), env=env)


def check_editing_examples():
    original = parse(CLASSIFIER.read_text())
    save(original)
    x = 3 * sample(1, 3, 224, 224)

    call("out/update_model_dims", CLASSIFIER, "fixed.onnx")
    assert shapes(onnx.load("fixed.onnx")) == {"input": [1, 3, 224, 224], "output": [1, 3]}
    np.testing.assert_array_equal(run("fixed.onnx", input=x), run(original, input=x))

    call("out/patch_relu6", "in.onnx", "patched.onnx")
    call("out/extract_subgraph", "patched.onnx", "convolved", "features", "part.onnx")
    ramp = np.linspace(-8, 8, 64, dtype=np.float32).reshape(1, 4, 4, 4)
    np.testing.assert_array_equal(run("part.onnx", convolved=ramp)[0], ramp.clip(0, 4))

    call("out/converter", "in.onnx", "converted.onnx")
    converted = onnx.load("converted.onnx")
    assert shapes(converted)["output"] == [1, 3]
    np.testing.assert_array_equal(weights(converted)["fc.bias"], 2 * weights(original)["fc.bias"])
    for name in ["fixed", "patched", "part", "converted"]:
        full_check(f"{name}.onnx")
