"""Builds the examples as a user would, outside the checkout, and runs them."""

import os
import subprocess

import numpy as np
import pytest
from builds import CLASSIFIER, build_examples, call, check_editing_examples, snapshot_repository
from onnx import numpy_helper
from support import BINARY, ROOT, parse, run, sample, save, weights


def merged_decoder():
    """A one-layer decoder with optimum's names, and an If for whether it has a cache."""
    model = parse("""g (int64[batch,sequence] input_ids, int64[batch,total] attention_mask,
                        float[batch,1,past,8] "past_key_values.0.key", bool[1] use_cache_branch)
        => (float[batch,sequence,64] logits, float[batch,1,total,8] "present.0.key")
        <int64[1] one = {1}> {
          x = Gather(table, input_ids)
          new = Unsqueeze(x, one)
          "present.0.key" = If(use_cache_branch) <
            then_branch = t () => (float[?,1,?,8] a) {
              a = Concat<axis = 2>("past_key_values.0.key", new) },
            else_branch = e () => (float[?,1,?,8] b) { b = Identity(new) }>
          memory = ReduceMean<axes = [2], keepdims = 0>("present.0.key")
          same = Identity(memory)
          mixed = Add(x, same)
          logits = MatMul(mixed, head)
        }""")
    model.graph.initializer.append(numpy_helper.from_array(sample(64, 8), "table"))
    model.graph.initializer.append(numpy_helper.from_array(sample(8, 64, seed=1), "head"))
    return model


def test_with_find_package(tmp_path):
    call("cmake", "--install", BINARY.parent.parent, "--prefix", tmp_path / "prefix")
    call("prefix/bin/onnxedit", "check", CLASSIFIER)
    build_examples(f"-Donnxedit_ROOT={tmp_path / 'prefix'}")
    check_editing_examples()

    decoder = merged_decoder()
    tokens = [40, 30, 20]
    for _ in range(32):
        ids = np.int64([tokens])
        feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        feed |= {"past_key_values.0.key": sample(1, 1, 0, 8), "use_cache_branch": np.bool_([0])}
        tokens.append(int(run(decoder, **feed)[0][0, -1].argmax()))
    assert len(set(tokens[3:])) > 2
    assert call("out/greedy_decoder", save(decoder)).split() == list(map(str, tokens[3:]))


def test_with_fetch_content(tmp_path):
    build_examples(f"-DONNXEDIT_GIT=file://{snapshot_repository()}")
    check_editing_examples()


@pytest.mark.parametrize(("error", "status"), [(0, 0), (0.01, 1)])
def test_check_export(error, status):
    x = sample(2, 3, 8, 8)
    w = weights(parse(CLASSIFIER.read_text()))
    convolved = np.einsum("nchw,oc->nohw", x, w["conv.weight"][..., 0, 0])
    features = (convolved + w["conv.bias"][:, None, None]).clip(0, 6) + np.float32(error)
    output = features.mean((2, 3)) @ w["fc.weight"].T + w["fc.bias"]
    np.savez("torch.npz", input=x, features=features, output=output)
    result = subprocess.run(
        [ROOT / "examples" / "check_export.sh", CLASSIFIER, "torch.npz"],
        env=os.environ | {"PATH": f"{BINARY.parent}:{os.environ['PATH']}"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status
    assert ('diverges is Clip "relu6"' in result.stdout) == bool(error)
