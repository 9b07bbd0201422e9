"""Runs each model in tests/cases whose opening comments name an `edit` and what they `want`.

A `script` line is a line for `apply`. In a `feed`, ramp(2,3) counts up from 0.

    same     The edit gives the original's outputs, exactly for integers.
    close    It gives them within 1% in onnx.reference, which computes float16 as float16.
    rows     It gives, for each row, what the original gives for that row alone.
    y=...    It gives that value.
    done, refused     It exits with 0, or with 2.
    compare finds it  It changes results, so that `compare` with the original exits with 1.

With "or refused", a refusal is right too, and a `refusal` line has its words.
"""

import re
import shlex
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator
from shape.models import assert_close, runner
from support import CASES, case, full_check, onnxedit, refusal, save


def header(name):
    lines = re.findall(r"^# (\w+): (.*)$", (CASES / f"{name}.onnxtxt").read_text(), re.MULTILINE)
    return {key: "\n".join(text for own, text in lines if own == key) for key, _ in lines}


def values(text):
    def ramp(*shape):
        return np.arange(np.prod(shape)).reshape(shape)

    return eval(f"dict({text})", {"ramp": ramp})


def feed(model, text):
    types = {value.name: value.type.tensor_type.elem_type for value in model.graph.input}
    return {
        name: np.asarray(value, onnx.helper.tensor_dtype_to_np_dtype(types[name]))
        for name, value in values(text).items()
    }


@pytest.mark.parametrize(
    "name", sorted(path.stem for path in CASES.glob("*.onnxtxt") if "want" in header(path.stem))
)
def test_case(name):
    model, about = case(name), header(name)
    command, *options = shlex.split(about["edit"])
    if command == "apply":
        Path("script.txt").write_text(about["script"])
        options.append("script.txt")
    line = [command, save(model), *options, "-o", "out.onnx"]
    want = about["want"].removesuffix(" or refused")
    if want == "refused" or (want != about["want"] and "refusal" in about):
        assert about.get("refusal", "") in refusal(*line)
        return
    onnxedit(*line)
    if want == "compare finds it":
        onnxedit("compare", "in.onnx", "out.onnx", status=1)
    if want in ("done", "compare finds it"):
        return
    full_check("out.onnx")
    result, inputs = onnx.load("out.onnx"), feed(model, about.get("feed", ""))
    if want == "same":
        assert_close(runner(result)(inputs), runner(model)(inputs))
    elif want == "close":
        actual, expected = (ReferenceEvaluator(m).run(None, inputs) for m in (result, model))
        assert_close(actual, expected, rtol=0.01, atol=1e-6)
    elif want == "rows":
        count = len(next(iter(inputs.values())))
        rows = [runner(model)({k: v[i : i + 1] for k, v in inputs.items()}) for i in range(count)]
        assert_close(
            runner(result)(inputs), [np.concatenate(one) for one in zip(*rows, strict=True)]
        )
    else:
        outputs = dict(
            zip((o.name for o in result.graph.output), runner(result)(inputs), strict=True)
        )
        for output, value in values(want).items():
            np.testing.assert_array_equal(outputs[output], value)
