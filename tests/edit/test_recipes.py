"""The shell blocks of docs/recipes.md, run as they are written."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
from numpy.testing import assert_allclose, assert_array_equal
from support import BINARY, ROOT, full_check, names, ops, parse, run, sample, shapes, weights

EXAMPLES = ROOT / "examples" / "recipes"
SECTIONS = (ROOT / "docs" / "recipes.md").read_text().split("\n## ")[1:]
IMAGES = sample(2, 3, 8, 8)


def example(name):
    return parse((EXAMPLES / f"{name}.onnxtxt").read_text())


def follow(title, *results):
    """Runs the recipe whose title starts so, and loads the files that it should write."""
    (section,) = [text for text in SECTIONS if text.startswith(title)]
    shutil.copytree(EXAMPLES, ".", dirs_exist_ok=True)
    path = f"{BINARY.parent}{os.pathsep}{os.environ['PATH']}"
    for block in re.findall(r"^```sh\n(.*?)^```", section, re.DOTALL | re.MULTILINE):
        subprocess.run(["sh", "-ec", block], env={**os.environ, "PATH": path}, check=True)
    for result in results:
        full_check(result)
    return [onnx.load(result) for result in results]


def test_every_recipe_has_a_test():
    assert len(SECTIONS) == Path(__file__).read_text().count("= follow" + "(")


def test_append_softmax():
    (model,) = follow("Append Softmax", "softmax.onnx")
    powers = np.exp(run(example("classifier"), input=IMAGES)[0])
    assert names(model.graph.output) == ["logits"]
    assert_allclose(run(model, input=IMAGES)[0], powers / powers.sum(1, keepdims=True), rtol=1e-5)


def test_relu6_to_relu():
    (model,) = follow("Replace every ReLU6", "relu.onnx")
    assert ops(model).count("Relu") == 2
    assert set(weights(model)) == {"kernel", "mix", "head"}
    unbounded = example("classifier")
    unbounded.graph.initializer[-1].float_data[0] = np.inf
    assert_array_equal(run(model, input=IMAGES), run(unbounded, input=IMAGES))


def test_cut_post_processing():
    models = follow("Cut a detector", "raw.onnx", "cut.onnx")
    exposed = example("detector")
    exposed.graph.output.add(name="boxes")
    exposed.graph.output.add(name="scores")
    image = sample(1, 3, 4, 4)
    for model in models:
        assert "NonMaxSuppression" not in ops(model) and "overlap" not in weights(model)
        assert names(model.graph.output) == ["boxes", "scores"]
        for old, new in zip(run(exposed, image=image)[1:], run(model, image=image), strict=True):
            assert_array_equal(new, old)


def test_uint8_input():
    (model,) = follow("Take uint8", "pixels.onnx")
    pixels = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 3), np.uint8)
    normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    expected = run(example("classifier"), input=normalised.transpose(0, 3, 1, 2).astype("f4"))
    assert names(model.graph.input) == ["pixels"]
    assert shapes(model)["logits"] == ["N", 3]
    assert_allclose(run(model, pixels=pixels), expected, atol=1e-5)


def test_split_and_merge():
    front, back, whole = follow("Split a model", "front.onnx", "back.onnx", "whole.onnx")
    original = example("classifier")
    expected = run(original, input=IMAGES)
    assert_array_equal(run(back, features=run(front, input=IMAGES)[0]), expected)
    assert_array_equal(run(whole, input=IMAGES), expected)
    assert ops(whole) == ops(original)
    assert (whole.graph.input, whole.graph.output) == (original.graph.input, original.graph.output)


def test_fix_a_decoder():
    models = follow("Fix a text decoder", "step.onnx", "prefill.onnx")
    for model, tokens in zip(models, (1, 8), strict=True):
        assert shapes(model)["hidden"] == [1, tokens, 4] and "Shape" not in ops(model)
        assert shapes(model)["present.key"] == [1, 8, 4]
        inputs = {name: sample(1, 8 - tokens, 4) for name in ("past.key", "past.value")}
        inputs |= {"ids": np.arange(tokens)[None] % 3, "mask": sample(1, 8)}
        assert_allclose(run(model, **inputs)[0], run(example("decoder"), **inputs)[0], rtol=1e-5)
