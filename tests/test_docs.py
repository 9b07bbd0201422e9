"""Runs the commands and the Python that the docs show. test_recipes.py has the recipes."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from builds import CLASSIFIER
from served import Served
from support import BINARY, ROOT, full_check, onnxedit, parse, run, sample, save, shapes

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def commands_of(page):
    lines = (line for block in blocks(page.read_text(), "sh") for line in block.splitlines())
    return [line for line in lines if re.match(r"(\w+=\S+ )?onnxedit [a-z]", line)]


@pytest.fixture(autouse=True)
def _files_that_the_docs_name(_in_own_folder):
    model = parse(CLASSIFIER.read_text())
    for name in ("model.onnx", "edited.onnx"):
        save(model, name)
    model.graph.initializer.append(onnx.numpy_helper.from_array(sample(1000), "large"))
    save(model, "big.onnx", data="big.onnx.data")
    x = sample(1, 3, 8, 8)
    Path("samples").mkdir()
    for name in ("x.npy", "samples/0.npy"):
        np.save(name, x)
    np.save("bias.npy", sample(3))
    np.savez("torch.npz", input=x, output=run("model.onnx", input=x)[0])
    Path("labels.txt").write_text("cat\ndog\nbird\n")
    (script,) = (it for it in blocks((ROOT / "docs/commands.md").read_text(), "sh") if it[0] == "#")
    for name in ("edits.txt", "model.edits.txt"):
        Path(name).write_text(script)
    Path("ort-gpu/lib").mkdir(parents=True)
    Path("ort-gpu/lib/libonnxruntime.so").symlink_to(ROOT / "build/env/lib/libonnxruntime.so")


@pytest.mark.parametrize(
    "page", [it for it in PAGES if commands_of(it) and it.stem != "recipes"], ids=lambda it: it.name
)
def test_commands(page):
    for line in commands_of(page):
        words = shlex.split(line, comments=True)
        if words[1] == "view" and "-o" not in words:
            served = Served(words[2], options=(), env=os.environ | {"BROWSER": "true"})
            assert served.call("state")["scene"]["pieces"]
            served.process.kill()
            served.process.communicate()
            continue
        path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
        result = subprocess.run(
            ["sh", "-c", line], env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        if "cuda" in words:
            assert "CUDAExecutionProvider" not in onnxruntime.get_available_providers()
            assert 'has no provider "cuda"' in result.stderr
        else:
            assert result.returncode == 0, line + "\n" + result.stdout + result.stderr


def test_the_transcript():
    (block,) = re.findall(
        r"^```\n\$ (.*?)^```", (ROOT / "docs/simplify.md").read_text(), re.S | re.M
    )
    command, output = block.split("\n", 1)
    shutil.copytree(ROOT / "tests/cases", "tests/cases")
    assert onnxedit(*command.split()[1:]).stdout == output


@pytest.mark.parametrize(
    "page", [it for it in PAGES if blocks(it.read_text(), "python")], ids=lambda it: it.name
)
def test_python(page):
    names = {}
    for section in page.read_text().split("\n### "):
        for block in blocks(section, "python"):
            exec(block, names)
        if '"theirs.onnx"' in section:
            full_check("ours.onnx")
            ours, theirs = onnx.load("ours.onnx"), onnx.load("theirs.onnx")
            name = ours.graph.input[0].name
            x = {name: sample(1, shapes(ours)[name][1], 8, 8)}
            np.testing.assert_allclose(run(ours, **x)[0], run(theirs, **x)[0], rtol=1e-5)
    full_check("out.onnx")


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"[^\[]\]\(([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in titles]
