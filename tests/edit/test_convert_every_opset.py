"""Each of ONNX's op tests gives the same results in every other opset, or is refused as listed."""

import functools
import json
import re
from collections import defaultdict
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel
from shape.models import assert_close, backend_tests, runner, with_constant_inputs
from support import full_check

import onnxedit

OPSETS = [7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 21, 22, 23, 25]
# For each op and reason, the opsets that are refused.
REFUSALS = json.loads(Path(__file__).with_name("opset_refusals.json").read_text())
# Random ones, and the long function bodies that repeat what the plain models cover.
LEFT_OUT = re.compile("bernoulli|training_dropout|_expanded")


def as_exported(model, inputs):
    """With axes, sizes and bounds as constants, as an exporter writes them."""
    settings = {
        name: value
        for name, value in list(inputs.items())[1:]
        if isinstance(value, np.ndarray) and value.ndim <= 1 and value.size <= 8
    }
    model, _ = with_constant_inputs(model, settings)
    return model, {name: value for name, value in inputs.items() if name not in settings}


def is_valid(model):
    try:
        full_check(model)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError):
        return False
    return True


@functools.cache
def op_tests():
    """Each as it is, and as an exporter would write it."""
    forms = [
        (name, *form, expected)
        for name, model, inputs, expected in backend_tests()
        if not LEFT_OUT.search(name)
        for form in [as_exported(model, inputs), (model, inputs)]
    ]
    distinct = {form[1].SerializeToString(): form for form in forms}
    return [form for form in distinct.values() if is_valid(form[1])]


def convert_all(opset):
    """The number of models that convert, what is wrong with any of them, and the refusals."""
    converted, wrong, refusals = 0, {}, defaultdict(list)
    for name, model, inputs, expected in op_tests():
        result = onnxedit.from_proto(model)
        try:
            result.convert(opset=opset)
            full_check(result.to_proto())
            converted += 1
            assert_close(runner(result.to_proto())(inputs), expected, rtol=2e-3)
        except onnxedit.RefusedError as error:
            causes = re.findall(r'^  (\w+) nodes? ".*": (.*)$', str(error), re.MULTILINE)
            for op, reason in causes or [(name, str(error))]:
                refusals[f"{op}: {re.sub(r'take .* for it', 'take its type', reason)}"].append(name)
        except NoKernel:
            continue
        except Exception as error:
            wrong[name] = " ".join(str(error).split())[:300]
    return converted, wrong, refusals


@pytest.mark.parametrize("opset", OPSETS)
def test_same_results_or_a_listed_refusal(opset):
    converted, wrong, refusals = convert_all(opset)
    assert not wrong, "\n".join(f"{name}: {text}" for name, text in wrong.items())
    unlisted = {why: names for why, names in refusals.items() if opset not in REFUSALS.get(why, [])}
    assert not unlisted
    assert converted > (900 if opset >= 11 else 500)
