"""Installs onnxedit in each way that the README names, outside the checkout."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import onnx
from builds import CLASSIFIER, build_examples, call, check_editing_examples, snapshot_repository
from support import ROOT, shapes

SCRIPT = f"""
import numpy as np
model = onnxedit.load("{CLASSIFIER}")
original = model.copy()
model.set_dims({{"input": [1, 3, 8, 8]}})
model.insert_node("Neg", after="fc.bias")
model.insert_node("Neg", after="fc.bias")
model.simplify()
assert not model.find_nodes(op="Neg") and onnxedit.compare(original, model)
assert "Gemm" in model.to_svg()
onnx.checker.check_model(model.to_proto(), full_check=True)
x = np.ones((1, 3, 8, 8), np.float32)
(theirs,) = onnxruntime.InferenceSession(model.to_bytes()).run(None, {{"input": x}})
ours = onnxedit.from_proto(model.to_proto()).run(x)["output"]
np.testing.assert_allclose(ours, theirs, rtol=1e-5)
"""

# As on a machine that never had the build's environment.
PLAIN = {
    name: value
    for name, value in os.environ.items()
    if name not in ("CXX", "LDFLAGS", "CMAKE_PREFIX_PATH")
}
PLAIN["PATH"] = os.pathsep.join(
    it for it in PLAIN["PATH"].split(os.pathsep) if not it.startswith(str(ROOT))
)


def make_venv(name):
    """Of the system's Python if that is the version that the wheel is for."""
    python = shutil.which(f"python3.{sys.version_info.minor}", path=PLAIN["PATH"])
    if not python or subprocess.run([python, "-m", "venv", name], env=PLAIN).returncode != 0:
        call(sys.executable, "-m", "venv", "--clear", name)
    return Path(name, "bin").resolve()


def check_command(command):
    call(
        command, "set-dims", CLASSIFIER, "input=1,3,8,8", "--verify", "-o", "fixed.onnx", env=PLAIN
    )
    assert shapes(onnx.load("fixed.onnx"))["output"] == [1, 3]


def check_module(bin):
    call(bin / "pip", "install", "onnx", "onnxruntime", env=PLAIN)
    for order in ("onnxedit, onnx, onnxruntime", "onnxruntime, onnx, onnxedit"):
        call(bin / "python", "-c", f"import {order}\n{SCRIPT}", env=PLAIN)


def test_the_wheel_and_the_archive(tmp_path):
    call(sys.executable, "cmake/package.py", "build", "build/env", tmp_path / "dist", cwd=ROOT)
    bin = make_venv("my venv")
    call(bin / "pip", "install", *Path("dist").glob("*.whl"), env=PLAIN)
    check_command(bin / "onnxedit")
    alone = f"""import sys, onnxedit
assert not {{"numpy", "onnx"}} & set(sys.modules)
onnxedit.load("{CLASSIFIER}").run()
print(open("/proc/self/maps").read())"""
    mapped = call(bin / "python", "-c", alone, env=PLAIN)
    assert "onnxedit/lib/libonnxruntime" in mapped and f"{ROOT}/build/env/lib/libonnx" not in mapped
    assert str(ROOT) not in call("ldd", bin / "onnxedit")
    check_module(bin)
    Path("typed.py").write_text("import onnxedit\nsize: str = onnxedit.load('m').info().nodes\n")
    checked = subprocess.run(
        ["mypy", "--strict", "--python-executable", bin / "python", "typed.py"],
        capture_output=True,
        text=True,
    )
    assert 'expression has type "int"' in checked.stdout and "Found 1 error" in checked.stdout

    (archive,) = Path("dist").glob("*.tar.gz")
    with tarfile.open(archive) as packed:
        packed.extractall("some where", filter="data")
    (prefix,) = Path("some where").resolve().iterdir()
    assert os.listdir(prefix / "bin") == ["onnxedit"]
    check_command(prefix / "bin" / "onnxedit")
    assert str(ROOT) not in call("ldd", prefix / "bin" / "onnxedit")
    # With the system's compiler, where there is one.
    compiler = shutil.which("g++", path=PLAIN["PATH"]) or os.environ["CXX"]
    build_examples(
        f"-Donnxedit_ROOT={prefix}",
        f"-DCMAKE_CXX_COMPILER={compiler}",
        source=prefix / "share/onnxedit/examples",
        env=PLAIN,
    )
    assert f"{ROOT}/build/env/include" not in Path("out/build.ninja").read_text()
    check_editing_examples()


def test_pip_install_from_source(tmp_path):
    repository = snapshot_repository()
    bin = make_venv("venv")
    failed = subprocess.run(
        [bin / "pip", "install", repository],
        env=PLAIN
        | {"CXX": os.environ["CXX"], "CMAKE_ARGS": f"-DCMAKE_IGNORE_PREFIX_PATH={ROOT}/build/env"},
        capture_output=True,
        text=True,
    )
    assert failed.returncode != 0 and "ONNX 1.18 or later" in failed.stdout + failed.stderr

    # Unoptimised, and both from one clone into one folder, so that most is compiled once.
    call("git", "clone", repository, "clone")
    quick = os.environ | {
        "CMAKE_ARGS": "-DCMAKE_CXX_FLAGS_RELEASE=-DNDEBUG",
        "SKBUILD_CMAKE_SOURCE_DIR": str(tmp_path / "clone"),
        "SKBUILD_BUILD_DIR": str(tmp_path / "out"),
    }
    for source in (".", f"git+file://{repository}"):
        call(bin / "pip", "install", source, cwd="clone", env=quick)
        check_command(bin / "onnxedit")
        check_module(bin)
        call(bin / "pip", "uninstall", "--yes", "onnxedit")
